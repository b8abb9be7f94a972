"""Windows with their cached embeddings, cut into the adapter's batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from cora_jax.backbones import Backbone, Encoding
from cora_jax.batching import predict, take
from cora_jax.covariate.adapter import Adapted
from cora_jax.covariate.features import Features, describe
from cora_jax.covariate.inputs import Inputs, Slot
from cora_jax.data.schema import Schema
from cora_jax.data.tracks import Track
from cora_jax.data.windows import Windows, encode_target, in_chunks, or_zeros

_ROWS = 64


@dataclass(frozen=True, eq=False)
class Examples:
    """One target's windows, with the covariates that inform it."""

    windows: Windows
    target: int
    encoding: Encoding
    tracks: Sequence[Track]
    pooled: Sequence[np.ndarray]
    phases: np.ndarray

    @classmethod
    def of(
        cls,
        backbone: Backbone,
        schema: Schema,
        windows: Windows,
        target: int,
        tracks: Sequence[Track],
        pooled: Sequence[np.ndarray],
    ) -> Self:
        """Encode a target, and choose its own from all of the schema's `tracks` and `pooled` embeddings."""
        used = schema.inputs(target)
        encoding = encode_target(backbone, windows, target)
        own = [tracks[index] for index in used], [pooled[index] for index in used]
        return cls(windows, target, encoding, *own, windows.phases(schema.cycles))

    def __len__(self) -> int:
        return len(self.windows)

    def slots(self, embed_series: bool) -> tuple[Slot, ...]:
        """The shapes of the covariates. One that passes through no encoder is a modality of its own."""
        slots = []
        for index, (track, pooled) in enumerate(zip(self.tracks, self.pooled, strict=True)):
            covariate = track.covariate
            modality = covariate.kind if covariate.kind in ("text", "image") else f"covariate {index}"
            modality = "series" if embed_series and covariate.is_series else modality
            slots.append(Slot(modality, pooled.shape[1], covariate.channels, covariate.timing == "future"))
        return tuple(slots)

    def values(self, rows: np.ndarray) -> np.ndarray:
        """The target over some windows' contexts and horizons, in the backbone's normalised units."""
        loc, scale = self.encoding.loc[rows, None], self.encoding.scale[rows, None]
        return ((self.windows[rows].values(self.target) - loc) / np.where(scale > 0, scale, 1)).astype(np.float32)

    def inputs(self, rows: np.ndarray, model: Adapted, donors: dict[int, np.ndarray] | None = None) -> Inputs:
        """A batch for a model. For a covariate among `donors`, each window takes that of another."""
        sources = [donors[index][rows] if donors and index in donors else rows for index in range(len(self.tracks))]
        pooled = [vectors[own] for vectors, own in zip(self.pooled, sources, strict=True)]
        present = np.array([~np.isnan(own[:, 0]) for own in pooled], np.float32).reshape(len(pooled), len(rows)).T
        features = None if model.adapter.stepwise is None else self._features(rows, sources)
        embedding, extra, forecast = take(self.encoding[:3], rows)
        return Inputs(embedding, extra, forecast, tuple(map(np.nan_to_num, pooled)), present, 0 * present, features)

    def predict(self, model: Adapted | None, donors: dict[int, np.ndarray] | None = None) -> np.ndarray:
        """Every window's mean and ordered quantiles, in normalised units. Without a model, the backbone's."""
        forecast = self.encoding.forecast.copy()
        if model is not None:
            for start in range(0, len(self), _ROWS):
                rows = np.minimum(np.arange(start, start + _ROWS), len(self) - 1)
                forecast[rows] = predict(model, self.inputs(rows, model, donors))
        forecast[..., 1:].sort()
        return forecast

    def _features(self, rows: np.ndarray, sources: Sequence[np.ndarray]) -> Features:
        target = self.values(rows)
        target[:, self.windows.geometry.context :] = np.nan
        channels = [np.empty((len(rows), 0, target.shape[1]), np.float32)]
        for track, own in zip(self.tracks, sources, strict=True):
            channels.append(track.channels(self.windows[own].index(future=track.covariate.timing != "past")))
        kinds = [track.covariate.kind for track in self.tracks for _ in range(track.covariate.channels)]
        encoded = np.array([kind in ("text", "image") for kind in kinds], bool)
        return describe(target, np.concatenate(channels, axis=1), encoded, self.phases[rows], self.windows.geometry)


def embed_covariates(
    backbone: Backbone | None, windows: Windows, tracks: Sequence[Track]
) -> list[Float[np.ndarray, "windows _"]]:
    """One vector for each covariate in each window, and NaN where it is missing throughout.

    A series goes through the backbone, if there is one. Anything else is averaged. The window includes a known future.
    """

    def embed(track: Track) -> np.ndarray:
        future = track.covariate.timing == "future"

        def one(part: Windows) -> np.ndarray:
            index = part.index(future=future)[:, : None if future else part.geometry.context]
            if backbone is None or not track.covariate.is_series:
                return track.average(index)
            series = track.cells[index]
            absent = np.isnan(series).all(axis=1, keepdims=True)
            return np.where(absent, np.nan, backbone.embed(or_zeros(series), part.geometry))

        return in_chunks(one, windows, track.covariate.name).astype(np.float32)

    return [embed(track) for track in tracks]
