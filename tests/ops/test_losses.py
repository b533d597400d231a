import numpy as np
import pytest

import opweld
from ops.table import assert_close, poisson, widen
from support import DEVICES, FLOATS, assert_same_bits, call, dtype_of

each_device = pytest.mark.parametrize("device", DEVICES)
REDUCERS = {"none": lambda x: x, "sum": np.sum, "mean": np.mean}


def make_rows(dtype, rows, classes, most_labels, index="int64"):
    """Scores on a coarse grid, so that ties and terms of exactly 0 occur."""
    rng = np.random.default_rng(classes)
    x = (np.round(rng.standard_normal((rows, classes)) * 64) / 64).astype(dtype_of(dtype))
    target = rng.integers(0, classes, (rows, classes)).astype(index)
    for row, count in zip(target, np.linspace(0, most_labels, rows).astype(int), strict=True):
        row[count : count + 1] = -1
    return x, target


def multilabel_reference(x, target, is_target=None):
    """The rows' losses, the flags, and the gradient of the losses' sum."""
    x = widen(x)
    losses, flags, gradient = np.zeros(len(x), x.dtype), np.zeros_like(target), np.zeros_like(x)
    for n, row in enumerate(target):
        labels = row[: np.argmax(np.append(row, -1) < 0)]
        flags[n, labels] = 1
        others = (flags if is_target is None else is_target)[n] == 0
        terms = np.maximum(1 - x[n, labels, None] + x[n], 0) * others
        losses[n] = terms.sum() / x.shape[1]
        gradient[n] = (terms > 0).sum(0)
        np.subtract.at(gradient[n], labels, (terms > 0).sum(1))
    return losses, flags, gradient / x.shape[1]


SIZES = [(3, 1, 1), (9, 5, 5), (40, 80, 6), (5, 333, 333), (4, 1500, 700)]


@each_device
@pytest.mark.op("multilabel_margin_loss", "multilabel_margin_loss_grad")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_multilabel_and_its_gradient(device, dtype, size):
    x, target = make_rows(dtype, *size, index="int32" if size[0] % 2 else "int64")
    losses, flags, gradient = multilabel_reference(x, target)
    for reduction, reduce in REDUCERS.items():
        loss, is_target = call("multilabel_margin_loss", [x, target], device, reduction=reduction)
        assert_close(loss, reduce(losses), 4, reduce(losses))
        assert_same_bits(is_target, flags)
        inferred = opweld.infer("MultilabelMarginLoss", [x, target], reduction=reduction)
        assert inferred == [(dtype, loss.shape), (target.dtype.name, x.shape)]

        y_grad = np.linspace(0.5, 2, loss.size).reshape(loss.shape).astype(x.dtype)
        expected = gradient * widen(y_grad).reshape(-1, 1) / (len(x) if reduction == "mean" else 1)
        for given in (is_target, None):
            inputs = [y_grad, x, target, given]
            (x_grad,) = call("multilabel_margin_loss_grad", inputs, device, reduction=reduction)
            assert_close(x_grad, expected, 2, expected)


@each_device
@pytest.mark.op("multilabel_margin_loss")
@pytest.mark.parametrize("labels", [10, 100, 900])
def test_multilabel_error_on_fine_scores(device, labels):
    _, target = make_rows("float32", 3, 1000, labels)
    x = np.random.default_rng(1).standard_normal((3, 1000)).astype("f") * 5
    loss, _ = call("multilabel_margin_loss", [x, target], device, reduction="none")
    assert_close(loss, multilabel_reference(x, target)[0], 4, labels * (1 + np.abs(x).max()) / 4)


@each_device
@pytest.mark.op("multilabel_margin_loss_grad")
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_the_gradient_obeys_the_flags_that_it_is_given(device, size):
    x, target = make_rows("float32", *size)
    flags = np.random.default_rng(2).integers(0, 2, x.shape)
    inputs = [np.array(1, "f"), x, target, flags]
    (x_grad,) = call("multilabel_margin_loss_grad", inputs, device, reduction="sum")
    expected = multilabel_reference(x, target, flags)[2]
    assert_close(x_grad, expected, 2, expected)


@each_device
@pytest.mark.op("multilabel_margin_loss")
@pytest.mark.parametrize("score", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("at", [0, 599], ids=["label", "other"])
def test_a_score_that_is_not_finite_among_many_labels(device, score, at):
    x, target = (
        np.linspace(-1, 1, 600, dtype="f"),
        np.where(np.arange(600) < 400, np.arange(600), -1),
    )
    x[at] = score
    expected = np.maximum(1 - widen(x[:400, None]) + x[400:], 0).sum() / 600
    assert_close(call("multilabel_margin_loss", [x, target], device)[0], expected, 8, expected)


@pytest.mark.op("multilabel_margin_loss", "multilabel_margin_loss_grad")
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_multilabel_with_strides_and_any_thread_count(dtype, restore_threads):
    x, target = make_rows(dtype, 70, 900, 200)
    one = np.ones(70, x.dtype)
    opweld.set_threads(1)
    loss, flags = opweld.ops.multilabel_margin_loss(x, target)
    gradient = opweld.ops.multilabel_margin_loss_grad(one, x, target, flags, "none")
    opweld.set_threads(3)
    x, target, out, out_flags = (np.asfortranarray(each) for each in (x, target, x * 0, flags * 0))
    assert_same_bits(opweld.ops.multilabel_margin_loss(x, target, out=(None, out_flags))[0], loss)
    assert_same_bits(out_flags, flags)
    opweld.ops.multilabel_margin_loss_grad(one[::-1], x, target, out_flags, "none", out=out)
    assert_same_bits(out, gradient)
    assert opweld.ops.multilabel_margin_loss(x, target, out=(None, False)) == (loss, None)


@each_device
@pytest.mark.op("poisson_nll_loss")
@pytest.mark.parametrize("log_input", [True, False])
@pytest.mark.parametrize("spread", [1e-4, 0.3, 5])
def test_full_poisson_does_not_cancel(device, log_input, spread):
    rng = np.random.default_rng(0)
    t = np.exp(rng.uniform(0.01, 18, 100_000)).astype("f")
    log_rate = np.log(t) + rng.standard_normal(t.shape) * spread
    x = (log_rate if log_input else np.exp(log_rate)).astype("f")
    attrs = {"log_input": log_input, "full": True, "reduction": "none"}
    expected = poisson(widen(x), widen(t), **attrs)
    rate = np.exp(widen(x)) if log_input else widen(x)
    size = np.abs(expected) + np.abs(rate - t) * np.maximum(1, np.log(t))
    assert_close(call("poisson_nll_loss", [x, t], device, **attrs)[0], expected, 4, size)


@each_device
@pytest.mark.op("poisson_nll_loss")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_reduced_poisson_rounds_once(device, dtype, reduction):
    rng = np.random.default_rng(0)
    x, t = (each.astype(dtype_of(dtype)) for each in (rng.random((90, 301)), rng.poisson(2, 301)))
    expected = REDUCERS[reduction](poisson(widen(x), widen(t), True, True))
    (loss,) = call("poisson_nll_loss", [x, t], device, full=True, reduction=reduction)
    assert (loss.dtype, loss.shape) == (x.dtype, ())
    assert_close(loss, expected, 4, expected)
