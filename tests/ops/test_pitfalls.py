"""Cases that other implementations are known to get wrong."""

import numpy as np
import pytest

import opweld
from support import DEVICES, FLOATS, assert_same_bits, call, dtype_of

pytestmark = pytest.mark.parametrize("device", DEVICES)


def f32(*values):
    return np.array(values, np.float32)


@pytest.mark.op("multilabel_margin_loss")
@pytest.mark.parametrize(
    ("x", "target", "loss"),
    [
        ([[0, 0]], [[0, -1]], 0.5),
        ([0.1, 0.2, 0.4, 0.8], [3, 0, -1, 1], 0.85),
        ([0.1, 0.2, 0.4, 0.8], [0, 0, -1, 0], 2.05),
        ([0.1, 0.2, 0.4, 0.8], [3, 0, -1, 10**12], 0.85),
        ([0.1, np.nan, 0.4, 0.8], [3, -1, 0, 0], np.nan),
        ([0.1, 0.2, 0.4, np.nan], [3, -1, 0, 0], np.nan),
        ([np.nan, np.nan], [-1, 0], 0),
        ([np.nan, np.nan], [1, 0], 0),
        ([-np.inf, 0, -np.inf], [1, -1, 0], 0),
        ([-np.inf, 0, 1], [0, -1, 0], np.inf),
    ],
)
def test_multilabel(device, x, target, loss):
    result, _ = call("multilabel_margin_loss", [np.array(x, "f"), np.array(target)], device)
    assert result.shape == ()
    assert result == pytest.approx(loss, nan_ok=True)


@pytest.mark.op("multilabel_margin_loss")
def test_multilabel_on_an_empty_batch(device):
    inputs = [np.zeros((0, 4), "f"), np.zeros((0, 4), "i")]
    assert call("multilabel_margin_loss", inputs, device, reduction="sum")[0] == 0
    assert np.isnan(call("multilabel_margin_loss", inputs, device, reduction="mean")[0])
    assert call("multilabel_margin_loss", inputs, device, reduction="none")[0].shape == (0,)


@pytest.mark.op("multilabel_margin_loss")
@pytest.mark.parametrize("label", [4, -2, -(10**12)])
def test_a_bad_label(device, label):
    inputs = [np.zeros((2, 4), "f"), np.array([[0, -1, 0, 0], [1, label, -1, 0]])]
    if device == "cpu":
        with pytest.raises(ValueError, match=f"'target' has the label {label} in row 1"):
            call("multilabel_margin_loss", inputs)
    else:
        losses, _ = call("multilabel_margin_loss", inputs, device, reduction="none")
        assert np.isnan(losses).tolist() == [False, True]


@pytest.mark.op("poisson_nll_loss")
@pytest.mark.parametrize(
    ("dtype", "x", "target", "attrs", "loss", "tolerance"),
    [
        ("float32", 3, 5, {"log_input": False, "full": True, "eps": 0}, 2.2777856, 1e-6),
        ("float16", 0, 0, {"log_input": False}, 0, 0),
        ("float16", 9, 8000, {"full": True}, 6.07, 0.01),
        ("float32", 1e7, 1e7, {"log_input": False, "full": True}, 8.978, 1e-3),
    ],
)
def test_poisson(device, dtype, x, target, attrs, loss, tolerance):
    inputs = [np.array([x], dtype), np.array([target], dtype)]
    assert float(call("poisson_nll_loss", inputs, device, **attrs)[0]) == pytest.approx(
        loss, abs=tolerance
    )


@pytest.mark.op("relu6_grad")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("feature", [np.nan, 0, 6])
def test_relu6_grad_selects(device, dtype, feature):
    inputs = [np.full(67, value, dtype_of(dtype)) for value in (np.inf, feature)]
    assert_same_bits(call("relu6_grad", inputs, device)[0], np.zeros(67, dtype_of(dtype)))


@pytest.mark.op("mul_no_nan")
def test_mul_no_nan(device):
    (y,) = call("mul_no_nan", [f32(np.inf, np.nan, -3, 0), f32(0, -0.0, 0, np.inf)], device)
    assert_same_bits(y, f32(0, 0, 0, np.nan))


@pytest.mark.op("lamb_next_right")
def test_a_host_epsilon_is_not_rounded_to_16_bits(device):
    tiny = np.full(3, 1e-4, np.float16)
    v, root = call("lamb_next_right", [tiny * 10000, tiny * 0, 0.999, 1e-8, 1, 0], device)
    assert not v.any()
    assert_same_bits(root, tiny)


@pytest.mark.op("lamb_apply_weight_assign")
@pytest.mark.parametrize("norms", [(0, 2), (2, 0), (0, 0)])
def test_the_trust_ratio_is_1_if_a_norm_is_0(device, norms):
    (w,) = call("lamb_apply_weight_assign", [*norms, 0.5, f32(2, 4), f32(1, 1)], device)
    assert w.tolist() == [0, -1]


@pytest.mark.op("lamb_update_with_lr")
def test_a_nan_ratio_is_not_clipped_away(device):
    (y,) = call("lamb_update_with_lr", [1, 1, np.nan, 0.1, f32(1), f32(1), 0, 1, 10], device)
    assert np.isnan(y).all()


@pytest.mark.op("mul")
def test_infinity_times_a_constant_zero_is_not_folded(device):
    nodes = [
        opweld.Node("x", "Data", types=[("float32", (1,))]),
        opweld.Node("zero", "Const", attrs={"value": f32(0)}),
        opweld.Node("y", "Mul", ["x", "zero"]),
    ]
    assert np.isnan(opweld.Graph(nodes, ["y"]).run([f32(np.inf)], device=device)[0]).all()
