"""A LAMB step over many tensors, as one GE graph."""

import numpy as np

from opweld import Graph, Node

BETA1, BETA2, EPS, DECAY, LR, STEP = 0.9, 0.999, 1e-6, 0.01, 1e-3, 10


class Builder:
    def __init__(self):
        self.nodes = []

    def __call__(self, op, *inputs, **attrs):
        self.nodes.append(Node(f"{op}_{len(self.nodes)}", op, inputs, attrs))
        return self.nodes[-1].name

    def constant(self, value):
        return self("Const", value=np.array(value, np.float32))

    def norm(self, x):
        return self("Sqrt", self("ReduceSumD", self("Square", x), axes=[]))


def step_from_operators(add, c, g, m, v, w):
    betas = (c[BETA1], c[1 - BETA1], c[BETA2], c[1 - BETA2])
    u = add("LambApplyOptimizerAssign", g, v, m, w, *betas, c[EPS], c[STEP], c[1], c[DECAY])
    add("LambApplyWeightAssign", add.norm(w), add.norm(u), c[LR], u, w)


def step_from_primitives(add, c, g, m, v, w):
    new_m = add("Add", add("Mul", m, c[BETA1]), add("Mul", g, c[1 - BETA1]))
    new_v = add("Add", add("Mul", v, c[BETA2]), add("Mul", add("Square", g), c[1 - BETA2]))
    root = add("Add", add("Sqrt", add("RealDiv", new_v, c[1 - BETA2**STEP])), c[EPS])
    u = add("RealDiv", add("RealDiv", new_m, c[1 - BETA1**STEP]), root)
    u = add("Add", u, add("Mul", w, c[DECAY]))
    w_norm, u_norm = add.norm(w), add.norm(u)
    ratio = add("Select", add("Greater", u_norm, c[0]), add("RealDiv", w_norm, u_norm), c[1])
    ratio = add("Select", add("Greater", w_norm, c[0]), ratio, c[1])
    add("Assign", w, add("Sub", w, add("Mul", add("Mul", ratio, c[LR]), u)))
    add("Assign", m, new_m)
    add("Assign", v, new_v)


def make_graph(shapes, step=step_from_operators):
    """Its inputs are g, m, v and w for each tensor in turn."""
    add = Builder()
    numbers = (0, 1, BETA1, 1 - BETA1, BETA2, 1 - BETA2, 1 - BETA1**STEP, 1 - BETA2**STEP)
    constants = {number: add.constant(number) for number in (*numbers, EPS, DECAY, LR, STEP)}
    for k, shape in enumerate(shapes):
        names = [f"{letter}{k}" for letter in "gmvw"]
        add.nodes += [Node(name, "RefData", types=[("float32", shape)]) for name in names]
        step(add, constants, *names)
    return Graph(add.nodes)


def plain_step(g, m, v, w):
    """The same step on arrays or tensors: the new m, v and w."""
    m, v = BETA1 * m + (1 - BETA1) * g, BETA2 * v + (1 - BETA2) * g * g
    u = m / (1 - BETA1**STEP) / ((v / (1 - BETA2**STEP)) ** 0.5 + EPS) + DECAY * w
    return m, v, w - LR * ((w * w).sum() / (u * u).sum()) ** 0.5 * u
