"""The paper's preprocessing: standardised patches, resampled to the network's columns; and the way back."""

from collections.abc import Sequence
from typing import Protocol

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from aurora_jax.config import AuroraConfig
from aurora_jax.inference import arrays
from aurora_jax.inference.arrays import Decoder, blocks, left_pad, right_pad
from aurora_jax.models.aurora.preprocessing import wild
from aurora_jax.models.aurora.preprocessing.missing import fill_missing
from aurora_jax.models.aurora.preprocessing.period import find_periods
from aurora_jax.models.aurora.preprocessing.resampling import gain, resampling
from aurora_jax.models.aurora.preprocessing.spread import white_noise, widen
from aurora_jax.nn import Inputs
from aurora_jax.nn.copula import step_of_column
from aurora_jax.nn.period_image import PeriodImage

MAX_TARGET = 9.0
"""Targets are clipped this many deviations from the context's mean. Dropping such windows would narrow intervals."""

Series = Sequence[Float[np.ndarray, " time"]]


class ScaledBatch(Protocol):
    """Contexts as the network's `inputs`, with the location and scale by which each was normalised."""

    inputs: Inputs
    loc: Float[np.ndarray, " batch"]
    scale: Float[np.ndarray, " batch"]

    def targets(self, futures: Series, patches: int) -> Float[np.ndarray, "batch future columns"]:
        """What the network should give for these futures. NaN marks a column that is not known."""

    def decoder(self, samples: int, future: int, seeds: Sequence[int] | None) -> Decoder:
        """The way back from `samples` of `future` patches or, with no samples, from the mean and the quantiles."""


class StandardDecoder(Decoder):
    """Takes samples from the network's columns to steps, and keeps their spread above each history's `noise`.

    Attributes:
        matrix: From columns to steps. By default a step is the mean of its repeats, over the gain.
        detail, drawn: A long patch comes back smoothed, which would narrow its intervals. So each takes the detail
            that the columns could not hold of one patch drawn from the history.
    """

    image: PeriodImage
    noise: Float[ArrayLike, " rows"]
    columns: int = struct.field(pytree_node=False)
    matrix: Float[Array, "columns length"] | None = None
    detail: Float[Array, "rows patches length"] | None = None
    drawn: Int[Array, "rows samples future"] | None = None

    def steps(self, outputs: Array, positions: Int[Array, "rows width"]) -> Array:
        length, matrix, column = jnp.asarray(self.image.sizes)[:, 2:], self.matrix, jnp.arange(self.columns)
        if matrix is None:
            same = step_of_column(column, length, self.columns)[..., None] == column
            repeats = jnp.maximum(same.sum(axis=1, keepdims=True), 1)
            matrix = same / repeats / jnp.asarray(self.image.gain)[:, None, None]
        patches = jnp.matmul(outputs.reshape(len(outputs), -1, self.columns), matrix, precision="highest")
        if self.detail is not None and self.drawn is not None:
            patches += jnp.take_along_axis(self.detail, self.drawn.reshape(len(outputs), -1, 1), axis=1)
        places = positions // length * matrix.shape[-1] + positions % length
        return super().steps(patches.reshape(*outputs.shape[:2], -1), places)

    def adjust(self, values: Array, ordered: Array) -> Array:
        return widen(values, ordered, jnp.asarray(self.noise))


class StandardBatch:
    """Contexts that are standardised in float64, with gaps and wild values filled in.

    A patch that is longer than the columns is drawn as the columns hold it, unless `exact`. Then all patches must have
    one length, and each is sent whole as well.
    """

    resample = staticmethod(resampling)

    def __init__(
        self,
        contexts: Series,
        lengths: Sequence[int],
        patches: int,
        config: AuroraConfig,
        *,
        exact: bool = False,
        standardise: bool = True,
        seasons: Sequence[int | None] | None = None,
    ):
        self._columns, self._standardise, self._blocks = config.token_len, standardise, []
        self._seasons = seasons or [None] * len(contexts)
        self.loc, self.scale = np.empty((2, len(contexts)))
        tokens = np.empty((len(contexts), patches, self._columns), np.float32)
        whole = np.empty((len(contexts), patches, lengths[0]), np.float32) if exact else None
        sizes, gains = np.empty((len(contexts), 3), np.int32), np.ones(len(contexts), np.float32)
        for length, rows in blocks(lengths):
            own, fallback = [contexts[row] for row in rows], self._columns
            steps = np.minimum([len(one) for one in own], patches * length)
            x, self.loc[rows], self.scale[rows] = self._scale(left_pad(own, patches * length), rows, steps, length)
            self._blocks.append((length, rows, x, steps))
            folded = x.reshape(len(rows), patches, length)
            tokens[rows] = folded @ self.resample(length, self._columns).encode.astype(np.float32)
            if whole is not None:
                whole[rows] = folded
            else:
                gains[rows] = gain(length, self._columns)
            if length > self._columns and not exact:
                x, steps = tokens[rows].reshape(len(rows), -1), -(-steps * self._columns // length)
                fallback, length = -(-fallback * self._columns // length), self._columns
            sizes[rows, 0], sizes[rows, 1], sizes[rows, 2] = self._periods(x, steps, fallback), steps, length
        mask = np.arange(patches, 0, -1) <= -(-sizes[:, 1:2] // sizes[:, 2:])
        self.image = PeriodImage(sizes, gains, whole)
        self.inputs = Inputs(tokens, mask, self.image)

    def targets(self, futures: Series, patches: int) -> Float[np.ndarray, "batch future columns"]:
        targets = np.empty((len(futures), patches, self._columns), np.float32)
        for length, rows, *_ in self._blocks:
            scale, encode = self.scale[rows, None], self.resample(length, self._columns).encode.astype(np.float32)
            values = right_pad([futures[row] for row in rows], patches * length)
            x = (values - self.loc[rows, None]) / np.where(scale > 0, scale, np.inf)
            x = x.clip(-MAX_TARGET, MAX_TARGET).astype(np.float32).reshape(len(rows), patches, length)
            missing, weight = np.isnan(x), np.abs(encode)
            known = missing.astype(np.float32) @ weight <= 0.02 * weight.sum(axis=0)
            targets[rows] = np.where(known, np.where(missing, 0, x) @ encode, np.nan)
        return targets

    def decoder(self, samples: int, future: int, seeds: Sequence[int] | None) -> StandardDecoder:
        """For `samples` of `future` patches. Each row's seed draws the detail of an `exact` batch of long patches."""
        noise, whole = np.empty(len(self.loc), np.float32), self.image.patches
        for length, rows, x, steps in self._blocks:
            noise[rows] = white_noise(x, steps, length)
        decoder = StandardDecoder(self.image._replace(patches=None), noise, self._columns)
        if whole is None:
            return decoder
        (_, patches, length), lengths = np.shape(whole), np.asarray(self.image.sizes)[:, 1]
        matrix = self.resample(length, self._columns).decode.astype(np.float32)
        if seeds is None:
            return decoder.replace(matrix=matrix)
        detail, drawn = whole - self.inputs.tokens @ matrix, np.zeros((len(noise), samples, future), np.int32)
        detail[lengths < length] = 0
        for row, seed, count in zip(drawn, seeds, np.maximum(lengths // length, 1), strict=True):
            row[:] = patches - count + np.random.default_rng(seed).integers(count, size=(future, samples)).T
        return decoder.replace(matrix=matrix, detail=detail, drawn=drawn)

    def _scale(
        self, values: Float[np.ndarray, "rows time"], rows: list[int], steps: Int[np.ndarray, " rows"], length: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows of `steps` values in float32, with zeros for their padding; their locations; and their scales."""
        counts = (values == values).sum(axis=1, dtype=np.int32)
        if self._standardise:
            x, loc, scale, *_ = arrays.standardise(values)
            for row in wild.suspects(x, counts):
                if (found := wild.find_wild(values[row], self._seasons[rows[row]])).any():
                    x[row], loc[row], scale[row], *_ = arrays.standardise(np.where(found, np.nan, values[row]))
                    counts[row] -= found.sum()
        else:
            x, loc, scale = values.astype(np.float32), np.zeros(len(values)), np.ones(len(values))
        for row in np.flatnonzero(counts < steps):
            x[row, -steps[row] :] = fill_missing(x[row, -steps[row] :].astype(float), length)
        x[x != x] = 0
        return x, loc, scale

    def _periods(self, x: np.ndarray, steps: np.ndarray, fallback: int) -> np.ndarray | int:
        return find_periods(x, steps, fallback)
