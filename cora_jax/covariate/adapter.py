"""The covariate adapter: fitting it, storing it and forecasting with it."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables import SeriesTable
from aurora_jax.tables.cells import listing
from aurora_jax.weights.tensors import named_arrays
from cora_jax.adapter import Adapter
from cora_jax.backbones import Backbone, Geometry, load_backbone
from cora_jax.covariate.blending import SeasonalBaseline
from cora_jax.covariate.examples import CovariateExamples, embed_covariates
from cora_jax.covariate.network import AdaptedHead, CovariateNetwork
from cora_jax.covariate.training import CovariateReport, blend, choose_network, train_network
from cora_jax.data.cells import extended_starts, read_cells
from cora_jax.data.encoders import Encoders
from cora_jax.data.encoding import encode_target, own_forecast, reads_covariates
from cora_jax.data.roles import read_like
from cora_jax.data.schema import Covariate, Schema
from cora_jax.data.split import WindowSplit
from cora_jax.data.tracks import Basis, Track
from cora_jax.data.windows import TableWindows
from cora_jax.folder import STAND_IN, AdapterFolder, AdapterMetadata, BackboneIdentity
from cora_jax.forecasting import Predictor, backbone_alone
from cora_jax.settings import DEFAULT_BACKBONE, AdapterConfig, EncoderConfig, FitConfig
from cora_jax.training import FitRequest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

MAX_COVARIATES = 100
TRAINING_WINDOWS, VALIDATION_WINDOWS = 8192, 1024
LEAST_DIRECT_WINDOWS = 2048
"""A backbone that cannot read so many windows within its budget is blended with the network instead."""
LEAST_WINDOWS, WANTED_BLEND_WINDOWS, MOST_BLEND_WINDOWS = 16, 64, 256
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
        request, base, split, geometry, blended = _plan(request, named)
        tracks = [_learn(covariate, split, encoders, request.image_folder) for covariate in named]
        schema = split.schema(request.table, [track.covariate for track in tracks], request.frequency_given)
        parts = split.training, split.validation
        pooled = [embed_covariates(backbone if config.embed_series else None, windows, tracks) for windows in parts]

        networks, reports, head = [], [], base.head(geometry)
        for target, deviations in enumerate(split.deviations().T):
            used, given = schema.inputs(target), [tracks[index] for index in schema.inputs(target)]
            bare = [CovariateExamples(base, own, target, schema.cycles, given) for own in parts]
            full = [one.with_covariates(used, tracks, own) for one, own in zip(bare, pooled, strict=True)]
            trained = train_network(full, head, deviations, request)
            if used and config.stepwise and trained.report.steps:
                trained = choose_network(trained, train_network(bare, head, deviations, request), split.validation)
            if blended:
                rows, windows = blended
                own = own_forecast(encode_target(backbone, windows, target, given))
                trained = blend(trained, bare[1], rows, own, deviations, backbone.levels)
            networks.append(trained.network)
            reports.append(trained.report)

        width, stand_in = bare[0].encoding.embedding.shape[-1], None if request.backbone is backbone else base
        identity, other = BackboneIdentity.of(backbone, width), stand_in and BackboneIdentity.of(stand_in, width)
        records = encoders.config, encoders.fingerprints, tuple(reports), tuple(own.shape[1] for own in pooled[0])
        metadata = CovariateMetadata(identity, replace(schema, geometry=geometry), config, *records, other)
        return cls(metadata, networks, [track.basis for track in tracks], encoders, stand_in)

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
            networks.append(folder.module(f"target.{target}", like))
        stand_in = folder.model(STAND_IN, metadata.stand_in) if metadata.stand_in else None
        return cls(metadata, networks, bases, Encoders(metadata.encoders, metadata.encoder_fingerprints), stand_in)

    def tensors(self) -> dict[str, dict[str, Any]]:
        networks = {f"target.{index}": named_arrays(network) for index, network in enumerate(self.networks)}
        return networks | {f"basis.{index}": basis for index, basis in enumerate(self.bases)}

    def read(self, df: pd.DataFrame, **reading: Any) -> tuple[SeriesTable, Schema]:
        """The table must have every column of the fit."""
        return read_like(df, self.metadata.schema, **reading), self.metadata.schema

    def predictors(
        self, backbone: Backbone, windows: TableWindows, cells: list[np.ndarray], images: Path
    ) -> dict[str, Predictor]:
        """Texts and images outside the windows are not encoded."""
        schema, reports, tracks = self.metadata.schema, self.metadata.reports, []
        needed = any(report.uses_covariates for report in reports)
        for covariate, basis, own in zip(schema.covariates, self.bases, cells, strict=True):
            if covariate.kind != "number":
                whole = covariate.is_zero_shot and reads_covariates(backbone)
                read = (windows.for_backbone() if whole else windows).covered(future=covariate.timing != "past")
                own = np.where(read & (needed or whole), own, np.array(None))
            tracks.append(Track(covariate, basis, own, self.encoders, images))
        base = self.stand_in or (SeasonalBaseline(backbone.levels) if reports[0].blend else backbone)
        head, alone = base.head(schema.geometry), backbone_alone(backbone, windows.table, schema, tracks)

        def predict(series: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
            groups, targets = np.divmod(series, len(schema.targets))
            # The targets of one id share their covariates' embeddings.
            pairs, owners = np.unique([groups, cutoffs], axis=1, return_inverse=True)
            shared = TableWindows(windows.table, schema.geometry, *pairs)
            pooled = embed_covariates(backbone if self.metadata.adapter.embed_series else None, shared, tracks)
            outputs = np.empty((len(series), schema.geometry.horizon, 1 + len(backbone.levels)))
            for target in np.unique(targets):
                rows, report = targets == target, reports[target]
                own = owners[rows]
                given = [tracks[index] for index in schema.inputs(target)]
                examples = CovariateExamples(base, shared[own], target, schema.cycles, given)
                examples = examples.with_covariates(self.metadata.used(target), tracks, [one[own] for one in pooled])
                forecast = examples.predict(AdaptedHead(self.networks[target], head), report.shrinkage)
                outputs[rows] = examples.published(forecast, report.widening, backbone.levels)
                if report.blend:
                    own_outputs = alone(series[rows], cutoffs[rows]) if report.blend.weight < 1 else outputs[rows]
                    outputs[rows] = report.blend.apply(own_outputs, outputs[rows], backbone.levels)
            return outputs

        return {"cora": predict, "backbone": alone}

    def summary(self) -> str:
        schema, lines = self.metadata.schema, []
        for target, report in enumerate(self.metadata.reports):
            lines.append(f"{schema.targets[target].name}: {report}")
            if not report.uses_covariates:
                names = listing(schema.covariates[index].name for index in schema.inputs(target))
                lines[-1] += f" The adapter does not use {names}, which gave it no clear gain on the validation rows."
        return "\n".join(lines)

    def explain(self) -> pd.DataFrame:
        """A row for each target and covariate, the heaviest first. `increase` is `shuffled_loss / loss - 1`."""
        schema, rows = self.metadata.schema, []
        for target, (network, report) in enumerate(zip(self.networks, self.metadata.reports, strict=True)):
            weights = np.asarray(network.weights(), float) if report.uses_covariates else np.zeros(len(report.shuffled))
            for slot in np.argsort(-weights, kind="stable"):
                covariate, shuffled = schema.covariates[schema.inputs(target)[slot]], report.shuffled[slot]
                figures = weights[slot], report.loss, shuffled, shuffled / report.loss - 1
                rows.append((schema.targets[target].name, covariate.name, covariate.kind, covariate.timing, *figures))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def plot(self) -> "Figure":
        from cora_jax.plotting import plot_covariates

        return plot_covariates(self.explain())

    def covariate_weights(self) -> dict[str, float]:
        return (self.explain().groupby("covariate", sort=False)["weight"].sum() / len(self.networks)).to_dict()


class _Plan(NamedTuple):
    """How a fit spends its budget.

    Attributes:
        request: For training, with a stand-in model as its backbone if there is one.
        base: What the network corrects.
        geometry: The lengths of the adapter's forecasts.
        blended: For a blend, the validation windows that choose it, by number and as the backbone reads them.
    """

    request: FitRequest
    base: Any
    split: WindowSplit
    geometry: Geometry
    blended: tuple[np.ndarray, TableWindows] | None = None


def _plan(request: FitRequest, covariates: list[Covariate]) -> _Plan:
    table, config, geometry = request.table, request.config, request.geometry(request.table)
    read = sum(one.is_zero_shot and reads_covariates(request.backbone) for one in covariates) - (len(table.values) > 1)
    work = len(table.values) + config.embed_series * sum(one.is_series for one in covariates), max(read, 0)
    count = request.afford(table, geometry, *work)[1]
    if count < min(LEAST_DIRECT_WINDOWS, table.starts[-1]) and config.stepwise and not config.embed_series:
        plan = _stand_in_plan(request, geometry)
        shorter, count = request.afford(table, geometry, *work, WANTED_BLEND_WINDOWS)
        held = plan.split.validation
        count = min(int(np.clip(count, LEAST_WINDOWS, MOST_BLEND_WINDOWS)), len(held))
        chosen = np.linspace(0, len(held) - 1, count).round().astype(int)
        return plan._replace(geometry=geometry, blended=(chosen, replace(held[chosen], geometry=shorter)))
    if count < LEAST_DIRECT_WINDOWS:
        geometry, count = request.afford(table, geometry, *work, LEAST_DIRECT_WINDOWS // 2)
    return _direct_plan(request, geometry, count)


def _direct_plan(request: FitRequest, geometry: Geometry, count: float) -> _Plan:
    most = np.clip([0.8 * count, 0.2 * count], LEAST_WINDOWS, [TRAINING_WINDOWS, VALIDATION_WINDOWS])
    return _Plan(request, request.backbone, request.split(request.table, geometry, *most), geometry)


def _stand_in_plan(request: FitRequest, geometry: Geometry) -> _Plan:
    """On the default model, with the default budget. If that is the backbone or is too costly, on a baseline."""
    table, budget = request.table, replace(request.training, teraflops=FitConfig.teraflops)
    if request.backbone.source != DEFAULT_BACKBONE:
        cheap = replace(request, backbone=load_backbone(DEFAULT_BACKBONE), context=None, training=budget)
        context = min(cheap.geometry(table).for_backbone.context, geometry.for_backbone.context)
        own, count = cheap.afford(table, replace(geometry, backbone_context=context), len(table.values))
        if count >= min(LEAST_DIRECT_WINDOWS, table.starts[-1]):
            return _direct_plan(cheap, own, count)
    plan = _direct_plan(request, replace(geometry, backbone_context=None), np.inf)
    return plan._replace(base=SeasonalBaseline(request.backbone.levels))


def _learn(covariate: Covariate, split: WindowSplit, encoders: Encoders, folder: Path) -> Track:
    """Read a covariate, and take its statistics from the training rows."""
    logger.info("Covariate %r: %s, %s.", covariate.name, covariate.kind, covariate.timing)
    table, horizon = split.table, split.geometry.horizon
    cells, starts = read_cells(table, covariate, horizon), extended_starts(table, horizon)
    training = np.arange(starts[-1]) < np.repeat(starts[:-1] + split.boundaries, np.diff(starts))
    if covariate.timing == "future":  # A gap in the table must not make blank cells look usual.
        training &= table.alignment(None, horizon).has_row()
    if covariate.kind in ("text", "image"):  # Encoding is slow, so it is spared what no window reads.
        future = covariate.timing != "past"
        read = split.training.covered(future=future) | split.validation.covered(future=future)
        cells, training = np.where(read, cells, np.array(None)), training & read
    track = Track(covariate, {}, cells, encoders, folder)
    track.learn(training)
    return track
