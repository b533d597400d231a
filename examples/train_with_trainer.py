"""LAMB in the Hugging Face Trainer, with a resume from a checkpoint.

A tiny GPT-2 learns the bytes of Python's own help texts, so nothing is downloaded.

    pip install accelerate transformers
    python examples/train_with_trainer.py
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

import opweld.torch

LENGTH = 32


def make_trainer(folder: Path, steps: int) -> Trainer:
    """It saves a checkpoint in `folder` at half time, and at the end."""
    set_seed(0)
    config = GPT2Config(
        vocab_size=256,
        n_positions=LENGTH,
        n_embd=32,
        n_layer=2,
        n_head=2,
        bos_token_id=None,
        eos_token_id=None,
    )
    text = torch.tensor(list("".join(topics.values()).encode()[: 2000 * LENGTH]))
    arguments = TrainingArguments(
        output_dir=str(folder),
        max_steps=steps,
        save_steps=steps // 2,
        logging_steps=steps // 4,
        weight_decay=0.01,  # the Trainer sets it for each group, and its default is 0
        max_grad_norm=0,  # Lamb clips, and needs no pass of its own to scale the gradients
        report_to="none",
        disable_tqdm=True,
        dataloader_pin_memory=False,
    )
    return Trainer(
        model=GPT2LMHeadModel(config),
        args=arguments,
        train_dataset=[{"input_ids": row, "labels": row} for row in text.view(-1, LENGTH)],
        optimizer_cls_and_kwargs=(opweld.torch.Lamb, {"lr": 0.02, "max_grad_norm": 1.0}),
    )


def train_twice(folder: Path, steps: int) -> tuple[Trainer, Trainer]:
    """One run from the start, and one from the first's checkpoint at half time."""
    straight = make_trainer(folder / "straight", steps)
    straight.train()
    resumed = make_trainer(folder / "resumed", steps)
    resumed.train(resume_from_checkpoint=str(folder / "straight" / f"checkpoint-{steps // 2}"))
    return straight, resumed


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        straight, resumed = train_twice(Path(folder), 100)
    same = all(map(torch.equal, straight.model.parameters(), resumed.model.parameters()))
    print(f"The resumed run ends with {'the same' if same else 'different'} weights.")


if __name__ == "__main__":
    main()
