"""`fuse`: traces a Python function of tensors into a graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, TypeVar

from opweld import _core
from opweld._errors import ArgumentError, UnsupportedError
from opweld._types import TensorType, as_type
from opweld.graph import Graph, Node
from opweld.registry import OPERATORS

if TYPE_CHECKING:
    from opweld._core import _Recipe, _Runner, _Type

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Trace:
    """The nodes recorded so far."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.finished = False

    def add(self, op: str, inputs: Sequence[str], attrs: Any, types: Sequence[Any] = ()) -> str:
        if self.finished:
            raise UnsupportedError("a traced value was used after its function had returned")
        self.nodes.append(Node(f"{op}_{len(self.nodes)}", op, inputs, attrs, types))
        return self.nodes[-1].name

    def edge_of(self, given: Any) -> str:
        if isinstance(given, Tracer) and given.trace is self:
            return given.edge
        if isinstance(given, int | float):
            return self.add("Const", (), {"value": given})
        raise UnsupportedError(
            f"a fused function met a {type(given).__name__} that is not one of its arguments; "
            "pass it as one, or later changes to it would be missed"
        )


def _binary(op: str, *, swapped: bool = False) -> Callable[[Tracer, Any], Any]:
    return lambda a, b: record(op, (b, a) if swapped else (a, b), {})


class Tracer:
    """Stands for a tensor or a number while a function is traced."""

    __array_ufunc__ = None  # NumPy then leaves `array * tracer` to us

    def __init__(self, trace: Trace, edge: str, described: _Type) -> None:
        self.trace, self.edge = trace, edge
        self.dtype, self.shape = described
        self.ndim = len(self.shape)

    __add__, __radd__ = _binary("Add"), _binary("Add", swapped=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("RealDiv"), _binary("RealDiv", swapped=True)
    __rpow__ = _binary("Pow", swapped=True)
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterEqual")
    __lt__, __le__ = _binary("Less"), _binary("LessEqual")

    def __eq__(self, other: object) -> Any:
        return record("Equal", (self, other), {})

    def __ne__(self, other: object) -> Any:
        return _to_bool(record("Select", (self == other, 0, 1), {}))

    def __and__(self, other: Any) -> Any:
        return _to_bool(_as_float(self) * _as_float(other))

    def __or__(self, other: Any) -> Any:
        return _to_bool(_as_float(self) + _as_float(other))

    def __invert__(self) -> Any:
        return _as_float(self) == 0

    def __hash__(self) -> int:
        return id(self)

    def __pow__(self, exponent: Any) -> Any:
        squares = isinstance(exponent, int | float) and exponent == 2
        return record("Square", (self,), {}) if squares else record("Pow", (self, exponent), {})

    def __neg__(self) -> Any:
        return record("Neg", (self,), {})

    def __pos__(self) -> Tracer:
        return self

    def __abs__(self) -> Any:
        return record("Abs", (self,), {})

    # As in NumPy and PyTorch, these write to a tensor's memory.
    def __iadd__(self, other: Any) -> Any:
        return self._update(self + other)

    def __isub__(self, other: Any) -> Any:
        return self._update(self - other)

    def __imul__(self, other: Any) -> Any:
        return self._update(self * other)

    def __itruediv__(self, other: Any) -> Any:
        return self._update(self / other)

    def _update(self, value: Tracer) -> Any:
        return value if self.dtype == "number" else record("Assign", (self, value), {})

    def __bool__(self) -> NoReturn:
        raise UnsupportedError(
            "a fused function cannot branch on a traced value, or turn it into a Python number: "
            "it has none yet. Use opweld.ops.select, or decide outside and pass a bool"
        )

    __float__ = __index__ = __bool__

    def __repr__(self) -> str:
        return f"<traced {TensorType(self.dtype, self.shape)}>"


def _as_float(condition: Any) -> Any:
    return record("Select", (condition, 1, 0), {})


def _to_bool(value: Any) -> Any:
    return record("Cast", (value,), {"dst_type": "bool"})


def record(op: str, inputs: Sequence[Any], attrs: dict[str, Any], out: Any = None) -> Any:
    """Adds a node, and gives its outputs as the operator's function would."""
    if out is not None:
        raise UnsupportedError("a fused function takes no `out`; use opweld.ops.assign")
    described = OPERATORS[op]
    trace = next(given.trace for given in inputs if isinstance(given, Tracer))
    edges: list[str] = []
    types: list[_Type | list[int]] = []
    for port, given in zip(described.inputs, inputs, strict=True):
        if port.by_value:
            import numpy as np

            integers = [each.__index__() for each in (given if np.iterable(given) else [given])]
            edges.append(trace.add("Const", (), {"value": np.array(integers, np.int64)}))
            types.append(integers)
        else:
            edges.append(trace.edge_of(given))
            types.append(as_type(given))
    inferred = _core.infer(op, types, attrs)
    name = trace.add(op, edges, attrs)
    results = [Tracer(trace, f"{name}:{k}", each) for k, each in enumerate(inferred)]
    for k, output in enumerate(described.outputs):
        if output.in_place:  # from here on, the same Python object means the new value
            updated = inputs[output.follows]
            updated.edge, results[k] = results[k].edge, updated
    return results[0] if len(results) == 1 else tuple(results)


_STATIC = (bool, str, type(None), tuple)
_TRACED = object()


def _statics(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(each if isinstance(each, _STATIC) else _TRACED for each in values)


def _key_of(static: Any) -> Any:
    """Keeps apart what Python holds equal, such as 0.0 and -0.0, or 1 and True."""
    if isinstance(static, tuple):
        return tuple(map(_key_of, static))
    if static is _TRACED or isinstance(static, (*_STATIC, int, float)):
        return repr(static)
    raise ArgumentError(f"a tuple passed to a fused function cannot hold a {type(static).__name__}")


def _traced_names(statics: tuple[Any, ...], keywords: Sequence[str]) -> tuple[str, ...]:
    labels = [*(f"arg{k}" for k in range(len(statics) - len(keywords))), *keywords]
    return tuple(label for label, kept in zip(labels, statics, strict=True) if kept is _TRACED)


def _trace(
    function: Callable[..., Any],
    statics: tuple[Any, ...],
    keywords: Sequence[str],
    types: Sequence[_Type],
) -> tuple[Graph, Callable[[list[Any]], Any]]:
    """The graph, and what turns its outputs into the function's result."""
    recording = Trace()
    traced = dict(zip(_traced_names(statics, keywords), types, strict=True))
    recording.nodes += [Node(name, "Data", types=[each]) for name, each in traced.items()]
    tracers = (Tracer(recording, name, each) for name, each in traced.items())
    values = [next(tracers) if kept is _TRACED else kept for kept in statics]
    positional = len(values) - len(keywords)
    try:
        result = function(
            *values[:positional], **dict(zip(keywords, values[positional:], strict=True))
        )
        several = isinstance(result, tuple | list)
        returned = result if several else [] if result is None else [result]
        graph = Graph(recording.nodes, [recording.edge_of(each) for each in returned])
    finally:
        recording.finished = True
    return graph, list if isinstance(result, list) else tuple if several else _only


def trace(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Graph:
    """The graph that `fuse` would run for these arguments, to print its plan or to save."""
    values = (*args, *kwargs.values())
    types = [as_type(each) for each in values if not isinstance(each, _STATIC)]
    return _trace(function, _statics(values), tuple(kwargs), types)[0]


def _make_runner(
    function: Callable[..., Any], statics: tuple[Any, ...], keywords: Sequence[str]
) -> _Runner:
    names = _traced_names(statics, keywords)

    def build(types: list[_Type]) -> tuple[_Recipe, Any]:
        graph, wrap = _trace(function, statics, keywords, types)
        return graph._recipe(names, None, fuse=True), wrap

    return _core.make_runner(build, names)


def _only(outputs: list[Any]) -> Any:
    return outputs[0] if outputs else None


def fuse(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Runs a function of tensors as fused groups. It is traced once for each signature.

    It may use arithmetic, comparisons and `opweld.ops`, and return a tensor, a tuple or list of
    them, or None. Numbers may change from call to call with no new trace. Bools, strings, tuples
    and None are part of the signature, so it may branch on those.
    """
    runners: dict[tuple[Any, ...], _Runner] = {}

    @functools.wraps(function)
    def fused(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        values = (*args, *kwargs.values()) if kwargs else args
        kinds = (*map(type, values), *kwargs)
        runner = runners.get(kinds)
        if runner is None:
            if Tracer in kinds:
                return function(*args, **kwargs)
            statics = _statics(values)
            key = (_key_of(statics), *kwargs)
            if key not in runners:
                runners[key] = _make_runner(function, statics, tuple(kwargs))
            runner = runners[key]
            if all(each is _TRACED for each in statics):  # a short cut for the calls to come
                runners[kinds] = runner
            values = tuple(each for each in values if not isinstance(each, _STATIC))
        outputs, wrap = runner(values, None, -1)
        return wrap(outputs)

    return fused
