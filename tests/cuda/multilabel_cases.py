"""The multilabel loss and its gradient."""

from functools import partial

import c_api as api
import numpy as np
import pytest
from operator_cases import FLOATS, draw, transposed
from sides import assert_close

LOSS, GRADIENT = "MultilabelMarginLoss", "MultilabelMarginLossGrad"

# The classes, and how many labels each row has.
BATCHES = {
    "one class": (1, [0, 1]),
    "a warp for each row": (80, [0, 1, 3, 23, 24, 32, 33, 79, 80]),
    "more rows than blocks": (5, [0, 1, 2, 3, 4, 5] * 100),
    "several warps": (1000, [10, 127, 128, 129, 513, 1000]),
    "spills": (9000, [40, 4097, 2, 9000]),
    "classes beyond shared memory": (400_000, [30]),
    "rows that reuse a spill": (4000, [3000, 2500] * 3),
    "no rows": (7, []),
}


def batch(random, name, dtype, index_dtype=np.int64):
    """Labels repeat, scores tie, and what follows a -1 is out of range."""
    classes, counts = BATCHES[name]
    target = np.full((len(counts), classes), 2**30, index_dtype)
    for row, count in zip(target, counts, strict=True):
        row[:count] = random.integers(0, classes, count)
        row[count : count + 1] = -1
    return (np.round(random.normal(0, 40, target.shape)) / 32).astype(dtype), target


def absent(side, like):
    return api.make_tensor(like, None, side.device)


def loss_and_gradient(side, random, x, target, reduction):
    loss, is_target = side.call(LOSS, [x, target], reduction=reduction)
    loss_grad = draw(random, x.dtype, loss.shape)
    side.call(GRADIENT, [loss_grad, x, target, is_target], reduction=reduction)


def rows(name, dtype, index_dtype, gpu):
    def scenario(side, random):
        for reduction in ("none", "sum", "mean"):
            loss_and_gradient(side, random, *batch(random, name, dtype, index_dtype), reduction)

    gpu.compare(scenario, ulps=2)


def scores_that_are_not_finite(gpu):
    def scenario(side, random):
        for special in (np.nan, np.inf, -np.inf):
            for spoils_label in (False, True):
                x, target = batch(random, "a warp for each row", np.float32)
                for scores, labels in zip(x, target, strict=True):
                    scores[labels[0] if spoils_label else random.integers(80)] = special
                loss_and_gradient(side, random, x, target, "none")

    gpu.compare(scenario, ulps=2)


def strides_and_flags(gpu):
    def scenario(side, random):
        x, target = batch(random, "a warp for each row", np.float32, np.int32)
        x, target, one = x[::-1, ::-1], transposed(target), np.ones((), np.float32)
        outputs = [np.zeros(18, np.float32)[::2], transposed(np.zeros_like(target, order="C"))]
        side.call(LOSS, [x, target], outputs, reduction="none")
        side.call(LOSS, [x, target], [one.copy(), absent(side, target)])
        side.call(LOSS, [x[3], target[3]])
        side.call(GRADIENT, [one, x, target, absent(side, target)], [transposed(x)])
        side.call(GRADIENT, [one, x, target, random.integers(0, 2, x.shape)])

    gpu.compare(scenario, ulps=2)


def bad_labels(gpu):
    x, target = batch(np.random.default_rng(0), "several warps", np.float32)
    good_target = target.copy()
    target[2, 100], target[4, 0] = -(10**12), 1000
    is_bad = np.isin(range(len(x)), [2, 4])
    with gpu.side() as side:
        results = []
        for labels in (good_target, target):
            loss, flags = side.call(LOSS, [x, labels], reduction="none")
            (gradient,) = side.call(GRADIENT, [np.ones((), np.float32), x, labels, flags])
            results.append((side.read(loss), side.read(gradient)))
        if not gpu.computes:
            return
        for good, spoilt in zip(*results, strict=True):
            assert np.isnan(spoilt[is_bad]).all()
            assert_close(spoilt[~is_bad], good[~is_bad], ulps=0)
        side.context.wait = True
        side.call(LOSS, [x, good_target])
        with pytest.raises(api.CallError, match="label -1000000000000 in row 2"):
            side.call(LOSS, [x, target])


def cases():
    for name in BATCHES:
        yield partial(rows, name, np.float32, np.int64)
    for dtype in FLOATS:
        yield partial(rows, "several warps", dtype, np.int32)
    yield from map(partial, (scores_that_are_not_finite, strides_and_flags, bad_labels))
