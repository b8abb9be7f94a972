"""The preprocessing of quantile heads of version 1, so that what was stored with one keeps its numbers.

Those networks were not taught wild values or rare events, and rules make up for that. `mini-2` uses none of this.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from aurora_jax.models.aurora.preprocessing import wild
from aurora_jax.models.aurora.preprocessing.standard import Series
from aurora_jax.models.mini2.scaling import RobustBatch, RobustDecoder, Values, location_and_distances

PATCHES = {period: [(24, 2), (48, 16)] for period in (144, 288)}
"""Where its patch lengths differ from today's."""

_MOST_EVENTS = 0.25  # as a share of the steps. With more, the network's own mean holds.
_LEAST_STEPS = 24
_LUMP = 20  # times the usual event
_SURPRISE = 4.0  # Chance gives a sign of structure once in so many powers of e.
_EVEN = 0.25  # the deviation of regular intervals, as a share of their mean


class FirstDecoder(RobustDecoder):
    """Interpolates quantiles before it undoes the arcsinh, and replaces the scaled `mean` where that is not NaN."""

    mean: Float[Array | np.ndarray, " rows"]

    def steps(self, outputs: Array, positions: Int[Array, "rows width"]) -> Array:
        return self.read(outputs, positions)

    def adjust(self, values: Array, ordered: Array) -> Array:
        values, mean = jnp.sinh(values), self.mean[:, None]
        return values.at[:, 0].set(jnp.where(jnp.isnan(mean), values[:, 0], mean))


class FirstBatch(RobustBatch):
    """Outside `training`, a wild value that would swamp the scale counts as missing."""

    max_scaled = 1e4

    def __init__(self, contexts: Series, lengths: Sequence[int], patches: int, columns: int, training: bool):
        self._contexts, self._training = list(zip(contexts, lengths, strict=True)), training
        super().__init__(contexts, lengths, patches, columns)

    def decoder(self, samples: int, future: int, seeds: Sequence[int] | None) -> FirstDecoder:
        mean = np.full(len(self.loc), np.nan, np.float32)
        for row in () if samples else np.flatnonzero((self.loc == 0) & (self.scale > 0)):
            mean[row] = _steady_mean(*self._contexts[row]) / self.scale[row]
        return FirstDecoder(np.asarray(self.inputs.patch_length), self._columns, mean)

    def _fit(self, values: Values, rows: list[int], length: int) -> Values:
        x, counts = self._fit_plainly(values, rows, length), (values == values).sum(axis=1)
        swamped = np.sinh(np.fmax.reduce(np.abs(x), axis=1)) > np.minimum(3 * counts, 100)
        for row in () if self._training else np.flatnonzero(swamped & (counts >= wild.LEAST_STEPS)):
            x[row] = self._fit_plainly(
                np.where(wild.find_wild(values[row]), np.nan, values[row])[None], [rows[row]], length
            )
        return x

    def _fit_plainly(self, values: Values, rows: list[int], length: int) -> Values:
        self.loc[rows], capped, whole = location_and_distances(values, length, wild=np.inf)
        self.scale[rows] = np.maximum(capped, whole / 10)
        return self._squash(values, rows)


def _steady_mean(values: Float[np.ndarray, " time"], season: int) -> float:
    """The mean of a history of rare events, or NaN if it is not one or shows a cycle, a trend, a burst or an end."""
    known = values == values
    events, count = np.flatnonzero(values[known]), known.sum()
    if count < _LEAST_STEPS or not 0 < len(events) <= _MOST_EVENTS * count:
        return np.nan
    sizes, intervals = values[known][events], np.diff(events)
    if sizes.min() < 0 or sizes.max() > _LUMP * np.median(sizes):
        return np.nan
    silence = (count - 1 - events[-1]) * len(events) / count  # in usual intervals
    if silence > _SURPRISE or (len(intervals) > 1 and intervals.std() < _EVEN * intervals.mean()):
        return np.nan
    # Without structure, the power at each frequency is exponential, with mean 1. The season and a trend need no search.
    rows = np.stack([values, np.sign(values)])[:, known.argmax() :]
    rows = np.nan_to_num(rows - np.nanmean(rows, axis=1, keepdims=True))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    anywhere = np.abs(np.fft.rfft(rows)).max() ** 2 - np.log(count / 2)
    time = np.arange(rows.shape[1]) - (rows.shape[1] - 1) / 2
    seasonal = np.abs(rows @ np.exp(2j * np.pi * time / season)).max() ** 2
    trend = np.abs(rows @ time).max() ** 2 / time.var()
    return sizes.sum() / count if max(anywhere, seasonal, trend) < _SURPRISE else np.nan
