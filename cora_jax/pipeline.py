"""`CoraPipeline`: fit an adapter on a table, then forecast, backtest and explain with it."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import numpy as np
import pandas as pd

from aurora_jax import evaluation
from aurora_jax.errors import AuroraError, strict_keywords
from aurora_jax.models.protocol import Model
from aurora_jax.settings import check_count, convert
from aurora_jax.tables import DECILES, Names, is_table
from aurora_jax.tables.cells import listing
from aurora_jax.weights.sources import DEFAULT_MODEL
from cora_jax.adapter import BACKBONE, Adapter, AdapterFolder
from cora_jax.backbones import Backbone, load_backbone
from cora_jax.correlation.adapter import CorrelationAdapter
from cora_jax.covariate.adapter import CovariateAdapter
from cora_jax.data.columns import TableCovariates, latest_windows
from cora_jax.data.roles import read_for_fit
from cora_jax.data.windows import TableWindows
from cora_jax.forecasting import backtest_cutoffs
from cora_jax.settings import ADAPTERS, AdapterConfig, CorrelationConfig, EncoderConfig, FitConfig
from cora_jax.training import MAX_CONTEXT, FitRequest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

MAX_HORIZON = 1024

Source = str | Path | Sequence[str | Path] | Model | Backbone

_ADAPTER_TYPES: dict[type, type[Adapter]] = {AdapterConfig: CovariateAdapter, CorrelationConfig: CorrelationAdapter}


class Reading(TypedDict, total=False):
    """How to read a table, as `aurora_jax.tables.to_series` describes."""

    timestamp_column: Names
    id_column: Names
    freq: str | None
    dayfirst: bool | None
    decimal: str | None


class CoraPipeline:
    """A frozen backbone with an adapter. Get one from `fit` or `from_pretrained`.

    `aurora_jax.tables.to_series` describes the `reading` keywords. Relative image paths start at `image_folder`.

    Example:
        >>> cora = CoraPipeline.fit(history, target="sales", future_covariates=["price"], prediction_length=14)
        >>> cora.save_pretrained("sales-adapter")
        >>> CoraPipeline.from_pretrained("sales-adapter").predict_df(history, planned_prices)
    """

    def __init__(self, backbone: Backbone, adapter: Adapter):
        self.backbone, self.adapter, self.schema = backbone, adapter, adapter.metadata.schema
        logger.info("Backbone: %s", backbone.source)

    def __repr__(self) -> str:
        return f"CoraPipeline({self.backbone.source!r})\n{self.adapter.summary()}"

    @classmethod
    @strict_keywords
    def fit(
        cls,
        df: pd.DataFrame,
        backbone: Source = DEFAULT_MODEL,
        *,
        prediction_length: int = 24,
        context_length: int | None = None,
        target: Names = None,
        past_covariates: Names = None,
        future_covariates: Names = None,
        static_covariates: Names = None,
        categorical_covariates: Names = None,
        text_covariates: Names = None,
        image_covariates: Names = None,
        holidays: str | None = None,
        adapter: str | AdapterConfig | CorrelationConfig = "default",
        training: FitConfig | None = None,
        encoders: EncoderConfig | None = None,
        seed: int = 0,
        image_folder: str | Path = ".",
        **reading: Unpack[Reading],
    ) -> Self:
        """Train an adapter on the earlier part of each series, validate it on the rest, and print its gain.

        The default adapter starts from `AuroraPipeline`'s forecast with the same covariates, and learns what it lacks.

        Args:
            backbone: Whatever `load_model` loads or has loaded, or any `Backbone`.
            context_length: Steps that the backbone reads. By default its own context, up to 2,048.
            target: With several, each is a past covariate of the others, or a channel of the correlation adapter.
            past_covariates: Known up to the cutoff. Columns of words are categories.
            future_covariates: Known for the horizon too.
            static_covariates: One value for each id.
            categorical_covariates: Columns whose numbers are labels.
            text_covariates: Columns of prose. Like categories and images, they are past unless also named as future
                or static.
            image_covariates: Columns of file paths.
            holidays: A region such as "DE", or a column of regions. The adapter remembers it.
            adapter: Its settings, or a name in `settings.ADAPTERS`, such as "paper". "correlation" forecasts the
                targets jointly or, if there is one target, the ids. It takes no covariates.

        Example:
            >>> CoraPipeline.fit(df, "mini-2", target=["north", "south"], adapter="correlation")
        """
        check_count("prediction_length", prediction_length, MAX_HORIZON)
        check_count("seed", seed, 2**31 - 2, least=0)
        if context_length is not None:
            check_count("context_length", context_length, MAX_CONTEXT, least=2)
        config = ADAPTERS.get(adapter) if isinstance(adapter, str) else adapter
        if type(config) not in _ADAPTER_TYPES:
            raise AuroraError(f"There is no adapter {adapter!r}. Choose from {listing(ADAPTERS)}.")
        if holidays is not None and not getattr(config, "effects", False):
            raise AuroraError("This adapter starts from the backbone's own forecast, so it takes no holidays.")
        training = convert(FitConfig, {} if training is None else training, "training")
        encoders = convert(EncoderConfig, {} if encoders is None else encoders, "encoders")

        roles = {"past": past_covariates, "future": future_covariates, "static": static_covariates}
        roles |= {"category": categorical_covariates, "text": text_covariates, "image": image_covariates}
        keywords = {**reading, "target": target, "holidays": convert(str | None, holidays, "holidays")}
        table, covariates = read_for_fit(df, roles, **keywords)
        horizon, context = int(prediction_length), context_length and int(context_length)
        settings = training, encoders, seed, Path(image_folder), keywords
        request = FitRequest(table, covariates, load_backbone(backbone), config, horizon, context, *settings)
        fitted = _ADAPTER_TYPES[type(config)].fit(request)
        print(fitted.summary(), file=sys.stderr)
        return cls(request.backbone, fitted)

    @classmethod
    @strict_keywords
    def from_pretrained(cls, folder: str | Path, backbone: Source | None = None) -> Self:
        """Load an adapter's folder. `backbone` says where its backbone is now; the weights must be the same."""
        adapter, files = open_adapter(convert(str, folder, "folder"))
        return cls(files.model(BACKBONE, adapter.metadata.backbone, backbone), adapter)

    @strict_keywords
    def save_pretrained(self, folder: str | Path) -> None:
        """Write the adapter to a folder that is new or empty. Only a shipped model is copied into it."""
        self.adapter.save(convert(str, folder, "folder"), self.backbone)

    @property
    def covariate_weights(self) -> dict[str, float]:
        """Each covariate's weight. With several targets, the mean over them; `explain` has each."""
        return self.adapter.covariate_weights()

    @property
    def correlations(self) -> pd.DataFrame:
        """A correlation adapter's matrix, by name. A cell says how its row's channel follows its column's."""
        return self.adapter.correlations()

    @strict_keywords
    def explain(self) -> pd.DataFrame:
        """Each covariate's weight and the validation loss when it is shuffled, or each pair of channels' link."""
        return self.adapter.explain()

    @strict_keywords
    def plot_explanation(self) -> "Figure":
        """`explain` as bars for covariates, or as a heat map for correlations."""
        from cora_jax.plotting import plot_adapter  # matplotlib is slow to import.

        return plot_adapter(self.adapter)

    @strict_keywords
    def predict_df(
        self,
        df: pd.DataFrame,
        future_df: pd.DataFrame | None = None,
        *,
        quantile_levels: Sequence[float] = DECILES,
        image_folder: str | Path = ".",
        **reading: Unpack[Reading],
    ) -> pd.DataFrame:
        """Forecast each series in a table. The result has the columns of `AuroraPipeline.predict_df`.

        Args:
            df: The history, with the columns of the fit. Its ids need not have been seen, unless they are the channels
                of a correlation adapter.
            future_df: The id, the time and the known-future covariates of each step to forecast. Without it, these are
                taken from the rows of `df` after its last target.
        """
        if future_df is not None and not is_table(future_df):
            raise AuroraError(f"future_df must be a table of known-future covariates, not {type(future_df).__name__}.")
        table, schema = self.adapter.read(df, **reading)
        windows, covariates = latest_windows(table, schema, future_df)
        forecaster = self.adapter.forecasters(self.backbone, windows, schema, covariates, Path(image_folder))["cora"]
        return forecaster.results(windows, quantile_levels, skip_empty=self.adapter.SKIPS_EMPTY)

    @strict_keywords
    def backtest(
        self,
        df: pd.DataFrame,
        *,
        windows: int | None = None,
        stride: int | None = None,
        quantile_levels: Sequence[float] = DECILES,
        interval: float = 0.8,
        keep: int | None = 8,
        image_folder: str | Path = ".",
        **reading: Unpack[Reading],
    ) -> evaluation.Backtest:
        """Score the adapter ("cora"), its backbone and seasonal naive, never on rows that the adapter was trained on.

        "backbone" is the forecast from which the adapter starts. Known-future covariates are read from the table,
        so the scores suppose that they were known exactly.

        Args:
            windows: The most cutoffs in each series, counted back from its end. By default 20.
            stride: Steps between cutoffs. By default the horizon.

        Example:
            >>> CoraPipeline.fit(df[:-480], target="users", past_covariates=["temp"]).backtest(df).overall
        """
        geometry = self.schema.geometry
        windows, stride = 20 if windows is None else windows, geometry.horizon if stride is None else stride
        check_count("windows", windows)
        check_count("stride", stride)
        table, schema = self.adapter.read(df, **reading)
        cutoffs = backtest_cutoffs(table, geometry, windows, stride, [schema.spans, self.backbone.seen])
        groups = np.repeat([series.group for series in table], [len(own) for own in cutoffs])
        scored = TableWindows(table, geometry, groups, np.concatenate(cutoffs))
        covariates = TableCovariates(table, schema.covariates, geometry.horizon)
        forecasters = self.adapter.forecasters(self.backbone, scored, schema, covariates, Path(image_folder))
        plan: dict[str, Any] = {"cutoffs": cutoffs, "levels": quantile_levels, "interval": interval, "keep": keep}
        return evaluation.backtest(forecasters, table, geometry.horizon, **plan)


def open_adapter(path: str | Path) -> tuple[Adapter, AdapterFolder]:
    """An adapter of either kind, and its folder. This needs neither the backbone nor the encoders."""
    by_format = {kind.FORMAT: kind for kind in _ADAPTER_TYPES.values()}
    folder = AdapterFolder(path, list(by_format))
    return by_format[folder.format].load(folder), folder
