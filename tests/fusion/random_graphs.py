"""Seeded graphs of every kind of node, and a plain interpreter for them."""

import numpy as np

import opweld
from opweld import Node
from opweld.registry import OPERATORS
from support import FLOATS, dtype_of

ELEMENTWISE = [
    *("Add", "Sub", "Mul", "Mul", "Div", "Maximum", "Neg", "Abs", "Square", "Tanh", "Sigmoid"),
    *("Identity", "FusedMulAdd", "MulNoNan", "Relu6Grad", "LambNextRight", "LambUpdateWithLrV2"),
    *("Assign", "AssignAdd", "LambApplyOptimizerAssign", "LambApplyWeightAssign", "LambNextMV"),
]


class Builder:
    """Runs each node as it adds it. Control edges hold the graph to that order."""

    def __init__(self, seed, shape=None):
        self.rng = rng = np.random.default_rng(seed)
        shape = shape or (rng.choice([1, 3, 40]), rng.choice([1, 5, 130, 700]))
        shapes = [shape] * 4 + [shape[-1:], (*shape[:-1], 1), (), (1,)]
        self.nodes, self.values, self.feeds = [], {}, {}
        self.users = {}  # by buffer: the last writer, then the readers since
        for k in range(12):
            dtype = dtype_of(FLOATS[(seed + k // 10) % 4])
            value = np.asarray(rng.standard_normal(shapes[k % len(shapes)])).astype(dtype)
            if k % 5 == 4:
                self.nodes.append(Node(f"c{k}", "Const", attrs={"value": value}))
            else:
                self.nodes.append(Node(f"x{k}", "Data", types=[value]))
                self.feeds[f"x{k}"] = value.copy()
            self.values[self.nodes[-1].name] = value

    def pick(self, like=None):
        edges = [
            e for e, v in self.values.items() if like is None or v.dtype == self.values[like].dtype
        ]
        recent = self.rng.random() < 0.6
        return edges[-1 - self.rng.integers(min(3, len(edges)) if recent else len(edges))]

    def add(self, op, inputs, **attrs):
        described, name = OPERATORS[op], f"n{len(self.nodes)}"
        arrays = [self.values[edge] for edge in inputs]
        written = [port.follows for port in described.outputs if port.in_place]
        if any(
            inputs[k].startswith("c") or sum(a is arrays[k] for a in arrays) > 1 for k in written
        ):
            return None
        try:
            results = getattr(opweld.ops, described.python_name)(*arrays, **attrs)
        except (opweld.ShapeError, opweld.DtypeError):
            return None
        controls = set()
        for k, array in enumerate(arrays):
            users = self.users.setdefault(id(array), [None])
            controls |= set(users if k in written else users[:1]) - {None, name}
            users[:] = [name] if k in written else [*users, name]
        self.nodes.append(Node(name, op, [*inputs, *(f"{c}:-1" for c in sorted(controls))], attrs))
        for k, result in enumerate(results if isinstance(results, tuple) else [results]):
            # A result with added leading ones is another view of the buffer: leave it be.
            if not described.outputs[k].in_place or any(result is array for array in arrays):
                self.values[f"{name}:{k}"] = result
        return f"{name}:0"

    def add_sum(self, x, axes, keep_dims):
        """Sums of small integers are exact, so their order cannot show."""
        small = self.add("Cast", [x], dst_type="int8")
        whole = self.add("Cast", [small], dst_type=self.values[x].dtype)
        return self.add("ReduceSumD", [whole], axes=axes, keep_dims=keep_dims)

    def grow(self):
        rng, x = self.rng, self.pick()
        value, roll = self.values[x], rng.random()
        if roll < 0.07 or value.dtype == bool:
            self.add("Cast", [x], dst_type=FLOATS[rng.integers(4)])
        elif roll < 0.14:
            condition = self.add("Greater", [x, self.pick(x)])
            condition and self.add("Select", [condition, x, self.pick(x)])
        elif roll < 0.22:
            axes = [d for d in range(value.ndim) if rng.random() < 0.6]
            self.add_sum(x, axes, keep_dims=bool(rng.integers(2)))
        elif roll < 0.26:
            name = f"c{len(self.nodes)}"
            shape = np.array(value.shape[::-1], np.int64)
            self.nodes.append(Node(name, "Const", attrs={"value": shape}))
            self.values[name] = shape
            self.add("Reshape", [x, name])
            del self.values[name]
        else:
            op = OPERATORS[ELEMENTWISE[rng.integers(len(ELEMENTWISE))]]
            self.add(op.name, [x, *(self.pick(x) for _ in op.inputs[1:])])


class RowBuilder(Builder):
    """Mostly sums along the last axes, which it broadcasts back."""

    def grow(self):
        rng, x = self.rng, self.pick()
        rank = self.values[x].ndim
        if rank < 2 or self.values[x].dtype == bool or rng.random() < 0.25:
            return super().grow()
        first = rng.integers(1, rank)
        total = self.add_sum(x, list(range(first, rank)), keep_dims=bool(rng.random() < 0.85))
        return total and self.add(["Add", "Sub", "Mul"][rng.integers(3)], [self.pick(x), total])


def make(seed, size, shape=None):
    """The graph, its feeds, and what its outputs and feeds should be after a run."""
    builder = RowBuilder(seed, shape) if shape else Builder(seed)
    while len(builder.nodes) < size:
        builder.grow()
    outputs = [builder.pick() for _ in range(5)]
    writers = [f"{users[0]}:-1" for users in builder.users.values() if users[0]]
    graph = opweld.Graph(builder.nodes, [*outputs, *writers])
    after = {name: builder.values[name] for name in builder.feeds}
    return graph, builder.feeds, [builder.values[edge] for edge in outputs], after
