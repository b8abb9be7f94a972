"""A network's outputs as samples, quantiles and means. The devices do all but the return to the data's units."""

import functools
from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from aurora_jax.errors import AuroraError
from aurora_jax.inference.arrays import Decoder, Prepared, round_up_finely, spans
from aurora_jax.inference.batching import RequestBatch
from aurora_jax.inference.interpolation import Interpolation, among_levels
from aurora_jax.inference.streaming import Finished

MAX_RESULT_VALUES = 1_000_000_000

_LEVELS_STEP, _LEAST_STEPS = 10, 48  # Levels and steps are rounded up, so that calls share programs.


class Result:
    """Collects one call's forecasts. `finish` starts a batch's last work on the devices, and `gather` copies it in.

    Args:
        wanted: The number of samples, or the levels of the quantiles that follow the mean.
        own_levels: Those of the network's quantiles.
    """

    def __init__(self, series: int, horizon: int, wanted: int | Sequence[float], own_levels: Sequence[float]):
        outputs = wanted if isinstance(wanted, int) else 1 + len(wanted)
        check_result_size(series * outputs * horizon)
        if isinstance(wanted, int):
            self._samples, self._interpolation, self._values = wanted, None, np.empty((series, outputs, horizon))
        else:
            padded = (*map(float, wanted), *[0.5] * (-len(wanted) % _LEVELS_STEP))
            self._samples, self._interpolation = 0, among_levels(tuple(own_levels), padded)
            self._values = np.empty((outputs, series, horizon)).swapaxes(0, 1)  # A table's columns need no copy.

    def finish(self, batch: RequestBatch, prepared: Prepared, outputs: Array) -> Array:
        """The steps and levels that were asked for, in scaled units."""
        longest = round_up_finely(max(one.steps.stop - one.steps.start for one in batch.requests))
        width = max(longest, outputs.shape[-1] if batch.small else _LEAST_STEPS)
        return finish_batch(batch, prepared, outputs, self._samples, self._interpolation, width)

    def interpolate(self, batch: Finished) -> Finished:
        """The levels that were asked for, from a batch that was finished at the network's own."""
        if self._interpolation is None:
            return batch
        mean, quantiles = batch.outputs[..., :1, :], batch.outputs[..., 1:, :]
        return batch._replace(outputs=np.concatenate([mean, self._interpolation(quantiles)], axis=-2))

    def gather(self, batches: Iterable[Finished]) -> Float[np.ndarray, "series outputs horizon"]:
        """All series' forecasts, in float64 and in the data's units."""
        _, wanted, horizon = self._values.shape
        for requests, prepared, outputs in batches:
            for rows in spans(len(requests)):
                scaled = outputs[rows, ..., :wanted, :horizon]
                values = np.multiply(scaled, prepared.scale[rows, ..., None, None], dtype=np.float64)
                values += prepared.loc[rows, ..., None, None]
                if not any(one.fills for one in requests[rows]):
                    self._values[[one.series for one in requests[rows]]] = values
                    continue
                for one, row in zip(requests[rows], values, strict=True):
                    self._values[one.series, :, one.fills or slice(None)] = row[..., : one.steps.stop - one.steps.start]
        return self._values


def finish_batch(
    batch: RequestBatch,
    prepared: Prepared,
    outputs: Array,
    samples: int,
    interpolation: Interpolation | None,
    width: int,
) -> Float[Array, "rows *channels outputs width"]:
    """Each request's steps, padded to `width`: its samples, or else its mean and its interpolated quantiles."""
    windows = np.array([(one.steps.start, one.steps.stop) for one in batch.padded], np.int32)
    return _finish(outputs, prepared.decoder(samples), windows, interpolation, width)


def check_result_size(values: int) -> None:
    """Refuse a result that would exhaust memory."""
    if values > MAX_RESULT_VALUES:
        raise AuroraError(f"The result would hold {values:,} values; the limit is {MAX_RESULT_VALUES:,} in one call.")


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


@functools.partial(jax.jit, static_argnums=4)
def _finish(
    outputs: Array, decoder: Decoder, windows: Int[Array, "rows 2"], interpolation: Interpolation | None, width: int
) -> Float[Array, "rows *channels outputs width"]:
    """Each row's steps from the start of its window to the end, and then the last of them again."""
    positions = jnp.minimum(windows[:, :1] + jnp.arange(width), windows[:, 1:] - 1)
    values = decoder.steps(outputs.astype(jnp.float32), positions)
    if interpolation is None:
        return decoder.adjust(values, sort_outputs(values))
    ordered = sort_outputs(values[..., 1:, :])
    return decoder.adjust(jnp.concatenate([values[..., :1, :], interpolation(ordered)], axis=-2), ordered)
