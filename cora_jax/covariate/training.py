"""Training one target's network on cached embeddings, and measuring what each covariate is worth."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from aurora_jax.errors import AuroraError
from aurora_jax.evaluation import metrics
from cora_jax.backbones import Head
from cora_jax.batching import in_batches, take
from cora_jax.covariate.blending import BackboneBlend
from cora_jax.covariate.examples import CovariateExamples
from cora_jax.covariate.network import AdaptedHead, CovariateInputs, CovariateNetwork
from cora_jax.data.windows import TableWindows
from cora_jax.intervals import Outputs, calibrate, ordered, shrunk, trust
from cora_jax.training import AdapterBatch, FitReport, FitRequest, LabelledWindows, train_adapter

MAX_WEIGHT = 1.5
"""A window's errors count by the scale of its context, up to this many times the usual, so that no crisis rules."""
COVARIATE_DROPOUT = 0.05
GATE_NOISE = 0.25
LEAST_GAIN = 0.01
"""Other first weights alone can change the validation loss by about this share."""
_KEPT_BYTES = 2**29  # of features that are worked out once, and not for every batch


@dataclass(frozen=True)
class CovariateReport(FitReport):
    """How one target's fit went. The loss is the CRPS.

    Attributes:
        shuffled: For each covariate, the loss when every window takes it from another window.
        widening: The factor on the intervals. The losses are without it.
        uses_covariates: False if they did not clearly help, so that the network without them was kept.
        blend: On a costly backbone. The other losses are then those of the stand-in and of the network on it.
        shrinkage: The share of the network's correction that is withheld. The losses are with it.
    """

    shuffled: tuple[float, ...]
    widening: float = 1.0
    uses_covariates: bool = True
    blend: BackboneBlend | None = None
    shrinkage: float = 0.0

    def __str__(self) -> str:
        if not (blend := self.blend):
            return super().__str__()
        shown = FitReport(blend.backbone_loss, blend.loss, self.step, self.steps, self.training_windows, blend.windows)
        return (
            f"{shown} The adapter has the weight {blend.weight:.2f} beside the backbone, from {blend.windows} windows."
        )


class TrainedNetwork(NamedTuple):
    """A network and its report, with its validation forecasts and their losses, also with all covariates shuffled."""

    network: CovariateNetwork
    report: CovariateReport
    outputs: Outputs
    losses: Float[np.ndarray, "windows horizon"]
    shuffled_losses: Float[np.ndarray, "windows horizon"]


def choose_network(full: TrainedNetwork, bare: TrainedNetwork, windows: TableWindows) -> TrainedNetwork:
    """The network with covariates if it beats the one without by more than noise, and otherwise that one.

    It must also beat itself on shuffled covariates, or its gain is not owed to them.
    """
    gains = (1 - LEAST_GAIN) * bare.losses - full.losses, full.shuffled_losses - full.losses
    if all(np.nanmean(gain) > 0 and is_clear_gain(gain, windows.horizon_steps()) for gain in gains):
        return full
    shuffled = (bare.report.loss,) * len(full.report.shuffled)
    return bare._replace(report=replace(bare.report, shuffled=shuffled, uses_covariates=False))


def blend(
    trained: TrainedNetwork,
    held: CovariateExamples,
    rows: np.ndarray,
    own: Outputs,
    deviations: np.ndarray,
    levels: tuple[float, ...],
) -> TrainedNetwork:
    """Weigh a network against the backbone's `own` forecasts of some of the `held` windows. An untrained one gets 0."""
    report, windows = trained.report, held.windows[rows]
    truth, unit = windows.values(held.target)[:, windows.geometry.context :], deviations[windows.groups, None, None]
    ours = held.published(trained.outputs, report.widening, levels)[rows] / unit
    found = BackboneBlend.fit(truth / unit[..., 0], own / unit, ours if report.step else None, levels)
    return trained._replace(report=replace(report, blend=found))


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
) -> TrainedNetwork:
    """Train a new network on the first of `examples`. The second validates."""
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
        shortfall = jnp.expand_dims(batch.truth, -1) - model(batch.inputs)[..., 1:]
        pinball = jnp.mean(shortfall * (jnp.array(levels) - (shortfall < 0)), axis=-1)
        return 2 * jnp.mean(pinball * batch.unit * batch.weight), {}

    def losses(outputs: Outputs) -> np.ndarray:
        return validation.unit * metrics.crps(validation.truth, outputs[..., 1:], levels)

    def crps(outputs: Outputs) -> float:
        return float(np.nanmean(losses(outputs)))

    counts = train_adapter(model, loss, training, validation, _augment if stepwise else lambda x, _: x, request)
    # These windows chose the step, so they flatter the adapter: a small gain on few of them is partly luck, and they
    # are no ground for narrower intervals. A seasonal baseline is not worth shrinking toward.
    independent = len(np.unique(held.windows.horizon_steps())) / request.horizon
    start, shrinkage = crps(ordered(held.encoding.forecast)), 0.0
    if counts[0] and stepwise and held.backbone is request.backbone:
        shrinkage = (1 - trust(independent)) * min(crps(held.predict(model)) / start, 1.0)
    predict = partial(held.predict, model, shrinkage)
    donors = np.random.default_rng(request.seed).permutation(len(validation.truth))
    outputs, shuffled = predict(), tuple(crps(predict({index: donors})) for index in range(len(held.tracks)))
    needed = max(calibrate(validation.truth, outputs, levels), 1.0)
    widening = shrunk(needed, independent, 1 - shrinkage) if counts[0] else 1.0
    report = CovariateReport(start, crps(outputs), *counts, shuffled, widening, shrinkage=shrinkage)
    all_shuffled = predict(dict.fromkeys(range(len(held.tracks)), donors))
    return TrainedNetwork(model.network, report, outputs, losses(outputs), losses(all_shuffled))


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
    """Now and then hide a covariate, so that the adapter can do without it; and shake the gate.

    A layer can scale up what a small weight lets through, but the noise with it. So weight goes where it is needed.
    """
    shape = np.shape(inputs.present)
    jitter = rng.normal(0, GATE_NOISE / max(shape[1], 1), shape).astype(np.float32)
    return inputs._replace(present=inputs.present * (rng.random(shape) > COVARIATE_DROPOUT), jitter=jitter)
