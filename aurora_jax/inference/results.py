"""A network's outputs as samples, quantiles and means. The devices do all but the return to the data's units."""

import functools
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from aurora_jax.errors import AuroraError
from aurora_jax.inference.batching import Decoder, Prepared, RequestBatch, round_up_finely, spans
from aurora_jax.inference.requests import ForecastRequest
from aurora_jax.inference.streaming import Sampler, stream

if TYPE_CHECKING:
    from aurora_jax.models.protocol import Model

MAX_RESULT_VALUES = 1_000_000_000

_CLEARLY = 0.9  # A soft floor gives way if this much of a step's distribution lies below zero.
_NO_FLOOR, _SOFT, _FIRM = range(3)
_FLOORS = {None: _NO_FLOOR, "soft": _SOFT, "firm": _FIRM}
_LEVELS_STEP, _LEAST_STEPS = 10, 48  # Levels and steps are rounded up, so that calls share programs.


class Interpolation(NamedTuple):
    """Quantiles as `x[base] + share * (x[high] - x[low])`, where `x` is sorted."""

    indices: Int[np.ndarray, "3 levels"]
    share: Float[np.ndarray, " levels"]

    def __call__(self, ordered: Float[Array, "*batch count steps"]) -> Float[Array, "*batch levels steps"]:
        base, high, low = (ordered[..., index, :] for index in self.indices)
        return base + self.share[:, None] * (high - low)


def forecast(
    model: "Model",
    requests: Sequence[ForecastRequest],
    function: Callable[..., Any] | Sampler,
    size: tuple[int, int],
    levels: Sequence[float] | None = None,
    batch_size: int | None = None,
) -> Float[np.ndarray, "series outputs horizon"]:
    """Each series' mean and then its quantiles at `levels` or, without those, its samples.

    Args:
        function: The model's `quantiles`, or a sampler.
        size: The number of series, and the horizon.
    """
    (count, horizon), samples = size, function.samples if isinstance(function, Sampler) else 0
    wanted = samples if levels is None else 1 + len(levels)
    if (total := count * wanted * horizon) > MAX_RESULT_VALUES:
        raise AuroraError(f"The result would hold {total:,} values; the limit is {MAX_RESULT_VALUES:,} in one call.")
    interpolation = None
    if levels is not None:
        padded = (*map(float, levels), *[0.5] * (-len(levels) % _LEVELS_STEP if len(levels) else _LEVELS_STEP))
        interpolation = among_samples(samples, padded) if samples else among_levels(tuple(model.levels), padded)

    def finish(batch: RequestBatch, prepared: Prepared, outputs: Array) -> tuple[Array, Array]:
        windows = np.array([(one.steps.start, one.steps.stop, _FLOORS[one.floor]) for one in batch.padded], np.int32)
        longest = round_up_finely(int((windows[:, 1] - windows[:, 0]).max()))
        width = max(longest, outputs.shape[-1] if batch.roomy else _LEAST_STEPS)
        with np.errstate(all="ignore"):
            zero = np.fmin(np.fmax(-prepared.loc / prepared.scale, -1e30), 1e30).astype(np.float32)
        program = _finish_samples if samples else _finish_quantiles
        return program(outputs, prepared.decoder(samples), windows, zero, interpolation, width)

    # Each level lies in one piece, as a table's columns do.
    result = np.empty((count, wanted, horizon)) if levels is None else np.empty((wanted, count, horizon)).swapaxes(0, 1)
    for own, prepared, (outputs, floored) in stream(model, requests, function, batch_size, finish):
        for rows in spans(len(own)):
            values = outputs[rows, ..., :wanted, :horizon].astype(np.float64)
            values *= prepared.scale[rows, ..., None, None]
            values += prepared.loc[rows, ..., None, None]
            if levels is not None and prepared.mean is not None:
                mean = prepared.mean[rows, ..., None]
                np.copyto(values[..., 0, :], mean, where=mean == mean)
            if floored[rows].any() and values.min() < 0:
                np.maximum(values, np.where(floored[rows], 0, -np.inf)[..., None, None], out=values)
            if any(one.fills for one in own[rows]):
                for one, row in zip(own[rows], values, strict=True):
                    result[one.series, :, one.fills or slice(None)] = row[..., : one.steps.stop - one.steps.start]
            else:
                result[[one.series for one in own[rows]]] = values
    return result


@functools.lru_cache(maxsize=64)
def among_levels(own: tuple[float, ...], levels: tuple[float, ...]) -> Interpolation:
    """Between a model's own levels, and beyond them, a quantile is linear in its level's normal score.

    The level that decides a soft floor comes last.
    """
    known, wanted = _scores(own), _scores((*levels, _CLEARLY))
    base = np.clip(np.searchsorted(known, wanted, side="right") - 1, 0, len(known) - 1)
    low = np.minimum(base, len(known) - 2)
    share = (wanted - known[base]) / np.diff(known)[low]
    return Interpolation(np.array([base, low + 1, low], np.int32), share.astype(np.float32))


@functools.lru_cache(maxsize=64)
def among_samples(count: int, levels: tuple[float, ...]) -> Interpolation:
    """For sorted samples that are followed by their median.

    A new value falls below the k-th of n samples with probability k / (n + 1); NumPy's default ranks run narrow. Beyond
    the outermost samples, a quantile goes on as a normal distribution's would.
    """
    ranks = np.clip(np.array(levels) * (count + 1) - 1, 0, count - 1)
    base = np.floor(ranks)
    beyond = np.maximum(np.abs(_scores(levels)) / (_scores([count / (count + 1)])[0] or np.inf) - 1, 0)
    indices = base, np.where(beyond, base, np.ceil(ranks)), np.where(beyond, count, base)
    return Interpolation(np.array(indices, np.int32), np.where(beyond, beyond, ranks - base).astype(np.float32))


def sort_outputs(values: Float[Array, "*batch count steps"]) -> Float[Array, "*batch count steps"]:
    """A bitonic sort of all steps at once. On a CPU, XLA's own sort takes six times as long."""
    count = values.shape[-2]
    depth = (count - 1).bit_length()
    places = jnp.arange(1 << depth)

    def exchange(x: Array, flip: Array) -> tuple[Array, None]:
        other = x[..., places ^ flip, :]
        return jnp.where((places < places ^ flip)[:, None], jnp.minimum(x, other), jnp.maximum(x, other)), None

    flips = [(2 << k) - 1 if j == k else 1 << j for k in range(depth) for j in range(k, -1, -1)]
    padded = jnp.concatenate([values, jnp.full_like(values[..., : len(places) - count, :], jnp.inf)], axis=-2)
    return jax.lax.scan(exchange, padded, jnp.array(flips, np.int32))[0][..., :count, :]


@functools.partial(jax.jit, static_argnums=5)
def _finish_quantiles(
    outputs: Array, decoder: Decoder, windows: Array, zero: Array, interpolation: Interpolation, width: int
) -> tuple[Float[Array, "rows *channels outputs width"], Bool[Array, "rows *channels"]]:
    values = _read_windows(outputs, decoder, windows, width)
    ordered = sort_outputs(values[..., 1:, :])
    values = decoder.adjust(jnp.concatenate([values[..., :1, :], interpolation(ordered)], axis=-2), ordered)
    return values[..., :-1, :], _floored(windows, values[..., -1, :] < zero[..., None])


@functools.partial(jax.jit, static_argnums=5)
def _finish_samples(
    outputs: Array, decoder: Decoder, windows: Array, zero: Array, interpolation: Interpolation | None, width: int
) -> tuple[Float[Array, "rows *channels outputs width"], Bool[Array, "rows *channels"]]:
    values, zero = _read_windows(outputs, decoder, windows, width), zero[..., None, None]
    ordered, count = sort_outputs(values), values.shape[-2]
    values = decoder.adjust(values if interpolation is None else ordered, ordered)
    floored = _floored(windows, (values < zero).sum(axis=-2) >= _CLEARLY * count)
    if interpolation is None:
        return values, floored
    floor = jnp.where(floored[..., None, None], zero, -jnp.inf)
    values = jnp.maximum(values, floor)
    median = values[..., (count - 1) // 2 : count // 2 + 1, :].mean(axis=-2, keepdims=True)
    mean = values[..., :1, :] + (values - values[..., :1, :]).mean(axis=-2, keepdims=True)  # exact if all are equal
    values = jnp.concatenate([mean, interpolation(jnp.concatenate([values, median], axis=-2))], axis=-2)
    # What lies at the floor goes well below it, so that the host's floor gives exactly zero.
    return jnp.where(values <= floor, floor - jnp.abs(floor) - 1, values), floored


def _read_windows(outputs: Array, decoder: Decoder, windows: Int[Array, "rows 3"], width: int) -> Array:
    """The steps that each row was asked for, and then the last of them again."""
    return decoder.steps(
        outputs.astype(jnp.float32), jnp.minimum(windows[:, :1] + jnp.arange(width), windows[:, 1:2] - 1)
    )


def _floored(windows: Int[Array, "rows 3"], negative: Bool[Array, "rows *channels steps"]) -> Array:
    kind = windows[:, 2].reshape(-1, *[1] * (negative.ndim - 2))
    return (kind == _FIRM) | ((kind == _SOFT) & ~negative.any(axis=-1))


def _scores(levels: Sequence[float]) -> Float[np.ndarray, " levels"]:
    return np.array([NormalDist().inv_cdf(level) for level in levels])
