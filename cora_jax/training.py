"""How both adapters use the training loop, and what they report of it."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from flax import nnx

from aurora_jax.training.loop import Task, train
from aurora_jax.training.optimizer import OptimizerConfig
from aurora_jax.training.settings import RunConfig
from aurora_jax.training.step import Loss
from cora_jax.settings import FitConfig

BATCH_SIZE = 64


@dataclass(frozen=True)
class Request:
    """What a user asks of a fit, whichever the adapter. A `context` of None leaves it to the data."""

    horizon: int
    context: int | None
    training: FitConfig
    seed: int
    frequency_given: bool


@dataclass(frozen=True)
class Report:
    """How a fit went. Losses are those of the validation windows, in deviations of their series.

    Attributes:
        step, steps: The step that was kept, and the steps taken.
    """

    backbone_loss: float
    loss: float
    step: int
    steps: int
    training_windows: int
    validation_windows: int

    @property
    def gain(self) -> float:
        """The share of the backbone's loss that the adapter removes."""
        return 1 - self.loss / self.backbone_loss

    def __str__(self) -> str:
        kept = f"kept step {self.step} of {self.steps}" + ("" if self.step else ", the adapter as it started")
        return (
            f"validation loss {self.loss:.4g} against the backbone's {self.backbone_loss:.4g}, "
            f"a gain of {round(self.gain, 3) + 0:.1%} ({kept})."
        )


@dataclass(frozen=True)
class Batches:
    """Windows by number, and the way from some of them to a batch.

    Attributes:
        training: Takes the windows' numbers and a source of noise.
        validation: Takes their numbers and a weight for each, which is 0 for those that only fill the last batch.
        size: The batch size, unless the user gave one.
    """

    count: int
    training: Callable[[np.ndarray, np.random.Generator], Any]
    held: int
    validation: Callable[[np.ndarray, np.ndarray], Any]
    size: int = BATCH_SIZE


def train_adapter(
    module: nnx.Module, trainable: nnx.filterlib.Filter, loss: Loss, batches: Batches, config: FitConfig, seed: int
) -> tuple[int, int]:
    """Leave `module` at the step with the lowest validation loss, step 0 included. Return it, and the steps taken."""
    size = -(-(config.batch_size or batches.size) // jax.device_count()) * jax.device_count()
    steps = int(np.clip(8 * batches.count // size, 400, 1000)) if config.steps is None else config.steps
    if not steps:
        return 0, 0

    def shuffled(start: int) -> Iterator[Any]:
        rng = np.random.default_rng(seed)
        order = itertools.chain.from_iterable(rng.permutation(batches.count) for _ in itertools.count())
        while True:
            yield batches.training(np.fromiter(order, int, size), rng)

    def validation() -> list[Any]:
        """Weighted so that the mean over these batches is the mean over the windows."""
        held = batches.held
        parts = np.arange(-(-held // size) * size).reshape(-1, size)
        return [batches.validation(rows % held, (rows < held) * parts.size / held) for rows in parts]

    every = max(min(steps // 12, 100), 1)
    run = RunConfig(steps, size, seed, keep_best=True, patience=5, log_every=steps, validate_every=every)
    optimizer = OptimizerConfig(
        learning_rate=config.learning_rate, warmup_steps=steps // 20, weight_decay=0.1, b2=0.99, ema_decay=0.99
    )
    outcome = train(Task(module, trainable, loss, shuffled, validation), run, optimizer)
    return outcome.kept_step, outcome.step
