"""The adapter on a backbone that is too costly to read many windows.

The network then learns from the whole table on top of a stand-in, and its forecast is averaged with the backbone's.
Only their weight needs the backbone, on a few validation windows. The stand-in is the default model or, if that is
too costly as well, a seasonal baseline.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from aurora_jax.evaluation import metrics
from cora_jax.backbones import Encoding, Geometry
from cora_jax.backbones.model import OutputHead, output_encoding
from cora_jax.backbones.protocol import Rows
from cora_jax.data.context import known_mean, summarise_context
from cora_jax.intervals import Outputs, calibrate, trust, widened
from cora_jax.outliers import without_wild

_WEIGHTS = [step / 20 for step in range(21)]


@dataclass(frozen=True)
class SeasonalBaseline:
    """Stands in for the backbone: halfway from the seasonal mean to the last season, with normal errors."""

    levels: tuple[float, ...]

    def encode(self, histories: Rows, geometry: Geometry) -> Encoding:
        recent = np.pad(without_wild(histories), ((0, 0), (0, geometry.horizon)), constant_values=np.nan)
        known = ~np.isnan(recent)
        level = known_mean(np.nan_to_num(recent), known)
        x = np.where(known, recent - level, 0)
        past = summarise_context(x, known, geometry)
        median = level + (past.seasonal_mean[:, geometry.context :] + past.last_season) / 2
        spread = known_mean(abs(x - past.seasonal_mean), known) + known_mean(abs(x), known) / 4
        outputs = median[..., None] + spread[..., None] * ndtri([0.5, *self.levels])
        return output_encoding(outputs, histories, geometry, self.levels)

    def head(self, geometry: Geometry) -> OutputHead:
        return OutputHead()


@dataclass(frozen=True)
class BackboneBlend:
    """The network's weight beside the backbone, the factor on the blend's intervals, and its validation losses."""

    weight: float
    widening: float
    windows: int
    backbone_loss: float
    loss: float

    @classmethod
    def fit(cls, truth: np.ndarray, backbone: Outputs, network: Outputs | None, levels: tuple[float, ...]) -> Self:
        """The weight with the least CRPS, which may be 0. Without a network, the backbone stays as it is.

        Each weight is scored with intervals that hold, or the network would gain weight for mending a narrow backbone.
        """

        def crps(outputs: Outputs) -> float:
            return float(np.nanmean(metrics.crps(truth, outputs[..., 1:], levels)))

        start = crps(backbone)
        if network is None:
            return cls(0.0, 1.0, len(truth), start, start)
        candidates = []
        for weight in _WEIGHTS:
            mixture = backbone + weight * (network - backbone)
            widening = max(calibrate(truth, mixture, levels), 1.0) ** trust(len(truth))
            candidates.append(cls(weight, widening, len(truth), start, crps(widened(mixture, levels, widening))))
        return min(candidates, key=lambda blend: blend.loss)

    def apply(self, backbone: Outputs, network: Outputs, levels: tuple[float, ...]) -> Outputs:
        """The blend of two forecasts."""
        return widened(backbone + self.weight * (network - backbone), levels, self.widening)
