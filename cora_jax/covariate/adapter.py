"""The covariate adapter: fitting it, storing it and forecasting with it."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables import SeriesTable
from aurora_jax.weights.tensors import named_arrays
from cora_jax.adapter import STAND_IN, Adapter, AdapterFolder, AdapterMetadata, BackboneIdentity
from cora_jax.backbones import Backbone
from cora_jax.covariate.blending import SeasonalBaseline
from cora_jax.covariate.examples import CovariateExamples, embed_covariates
from cora_jax.covariate.network import AdaptedHead, CovariateNetwork
from cora_jax.covariate.training import CovariateReport, train_network
from cora_jax.data.columns import TableCovariates
from cora_jax.data.encoders import Encoders
from cora_jax.data.roles import read_like
from cora_jax.data.schema import Covariate, Schema
from cora_jax.data.split import WindowSplit
from cora_jax.data.tracks import Basis, Track
from cora_jax.data.windows import Layout, TableWindows
from cora_jax.forecasting import AdaptedForecaster
from cora_jax.intervals import at_levels, in_units, widened
from cora_jax.settings import AdapterConfig, EncoderConfig
from cora_jax.start import NoFitStart, PlainStart
from cora_jax.training import FitRequest

logger = logging.getLogger(__name__)

MAX_COVARIATES = 100
WINDOWS = 2048, 512
"""The default numbers of training and validation windows."""
_COLUMNS = ["target", "covariate", "kind", "timing", "weight", "loss", "shuffled_loss", "increase"]


@dataclass(frozen=True)
class CovariateMetadata(AdapterMetadata):
    """The settings and encoders of a fit, a report for each target, and the width of each covariate's embedding."""

    adapter: AdapterConfig
    encoders: EncoderConfig
    encoder_fingerprints: dict[str, str]
    reports: tuple[CovariateReport, ...]
    widths: tuple[int, ...] = ()
    stand_in: BackboneIdentity | None = None

    def used(self, target: int) -> list[int]:
        """The positions of the covariates that a target's network reads."""
        return self.schema.inputs(target) if self.reports[target].uses_covariates else []


@dataclass(eq=False)
class CovariateAdapter(Adapter):
    """A network for each target, and a basis for each covariate. Several targets are past covariates of each other."""

    FORMAT = "cora-jax"

    metadata: CovariateMetadata
    networks: list[CovariateNetwork]
    bases: list[Basis]
    encoders: Encoders
    stand_in: Backbone | None = None

    @classmethod
    def fit(cls, request: FitRequest) -> Self:
        backbone, config, targets = request.backbone, request.config, request.table.columns.targets
        named = request.covariates + [Covariate(str(name), "number", "past") for name in targets if len(targets) > 1]
        if len(named) > MAX_COVARIATES:
            raise AuroraError(
                f"There are {len(named):,} covariates and targets; the limit is {MAX_COVARIATES}. "
                "The correlation adapter takes more targets."
            )
        named, encoders = named if config.covariates else [], Encoders(request.encoders)
        passes = len(targets) + config.embed_series * sum(one.is_series for one in named)
        split = request.split(request.table, request.geometry(request.table), WINDOWS, passes)
        covariates = TableCovariates(request.table, named, request.horizon)
        tracks = _learn(named, covariates, split, encoders, request.image_folder)
        schema = split.schema(request.table, [track.covariate for track in tracks], request.reading)
        start, parts = _start(backbone, config, schema, tracks, covariates), (split.training, split.validation)
        pooled = [embed_covariates(backbone if config.embed_series else None, windows, tracks) for windows in parts]

        trained, head = [], start.head(schema.geometry)
        for target, deviations in enumerate(split.deviations().T):
            used = schema.inputs(target)
            examples = [
                CovariateExamples(start, own, target, tracks, one, used) for own, one in zip(parts, pooled, strict=True)
            ]
            trained.append(train_network(examples, head, deviations, request))
        networks, reports = zip(*trained, strict=True)
        identity = BackboneIdentity.of(backbone, examples[0].encoding.embedding.shape[-1])
        records = encoders.config, encoders.fingerprints, reports, tuple(own.shape[1] for own in pooled[0])
        metadata = CovariateMetadata(identity, schema, config, *records)
        return cls(metadata, list(networks), [track.basis for track in tracks], encoders)

    @classmethod
    def load(cls, folder: AdapterFolder) -> Self:
        metadata = folder.metadata(CovariateMetadata)
        schema, backbone, config = metadata.schema, metadata.stand_in or metadata.backbone, metadata.adapter
        bases, widths, networks = [], [], []
        for index, covariate in enumerate(schema.covariates):
            names = {"number": (), "category": ("axes",)}.get(covariate.kind, ("axes", "centre", "spread"))
            shapes = {name: folder.file.shapes.get(f"basis.{index}.{name}", ()) for name in names}
            bases.append(folder.arrays(f"basis.{index}", shapes))
            width = bases[-1]["centre"].size if "centre" in names else covariate.channels
            widths.append(backbone.width if config.embed_series and covariate.is_series else width)
        widths = list(metadata.widths) or widths  # which version 1 did not store
        for target in range(len(metadata.reports)):
            used, sizes = metadata.used(target), (schema.geometry, backbone.width, 1.0, backbone.levels)
            covariates = [schema.covariates[index] for index in used]
            like = CovariateNetwork(config, covariates, [widths[i] for i in used], *sizes, np.random.default_rng(0))
            networks.append(folder.file.module(like, f"target.{target}."))
        stand_in = folder.model(STAND_IN, metadata.stand_in) if metadata.stand_in else None
        return cls(metadata, networks, bases, Encoders(metadata.encoders, metadata.encoder_fingerprints), stand_in)

    def tensors(self) -> dict[str, dict[str, Any]]:
        networks = {f"target.{index}": named_arrays(network) for index, network in enumerate(self.networks)}
        return networks | {f"basis.{index}": basis for index, basis in enumerate(self.bases)}

    def read(self, df: pd.DataFrame, **reading: Any) -> tuple[SeriesTable, Schema]:
        """The table must have every column of the fit."""
        return read_like(df, self.metadata.schema, **reading), self.metadata.schema

    def forecasters(
        self, backbone: Backbone, windows: TableWindows, schema: Schema, covariates: TableCovariates, images: Path
    ) -> dict[str, AdaptedForecaster]:
        """Texts and images outside the windows are not encoded."""
        metadata, config = self.metadata, self.metadata.adapter
        needed, tracks = any(report.uses_covariates for report in metadata.reports), []
        for covariate, basis, column in zip(schema.covariates, self.bases, covariates.columns, strict=True):
            read = windows.covered(future=covariate.timing != "past") & needed
            tracks.append(Track(covariate, basis, column, read, self.encoders, images))
        own = start = _start(backbone, config, schema, tracks, covariates)
        if metadata.reports[0].blend:
            start = PlainStart(self.stand_in or SeasonalBaseline(backbone.levels), schema, tracks)
        head, levels = start.head(schema.geometry), start.backbone.levels

        def predict(part: TableWindows) -> np.ndarray:
            pooled, forecasts = embed_covariates(backbone if config.embed_series else None, part, tracks), []
            for target, (network, report) in enumerate(zip(self.networks, metadata.reports, strict=True)):
                examples = CovariateExamples(start, part, target, tracks, pooled, metadata.used(target))
                outputs = examples.predict(AdaptedHead(network, head), report.shrinkage)
                outputs = widened(outputs, levels, report.widening)
                outputs = in_units(outputs, examples.encoding.loc, examples.encoding.scale)
                if blend := report.blend:
                    outputs = at_levels(outputs, levels, backbone.levels, legacy=True)
                    if blend.weight < 1:
                        outputs += (1 - blend.weight) * (own.predict_target(part, target) - outputs)
                    outputs = widened(outputs, backbone.levels, blend.widening)
                forecasts.append(outputs)
            return np.stack(forecasts, axis=1)

        layout, ways = Layout.of(windows.table), {"cora": predict, "backbone": own.predict}
        return {name: AdaptedForecaster(layout, way, schema, backbone.levels) for name, way in ways.items()}

    def summary(self) -> str:
        pairs = zip(self.metadata.schema.targets, self.metadata.reports, strict=True)
        return "\n".join(f"{target.name}: {report}" for target, report in pairs)

    def explain(self) -> pd.DataFrame:
        """A row for each target and covariate, the heaviest first. `increase` is `shuffled_loss / loss - 1`.

        `weight` is the share of the gate. If the starting forecast has effects of its own, the gate cannot see them,
        so `weight` is then the share of all the increases.
        """
        schema, rows = self.metadata.schema, []
        for target, (network, report) in enumerate(zip(self.networks, self.metadata.reports, strict=True)):
            weights = np.asarray(network.weights(), float) if report.uses_covariates else np.zeros(len(report.shuffled))
            if self.metadata.adapter.effects and not schema.legacy:
                rises = np.maximum(np.array(report.shuffled) - report.loss, 0)
                weights = rises / (rises.sum() or 1)
            for slot in np.argsort(-weights, kind="stable"):
                covariate, shuffled = schema.covariates[schema.inputs(target)[slot]], report.shuffled[slot]
                figures = weights[slot], report.loss, shuffled, shuffled / report.loss - 1
                rows.append((schema.targets[target].name, covariate.name, covariate.kind, covariate.timing, *figures))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def covariate_weights(self) -> dict[str, float]:
        return (self.explain().groupby("covariate", sort=False)["weight"].sum() / len(self.networks)).to_dict()


def _start(
    backbone: Backbone, config: AdapterConfig, schema: Schema, tracks: list[Track], covariates: TableCovariates
) -> PlainStart:
    if config.effects and not schema.legacy:
        return NoFitStart(backbone, schema, covariates=covariates.reader if config.covariates else None)
    return PlainStart(backbone, schema, tracks)


def _learn(
    named: list[Covariate], covariates: TableCovariates, split: WindowSplit, encoders: Encoders, folder: Path
) -> list[Track]:
    """Each covariate's track, with the statistics of its training rows."""
    rows, tracks = split.table.alignment(None, split.geometry.horizon), []
    early = np.arange(rows.starts[-1]) < np.repeat(rows.starts[:-1] + split.boundaries, np.diff(rows.starts))
    for covariate, column in zip(named, covariates.columns, strict=True):
        logger.info("Covariate %r: %s, %s.", covariate.name, covariate.kind, covariate.timing)
        future = covariate.timing != "past"
        read = split.training.covered(future=future) | split.validation.covered(future=future)
        training = early & rows.has_row() if column.future else early  # A gap must not make blank cells look usual.
        tracks.append(Track(covariate, {}, column, read, encoders, folder))
        tracks[-1].learn(training & read if covariate.kind in ("text", "image") else training)
    return tracks
