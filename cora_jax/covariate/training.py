"""Training one target's network on cached embeddings, and measuring what each covariate is worth."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from aurora_jax import metrics
from aurora_jax.errors import AuroraError
from cora_jax.backbones import Head
from cora_jax.batching import in_batches, take
from cora_jax.covariate.blending import BackboneBlend
from cora_jax.covariate.examples import CovariateExamples
from cora_jax.covariate.network import AdaptedHead, CovariateInputs, CovariateNetwork
from cora_jax.intervals import Outputs, calibrate, ordered, shrinkage_weight, shrunk
from cora_jax.training import AdapterBatch, FitReport, FitRequest, LabelledWindows, train_adapter

MAX_WEIGHT = 1.5
"""Cap on a window's weight in the loss, as a multiple of the usual weight, so that a crisis cannot dominate."""
COVARIATE_DROPOUT = 0.05
GATE_NOISE = 0.25
_KEPT_BYTES = 2**29  # Features up to this size are computed once. Larger ones are computed for every batch.


@dataclass(frozen=True)
class CovariateReport(FitReport):
    """How one target's fit went. The loss is the CRPS.

    Attributes:
        shuffled: For each covariate, the loss when every window takes it from another window.
        widening: The factor on the intervals. The losses are without it.
        shrinkage: The share of the network's correction that is withheld. The losses are with it.
        uses_covariates: False if a fit of version 2 kept a network without them.
        blend: How a fit of version 2 averaged the network with a costly backbone.
    """

    shuffled: tuple[float, ...]
    widening: float = 1.0
    uses_covariates: bool = True
    blend: BackboneBlend | None = None
    shrinkage: float = 0.0


def is_clear_gain(gains: Float[np.ndarray, "windows horizon"], steps: np.ndarray) -> bool:
    """Whether the mean gain over the table's `steps` exceeds its standard error. Correlated steps count as fewer."""
    known = ~np.isnan(gains)
    owners = np.unique(steps[known], return_inverse=True)[1]
    means = np.bincount(owners, gains[known]) / np.bincount(owners)
    centred = means - means.mean()
    if not centred.any():
        return False
    memory = max(centred[1:] @ centred[:-1] / (centred @ centred), 0)
    memory += (1 + 3 * memory) / len(means)  # the bias of that estimate
    count = max(len(means) * (1 - memory) / (1 + memory), 2)
    return bool(means.mean() > means.std() / np.sqrt(count - 1))


def train_network(
    examples: list[CovariateExamples], head: Head, deviations: Float[np.ndarray, " ids"], request: FitRequest
) -> tuple[CovariateNetwork, CovariateReport]:
    """Train a new network on the first of `examples`, and validate it on the second.

    The validation windows also choose the step, so a small gain on them is partly luck, and may not last. The step-wise
    adapter is therefore kept only if its gain exceeds its standard error, and its correction is shrunk toward the
    starting forecast. The withheld share is r * max(8 / (n + 8), r / 2), for n independent validation windows and the
    ratio r of the adapter's loss to the starting loss.
    """
    first, held = examples
    embedding, rng = first.encoding.embedding, np.random.default_rng(request.seed)
    covariates, widths = [track.covariate for track in first.tracks], [own.shape[1] for own in first.pooled]
    sizes = first.windows.geometry, embedding.shape[-1], float(np.sqrt(np.mean(embedding**2))), request.backbone.levels
    model = AdaptedHead(CovariateNetwork(request.config, covariates, widths, *sizes, rng), head)
    training, validation = (_labelled(model, own, deviations) for own in examples)
    levels, stepwise = request.backbone.levels, model.network.stepwise is not None
    usual = np.median(training.unit[~np.isnan(training.truth).all(axis=1)])
    training.unit = np.minimum(training.unit / usual, MAX_WEIGHT) if stepwise else np.ones_like(training.unit)

    def loss(model: AdaptedHead, batch: AdapterBatch, key: PRNGKeyArray, *, train: bool) -> tuple[Array, dict]:
        return (metrics.crps(batch.truth, model(batch.inputs)[..., 1:], levels) * batch.unit * batch.weight).mean(), {}

    def losses(outputs: Outputs) -> np.ndarray:
        return validation.unit * metrics.crps(validation.truth, outputs[..., 1:], levels)

    step, taken = train_adapter(model, loss, training, validation, _augment if stepwise else lambda x, _: x, request)
    steps, start, shrinkage = held.windows.horizon_steps(), losses(ordered(held.encoding.forecast)), 0.0
    independent = len(np.unique(steps)) / request.horizon
    if stepwise:
        trained = losses(held.predict(model))
        step *= is_clear_gain(start - trained, steps)
        ratio = min(np.nanmean(trained) / np.nanmean(start), 1)
        shrinkage = ratio * max(shrinkage_weight(independent), ratio / 2) if step else 1.0
    outputs, donors = held.predict(model, shrinkage), np.random.default_rng(request.seed).permutation(len(start))
    shuffled = [losses(held.predict(model, shrinkage, {index: donors})) for index in range(len(held.tracks))]
    needed = max(calibrate(validation.truth, outputs, levels), 1.0)
    widening = shrunk(needed, independent, 1 - shrinkage) if step else 1.0
    before, after, *rises = (float(np.nanmean(one)) for one in (start, losses(outputs), *shuffled))
    report = before, after, step, taken, len(training.truth), len(start), tuple(rises), float(widening)
    return model.network, CovariateReport(*report, shrinkage=float(shrinkage))


def _labelled(model: AdaptedHead, examples: CovariateExamples, deviations: np.ndarray) -> LabelledWindows:
    truth, windows = examples.truth(), examples.windows
    if np.isnan(truth).all():
        name = windows.table.columns.targets[examples.target]
        raise AuroraError(f"{name!r} is constant or missing in the training rows, or in the validation rows.")
    inputs, rows = partial(examples.inputs, model), np.arange(len(truth))
    if len(rows) * sum(array.nbytes for array in jax.tree.leaves(inputs(rows[:1]))) < _KEPT_BYTES:
        inputs = partial(take, in_batches(inputs, rows))
    return LabelledWindows(inputs, truth, examples.encoding.scale / deviations[windows.groups])


def _augment(inputs: CovariateInputs, rng: np.random.Generator) -> CovariateInputs:
    """Hide a covariate now and then, so that the adapter can do without it, and add noise to the gate.

    A later layer could make up for a small gate weight, but would amplify this noise. So useful covariates get weight.
    """
    shape = np.shape(inputs.present)
    jitter = rng.normal(0, GATE_NOISE / max(shape[1], 1), shape).astype(np.float32)
    return inputs._replace(present=inputs.present * (rng.random(shape) > COVARIATE_DROPOUT), jitter=jitter)
