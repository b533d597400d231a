import numpy as np
import pytest

import opweld
from opweld.registry import OPERATORS

UNKNOWN = (-2,)


def f32(*shape):
    return ("float32", shape)


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ((0,), (1,), (0,)),
        ((-1,), (5,), (5,)),
        ((-1,), (1,), (-1,)),
        ((-1,), (-1,), (-1,)),
        ((-1,), (0,), (0,)),
        ((-1, 1), (3,), (-1, 3)),
        ((), (2, 3), (2, 3)),
        (UNKNOWN, (2, 3), UNKNOWN),
    ],
)
def test_broadcasting(a, b, result):
    for pair in ([f32(*a), f32(*b)], [f32(*b), f32(*a)]):
        assert opweld.infer("MulNoNan", pair) == [f32(*result)]


@pytest.mark.op("multilabel_margin_loss")
@pytest.mark.parametrize(
    ("x", "target", "reduction", "y", "is_target"),
    [
        ((-1, 80), (-1, 80), "none", (-1,), (-1, 80)),
        ((-1, 80), (7, -1), "none", (7,), (7, 80)),
        ((80,), (80,), "none", (), (80,)),
        (UNKNOWN, UNKNOWN, "none", UNKNOWN, UNKNOWN),
        (UNKNOWN, UNKNOWN, "mean", (), UNKNOWN),
        (UNKNOWN, (3, 4), "none", (3,), (3, 4)),
    ],
)
def test_is_target_follows_target(x, target, reduction, y, is_target):
    types = opweld.infer(
        "MultilabelMarginLoss", [("float16", x), ("int32", target)], reduction=reduction
    )
    assert types == [("float16", y), ("int32", is_target)]


@pytest.mark.op("lamb_apply_weight_assign")
def test_an_in_place_input_fixes_dtype_and_shape():
    assert opweld.infer("LambApplyWeightAssign", [1.0, 2.0, 0.1, 0.5, ("bfloat16", (3,))]) == [
        ("bfloat16", (3,))
    ]
    assert opweld.infer("LambApplyWeightAssign", [f32(-2), 2.0, 0.1, f32(-1, 4), f32(1, -1)]) == [
        f32(1, 4)
    ]
    assert OPERATORS["LambApplyWeightAssign"].outputs[0].follows == 4


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "result"),
    [
        ("PoissonNllLoss", [f32(-2), f32(3)], {}, f32()),
        ("PoissonNllLoss", [f32(-1, 1), f32(3)], {"reduction": "none"}, f32(-1, 3)),
        ("ReduceSum", [f32(-1, 4), [0]], {}, f32(4)),
        ("ReduceSum", [f32(-1, 4), [-1]], {"keep_dims": True}, f32(-1, 1)),
        ("ReduceSum", [f32(3, 4), ("int32", (1,))], {"keep_dims": True}, f32(-1, -1)),
        ("ReduceSum", [f32(3, 4), ("int32", (1,))], {}, f32(-2)),
        ("ReduceSumD", [f32(-2)], {"axes": []}, f32()),
        ("Reshape", [f32(-1, 4), [-1, 2]], {}, f32(-1, 2)),
        ("Reshape", [f32(0, 4), [2, 0]], {}, f32(2, 0)),
        ("Reshape", [f32(-1, 6, 5), [2, -1]], {"axis": 1, "num_axes": 1}, f32(-1, 2, 3, 5)),
        ("Reshape", [f32(-2), ("int64", (2,))], {}, f32(-1, -1)),
        ("Greater", [("int32", (2,)), 1], {}, ("bool", (2,))),
        ("Log", [("int32", (2,))], {}, f32(2)),
        ("Cast", [f32(2)], {"dst_type": 27}, ("bfloat16", (2,))),
        ("Select", [("bool", (2,)), 1.0, ("float16", ())], {}, ("float16", (2,))),
        ("Data", [f32(-1)], {}, f32(-1)),
        ("Const", [], {"value": np.zeros((2, 3), np.int8)}, ("int8", (2, 3))),
    ],
)
def test_rules(op, inputs, attrs, result):
    assert opweld.infer(op, inputs, **attrs) == [result]


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "error", "message"),
    [
        (
            "Add",
            [f32(2), f32(3)],
            {},
            ValueError,
            r"'x1' has shape \[2\] and input 'x2' has shape \[3\]",
        ),
        ("FusedMulAdd", [f32(1), f32(2), f32(3)], {}, ValueError, "'x2' .* 'x3'"),
        (
            "Add",
            [f32(2), ("float16", (2,))],
            {},
            TypeError,
            "'x2' is float16 but input 'x1' is float32",
        ),
        ("Div", [("int32", ())] * 2, {}, TypeError, "'x1' is int32; it must be float16, "),
        ("Add", [f32(2)], {}, TypeError, r"takes 2 inputs \(x1, x2\), not 1"),
        ("Add", [f32(-3), f32()], {}, ValueError, "'x1': shape .* is not valid"),
        ("Add", [f32(), ("float8", ())], {}, TypeError, "'x2': 'float8' is not one of"),
        ("Neg", [f32(*[1] * 17)], {}, opweld.LimitError, "rank 17 is above the limit of 16"),
        ("Neg", [f32(2**40, 2**40)], {}, opweld.LimitError, "above the limit"),
        ("Add", [f32(2**40, 1), f32(2**40)], {}, opweld.LimitError, "above the limit"),
        ("AssignAdd", [f32(1), f32(3)], {}, ValueError, "'ref' .* is updated in place"),
        ("Assign", [f32(3), f32(1)], {}, ValueError, "'value' has shape"),
        ("PoissonNllLoss", [f32()] * 2, {"reduction": "avg"}, ValueError, "'reduction' is 'avg'"),
        ("PoissonNllLoss", [f32()] * 2, {"fool": True}, TypeError, "unknown attribute 'fool'"),
        ("PoissonNllLoss", [f32()] * 2, {"eps": "0"}, TypeError, "'eps' is of kind string"),
        ("Assign", [("int64", ()), 0.5], {}, TypeError, "'ref' is int64, which cannot take"),
        ("Adds", [f32()], {}, TypeError, "'value' is required"),
        ("Exp", [f32()], {"base": 0}, ValueError, "'base' is 0"),
        ("ReduceSum", [f32(2), [1]], {}, ValueError, "'axes' holds 1"),
        ("Reshape", [f32(6), [4, -1]], {}, ValueError, "cannot hold the 6 elements"),
        ("Reshape", [f32(6), [-1, -1]], {}, ValueError, "only one extent"),
        (
            "MultilabelMarginLoss",
            [f32(2, 0), ("int32", (2, 0))],
            {},
            ValueError,
            "at least one class",
        ),
        ("MultilabelMarginLoss", [f32(2, 3), ("int32", (3,))], {}, ValueError, "must be equal"),
        ("MultilabelMarginLoss", [f32(3), f32(3)], {}, TypeError, "'target' is float32"),
        ("LpNorm", [f32(3)], {}, opweld.UnsupportedError, "no operator 'LpNorm'"),
    ],
)
def test_refusals_name_the_port(op, inputs, attrs, error, message):
    with pytest.raises(error, match=message) as caught:
        opweld.infer(op, inputs, **attrs)
    assert isinstance(caught.value, opweld.Error)
    assert op in str(caught.value)
