"""The correlation adapter: fitting it, storing it and forecasting with it."""

import dataclasses
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from aurora_jax.errors import AuroraError
from aurora_jax.tables import SeriesTable
from aurora_jax.tables.cells import is_missing, listing, matching_columns
from aurora_jax.tables.columns import as_frame
from aurora_jax.weights.tensors import named_arrays
from cora_jax.adapter import Adapter, AdapterFolder, AdapterMetadata, BackboneIdentity
from cora_jax.backbones import Backbone
from cora_jax.batching import take
from cora_jax.correlation.channels import choose_channels, side_by_side
from cora_jax.correlation.examples import examples_of
from cora_jax.correlation.leaders import Leaders, find_leaders
from cora_jax.correlation.network import CorrelationNetwork, correct
from cora_jax.correlation.training import train_network
from cora_jax.data.columns import TableCovariates
from cora_jax.data.roles import read_like
from cora_jax.data.schema import Schema
from cora_jax.data.windows import Layout, TableWindows
from cora_jax.forecasting import AdaptedForecaster
from cora_jax.intervals import calibrate, in_units, widened
from cora_jax.settings import CorrelationConfig
from cora_jax.start import PlainStart
from cora_jax.training import FitReport, FitRequest, LabelledWindows

logger = logging.getLogger(__name__)

TRAINING_SERIES, VALIDATION_SERIES = 8192, 1024
"""The default numbers of training and validation windows, times the number of channels."""
MAX_SERIES = 250_000


@dataclass(frozen=True)
class CorrelationMetadata(AdapterMetadata):
    """The settings and the report of a fit.

    Attributes:
        channels: The names of the targets or, if the schema has one target, of the ids.
        widening: The factor on the intervals, from the validation windows.
    """

    adapter: CorrelationConfig
    channels: tuple[str, ...]
    report: FitReport
    widening: float


@dataclass(eq=False)
class CorrelationAdapter(Adapter):
    """One network for all channels, with their leaders, and their mean correlations in the validation windows."""

    FORMAT = "cora-jax-correlation"
    SKIPS_EMPTY = True

    metadata: CorrelationMetadata
    network: CorrelationNetwork
    leaders: Leaders
    pearson: Float[np.ndarray, "channels channels"]
    learned: Float[np.ndarray, "channels channels"]

    @classmethod
    def fit(cls, request: FitRequest) -> Self:
        if request.covariates:
            raise AuroraError(
                f"The correlation adapter takes no covariates. Name {listing(one.name for one in request.covariates)} "
                "as targets, or use the default adapter."
            )
        table, backbone, config = request.table, request.backbone, request.config
        names, by_id = choose_channels(table), len(table.values) == 1
        logger.info("The channels are the %d %s: %s.", len(names), "ids" if by_id else "targets", listing(names, 8))
        wide = side_by_side(table, names, names, by_id=by_id).table
        geometry = request.geometry(wide)
        geometry = dataclasses.replace(geometry, context=request.context or geometry.context)
        most = TRAINING_SERIES // len(names), VALIDATION_SERIES // len(names)
        split = request.split(wide, geometry, most, len(names))
        if len(split.training) * len(names) > MAX_SERIES:
            raise AuroraError(
                f"{len(split.training):,} windows of {len(names):,} channels are more than the limit of "
                f"{MAX_SERIES:,} series. Lower max_windows to {MAX_SERIES // len(names):,}."
            )
        schema, deviations = split.schema(table, (), request.reading), split.deviations()
        leaders = find_leaders(split.training) if config.mixing else Leaders.none(len(names))
        early = examples_of(backbone, split.training, leaders, schema.cycles, quantiles=False)
        late = examples_of(backbone, split.validation, leaders, schema.cycles)
        training, validation = (
            LabelledWindows(partial(take, own.inputs), own.truth, own.scale / deviations[windows.groups])
            for own, windows in ((early, split.training), (late, split.validation))
        )
        width = early.inputs.features.shape[-1]
        network = CorrelationNetwork(config, len(names), width, request.horizon, np.random.default_rng(request.seed))
        report = train_network(network, training, validation, request)

        correction, present = correct(network, late.inputs), late.inputs.present.astype(np.float32)
        widening = calibrate(late.truth, correction.apply(late), backbone.levels) if report.step else 1.0
        together = np.maximum(present.T @ present, 1)
        means = (np.sum(own, axis=0) / together for own in (late.inputs.pearson, correction.correlations))
        metadata = CorrelationMetadata(BackboneIdentity.of(backbone, width), schema, config, names, report, widening)
        return cls(metadata, network, leaders, *means)

    @classmethod
    def load(cls, folder: AdapterFolder) -> Self:
        metadata = folder.metadata(CorrelationMetadata)
        count, geometry = len(metadata.channels), metadata.schema.geometry
        places, square = Leaders.none(count).lag.shape, (count, count)
        arrays = folder.arrays("links", {"leader": places, "lag": places, "pearson": square, "correlation": square})
        leaders = Leaders(arrays["leader"].astype(int), arrays["lag"].astype(int))
        if np.min(leaders) < 0 or leaders.channel.max() >= count or leaders.lag.max() >= geometry.context:
            raise AuroraError(f"{folder.file.path} names a leader or a lag that the adapter cannot have.")
        width, rng = metadata.backbone.width, np.random.default_rng(0)
        like = CorrelationNetwork(metadata.adapter, count, width, geometry.horizon, rng)
        return cls(metadata, folder.file.module(like, "adapter."), leaders, arrays["pearson"], arrays["correlation"])

    def tensors(self) -> dict[str, dict[str, Any]]:
        leader, lag = self.leaders
        links = {"leader": leader, "lag": lag, "pearson": self.pearson, "correlation": self.learned}
        return {"adapter": named_arrays(self.network), "links": {key: np.float32(one) for key, one in links.items()}}

    def read(self, df: pd.DataFrame, **reading: Any) -> tuple[SeriesTable, Schema]:
        """The table may lack channels, but have no new ones."""
        schema, names, frame = self.metadata.schema, self.metadata.channels, as_frame(df)
        if found := self._targets_in(frame):
            schema = dataclasses.replace(schema, targets=tuple(one for one in schema.targets if one.name in found))
        table = read_like(frame, schema, **reading)
        own = set(table.names if len(self.metadata.schema.targets) == 1 else found)
        if new := sorted(own.difference(names)):
            problem = f"not {listing(new, 5)}" if table.columns.ids else "but this table has no ids"
            raise AuroraError(
                f"The adapter's channels are the ids {listing(names, 8)}, {problem}. It can forecast only the "
                "channels that it was fitted on."
            )
        if absent := [name for name in names if name not in own]:
            logger.warning(
                "The table has no values of %s, so only the other channels are forecast.", listing(absent, 8)
            )
        return table, schema

    def forecasters(
        self, backbone: Backbone, windows: TableWindows, schema: Schema, covariates: TableCovariates, images: Path
    ) -> dict[str, AdaptedForecaster]:
        """A series is forecast from what all channels had shown by its cutoff."""
        table, by_id = windows.table, len(self.metadata.schema.targets) == 1
        own = table.names if by_id else self._targets_in(table.frame)
        wide = side_by_side(table, self.metadata.channels, own, by_id=by_id)
        ways: dict[str, tuple[Layout, Any]] = {"cora": (wide, partial(self._forecast, backbone))}
        ways["backbone"] = Layout.of(table), PlainStart(backbone, schema).predict
        return {name: AdaptedForecaster(*way, schema, backbone.levels) for name, way in ways.items()}

    def summary(self) -> str:
        return f"{len(self.metadata.channels)} channels: {self.metadata.report}"

    def explain(self) -> pd.DataFrame:
        """A row for each ordered pair, the strongest first."""
        matrix = self.correlations()
        pairs = np.nonzero(1 - np.eye(len(matrix)))
        rows = pd.DataFrame({"channel": matrix.index[pairs[0]], "partner": matrix.index[pairs[1]]})
        rows["lag"], rows["correlation"] = self.leaders.lags()[pairs], matrix.to_numpy()[pairs]
        rows["pearson"] = self.pearson[pairs].astype(float)
        return rows.sort_values("correlation", key=lambda column: -abs(column), kind="stable", ignore_index=True)

    def correlations(self) -> pd.DataFrame:
        if not self.metadata.adapter.mixing:
            raise AuroraError("The adapter was fitted without mixing, so it has learned no correlations.")
        names = self.metadata.channels
        values = np.where(np.eye(len(names), dtype=bool), 1, self.learned).astype(float)
        return pd.DataFrame(values, pd.Index(names, name="channel"), pd.Index(names, name="partner"))

    def _forecast(self, backbone: Backbone, windows: TableWindows) -> np.ndarray:
        examples = examples_of(backbone, windows, self.leaders, self.metadata.schema.cycles)
        widening = np.where(examples.inputs.present, self.metadata.widening, 1.0)[..., None, None]
        outputs = widened(correct(self.network, examples.inputs).apply(examples), backbone.levels, widening)
        return in_units(outputs, examples.loc, examples.scale)

    def _targets_in(self, frame: pd.DataFrame) -> list[str]:
        """The targets of which a table has values."""
        columns = {target.name: matching_columns(frame, target.name) for target in self.metadata.schema.targets}
        return [name for name, found in columns.items() if not all(is_missing(frame[one]).all() for one in found)]
