"""What a model with a quantile head reads: robustly scaled patches, with NaN where a value is missing."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from aurora_jax.inference.arrays import Decoder, blocks, left_pad, right_pad
from aurora_jax.models.aurora.preprocessing.period import find_periods
from aurora_jax.models.aurora.preprocessing.standard import Series
from aurora_jax.nn import Inputs
from aurora_jax.nn.copula import column_of_step, step_of_column
from aurora_jax.nn.period_image import PeriodImage

Values = Float[np.ndarray, "rows time"]

_WILD = 50.0  # times the third largest distance from the median. A lower cap would flatten a peak that was seen twice.
_LEAST_STEPS = 8  # Among fewer, the third largest distance may be tiny by chance.


class RobustDecoder(Decoder):
    """Reads each step from the middle of its repeats, and undoes the arcsinh."""

    patch_length: Int[Array | np.ndarray, " rows"]
    columns: int = struct.field(pytree_node=False)

    def steps(self, outputs: Array, positions: Int[Array, "rows width"]) -> Array:
        return jnp.sinh(self.read(outputs, positions))

    def read(self, outputs: Array, positions: Int[Array, "rows width"]) -> Array:
        """The steps, in the network's units."""
        length = jnp.asarray(self.patch_length)[:, None]
        places = positions // length * self.columns + column_of_step(positions % length, length, self.columns)
        return super().steps(outputs, places)


class RobustBatch:
    """Contexts that are scaled in float64, and whose steps are repeated to fill the network's columns.

    A value is `loc + scale * sinh(x)`, for `x` in the network's units. A constant series has scale 0.
    """

    max_scaled = 1e6

    def __init__(self, contexts: Series, lengths: Sequence[int], patches: int, columns: int):
        self._columns, self._blocks = columns, list(blocks(lengths))
        self.loc, self.scale = np.empty((2, len(contexts)))
        tokens = np.empty((len(contexts), patches, columns), np.float32)
        mask, sizes = np.empty(tokens.shape[:2], bool), np.empty((len(contexts), 3), np.int32)
        for length, rows in self._blocks:
            x = self._fit(left_pad([contexts[row] for row in rows], patches * length), rows, length)
            known = x == x
            tokens[rows], mask[rows] = self._patches(x, length), known.reshape(len(x), patches, -1).any(axis=-1)
            x[~known], steps = 0, x.shape[1] - known.argmax(axis=1)
            sizes[rows, 0], sizes[rows, 1], sizes[rows, 2] = find_periods(x, steps, self._columns), steps, length
        image = PeriodImage(sizes, np.ones(len(contexts), np.float32))
        self.inputs = Inputs(tokens, mask, image, patch_length=np.array(lengths, np.int32))

    def targets(self, futures: Series, patches: int) -> Float[np.ndarray, "batch future columns"]:
        targets = np.empty((len(futures), patches, self._columns), np.float32)
        for length, rows in self._blocks:
            values = right_pad([futures[row] for row in rows], patches * length)
            targets[rows] = self._patches(self._squash(values, rows), length)
        return np.where(self.scale[:, None, None] > 0, targets, np.nan)

    def decoder(self, samples: int, future: int, seeds: Sequence[int] | None) -> Decoder:
        return RobustDecoder(np.asarray(self.inputs.patch_length), self._columns)

    def _fit(self, values: Values, rows: list[int], length: int) -> Values:
        """Find these rows' location and scale, and return them in the network's units."""
        self.loc[rows], capped, whole = location_and_distances(values, length, _WILD)
        self.scale[rows] = np.where(capped > 0, capped, whole / 10)  # Rare events are all among the outliers.
        return self._squash(values, rows)

    def _squash(self, values: Values, rows: list[int]) -> Values:
        scaled, scale = values - self.loc[rows, None], self.scale[rows, None]
        scaled /= np.where(scale > 0, scale, 1.0)
        x = scaled.clip(-self.max_scaled, self.max_scaled, out=scaled).astype(np.float32)
        y = np.square(x)  # NumPy's own arcsinh takes five times as long
        y += 1
        np.sqrt(y, out=y)
        y += np.abs(x)
        return np.copysign(np.log(y, out=y), x, out=y)

    def _patches(self, x: Float[np.ndarray, "rows time"], length: int) -> Float[np.ndarray, "rows patches columns"]:
        steps = step_of_column(np.arange(self._columns), length, self._columns)
        return x.reshape(len(x), -1, length).take(steps, axis=-1, mode="wrap")


def location_and_distances(values: Values, patch_length: int, wild: float) -> tuple[Float[np.ndarray, " rows"], ...]:
    """The median of the last two patches, and the mean distance from it: with outliers capped, and without.

    The cap is four times the 95th percentile. In a short history that may itself be an outlier, so the cap is also
    at most `wild` times the third largest distance.
    """
    rows, known = np.arange(len(values)), values == values
    count, wanted = np.maximum(known.sum(axis=1, dtype=np.int32), 1), max(2 * patch_length, 8)
    recent, latest = values[:, -wanted:], np.minimum(count, wanted)
    if (known[:, -wanted:].sum(axis=1) < latest).any():
        recent = np.where(known.cumsum(axis=1) > (count - wanted)[:, None], values, np.nan)
    recent = np.sort(recent)  # NaN goes last
    loc = recent[rows, latest // 2] / 2 + recent[rows, (latest - 1) // 2] / 2
    distance = values - loc[:, None]
    np.abs(distance, out=distance)
    distance[~known] = 0
    # In units of the farthest, nothing overflows, and float32 is exact enough.
    unit = distance.max(axis=1)
    distance /= np.where(unit > 0, unit, 1)[:, None]
    ranks, farthest = (0.95 * count).astype(int) - count, distance.astype(np.float32)
    farthest.partition(first := max(min(ranks.min(), -3), -values.shape[1]))
    farthest = np.sort(farthest[:, first:])
    third = farthest[:, -3:][:, 0]
    cap = np.minimum(4 * farthest[rows, ranks], wild * np.where((third > 0) & (count >= _LEAST_STEPS), third, np.inf))
    total, capped = distance.sum(axis=1), np.minimum(distance, cap[:, None], out=distance).sum(axis=1)
    return loc, capped / count * unit, total / count * unit
