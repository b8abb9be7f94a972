"""Settings of the loop and of fine-tuning. The command's help reads them, so this imports no JAX."""

import math
import numbers
from dataclasses import dataclass, field
from typing import Literal

from aurora_jax.errors import AuroraError


@dataclass(frozen=True)
class RunConfig:
    """How long and how to train. Fields left out of comparison may change when a run resumes.

    Attributes:
        batch_size: Rows in a step, over all devices and all parts of an accumulated step.
        accumulation: Parts into which a step's batch is cut, to save memory.
        dtype: Of the forward and backward passes. Weights and optimiser state are float32.
        matmul_precision: "default" lets TPUs multiply float32 as bfloat16 and GPUs as TF32; "highest" does not.
        keep_best: End with the weights of the lowest validation loss, step 0 included, instead of the last.
        patience: With `keep_best`, stop after this many validations without a gain. 0 never stops.
        remat: Recompute activations in the backward pass, to save memory.
        max_bad_steps: Stop after this many non-finite steps in a row.
        validate_every: 0 turns validation off.
    """

    steps: int = 1000
    batch_size: int = 64
    seed: int = 0
    accumulation: int = 1
    dtype: Literal["float32", "bfloat16"] = "float32"
    matmul_precision: Literal["default", "high", "highest"] = "default"
    keep_best: bool = False
    patience: int = 0
    remat: bool = field(default=False, compare=False)
    max_bad_steps: int = field(default=10, compare=False)
    log_every: int = field(default=50, compare=False)
    validate_every: int = field(default=500, compare=False)
    checkpoint_every: int = field(default=500, compare=False)
    keep_checkpoints: int = field(default=3, compare=False)

    def __post_init__(self) -> None:
        counts = "steps batch_size accumulation max_bad_steps log_every checkpoint_every keep_checkpoints"
        require_at_least(self, 1, *counts.split())
        require_at_least(self, 0, "seed", "patience", "validate_every")
        if self.patience and not self.keep_best:
            raise AuroraError("patience needs keep_best.")


@dataclass(frozen=True)
class Finetuning:
    """How long and how fast to fine-tune.

    Attributes:
        steps: The number of updates.
        learning_rate: Its peak, between a warm-up and a cosine decay.
        batch_size: Windows in a step.
        holdout: The share at the end of each series that only validation sees. At least one horizon is held back.
    """

    steps: int = 300
    learning_rate: float = 1e-4
    batch_size: int = 32
    holdout: float = 0.2

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            whole = name in ("steps", "batch_size")
            if isinstance(value, bool) or not isinstance(value, numbers.Integral if whole else numbers.Real):
                raise AuroraError(f"{name} must be {'a whole number' if whole else 'a number'}, not {value!r}.")
        require_at_least(self, 1, "steps", "batch_size")
        require_at_least(self, 0, "learning_rate")
        if not 0 < self.holdout < 1:
            raise AuroraError(f"holdout must lie between 0 and 1, not {self.holdout}.")


def require_at_least(settings: object, least: float, *names: str) -> None:
    """Refuse fields that are below a bound or not finite."""
    for name in names:
        if not least <= getattr(settings, name) < math.inf:
            raise AuroraError(f"{name} must be {least} or more, not {getattr(settings, name)}.")
