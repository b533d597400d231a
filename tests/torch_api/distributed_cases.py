"""What each rank does for test_lamb_distributed.py. Every case compares with an unsharded run."""

import copy
import functools
import math
import os
import traceback
import warnings
from datetime import timedelta
from unittest import mock

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

import opweld
from opweld.torch import Lamb

from .support import (
    assert_near,
    assert_same_bits,
    gradient_for,
    make_parameters,
    noise,
    parameters_of,
    set_gradients,
    train,
)

CASES = {}
SHAPES = [(7, 5), (1, 9), (2, 4), (11, 3)]  # some shards are uneven, and some empty


def case(function):
    CASES[function.__name__] = function
    return function


@functools.cache
def mesh(*shape):
    return init_device_mesh("cpu", shape or (dist.get_world_size(),))


def whole(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def wholes(tensors):
    return [whole(each.detach()) for each in tensors]


def place(tensor, placements, on=None):
    if placements is None:
        return tensor
    return distribute_tensor(tensor, on or mesh(), placements, src_data_rank=None)


def like(tensor, parameter):
    if not isinstance(parameter, DTensor):
        return tensor.to(parameter.dtype)
    return place(tensor.to(parameter.dtype), parameter.placements, parameter.device_mesh)


def make_pair(placements, on=None, dtype=torch.float32, **options):
    """An optimizer of sharded parameters, and one of the same parameters whole."""
    plain = make_parameters(dtype=dtype, shapes=SHAPES)
    sharded = [
        nn.Parameter(place(each.detach().clone(), how, on))
        for each, how in zip(plain, placements, strict=True)
    ]
    return Lamb(sharded, lr=0.05, **options), Lamb(plain, lr=0.05, **options)


def set_both_gradients(sharded, plain, step):
    set_gradients(parameters_of(plain), step)
    for part, full in zip(parameters_of(sharded), parameters_of(plain), strict=True):
        part.grad = like(full.grad.clone(), part)


def step_and_compare(sharded, plain):
    sharded.step()
    plain.step()
    assert_near(
        wholes(sharded.state[p].get("master_weight", p) for p in parameters_of(sharded)),
        wholes(plain.state[p].get("master_weight", p) for p in parameters_of(plain)),
    )
    assert_near(sharded.gradient_norm, plain.gradient_norm)
    ratios = [[each.trust_ratios.get(p) for p in parameters_of(each)] for each in (sharded, plain)]
    assert_near(*ratios)


MIXED = [[Shard(0)], [Shard(0)], [Replicate()], None]
SHARDED = [[Shard(0)], [Shard(0)], [Shard(1)], [Shard(0)]]


@case
def shards_replicas_and_plain_tensors(_):
    for options in ({}, {"max_grad_norm": None}, {"dtype": torch.bfloat16}):
        pair = make_pair(MIXED, **options)
        for step in range(4):
            set_both_gradients(*pair, step)
            step_and_compare(*pair)


@case
def two_all_reduces_for_each_mesh_dimension(_):
    size = dist.get_world_size()
    square = mesh(2, 2) if size == 4 else mesh(size, 1)
    placements = [Shard(0), Shard(1)], [Replicate(), Shard(0)], [Shard(0), Shard(0)], None
    pair = make_pair(placements, square)
    for step in range(3):
        set_both_gradients(*pair, step)
        with mock.patch.object(dist, "all_reduce", wraps=dist.all_reduce) as all_reduce:
            step_and_compare(*pair)
        assert all_reduce.call_count == (4 if size == 4 else 2)


@case
def a_partial_gradient(_):
    sharded, plain = make_pair([[Replicate()], [Shard(1)], [Replicate()], [Shard(0)]])
    for step in range(2):
        for k, (part, full) in enumerate(zip(*map(parameters_of, (sharded, plain)), strict=True)):
            terms = [gradient_for(k, full.shape, step + r) for r in range(dist.get_world_size())]
            full.grad = sum(terms)
            part.grad = DTensor.from_local(terms[dist.get_rank()], mesh(), [Partial()])
        step_and_compare(sharded, plain)
        assert part.grad.placements == (Partial(),)


@case
def a_rank_with_no_gradients_and_an_unused_parameter(_):
    sharded, plain = make_pair(SHARDED)
    for step in range(3):
        set_both_gradients(sharded, plain, step)
        for k, (part, full) in enumerate(zip(*map(parameters_of, (sharded, plain)), strict=True)):
            if dist.get_rank() == 1:
                part.grad.to_local().zero_()
            full.grad = None if k == 3 else whole(part.grad)
            if dist.get_rank() == 1 or k == 3:
                part.grad = None
        step_and_compare(sharded, plain)


@case
def a_nan_on_one_rank_stops_all(_):
    for broken in (0, 2):
        sharded, plain = make_pair(MIXED)
        set_both_gradients(sharded, plain, 0)
        if dist.get_rank() == 1:
            parameters_of(sharded)[broken].grad.to_local()[0, 0] = math.nan
        with pytest.warns(RuntimeWarning, match="skipped"):
            sharded.step()
        assert (sharded.skipped_steps, int(sharded.param_groups[0]["step"])) == (1, 0)
        assert_same_bits(wholes(parameters_of(sharded)), parameters_of(plain))


@case
def autograd_sees_the_update(_):
    pair = make_pair(SHARDED)
    loss = parameters_of(pair[0])[0].square().sum()
    set_both_gradients(*pair, 0)
    pair[0].step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@case
def clip_group_joins_ranks_that_hold_different_tensors(_):
    parameters, rank = make_parameters(), dist.get_rank()
    owners = [0, 1, 0, 1]  # a third rank has nothing
    mine = [k for k, owner in enumerate(owners) if owner == rank]
    optimizer = Lamb([{"params": [parameters[k] for k in mine]}], clip_group=dist.group.WORLD)
    optimizer = copy.deepcopy(optimizer)
    optimizer.grad_scale = torch.tensor(2.0**rank)
    reference = Lamb(parameters)
    for step in range(4):
        train(reference, [step])
        for k, parameter in zip(mine, parameters_of(optimizer), strict=True):
            parameter.grad = parameters[k].grad * 2**rank
        optimizer.step()
        assert optimizer.gradient_norm == pytest.approx(reference.gradient_norm)
    assert_near(parameters_of(optimizer), [parameters[k] for k in mine])


def make_model(unused=False):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 1))
    if unused:
        model.unused = nn.Parameter(torch.ones(5))
    return model


def fit(model, optimizer, steps, split):
    """Trains on this rank's part of each batch, or on all of it."""
    for step in steps:
        batch = noise((12, 5), step)
        batch = batch.chunk(dist.get_world_size())[dist.get_rank()] if split else batch
        optimizer.zero_grad()
        (model(batch) - 3).square().mean().backward()
        optimizer.step()


def assert_trained_like_one_model(model, steps, unused=False):
    reference = make_model(unused)
    fit(reference, Lamb(reference.parameters(), lr=0.05), range(steps), split=False)
    assert_near(wholes(model.parameters()), wholes(reference.parameters()))


@case
def ddp(_):
    model = nn.parallel.DistributedDataParallel(make_model(), gradient_as_bucket_view=True)
    fit(model, Lamb(model.parameters(), lr=0.05), range(5), split=True)
    assert_trained_like_one_model(model, 5)


@case
def zero_redundancy_with_a_resume(_):
    model = nn.parallel.DistributedDataParallel(make_model())
    kind = functools.partial(Lamb, clip_group=dist.group.WORLD)
    first, second = (ZeroRedundancyOptimizer(model.parameters(), kind, lr=0.05) for _ in range(2))
    fit(model, first, range(3), split=True)
    first.consolidate_state_dict()
    saved = [first.state_dict() if dist.get_rank() == 0 else None]
    dist.broadcast_object_list(saved)
    second.load_state_dict(saved[0])
    fit(model, second, range(3, 5), split=True)
    assert_trained_like_one_model(model, 5)


def make_sharded(unused=False, **options):
    model = make_model(unused)
    fully_shard(model[0], mesh=mesh())
    fully_shard(model, mesh=mesh())
    return model, Lamb(model.parameters(), **options)


@case
def fsdp2(_):
    model, optimizer = make_sharded(lr=0.05)
    fit(model, optimizer, range(5), split=True)
    assert_trained_like_one_model(model, 5)


@case
def fsdp1_is_refused(_):
    for use_orig_params in (False, True):
        model = FullyShardedDataParallel(
            make_model(), device_id=torch.device("cpu"), use_orig_params=use_orig_params
        )
        with pytest.raises(opweld.UnsupportedError, match="fully_shard"):
            Lamb(model.parameters())


@case
def distributed_checkpoints(folder):
    """Saves one, and loads it and any that a run with another world size has left."""
    for flatten in (False, True):
        options = StateDictOptions(flatten_optimizer_state_dict=flatten)

        def both(model, optimizer, options=options):
            weights, state = get_state_dict(model, optimizer, options=options)
            return {"model_state_dict": weights, "optim_state_dict": state}

        model, optimizer = make_sharded(unused=True, lr=0.05)
        fit(model, optimizer, range(3), split=True)
        dcp.save(both(model, optimizer), checkpoint_id=folder / f"{flatten}{mesh().size()}")
        for path in sorted(folder.glob(f"{flatten}*")):
            for leftover in (False, True):
                model, optimizer = make_sharded(unused=True, lr=1.0, max_grad_norm=None)
                if leftover:
                    model(noise((2, 5), 0)).sum().backward()
                saved = both(model, optimizer)
                dcp.load(saved, checkpoint_id=path)
                set_state_dict(model, optimizer, **saved, options=options)
                fit(model, optimizer, range(3, 5), split=True)
                assert_trained_like_one_model(model, 5, unused=True)


@case
def an_unsharded_state_dict_loads_into_shards(_):
    sharded, plain = make_pair(MIXED)
    train(plain, range(2))
    sharded.load_state_dict(plain.state_dict())
    for part, full in zip(parameters_of(sharded), parameters_of(plain), strict=True):
        part.detach().copy_(like(full.detach(), part))
    set_both_gradients(sharded, plain, 2)
    step_and_compare(sharded, plain)


def run_rank(rank, size, names, folder):
    """Leaves a file for each case: empty if it passed."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    store = dist.FileStore(str(folder / f"store{size}"), size)
    dist.init_process_group(
        "gloo", store=store, rank=rank, world_size=size, timeout=timedelta(seconds=60)
    )
    for name in names:
        report = folder / f"{name}.{size}.{rank}"
        try:
            CASES[name](folder)
        except BaseException:
            report.write_text(traceback.format_exc())
            raise  # the ranks are out of step now
        report.write_text("")
    dist.barrier()
    dist.destroy_process_group()
