"""What opweld.ops takes and gives."""

import inspect
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch

import opweld
from opweld import ops
from support import FLOATS, ROOT, run_python


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [0, 5, 100_000])
def test_tensors_in_give_tensors_out(dtype, count):
    x = torch.rand(count).to(getattr(torch, dtype))
    y = ops.add(x, x)
    assert type(y) is torch.Tensor
    assert torch.equal(y, x + x)
    assert ops.neg(x, out=y) is y
    assert torch.equal(y, -x)


def test_a_result_is_an_ordinary_tensor():
    with torch.device("meta"):
        small, large = (ops.neg(torch.ones(n, device="cpu")) for n in (3, 100_000))
    for result in (small, large):
        assert result.is_cpu
        result.share_memory_().requires_grad_().sum().backward()
        assert result.grad.eq(1).all()


def test_the_layout_is_kept():
    for side in (4, 100):
        x = torch.rand(2, 3, side, side).contiguous(memory_format=torch.channels_last)
        y = ops.mul(torch.full((3, 1, 1), 2.0), x)
        assert y.stride() == x.stride()
        assert torch.equal(y, x * 2)


def test_arrays_of_every_make():
    values = np.arange(6, dtype="f")
    record = np.zeros(6, [("flag", "u1"), ("value", "f")])
    record["value"] = values
    for given in (
        values.astype(">f4"),
        record["value"],
        memoryview(values),
        values.astype(ml_dtypes.bfloat16),
    ):
        assert ops.neg(given).tolist() == (-values).tolist()
    assert ops.add(values, np.float32(1))[0] == 1
    assert ops.add(values, torch.ones(6)).tolist() == (values + 1).tolist()


def test_keywords_and_signatures():
    x, yes = np.ones(2, "f"), np.array([True, False])
    assert ops.select_v2(else_=-x, condition=yes, then=x).tolist() == [1, -1]
    assert ops.poisson_nll_loss(x, x, False, False, 0, "sum") == 2
    assert str(inspect.signature(ops.relu6_grad)) == "(gradients, features, *, out=None)"


def test_a_lazily_negated_view_is_read_rightly():
    negated = torch.complex(torch.zeros(2), torch.ones(2)).conj().imag
    assert negated.is_neg()
    assert ops.identity(negated).tolist() == [-1, -1]
    with pytest.raises(opweld.ArgumentError, match="negated view"):
        ops.neg(torch.ones(2), out=negated)


def test_a_gradient_is_never_dropped_silently():
    x = torch.ones(2, requires_grad=True)
    with pytest.raises(opweld.Error, match=r"input 'x': it requires grad.*opweld\.torch"):
        ops.neg(x)
    with torch.no_grad():
        assert ops.neg(x).tolist() == [-1, -1]


def test_autograd_sees_a_write():
    for write in (
        lambda t: ops.assign_add(t, 1),
        lambda t: ops.neg(t, out=t),
        opweld.fuse(lambda t: ops.assign_add(t, 1)),
    ):
        saved = torch.ones(2)
        product = (torch.ones(2, requires_grad=True) * saved).sum()
        write(saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            product.backward()


X = np.ones(3, "f")


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: ops.add(X), TypeError, "Add: input 'x2' is missing"),
        (lambda: ops.add(X, X, X), TypeError, "takes 2 inputs and 0 attributes"),
        (lambda: ops.add(X, X, x1=X), TypeError, "'x1' is given twice"),
        (lambda: ops.add(X, None), TypeError, "'x2': it is NoneType"),
        (lambda: ops.add(X, "1"), TypeError, "'x2': it is str"),
        (lambda: ops.add(X, X.astype("u4")), TypeError, "'x2': it is uint32"),
        (lambda: ops.neg(torch.ones(2, dtype=torch.complex64)), TypeError, "'x': it is complex64"),
        (lambda: ops.neg(torch.ones(2).to_sparse()), ValueError, "'x'.*dense tensors"),
        (lambda: ops.neg(torch.ones(2, device="meta")), ValueError, "'x'.*dense tensors"),
        (lambda: ops.neg(np.ones([1] * 17)), ValueError, "rank 17"),
        (lambda: ops.neg(X, out=np.broadcast_to(X, 3)), ValueError, "output 'y': .*writable"),
        (lambda: ops.neg(X, out=X.astype(">f4")), ValueError, "output 'y': .*byte order"),
        (lambda: ops.neg(X, out=torch.ones(1).expand(3)), ValueError, "overlap each other"),
        (lambda: ops.neg(X, out=X[:2]), ValueError, r"it is float32\[2\]; it must be float32\[3\]"),
        (lambda: ops.neg(X, out=X.astype("d")), TypeError, "it is float64"),
        (lambda: ops.lamb_next_right(X, X, 1, 1, 1, 1, out=X), TypeError, "tuple of its 2 outputs"),
        (lambda: ops.lamb_next_right(1, X, 1, 1, 1, 1, out=(X, X)), ValueError, "overlaps output"),
        (lambda: ops.assign_add(1.0, X), TypeError, "'ref' is number"),
        (lambda: ops.cast(X, "float8"), TypeError, "'dst_type': 'float8' is not a dtype"),
        (lambda: ops.reduce_sum(X, [0.5]), TypeError, "'axes': it must hold integers"),
        (lambda: ops.adds(X, None), TypeError, "'value': it must be"),
    ],
)
def test_refusals(action, error, message):
    with pytest.raises(error, match=message) as caught:
        action()
    assert isinstance(caught.value, opweld.Error)
    assert X.tolist() == [1, 1, 1]


def test_importing_opweld_imports_nothing_heavy():
    code = "import sys, opweld; print({'torch', 'numpy', 'google.protobuf'} & set(sys.modules))"
    assert run_python(code) == "set()"


def test_our_dlpack_declarations_match_pytorch_s(tmp_path):
    fields = {
        (
            "dl_tensor",
            "DLTensor",
        ): "data device.device_type device.device_id ndim dtype.code "
        "dtype.bits dtype.lanes shape strides byte_offset",
        (
            "dl_managed",
            "DLManagedTensorVersioned",
        ): "version.major version.minor manager_ctx deleter flags dl_tensor",
        (
            "dl_exchange",
            "DLPackExchangeAPI",
        ): "header.version managed_tensor_allocator managed_tensor_to_py_object_no_sync "
        "  dltensor_from_py_object_no_sync current_work_stream",
    }
    ours = ROOT / "python/opweld/_native/dlpack.h"
    names = {
        name.lower().replace("_", ""): name for name in re.findall(r"\bDL_\w+", ours.read_text())
    }
    theirs = [
        "kDLCPU",
        "kDLCUDA",
        "kDLCUDAHost",
        "kDLInt",
        "kDLUInt",
        "kDLFloat",
        "kDLBfloat",
        "kDLBool",
    ]
    claims = [
        "DL_MAJOR_VERSION == DLPACK_MAJOR_VERSION",
        *(f"(int){names[name[1:].lower()]} == (int){name}" for name in theirs),
    ]
    for (a, b), listed in fields.items():
        claims += [f"sizeof({a}) == sizeof({b})"]
        claims += [f"offsetof({a}, {field}) == offsetof({b}, {field})" for field in listed.split()]
    headers = [ours, Path(torch.__file__).parent / "include/ATen/dlpack.h"]
    source = tmp_path / "abi.cpp"
    source.write_text(
        "".join(
            [
                *(f'#include "{each}"\n' for each in headers),
                *(f"static_assert({each});\n" for each in claims),
            ]
        )
    )
    done = subprocess.run(
        ["g++", "-std=c++23", "-fsyntax-only", source], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
