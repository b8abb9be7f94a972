"""Windows with their cached embeddings, cut into the network's batches."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from cora_jax.backbones import Backbone
from cora_jax.batching import predict, take
from cora_jax.covariate.features import StepFeatures, step_features
from cora_jax.covariate.network import AdaptedHead, CovariateInputs
from cora_jax.data.encoding import encode_target
from cora_jax.data.tracks import Track
from cora_jax.data.windows import TableWindows, in_chunks, or_zeros, varies
from cora_jax.intervals import Outputs, at_levels, in_units, ordered, widened
from cora_jax.outliers import without_wild

_ROWS = 64
Donors = dict[int, np.ndarray]
"""For a covariate to shuffle, by position: the window from which each window takes it."""


class CovariateExamples:
    """One target's windows, as the backbone has encoded them, and at first without covariates for the network."""

    def __init__(self, backbone: Any, windows: TableWindows, target: int, cycles: tuple[str, ...], given: list[Track]):
        self.backbone, self.windows, self.target, self.phases = backbone, windows, target, windows.phases(cycles)
        self.encoding = encode_target(backbone, windows, target, given)
        self.tracks: list[Track] = []
        self.pooled: list[np.ndarray] = []

    def with_covariates(self, used: Sequence[int], tracks: Sequence[Track], pooled: Sequence[np.ndarray]) -> Self:
        """A copy with the `used` among some tracks and their `pooled` embeddings."""
        examples = copy.copy(self)
        examples.tracks, examples.pooled = [tracks[index] for index in used], [pooled[index] for index in used]
        return examples

    def truth(self) -> Float[np.ndarray, "windows horizon"]:
        """What happened, in normalised units. It is NaN after a constant or missing context, which has no scale."""
        context, count = self.windows.geometry.context, len(self.windows)
        parts = map(self._values, np.array_split(np.arange(count), count // 512 + 1))
        return np.concatenate([np.where(varies(x[:, :context])[:, None], x[:, context:], np.nan) for x in parts])

    def inputs(self, model: AdaptedHead, rows: np.ndarray, donors: Donors | None = None) -> CovariateInputs:
        """A batch for a model."""
        sources = [donors[index][rows] if donors and index in donors else rows for index in range(len(self.tracks))]
        pooled = [vectors[own] for vectors, own in zip(self.pooled, sources, strict=True)]
        present = np.array([~np.isnan(own[:, 0]) for own in pooled], np.float32).reshape(len(pooled), len(rows)).T
        features = None if model.network.stepwise is None else self._features(rows, sources)
        encoded = take(self.encoding[:3], rows)
        return CovariateInputs._make([*encoded, tuple(map(np.nan_to_num, pooled)), present, 0 * present, features])

    def predict(self, model: AdaptedHead, shrinkage: float = 0.0, donors: Donors | None = None) -> Outputs:
        """Means and ordered quantiles in normalised units, drawn by `shrinkage` toward the backbone's."""
        forecast = np.empty_like(self.encoding.forecast)
        for start in range(0, len(forecast), _ROWS):
            rows = np.minimum(np.arange(start, start + _ROWS), len(forecast) - 1)
            forecast[rows] = predict(model, self.inputs(model, rows, donors))
        return ordered(forecast + shrinkage * (self.encoding.forecast - forecast))

    def published(self, outputs: Outputs, widening: float, levels: Sequence[float]) -> Outputs:
        """Widened, in the data's units and at `levels`."""
        own = self.backbone.levels
        return at_levels(in_units(widened(outputs, own, widening), self.encoding.loc, self.encoding.scale), own, levels)

    def _values(self, rows: np.ndarray) -> np.ndarray:
        """The target over some windows' contexts and horizons, in the backbone's normalised units."""
        loc, scale = self.encoding.loc[rows, None], self.encoding.scale[rows, None]
        return ((self.windows[rows].values(self.target) - loc) / np.where(scale > 0, scale, 1)).astype(np.float32)

    def _features(self, rows: np.ndarray, sources: Sequence[np.ndarray]) -> StepFeatures:
        target, geometry = self._values(rows), self.windows.geometry
        target[:, geometry.context :] = np.nan
        target = without_wild(target)
        channels = [np.empty((len(rows), 0, target.shape[1]), np.float32)]
        for track, own in zip(self.tracks, sources, strict=True):
            channels.append(track.channels(self.windows[own]))
        kinds = [track.covariate.kind for track in self.tracks for _ in range(track.covariate.channels)]
        encoded = np.array([kind in ("text", "image") for kind in kinds], bool)
        return step_features(target, np.concatenate(channels, axis=1), encoded, self.phases[rows], geometry)


def embed_covariates(
    backbone: Backbone | None, windows: TableWindows, tracks: Sequence[Track]
) -> list[Float[np.ndarray, "windows _"]]:
    """One vector for each covariate in each window, and NaN where it is missing throughout.

    A series goes through the backbone, if there is one. Anything else is averaged. The window includes a known future.
    """

    def embed(track: Track, part: TableWindows) -> np.ndarray:
        if backbone is None or not track.covariate.is_series:
            return track.average(part)
        series = track.numbers(part)[:, : None if track.covariate.timing == "future" else part.geometry.context]
        absent = np.isnan(series).all(axis=1, keepdims=True)
        return np.where(absent, np.nan, backbone.embed(or_zeros(series), part.geometry))

    return [in_chunks(partial(embed, track), windows, track.covariate.name).astype(np.float32) for track in tracks]
