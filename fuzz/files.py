"""Mutates graph files of every kind, and hands them to the command line and to `save`.

    PYTHONPATH=python:tests python fuzz/files.py [--seconds 60] [--seed 0]

A finding is any exception but opweld.Error, an error of more than one line, or a saved graph that
does not load to the same types. Case N depends only on N, so `--seed N` starts with it again.
"""

import argparse
import contextlib
import faulthandler
import io
import itertools
import json
import random
import re
import resource
import sys
import tempfile
import time
import traceback
from pathlib import Path

import opweld
from ge_files import GRAPHS, SINGLE_OPERATORS, as_model_json, as_om, sample_model
from opweld.cli import main as command
from opweld.registry import OPERATORS

NUMBERS = [0, 1, -1, -2, -3, 2, 3, 13, 27, 29, 42, 255, 2**31 - 1, 2**40, 2**63 - 1, -(2**63)]
WORDS = [
    "",
    ":",
    ":0",
    "x",
    "x:0",
    "x:-1",
    "x:7",
    "w:0",
    "Cast:0",
    "\0",
    "\x1b[2J",
    "é",
    '"\\',
    "&",
]
WORDS += ["FRACTAL_NZ", "ND", "none", "UNDEFINED", "uint32", "FileConstant", "Send", "list_int"]
KEYS = ["value", "index", "dst_type", "axes", "origin_shape", "format_for_int", "fusion_scope"]
KEYS += ["file_path", "shape", "dtype", "reduction", "merged_offset", "__tensor_desc_data_type__"]
MODELS = ["losses_dynamic.air", "lamb_apply_step.air", "lamb_next_step.air"]


def random_scalar(rng, field):
    if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        text = rng.choice(list(OPERATORS) if field.name == "type" and rng.random() < 0.7 else WORDS)
        return text if field.type == field.TYPE_STRING else text.encode()
    return rng.random() < 0.5 if field.type == field.TYPE_BOOL else rng.choice(NUMBERS)


def mutate_message(rng, message):
    """Walks down, mostly by fields that are set, and changes one thing."""
    present = [field for field, _ in message.ListFields()]
    field = rng.choice(present if present and rng.random() < 0.8 else message.DESCRIPTOR.fields)
    held, inner = getattr(message, field.name), field.message_type
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif inner and inner.GetOptions().map_entry:
        if field.name == "attr":
            mutate_message(rng, held[rng.choice([*sorted(held), rng.choice(KEYS)])])
    elif hasattr(held, "extend"):
        if held and rng.random() < 0.7:
            k = rng.randrange(len(held))
            if inner:
                mutate_message(rng, held[k])
            else:
                held[k] = random_scalar(rng, field)
        elif inner:
            held.add()
        else:
            held.append(random_scalar(rng, field))
    elif inner:
        mutate_message(rng, held)
    else:
        setattr(message, field.name, random_scalar(rng, field))


def mutate_json(rng, value):
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = mutate_json(rng, value[key])
        return value
    others = [None, True, [], {}, [[1]], [-1], 1.5, 1e400, 2**70, "\ud800"]
    return rng.choice(rng.choice([NUMBERS, WORDS, others]))


def mutate_bytes(rng, data):
    start = rng.randrange(min(len(data), rng.choice([320, 1 << 30])))
    patch = rng.choice([b"", rng.randbytes(1), b"\xff" * 4, data[rng.randrange(len(data)) :][:40]])
    return data[:start] + patch + data[start + rng.choice([0, len(patch), 20, len(data)]) :]


def make_case(rng):
    kind = rng.choice(["air", "air", "air", "om", "text", "bytes", "model json", "singleop"])
    model = sample_model(rng.choice(MODELS))[0]
    changes = range(rng.randint(1, 4))
    if kind in ("model json", "singleop"):
        text = json.dumps(SINGLE_OPERATORS if kind == "singleop" else as_model_json(model))
        document = json.loads(text)
        for _ in changes:
            document = mutate_json(rng, document)
        return json.dumps(document).encode()
    if kind == "text":
        tokens = re.findall(r'"(?:\\.|[^"])*"|\S+', (GRAPHS / "losses_dynamic.txt").read_text())
        for _ in changes:
            other = rng.choice([rng.choice(tokens), str(rng.choice(NUMBERS)), '"\\U99999999\\777"'])
            tokens[rng.randrange(len(tokens))] = other
        return " ".join(tokens).encode()
    for _ in changes:
        with contextlib.suppress(ValueError):  # a number too large for its field
            mutate_message(rng, rng.choice(model.graph[0].op))
    if kind == "om":
        return mutate_bytes(rng, as_om(model, rng.randbytes(64), rng.choice("IQ")))
    data = model.SerializeToString(deterministic=True)
    return mutate_bytes(rng, data) if kind == "bytes" else data


def exercise(seed, folder):
    """Tells whether the file could be read."""
    rng = random.Random(seed)
    path = folder / "case"
    path.write_bytes(make_case(rng))
    for arguments in (["check"], ["draw"], ["plan"], ["run", "--random", "0"]):
        errors = io.StringIO()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(errors):
            status = command([*arguments, str(path)])
        assert status != 2 or errors.getvalue().count("\n") == 1, errors.getvalue()
        if status == 2 and arguments == ["check"]:
            return False
    graph, saved = opweld.load(path), folder / rng.choice(["saved.air"] * 7 + ["saved.txt"])
    try:
        graph.save(saved)
    except opweld.Error:
        return True
    findings, types = graph.check()
    types_again = opweld.load(saved).check()[1]
    assert types_again == types or any(each.severity == "fault" for each in findings)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    faulthandler.enable()
    end, places, read = time.monotonic() + options.seconds, set(), 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.count(options.seed):
            try:
                read += exercise(seed, Path(folder))
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1][:2]
                if place not in places:
                    print(f"seed {seed}:\n{traceback.format_exc(-3)}", flush=True)
                places.add(place)
            if time.monotonic() > end:
                break
    print(f"{seed - options.seed + 1} cases, {read} readable, {len(places)} findings")
    return bool(places)


if __name__ == "__main__":
    sys.exit(main())
