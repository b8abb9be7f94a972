"""A fitted covariate adapter: what is stored of it, and its forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aurora_jax.tables import SeriesTable
from aurora_jax.weights.tensors import TensorFile, named_arrays
from cora_jax.backbones import Backbone
from cora_jax.covariate import explanation
from cora_jax.covariate.adapter import Adapted, CovariateAdapter
from cora_jax.covariate.examples import Examples, embed_covariates
from cora_jax.covariate.inputs import Slot
from cora_jax.covariate.training import CovariateReport
from cora_jax.data import tracks
from cora_jax.data.encoders import Encoders
from cora_jax.data.roles import read_like
from cora_jax.data.schema import Schema
from cora_jax.data.windows import Windows
from cora_jax.folder import Identity, read_group, read_module, write_folder
from cora_jax.forecasting import Predictor, in_units
from cora_jax.intervals import widened
from cora_jax.settings import AdapterConfig, EncoderConfig

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Description:
    """An adapter but for its arrays. `slots` and `reports` have an item for each target."""

    FORMAT: ClassVar[str] = "cora-jax"
    FORMAT_VERSION: ClassVar[int] = 1

    backbone: Identity
    adapter: AdapterConfig
    schema: Schema
    encoders: EncoderConfig
    encoder_fingerprints: dict[str, str]
    slots: tuple[tuple[Slot, ...], ...]
    reports: tuple[CovariateReport, ...]


@dataclass(frozen=True, eq=False)
class CovariateFit:
    """A description, an adapter for each target, a basis for each covariate, and the encoders."""

    CAVEAT: ClassVar[str] = explanation.CAVEAT

    description: Description
    adapters: Sequence[CovariateAdapter]
    bases: Sequence[tracks.Basis]
    encoders: Encoders

    @classmethod
    def load(cls, description: Description, file: TensorFile) -> Self:
        """Read the arrays strictly. This needs neither the backbone nor the encoders' weights."""
        sizes = description.schema.geometry, description.backbone.width, 1.0, description.backbone.levels
        adapters, bases = [], []
        for index, slots in enumerate(description.slots):
            like = CovariateAdapter(description.adapter, slots, *sizes, np.random.default_rng(0))
            adapters.append(read_module(file, f"target.{index}", like))
        for index, covariate in enumerate(description.schema.covariates):
            names = {"number": (), "category": ("axes",)}.get(covariate.kind, ("axes", "centre", "spread"))
            shapes = {name: file.shapes.get(f"basis.{index}.{name}", ()) for name in names}
            bases.append(read_group(file, f"basis.{index}", shapes))
        return cls(description, adapters, bases, Encoders(description.encoders, description.encoder_fingerprints))

    def save(self, folder: str | Path) -> None:
        groups = {f"target.{index}": named_arrays(adapter) for index, adapter in enumerate(self.adapters)}
        write_folder(folder, self.description, groups | {f"basis.{index}": own for index, own in enumerate(self.bases)})

    def read(self, df: pd.DataFrame, **reading: Any) -> tuple[SeriesTable, Schema]:
        """Another table, which must have every column of the fit."""
        return read_like(df, self.description.schema, **reading), self.description.schema

    def predictor(self, backbone: Backbone, windows: Windows, cells: list[np.ndarray], image_folder: Path) -> Predictor:
        """Forecasts of these windows. Texts and images outside them are not encoded."""
        schema, columns = self.description.schema, []
        for covariate, basis, own in zip(schema.covariates, self.bases, cells, strict=True):
            if covariate.kind != "number":
                own = np.where(windows.covered(future=covariate.timing != "past"), own, np.array(None))
            columns.append(tracks.Track(covariate, basis, tracks.encode(covariate, own, self.encoders, image_folder)))
        head = backbone.head(schema.geometry)

        def predict(series: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
            groups, targets = np.divmod(series, len(schema.targets))
            # The targets of one id share their covariates' embeddings.
            pairs, owners = np.unique([groups, cutoffs], axis=1, return_inverse=True)
            shared = Windows(windows.table, schema.geometry, *pairs)
            pooled = embed_covariates(backbone if self.description.adapter.embed_series else None, shared, columns)
            outputs = np.empty((len(series), schema.geometry.horizon, 1 + len(backbone.levels)))
            for target in np.unique(targets):
                own = owners[targets == target]
                examples = Examples.of(backbone, schema, shared[own], target, columns, [one[own] for one in pooled])
                forecast = examples.predict(Adapted(self.adapters[target], head))
                forecast = widened(forecast, backbone.levels, self.description.reports[target].widening)
                outputs[targets == target] = in_units(forecast, examples.encoding.loc, examples.encoding.scale)
            return outputs

        return predict

    def summary(self) -> str:
        """A line for each target, with its validation gain over the backbone."""
        pairs = zip(self.description.schema.targets, self.description.reports, strict=True)
        return "\n".join(f"{target.name}: {report}" for target, report in pairs)

    def table(self) -> pd.DataFrame:
        return explanation.table(self.description.schema, self.adapters, self.description.reports)

    def plot(self) -> "Figure":
        return explanation.plot(self.table())

    def shown(self) -> str:
        """The table, for a terminal."""
        shares = dict.fromkeys(("weight", "increase"), "{:.1%}".format)
        return self.table().to_string(index=False, float_format="{:.4g}".format, formatters=shares)
