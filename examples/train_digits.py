"""Trains a small convolutional network with opweld's LAMB and with timm's, and compares them.

The data are the 1,797 handwritten digits that scikit-learn ships, from E. Alpaydin's "Optical
Recognition of Handwritten Digits" in the UCI Machine Learning Repository.

    pip install scikit-learn timm
    python examples/train_digits.py
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import timm.optim
import torch
from sklearn.datasets import load_digits
from torch import nn

import opweld.torch

HELD_OUT = 297
BATCH = 250


class Run(NamedTuple):
    losses: list[float]  # the mean of each epoch
    accuracy: float  # on the held-out images
    optimizer_seconds: float


def make_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.GELU(),
        nn.Conv2d(16, 32, 3, stride=2, padding=1),
        nn.GELU(),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 128),
        nn.LayerNorm(128),
        nn.GELU(),
        nn.Linear(128, 10),
    )


def train(make_optimizer: Callable[..., torch.optim.Optimizer], epochs: int) -> Run:
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    labels = torch.tensor(digits.target)
    torch.manual_seed(0)
    model = make_model()
    optimizer = make_optimizer(model.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    losses, seconds = [], 0.0
    for _ in range(epochs):
        batches = (HELD_OUT + torch.randperm(len(images) - HELD_OUT)).split(BATCH)
        total = 0.0
        for batch in batches:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            loss.backward()
            start = time.perf_counter()
            optimizer.step()
            seconds += time.perf_counter() - start
            total += loss.item()
        schedule.step()
        losses.append(total / len(batches))
    right = model(images[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]
    return Run(losses, right.float().mean().item(), seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains on digits with two LAMB optimizers.")
    parser.add_argument("--epochs", type=int, default=20)
    epochs = parser.parse_args().epochs
    ours, theirs = train(opweld.torch.Lamb, epochs), train(timm.optim.Lamb, epochs)
    rows = [
        *((f"loss, epoch {k + 1}", ours.losses[k], theirs.losses[k]) for k in range(epochs)),
        ("held-out accuracy", ours.accuracy, theirs.accuracy),
        ("seconds in step()", ours.optimizer_seconds, theirs.optimizer_seconds),
    ]
    print(f"{'':18}{'opweld':>10}{'timm':>10}")
    for name, left, right in rows:
        print(f"{name:18}{left:10.5f}{right:10.5f}")


if __name__ == "__main__":
    main()
