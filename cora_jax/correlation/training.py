"""Training the adapter on windows that the backbone has read once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from cora_jax.batching import take
from cora_jax.correlation.adapter import CorrelationAdapter
from cora_jax.correlation.examples import Examples, Inputs, Tensor
from cora_jax.correlation.quantiles import batch_size, correct
from cora_jax.settings import FitConfig
from cora_jax.training import Batches, Report, train_adapter

CHANNEL_DROPOUT = 0.05
STRETCH_WEIGHT = 0.25
DRIFT_WEIGHT = 1.0
"""Without a cost, the learned term wanders to -1 or 1 wherever a pair makes no difference to the forecast."""


class Batch(NamedTuple):
    """Windows with the backbone's errors.

    Attributes:
        error: The truth less the backbone's mean, in normalised units.
        unit: Takes those to deviations of the series.
        weight: 0 where there is no truth.
    """

    inputs: Inputs
    error: Float[Tensor, "batch channels horizon"]
    unit: Float[Tensor, "batch channels 1"]
    weight: Float[Tensor, "batch channels horizon"]

    @classmethod
    def of(cls, examples: Examples, deviations: Float[np.ndarray, "windows channels"]) -> "Batch":
        known = ~np.isnan(examples.truth)
        error, unit = np.nan_to_num(examples.truth - examples.inputs.forecast), examples.scale / deviations
        return cls(
            examples.inputs, error, unit[..., None].astype(np.float32), (known / known.mean()).astype(np.float32)
        )


def point_loss(batch: Batch, mean: Tensor | float, median: Tensor | float) -> Tensor:
    """The paper's MSE + 0.5 MAE, of a forecast whose mean and median have been shifted."""
    squared, absolute = (batch.unit * (batch.error - mean)) ** 2, batch.unit * jnp.abs(batch.error - median)
    return (batch.weight * (squared + 0.5 * absolute)).mean()


def fit_adapter(
    adapter: CorrelationAdapter, training: Batch, validation: Batch, contrast: float, config: FitConfig, seed: int
) -> Report:
    """Train `adapter` in place, and leave it at the step with the lowest validation loss, step 0 included."""

    def loss(adapter: CorrelationAdapter, batch: Batch, key: PRNGKeyArray, *, train: bool) -> tuple[Array, dict]:
        correction = adapter(batch.inputs)
        total = jnp.asarray(point_loss(batch, correction.mean, correction.median))
        if train:
            # This is least where exp(stretch) is the ratio of the absolute errors left to those of the backbone.
            left, root = (
                jax.lax.stop_gradient(jnp.abs(batch.error - correction.median)),
                jnp.exp(correction.stretch / 2),
            )
            total += STRETCH_WEIGHT * jnp.mean(batch.weight * batch.unit * (jnp.abs(batch.error) * root + left / root))
            total += contrast * correction.contrast.sum(axis=1).mean() + DRIFT_WEIGHT * correction.drift.mean()
        return total, {}

    def training_batch(rows: np.ndarray, rng: np.random.Generator) -> Batch:
        """Now and then a channel is hidden, so that the others can do without it."""
        batch = take(training, rows)
        present = batch.inputs.present & (rng.random(batch.inputs.present.shape) > CHANNEL_DROPOUT)
        return batch._replace(inputs=batch.inputs._replace(present=present))

    def validation_batch(rows: np.ndarray, shares: np.ndarray) -> Batch:
        batch = take(validation, rows)
        return batch._replace(weight=batch.weight * shares[:, None, None].astype(np.float32))

    (count, channels, _), held = training.error.shape, len(validation.error)
    batches = Batches(count, training_batch, held, validation_batch, batch_size(channels))
    kept, taken = train_adapter(adapter, nnx.Param, loss, batches, config, seed)
    correction = correct(adapter, validation.inputs)
    before, after = point_loss(validation, 0, 0), point_loss(validation, correction.mean, correction.median)
    return Report(float(before), float(after), kept, taken, count, held)
