"""What an adapter needs of a frozen forecaster."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Array, Float

from aurora_jax.adjust.protocol import Outputs
from aurora_jax.history import History
from aurora_jax.inference.arrays import left_pad
from aurora_jax.tables.training_spans import TrainingSpans
from cora_jax.intervals import in_units, ordered

Covariates = Float[np.ndarray, "batch covariates time+horizon"] | None
Rows = Float[np.ndarray, "batch time"]
"""Series in the data's units, oldest first. NaN marks a missing value, and pads short series on the left."""


@dataclass(frozen=True)
class Geometry:
    """The lengths, in steps, for which an adapter is made.

    Attributes:
        context: The steps that the adapter reads.
        season: 1 where there is none.
        backbone_context: The steps of the target that the backbone reads, if they are more.
    """

    context: int
    horizon: int
    season: int
    backbone_context: int | None = None

    @property
    def for_backbone(self) -> "Geometry":
        """The same lengths, with the context that the backbone reads."""
        return Geometry(self.backbone_context or self.context, self.horizon, self.season)


class Encoding(NamedTuple):
    """A backbone's embeddings and forecasts of some histories.

    Attributes:
        embedding: What its head forecasts from, with a token for each stretch of the horizon.
        extra: Anything else that its head needs. It may have no columns.
        forecast: Its own mean and then its quantiles, in normalised units.
        loc, scale: The data's value is `loc + scale * x`.
    """

    embedding: Float[np.ndarray, "batch tokens width"]
    extra: Float[np.ndarray, "batch tokens columns"]
    forecast: Float[np.ndarray, "batch horizon outputs"]
    loc: Float[np.ndarray, " batch"]
    scale: Float[np.ndarray, " batch"]


class Head(Protocol):
    """An NNX module that maps an embedding to a forecast.

    Adapters add `head(changed) - head(embedding)` to the backbone's own forecast. So a head need not reproduce that
    forecast, and may give one output to move the mean and all quantiles together.
    """

    def __call__(
        self, embedding: Float[Array, "batch tokens width"], extra: Float[Array, "batch tokens columns"]
    ) -> Float[Array, "batch horizon #outputs"]: ...


class Backbone:
    """A frozen forecaster. No row's result may depend on another row.

    Your own needs `source`, `levels`, `fingerprint` and `encode`. The paper's adapter also needs `head` and `embed`,
    and the correlation adapter `patches`.

    Attributes:
        source: Where it was loaded from.
        levels: Its quantile levels, ascending and with 0.5 among them. Adapters learn by the pinball loss at these.
        fingerprint: Identifies the weights.
        reads_covariates: Whether `encode` takes covariates.
        parameters: How many weights it has. A fit draws fewer windows for a large model.
        seen: The rows on which it was fine-tuned.
    """

    source: str
    levels: tuple[float, ...]
    fingerprint: str
    reads_covariates: bool = False
    parameters: int = 1
    seen: TrainingSpans | None = None

    def encode(self, histories: Rows, geometry: Geometry, covariates: Covariates = None) -> Encoding:
        """The embeddings and forecasts of some histories. Each row has at least one value that is not NaN."""
        raise NotImplementedError

    def embed(self, series: Rows, geometry: Geometry) -> Float[np.ndarray, "batch width"]:
        """One vector for each row of a covariate: the state at its last step. No row is wholly NaN."""
        raise NotImplementedError

    def patches(self, histories: Rows, geometry: Geometry) -> Float[np.ndarray, "batch patches width"]:
        """The encoder's features along the histories, for adapters that work patch by patch."""
        raise NotImplementedError

    def head(self, geometry: Geometry) -> Head:
        """The head for this horizon."""
        raise NotImplementedError

    def encode_mean(self, histories: Rows, geometry: Geometry) -> Encoding:
        """Like `encode`, but the forecast may be the mean alone if that is quicker."""
        return self.encode(histories, geometry)

    def forecast(self, histories: Sequence[History], geometry: Geometry) -> Outputs:
        """Its best forecast with no fit. A model uses the histories' covariates and dates; this default does not."""
        own = self.encode(left_pad([one.values for one in histories], geometry.for_backbone.context), geometry)
        return Outputs(in_units(ordered(own.forecast), own.loc, own.scale).swapaxes(1, 2), self.levels)

    def default_context(self, values: Float[np.ndarray, " time"], geometry: Geometry) -> int:
        """How many steps of a series it reads when the user does not say."""
        return geometry.context

    def has_weights(self, digest: str) -> bool:
        """Whether a stored fingerprint is that of its weights."""
        return digest == self.fingerprint

    def keep_copy(self, folder: Path) -> None:
        """Save it into an adapter's folder, unless it can be found again by its `source`."""
