"""The sample graphs, and small GE files written by hand."""

import struct
from pathlib import Path

import numpy as np

from opweld.files.containers import read_model

GRAPHS = Path(__file__).parent / "graphs"
SAMPLES = sorted(path.name for path in GRAPHS.iterdir() if path.suffix in (".txt", ".air"))


def sample_arrays(name):
    with np.load(GRAPHS / f"{Path(name).stem.removesuffix('_untyped')}.npz") as archive:
        return dict(archive)


def sample_model(name):
    """The ModelDef, and its nodes by name, to plant faults in."""
    model = read_model(GRAPHS / name)
    return model, {op.name: op for op in model.graph[0].op}


def desc(dtype="FLOAT", shape=(2,), layout="ND", more=""):
    dims = " ".join(f"dim: {extent}" for extent in shape)
    return f'{{ dtype: DT_{dtype} shape {{ {dims} }} layout: "{layout}" {more} }}'


def attr(name, value):
    return f'attr {{ key: "{name}" value {{ {value} }} }}'


def op(name, kind, inputs=(), *more):
    edges = " ".join(f'input: "{edge}"' for edge in inputs)
    slots = " ".join("input_desc {}" for edge in inputs if not edge.endswith(":-1"))
    body = " ".join(more)
    slots = "" if "input_desc" in body else slots
    output = "" if "output_desc" in body or kind == "NetOutput" else "output_desc {}"
    return f'op {{ name: "{name}" type: "{kind}" {edges} {body} {slots} {output} }}\n'


def data(name, *described, kind="Data"):
    return op(name, kind, (), f"output_desc {desc(*described)}")


def const(name, dtype, array):
    raw = "".join(f"\\{byte:03o}" for byte in array.tobytes())
    value = f't {{ desc {desc(dtype, array.shape)} data: "{raw}" }}'
    return op(name, "Const", (), attr("value", value))


def outputs(*edges):
    return op("results", "NetOutput", edges)


def write(folder, *ops, name="graph.txt"):
    (folder / name).write_text("".join(ops), encoding="utf-8")
    return folder / name


def as_om(model, weights=b"", number="I", encrypted=False, models=1):
    """`number` is the struct code of the partition table's numbers."""
    graph = model.SerializeToString()
    table = struct.pack(f"<7{number}", 2, 0, 0, len(graph), 1, len(graph), len(weights))
    body = table + graph + weights
    header = struct.pack("<4sII64xIB75xI96x", b"IMOD", 256, 2 << 28, len(body), encrypted, models)
    return header + body


def as_model_json(message):
    """As `atc` prints a message, which is not protobuf's standard JSON."""

    def plain(field, value):
        if field.message_type:
            return as_model_json(value) or None
        if field.enum_type:
            return field.enum_type.values_by_number[value].name
        if isinstance(value, bytes):
            return value.decode()
        return str(value) if isinstance(value, float) else value

    printed = {}
    for field, value in message.ListFields():
        if field.name == "attr":
            printed["attr"] = [{"key": k, "value": as_model_json(value[k])} for k in sorted(value)]
        elif hasattr(value, "extend"):
            printed[field.name] = [plain(field, each) for each in value]
        elif field.name != "data":
            printed[field.name] = plain(field, value)
    return printed


def tensor(dtype, shape, **more):
    return {"format": "ND", "type": dtype, "shape": shape, **more}


SINGLE_OPERATORS = [
    {"compile_flag": 1},
    {
        "op": "ReduceSum",
        "input_desc": [
            tensor("Float16", [-1, 3], shape_range=[[1, -1]], param_type="required"),
            tensor("int32", [1], is_const=True, const_value=[1]),
        ],
        "output_desc": [tensor("fp16", [-1, 1], shape_range=[[1, -1]])],
        "attr": [{"name": "keep_dims", "type": "bool", "value": True}],
    },
    {
        "op": "Cast",
        "input_desc": [tensor("float", [])],
        "output_desc": [tensor("bf16", [], origin_shape=[], origin_format="ND")],
        "attr": [
            {"name": "dst_type", "type": "data_type", "value": "DT_BF16"},
            {"name": "truncate", "type": "bool", "value": False},
        ],
    },
    {
        "op": "Pool",
        "input_desc": [tensor("float", [4]), {"format": "RESERVED", "type": "UNDEFINED"}],
        "output_desc": [tensor("float", [])],
        "attr": [
            {"name": "pads", "type": "list_list_int", "value": [[0, 1]]},
            {"name": "scales", "type": "list_float", "value": [0.5]},
        ],
    },
]
