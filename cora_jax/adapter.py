"""The protocol that the covariate adapter and the correlation adapter share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables import SeriesTable
from cora_jax.backbones import Backbone
from cora_jax.data.schema import Schema
from cora_jax.data.windows import TableWindows
from cora_jax.folder import AdapterFolder, AdapterMetadata
from cora_jax.forecasting import Predictor
from cora_jax.training import FitRequest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAVEAT = "These figures say what helps to predict. They do not show that it is a cause."


class Adapter(Protocol):
    """A fitted adapter, without its backbone.

    Attributes:
        FORMAT: The name of its folder's format.
        SKIPS_EMPTY: Whether a series with an empty context is left out of a forecast, and not an error.
        stand_in: The model on which it was trained, if its backbone was too costly for that.
    """

    FORMAT: ClassVar[str]
    SKIPS_EMPTY: ClassVar[bool] = False
    metadata: AdapterMetadata
    stand_in: Backbone | None = None

    @classmethod
    def fit(cls, request: FitRequest) -> Self: ...

    @classmethod
    def load(cls, folder: AdapterFolder) -> Self: ...

    def tensors(self) -> dict[str, dict[str, Any]]:
        """The arrays to store, by group and name."""

    def read(self, df: pd.DataFrame, **reading: Any) -> tuple[SeriesTable, Schema]:
        """A table to forecast, and the schema of the targets that it has."""

    def predictors(
        self, backbone: Backbone, windows: TableWindows, cells: list[np.ndarray], images: Path
    ) -> dict[str, Predictor]:
        """The forecasts of "cora" and of its "backbone", given each covariate's cells and the folder of the images."""

    def summary(self) -> str:
        """The validation gain over the backbone, in words."""

    def explain(self) -> pd.DataFrame: ...

    def plot(self) -> "Figure": ...

    def covariate_weights(self) -> dict[str, float]:
        raise AuroraError("A correlation adapter has no covariates. See its correlations, or explain().")

    def correlations(self) -> pd.DataFrame:
        raise AuroraError('Only an adapter that was fitted with adapter="correlation" has correlations.')
