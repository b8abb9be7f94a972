"""`AuroraPipeline`: forecasts of tables and arrays by any model, with the method names of Chronos."""

import dataclasses
import functools
import itertools
import logging
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
from jaxtyping import Float

from aurora_jax import sampling
from aurora_jax.errors import AuroraError, strict_keywords
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import History
from aurora_jax.inference.engine import Precision
from aurora_jax.inference.requests import MAX_HORIZON
from aurora_jax.models.aurora.explanation import Explanation
from aurora_jax.models.protocol import Model
from aurora_jax.models.registry import load_model, require, require_aurora
from aurora_jax.settings import check_count
from aurora_jax.tables import DECILES, Names, SeriesTable, Text, as_levels, from_arrays, is_table, to_series
from aurora_jax.tables.cells import find_columns
from aurora_jax.tables.covariates import Covariates
from aurora_jax.tables.report import report_columns
from aurora_jax.tables.training_spans import seen_steps
from aurora_jax.weights.sources import DEFAULT_MODEL

if TYPE_CHECKING:
    from aurora_jax.evaluation.rolling import Backtest

logger = logging.getLogger(__name__)

DEFAULT_HORIZON = 24

_SETTINGS = [field.name for field in dataclasses.fields(Forecaster) if field.name != "model"]
_OF_ARRAYS = ("text", "season", "freq")
_OF_TABLES = list(to_series.__kwdefaults__ or ())

Table: TypeAlias = pd.DataFrame | pd.Series
Arguments = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., pd.DataFrame])


def _future_may_come_second(method: Method) -> Method:
    """Accept Chronos-2's order, `predict_df(df, future_df, ...)`."""

    @functools.wraps(method)
    def call(*args: Any, **keywords: Any) -> pd.DataFrame:
        if len(args) == 3 and "future_df" not in keywords and (args[2] is None or is_table(args[2])):
            return method(*args[:2], future_df=args[2], **keywords)
        return method(*args, **keywords)

    return cast(Method, call)


class AuroraPipeline:
    """A model that forecasts tables and arrays.

    `Forecaster` describes the keywords from `num_samples` to `allow_negative`, and `tables.to_series` those that say
    how to read a table. Arrays take `text`, and `freq` or `season`. None always means the default. Chronos's
    `validate_inputs` and `limit_prediction_length` have no effect: inputs are always checked.

    Example:
        >>> pipe = AuroraPipeline.from_pretrained()
        >>> forecast = pipe.predict_df(pd.read_csv("sales.csv"), prediction_length=14, target="sales")
    """

    def __init__(self, model: Model):
        self.model = model

    def __repr__(self) -> str:
        return f"AuroraPipeline({self.model.source!r})"

    @classmethod
    @strict_keywords
    def from_pretrained(
        cls,
        source: str | Path = DEFAULT_MODEL,
        *,
        dtype: Any = None,
        precision: Precision | None = None,
        flow_steps: int = sampling.FLOW_STEPS,
        devices: Sequence[Any] | None = None,
        solver: sampling.SolverName = "predictor_corrector",
        torch_dtype: Any = None,
        device_map: Any = None,
    ) -> "AuroraPipeline":
        """Load a shipped model, a folder or a Hub id.

        `load_model` describes the options. Chronos's `torch_dtype` is another name for `dtype`. Its `device_map` is
        accepted, but JAX chooses the devices.
        """
        if device_map not in (None, "auto"):
            logger.warning("device_map has no effect: the model runs on JAX's default devices, or on `devices`.")
        dtype = next((one for one in (dtype, torch_dtype) if one not in (None, "auto")), "float32")
        name: Any = getattr(dtype, "__name__", str(dtype).removeprefix("torch."))
        return cls(
            load_model(source, dtype=name, precision=precision, flow_steps=flow_steps, devices=devices, solver=solver)
        )

    @property
    def quantiles(self) -> list[float]:
        """The model's own levels. One that only draws samples has none."""
        return list(self.model.levels)

    def save_pretrained(self, save_directory: str | Path, *, text_tower: bool = False) -> None:
        """Write a model folder, which must be new or empty. With `text_tower` (90 MB), it reads text offline."""
        if text_tower:
            require_aurora(self.model, "A text tower").save(save_directory, text_tower=True)
        else:
            self.model.save(save_directory)

    @_future_may_come_second
    @strict_keywords
    def predict_df(
        self,
        df: Table,
        prediction_length: int | None = None,
        *,
        future_df: pd.DataFrame | None = None,
        past_covariates: Names = None,
        quantile_levels: Sequence[float] = DECILES,
        cross_learning: bool = False,
        id_column: Names = None,
        timestamp_column: Names = None,
        target: Names = None,
        freq: str | None = None,
        text: Text = None,
        text_column: Hashable = None,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        repeats: str | None = None,
        resample: str | None = None,
        skip_invalid: bool | None = None,
        report_unused: bool | None = None,
        num_samples: int | None = None,
        context_length: int | None = None,
        token_length: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        allow_negative: bool | None = None,
        validate_inputs: bool = True,
    ) -> pd.DataFrame:
        """Forecast each series in a table.

        Args:
            df: Long (with ids), wide (with several targets) or a bare column. It is never changed.
            prediction_length: Steps to forecast; 24 by default.
            future_df: The ids, times and known-future covariates of the steps to forecast, for a model that reads them.
            past_covariates: Columns known only up to now. By default, such a model reads all the other columns.
            quantile_levels: Any levels between 0 and 1.
            cross_learning: Forecast all series jointly, with a model that can.
            id_column: By default `item_id`, or the columns that explain repeated times, or none.
            timestamp_column: By default `timestamp`, or the column of dates.
            target: One column or several. By default `target`, or the only column of numbers.
            freq: A pandas frequency, for histories too short to show their own.
            text: One string, a dict by id, the name of a column, or a table of dated notes.
            skip_invalid: Leave out the ids that cannot be forecast. The result's `attrs["skipped"]` says why.

        Returns:
            A row for each series and step: the id and time columns, `target_name`, `predictions` (the median), `mean`
            and a column for each level, such as "0.1".
        """
        forecaster, horizon = self._configure(given := locals())
        table, covariates = self._read_with_covariates(df, horizon, given)
        return table.forecast(forecaster, horizon, quantile_levels, (covariates or table).histories())

    @strict_keywords
    def predict(
        self,
        inputs: Any,
        prediction_length: int | None = None,
        num_samples: int | None = None,
        *,
        freq: str | None = None,
        season: int | None = None,
        text: str | Sequence[str | None] | None = None,
        context_length: int | None = None,
        token_length: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        allow_negative: bool | None = None,
        cross_learning: bool = False,
        limit_prediction_length: bool = False,
    ) -> Float[np.ndarray, "series samples horizon"] | list[Float[np.ndarray, "channels samples horizon"]]:
        """Draw sample paths. `inputs` is one series, a 2-D array or a list of series. NaN on the left is padding.

        Inputs with channels, as (series, channels, time) or as dicts with a `target`, give a list of arrays. As in
        Chronos, a model that draws no samples gives its own `quantiles` in their place.
        """
        forecaster, horizon = self._configure(given := locals())
        histories = _histories(inputs, given, horizon)
        if "samples" not in self.model.capabilities and num_samples is None:
            return _by_group(forecaster.quantiles(histories, horizon, self.model.levels)[1].swapaxes(1, 2), histories)
        return _by_group(forecaster.samples(histories, horizon), histories)

    @strict_keywords
    def predict_quantiles(
        self,
        inputs: Any,
        prediction_length: int | None = None,
        quantile_levels: Sequence[float] = DECILES,
        *,
        freq: str | None = None,
        season: int | None = None,
        text: str | Sequence[str | None] | None = None,
        num_samples: int | None = None,
        context_length: int | None = None,
        token_length: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        allow_negative: bool | None = None,
        cross_learning: bool = False,
        limit_prediction_length: bool = False,
    ) -> tuple[Any, Any]:
        """The quantiles and means of arrays. Their shapes are (series, horizon, levels) and (series, horizon)."""
        forecaster, horizon = self._configure(given := locals())
        histories = _histories(inputs, given, horizon)
        mean, quantiles = forecaster.quantiles(histories, horizon, as_levels(quantile_levels))
        return _by_group(quantiles, histories), _by_group(mean, histories)

    @strict_keywords
    def embed(
        self,
        inputs: Any,
        *,
        freq: str | None = None,
        season: int | None = None,
        text: str | Sequence[str | None] | None = None,
        num_samples: int | None = None,
        context_length: int | None = None,
        token_length: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        allow_negative: bool | None = None,
    ) -> tuple[list[Float[np.ndarray, "*channels states width"]], list[Any]]:
        """Embed each series' patches. Also returns the location and scale by which its context was normalised."""
        forecaster, _ = self._configure(given := locals())
        histories = _histories(inputs, given, horizon=None)
        states, scaling = zip(*forecaster.embed_with_scaling(histories), strict=True)
        if histories[0].group is None:
            return list(states), list(scaling)
        return _by_group(states, histories), [tuple(pairs.T) for pairs in _by_group(scaling, histories)]

    @strict_keywords
    def warm_up(
        self,
        examples: Any,
        prediction_length: int | None = None,
        max_series: int = 1,
        *,
        future_df: pd.DataFrame | None = None,
        past_covariates: Names = None,
        quantile_levels: Sequence[float] = DECILES,
        cross_learning: bool = False,
        skip_invalid: bool | None = None,
        season: int | None = None,
        id_column: Names = None,
        timestamp_column: Names = None,
        target: Names = None,
        freq: str | None = None,
        text: Text = None,
        text_column: Hashable = None,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        repeats: str | None = None,
        resample: str | None = None,
        report_unused: bool | None = None,
        num_samples: int | None = None,
        context_length: int | None = None,
        token_length: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        allow_negative: bool | None = None,
    ) -> None:
        """Compile ahead of a server's first request. Requests may then have up to `max_series` series.

        `examples` is a table or arrays like those to come, in frequency, rough length and whether they have text. Give
        the keywords that the requests will use.
        """
        forecaster, horizon = self._configure(given := locals())
        if is_table(examples):
            table, covariates = self._read_with_covariates(examples, horizon, given)
            histories = (covariates or table).histories()
        else:
            histories = _histories(examples, given, horizon)
        forecaster.warm_up(histories, horizon, max_series, [*as_levels(quantile_levels), 0.5])

    @strict_keywords
    def explain(
        self,
        inputs: Any,
        prediction_length: int | None = None,
        *,
        series: Hashable = None,
        season: int | None = None,
        id_column: Names = None,
        timestamp_column: Names = None,
        target: Names = None,
        freq: str | None = None,
        text: Text = None,
        text_column: Hashable = None,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        repeats: str | None = None,
        resample: str | None = None,
        report_unused: bool | None = None,
        num_samples: int | None = None,
        context_length: int | None = None,
        token_length: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        allow_negative: bool | None = None,
    ) -> Explanation:
        """What lies behind one forecast. It needs an Aurora model, and `plotting.explanation` draws it.

        `inputs` is a table or an array, and `series` the id to explain if a table has several.
        """
        forecaster, horizon = self._configure(given := locals())
        histories = (
            [_read(inputs, given).only(series).history()] if is_table(inputs) else _histories(inputs, given, horizon)
        )
        if len(histories) > 1:
            raise AuroraError(f"An explanation is of one series, but there are {len(histories):,}.")
        return forecaster.explain(histories[0], horizon)

    @strict_keywords
    def backtest(
        self,
        df: Table,
        prediction_length: int | None = None,
        *,
        windows: int | None = None,
        stride: int | None = None,
        cutoffs: Sequence[Sequence[int]] | None = None,
        quantile_levels: Sequence[float] = DECILES,
        interval: float = 0.8,
        keep: int | None = 8,
        past_covariates: Names = None,
        future_covariates: Names = None,
        id_column: Names = None,
        timestamp_column: Names = None,
        target: Names = None,
        freq: str | None = None,
        text: Text = None,
        text_column: Hashable = None,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        repeats: str | None = None,
        resample: str | None = None,
        skip_invalid: bool | None = None,
        report_unused: bool | None = None,
        num_samples: int | None = None,
        context_length: int | None = None,
        token_length: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        allow_negative: bool | None = None,
    ) -> "Backtest":
        """Score forecasts from past cutoffs, beside seasonal naive.

        `evaluation.backtest` describes the keywords from `windows` to `keep`. A fine-tuned model is scored only after
        the rows that it was trained on. A model that reads covariates sees `past_covariates` (by default, all other
        columns) up to each cutoff, and `future_covariates` through the horizon.
        """
        from aurora_jax.evaluation import rolling

        forecaster, horizon = self._configure(given := locals())
        table, covariates = self._read_with_covariates(df, horizon, given)
        plan: Arguments = _pick(given, "windows", "stride", "cutoffs", "interval") | {"covariates": covariates}
        seen = [seen_steps(self.model.seen, series) for series in table]
        return rolling.backtest(
            {self.model.source: forecaster}, table, horizon, levels=quantile_levels, keep=keep, seen=seen, **plan
        )

    @strict_keywords
    def fit(
        self,
        inputs: Any,
        prediction_length: int | None = None,
        *,
        num_steps: int | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        holdout: float | None = None,
        id_column: Names = None,
        timestamp_column: Names = None,
        target: Names = None,
        freq: str | None = None,
        text: Text = None,
        text_column: Hashable = None,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        repeats: str | None = None,
        resample: str | None = None,
        report_unused: bool | None = None,
        num_samples: int | None = None,
        context_length: int | None = None,
        token_length: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        allow_negative: bool | None = None,
    ) -> "AuroraPipeline":
        """Fine-tune a copy of an Aurora model. It takes a table or arrays, and returns a new pipeline.

        `training.settings.FinetuneConfig` describes `steps`, `learning_rate`, `holdout` and `batch_size`; `num_steps`
        is Chronos's name for the first. Arrays get their season from `freq`.
        """
        from aurora_jax.training.finetune import finetune

        given: Arguments = locals() | {"steps": steps if num_steps is None else num_steps}
        forecaster, horizon = self._configure(given | {"batch_size": None})
        if not is_table(inputs):
            histories = from_arrays(inputs, given["text"])
            if any(history.covariates is not None for history in histories):
                require(self.model, "covariates")
            rows = {number: pd.Series(history.values, name="target") for number, history in enumerate(histories)}
            inputs = pd.concat(rows, names=["item_id", "step"])
            given["text"] = {number: history.text for number, history in enumerate(histories)}
        plan = _pick(given, "steps", "learning_rate", "batch_size", "holdout")
        return AuroraPipeline(finetune(forecaster, _read(inputs, given), horizon, **plan)[0])

    def _configure(self, given: Arguments) -> tuple[Forecaster, int]:
        """A forecaster with the settings among a method's arguments, and the horizon."""
        horizon = given.get("prediction_length")
        return Forecaster(self.model, **_pick(given, *_SETTINGS)), DEFAULT_HORIZON if horizon is None else horizon

    def _read_with_covariates(self, df: Table, horizon: int, given: Arguments) -> tuple[SeriesTable, Covariates | None]:
        report = given["report_unused"] is not False
        table = _read(df, given | {"report_unused": report and "rows"})
        roles = (given.get(name) for name in ("past_covariates", "future_covariates", "future_df"))
        return table, find_covariates(self.model, table, horizon, *roles, report=report)


def find_covariates(
    model: Model,
    table: SeriesTable,
    horizon: int,
    past: Names = None,
    future: Names = None,
    future_df: pd.DataFrame | None = None,
    *,
    report: bool = True,
) -> Covariates | None:
    """The table's `Covariates`, if the model reads any. To ask any other model for them is an error."""
    named = find_columns(table.frame, past) + find_columns(table.frame, future)
    if "covariates" in model.capabilities or named or future_df is not None:
        require(model, "covariates")
        check_count("The horizon", horizon, MAX_HORIZON)
        return Covariates(table, horizon, past, future, future_df)
    if report:
        report_columns(table.columns.unused)
    return None


def _pick(given: Arguments, *names: str) -> Arguments:
    return {name: given[name] for name in names if given.get(name) is not None}


def _read(df: Table, given: Arguments) -> SeriesTable:
    if given.get("season") is not None:
        raise AuroraError("season is for arrays. A table's comes from its times, or from freq.")
    options = _pick(given, *_OF_TABLES)
    # Chronos's default may be spelled out for a table that has no ids.
    if isinstance(ids := options.get("id_column"), str) and ids == "item_id" and ids not in getattr(df, "columns", ()):
        del options["id_column"]
    return to_series(df, **options)


def _histories(inputs: Any, given: Arguments, horizon: int | None) -> list[History]:
    if misplaced := [name for name in _pick(given, *_OF_TABLES) if name not in _OF_ARRAYS]:
        raise AuroraError(f"{misplaced[0]} is for tables, and these inputs are arrays.")
    return from_arrays(inputs, given["text"], given["season"], given["freq"], horizon)


def _by_group(rows: Any, histories: Sequence[History]) -> Any:
    """As they are or, if the inputs had channels, an array for each series with its channels' rows."""
    if histories[0].group is None:
        return rows
    groups = itertools.groupby(zip(histories, rows, strict=True), lambda pair: pair[0].group)
    return [np.stack([row for _, row in members]) for _, members in groups]
