"""The training loss: reconstruction, a point forecast, flow matching and CRPS, all in standardised units."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from aurora_jax import sampling
from aurora_jax.models.mini2 import loss as quantile_loss
from aurora_jax.nn import AuroraNetwork, Inputs, Mode
from aurora_jax.nn.hashing import KeyStream
from aurora_jax.nn.losses import pinball
from aurora_jax.nn.quantiles import LEVELS
from aurora_jax.nn.shapes import FuturePatches, Mask, Patches
from aurora_jax.settings import NonNegative, PositiveInt, Settings

CUTOFFS = (0.2, 0.3, 0.4, 0.5)
"""Where each copy's spectrum is cut, as a share of its frequencies."""

OUTLIER = 100.0
"""Squared errors of this size or more are left out of a mean squared error."""

CRPS_SAMPLES = CRPS_TOKENS = 3
VALIDATION_SAMPLES = 16
ALIGNMENT_TEMPERATURE = 0.1

_NOISE_ERROR = 1.4  # of repeating standardised white noise


@dataclass(frozen=True)
class Objective(Settings):
    """The loss's settings. The defaults are the paper's, but for `retrieval_weight`.

    A quantile head has its own loss, and reads only `batch_statistics` and `alignment_weight`.

    Attributes:
        reconstruction_weight: 0 also skips the four extra passes through the encoder.
        point_loss: "absolute" keeps erratic series from drowning out regular ones.
        flow_draws: Times and noises drawn for each future token.
        detach_condition: Whether the flow's loss stops at the decoder's states. If so, nothing teaches those states
            to say how uncertain the future is.
        late_emphasis: The flow's error at time t is weighted by 1 / (1.05 - t) to this power. Narrow distributions
            take their shape late, where the unweighted error is too small to learn from.
        favour_regular: Give more weight to windows whose history repeats itself, since their errors are small. The
            weight depends on the history alone, so it does not bias the intervals.
        crps_weight: Above 0, also scores a few of the default sampler's own samples of the first future tokens. The
            flow's error barely changes when an interval has the wrong width; their CRPS does.
        learn_prototypes: Whether the loss reaches the bank and the retriever.
        batch_statistics: Whether BatchNorm uses and tracks each batch's statistics. If not, it keeps those it has,
            so that batches of different shapes and kinds are all treated as they will be when forecasting.
        alignment_weight: Above 0, a contrastive loss draws each series toward its text, and from the batch's others.
        retrieval_weight: The weight of a term that draws each blend of prototypes toward the shape of its future patch.
            0 gives the PyTorch package's loss, whose gradient treats the blend's deviation as fixed. Under that loss
            all series come to share one blend, which shrinks toward 0 while the gradient grows.
    """

    reconstruction_weight: NonNegative = 1.0
    point_weight: NonNegative = 1.0
    point_loss: Literal["squared", "absolute"] = "squared"
    flow_draws: PositiveInt = 4
    detach_condition: bool = True
    late_emphasis: float = 0.0
    favour_regular: bool = False
    crps_weight: NonNegative = 0.0
    learn_prototypes: bool = True
    batch_statistics: bool = True
    alignment_weight: NonNegative = 0.0
    retrieval_weight: NonNegative = 0.1


class Batch(NamedTuple):
    """Histories, and their futures as `ScaledBatch.targets` gives them."""

    inputs: Inputs
    target: Float[ArrayLike, "batch future columns"]
    observed: Bool[ArrayLike, "batch future columns"]


class Draws(NamedTuple):
    """All the randomness of one loss but dropout's."""

    low_pass: Bool[Array, " copies"]
    times: Float[Array, "batch draws future"]
    noise: Float[Array, "batch draws future columns"]
    starts: Float[Array, "batch samples scored columns"] | None = None
    ties: FuturePatches | None = None


PAPER = Objective()
FINETUNING = Objective(
    reconstruction_weight=0.0,
    point_loss="absolute",
    detach_condition=False,
    late_emphasis=1.0,
    learn_prototypes=False,
    batch_statistics=False,
)


def loss(
    network: AuroraNetwork, batch: Batch, key: PRNGKeyArray, objective: Objective = PAPER, train: bool = True
) -> tuple[Float[Array, ""], dict[str, Float[Array, ""]]]:
    """The total loss and its terms. With `train`, dropout is on and batch statistics may be updated."""
    coin_key, time_key, noise_key, dropout_key = jax.random.split(key, 4)
    rows, future, columns = jnp.shape(batch.target)
    draws = Draws(
        low_pass=jax.random.bernoulli(coin_key, shape=(len(CUTOFFS),)),
        times=jax.random.uniform(time_key, (rows, objective.flow_draws, future)),
        noise=jax.random.normal(noise_key, (rows, objective.flow_draws, future, columns)),
    )
    if objective.crps_weight:
        shape = rows, CRPS_SAMPLES, min(future, CRPS_TOKENS), columns
        draws = draws._replace(starts=jax.random.normal(jax.random.fold_in(noise_key, 1), shape))
    if network.config.quantile_version > 1:
        draws = draws._replace(ties=jax.random.uniform(jax.random.fold_in(noise_key, 2), (rows, future, columns)))
    mode = Mode(objective.batch_statistics, network.config.dropout, KeyStream(dropout_key)) if train else Mode()
    terms = loss_terms(network, batch, draws, objective, mode)
    weights = {"reconstruction": objective.reconstruction_weight, "point": objective.point_weight}
    weights |= {"flow": 1.0, "crps": objective.crps_weight, "alignment": objective.alignment_weight}
    weights |= {"retrieval": objective.retrieval_weight, **quantile_loss.WEIGHTS}
    return jnp.stack([weights[name] * term for name, term in terms.items()]).sum(), terms


def loss_terms(
    network: AuroraNetwork, batch: Batch, draws: Draws, objective: Objective, mode: Mode
) -> dict[str, Float[Array, ""]]:
    """Each term of the loss, for given randomness."""
    tokens, mask = jnp.asarray(batch.inputs.tokens), jnp.asarray(batch.inputs.mask)
    target, observed = jnp.asarray(batch.target, jnp.float32), jnp.asarray(batch.observed)
    reconstructs = objective.reconstruction_weight and network.config.head == "flow"
    copies = frequency_masked(tokens, draws.low_pass) if reconstructs else None
    states = network(batch.inputs, target.shape[1], mode, copies)
    terms = {}

    if objective.alignment_weight and (text := states.distilled.text) is not None:
        series = states.encoded.mean(axis=1, where=mask[..., None])
        terms["alignment"] = contrastive(series, text.mean(axis=1), states.distilled.has_text)

    if states.quantiles is not None:
        flow_inputs = jnp.asarray(batch.inputs.patch_length), draws.times[:, 0], draws.noise[:, 0], draws.ties
        return terms | quantile_loss.quantile_terms(network, states, tokens, target, observed, *flow_inputs)

    if copies is not None:
        rebuilt = network.point_head(mode.drop(states.copies.mean(axis=0)))
        terms["reconstruction"] = _mean_square(rebuilt.astype(jnp.float32) - tokens, mask[..., None])

    point = network.point_head(mode.drop(states.future)).astype(jnp.float32)
    mixed = point if states.blend is None else states.blend.mix(point[:, None])[:, 0]
    regular = regularity(tokens, mask)[:, None, None] if objective.favour_regular else jnp.ones((1, 1, 1))
    if objective.point_loss == "squared":
        terms["point"] = _mean_square(mixed - target, observed, regular / regular.mean())
    else:
        terms["point"] = _mean(regular / regular.mean() * jnp.abs(mixed - target), observed)

    # The flow learns what a blended forecast leaves over. If it could move the blend, it would shrink its own target.
    own = target if states.blend is None else jax.lax.stop_gradient(states.blend.unmix(target))
    # The flow mixes a token's columns, so those with no truth need a plausible value; they are not scored.
    end = jnp.where(observed, own, jax.lax.stop_gradient(point))[:, None]
    t = draws.times[..., None]
    prototype = network.start(states.prototype_weights, detach=not objective.retrieval_weight)
    if not objective.learn_prototypes:
        prototype = jax.lax.stop_gradient(prototype)
    elif objective.retrieval_weight and hasattr(network, "retriever"):
        terms["retrieval"] = _mean_square(prototype - jax.nn.standardize(end[:, 0], epsilon=1e-3), observed)
    x = t * end + (1 - t) * (prototype[:, None] + draws.noise)
    condition = jax.lax.stop_gradient(states.future) if objective.detach_condition else states.future
    error = network.flow(x, draws.times, condition[:, None]) - end
    # The end point is known from the history and from x, and the two precisions add.
    emphasis = jnp.hypot(1 / (1.05 - t), objective.favour_regular * regular[:, None]) ** objective.late_emphasis
    terms["flow"] = _mean_square(error, observed[:, None], emphasis / emphasis.mean())

    if draws.starts is not None:
        first = slice(draws.starts.shape[2])
        start = prototype[:, None, first] + draws.starts
        samples = sampling.flow(network.flow, condition[:, first], start, sampling.predictor_corrector())
        if states.blend is not None:
            samples = states.blend._replace(forecast=states.blend.forecast[:, first]).mix(samples)
        terms["crps"] = _mean(regular / regular.mean() * fair_crps(samples, target[:, first]), observed[:, first])
    return terms


def forecast_crps(network: AuroraNetwork, batch: Batch, key: PRNGKeyArray) -> Float[Array, ""]:
    """The CRPS of the network's own forecasts, in its own units."""
    target, observed = jnp.asarray(batch.target), jnp.asarray(batch.observed)
    if (quantiles := network(batch.inputs, target.shape[1]).quantiles) is not None:
        return _mean(pinball(quantiles, target, LEVELS), observed)
    noise = jax.random.normal(key, (len(target), VALIDATION_SAMPLES, *target.shape[1:]))
    return _mean(fair_crps(sampling.sample(network, batch.inputs, noise), target), observed)


def contrastive(
    series: Float[Array, "batch width"], text: Float[Array, "batch width"], paired: Bool[Array, " batch"]
) -> Float[Array, ""]:
    """The cross-entropy of picking each series' text by cosine, and each text's series, among the `paired` rows."""
    series, text = (x.astype(jnp.float32) for x in (series, text))
    series, text = (x * jax.lax.rsqrt(jnp.square(x).sum(axis=1, keepdims=True) + 1e-6) for x in (series, text))
    logits = jnp.where(paired & paired[:, None], series @ text.T / ALIGNMENT_TEMPERATURE, -1e30)
    return -_mean(jnp.diagonal(jax.nn.log_softmax(logits, axis=0) + jax.nn.log_softmax(logits, axis=1)), paired) / 2


def fair_crps(
    samples: Float[Array, "batch samples *steps"], truth: Float[Array, "batch *steps"]
) -> Float[Array, "batch *steps"]:
    """An unbiased estimate of the CRPS of the distribution that the independent samples come from."""
    count = samples.shape[1]
    apart = jnp.abs(samples[:, None] - samples[:, :, None]).sum(axis=(1, 2)) / (count * (count - 1))
    return jnp.abs(samples - truth[:, None]).mean(axis=1) - apart / 2


def regularity(tokens: Patches, mask: Mask) -> Float[Array, " batch"]:
    """About one over the error of repeating the token before, or the seventh before: from 2/3 to 10."""
    error = jnp.full(len(tokens), _NOISE_ERROR)
    for lag in (1, 7):
        pairs = mask[:, :-lag]  # padding is on the left, so the later token of these pairs is real too
        squares = jnp.square((tokens[:, lag:] - tokens[:, :-lag]).astype(jnp.float32)).mean(axis=-1)
        error = jnp.fmin(error, jnp.sqrt((squares * pairs).sum(axis=1) / pairs.sum(axis=1)))  # 0/0 is passed over
    return 1 / (error + 0.1)


def frequency_masked(tokens: Patches, low_pass: Bool[Array, " copies"]) -> Float[Array, "copies batch tokens columns"]:
    """Copies of each history that keep only the frequencies below, or only those above, each of `CUTOFFS`.

    The transform is a matrix product because an FFT would gather a sharded batch onto every device.
    """
    series = tokens.reshape(len(tokens), -1).astype(jnp.float32)
    length = series.shape[1]
    cuts = [int((length // 2 + 1) * cutoff) for cutoff in CUTOFFS]
    bins = jnp.arange(max(cuts))
    angles = (jnp.arange(length)[:, None] * bins % length) * (2 * jnp.pi / length)
    waves = jnp.stack([jnp.cos(angles), jnp.sin(angles)])
    spectrum = jnp.einsum("bt,wtk->bwk", series, waves) * jnp.where(bins == 0, 1, 2) / length
    low = jnp.einsum("cbwk,wtk->cbt", spectrum * (bins < jnp.array(cuts)[:, None, None, None]), waves)
    return jnp.where(low_pass[:, None, None], low, series - low).reshape(-1, *tokens.shape).astype(tokens.dtype)


def _mean_square(error: Array, scored: Array, weight: Array | float = 1.0) -> Float[Array, ""]:
    # Written so that a NaN counts, and shows in the loss.
    return _mean(weight * error**2, scored & ~(error**2 >= OUTLIER))


def _mean(values: Array, scored: Array) -> Float[Array, ""]:
    return jnp.where(scored, values, 0).sum() / jnp.maximum(scored.sum(), 1)
