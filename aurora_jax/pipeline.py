"""`AuroraPipeline`: forecasts of tables and arrays by any model, with the method names of Chronos."""

import functools
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, cast

import numpy as np
import pandas as pd
from jaxtyping import Float

from aurora_jax import keywords, sampling
from aurora_jax.adjust.protocol import Finding, contributions_by_series, warn_of
from aurora_jax.errors import AuroraError, strict_keywords
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import History
from aurora_jax.inference.engine import Precision
from aurora_jax.inference.requests import MAX_HORIZON
from aurora_jax.inputs import Table, read_with_covariates
from aurora_jax.keywords import ArrayKeywords, PathKeywords, TableKeywords
from aurora_jax.models.aurora.explanation import Explanation
from aurora_jax.models.protocol import Model
from aurora_jax.models.registry import load_model, require_aurora
from aurora_jax.settings import check_count, convert
from aurora_jax.tables import DECILES, Names, SeriesTable, as_levels, from_arrays, is_table
from aurora_jax.tables.arrays import as_long_table, warn_of_short
from aurora_jax.tables.covariates import Covariates
from aurora_jax.tables.limits import check_contributions
from aurora_jax.weights.sources import DEFAULT_MODEL

if TYPE_CHECKING:
    from aurora_jax.evaluation.rolling import Backtest

logger = logging.getLogger(__name__)

DEFAULT_HORIZON = 24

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

    `Forecaster` describes the keywords from `num_samples` to `bounds`, and `tables.to_series` those that say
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
        source: str | Path | Sequence[str | Path] = DEFAULT_MODEL,
        *,
        revision: str | None = None,
        dtype: Any = None,
        precision: Precision | None = None,
        flow_steps: int = sampling.FLOW_STEPS,
        devices: Sequence[Any] | None = None,
        solver: sampling.SolverName = "predictor_corrector",
        torch_dtype: Any = None,
        device_map: Any = None,
    ) -> "AuroraPipeline":
        """Load a shipped model, a folder or a Hub id; or a list of them, for their average.

        `load_model` describes the options. Chronos's `torch_dtype` is another name for `dtype`. Its `device_map` is
        accepted, but JAX chooses the devices.
        """
        if device_map not in (None, "auto"):
            logger.warning("device_map has no effect: the model runs on JAX's default devices, or on `devices`.")
        dtype = next((one for one in (dtype, torch_dtype) if one not in (None, "auto")), "float32")
        name: Any = getattr(dtype, "__name__", str(dtype).removeprefix("torch."))
        compute: Any = {"precision": precision, "flow_steps": flow_steps, "devices": devices, "solver": solver}
        return cls(load_model(source, revision=revision, dtype=name, **compute))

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
        contributions: bool = False,
        validate_inputs: bool = True,
        **options: Unpack[TableKeywords],
    ) -> pd.DataFrame:
        """Forecast each series in a table.

        Args:
            df: Long (with ids), wide (with several targets) or a bare column. It is never changed.
            prediction_length: Steps to forecast; 24 by default.
            future_df: The ids, times and known-future covariates of the steps to forecast.
            past_covariates: Columns known only up to now. By default none, but Chronos-2 reads all other columns.
            quantile_levels: Any levels between 0 and 1.
            contributions: Add a `baseline`, and a column such as "effect: price" for each covariate and special day
                that moved a forecast. "effect: bounds" is what bounds then cut off. They add up to `predictions`.
            **options: The class lists them. `id_column`, `timestamp_column` and `target` default to `item_id`,
                `timestamp` and `target`, or else are inferred.

        Returns:
            A row for each series and step: the id and time columns, `target_name`, `predictions` (the median), `mean`
            and a column for each level, such as "0.1". Its `attrs` say what was skipped, and what adjustments did.
        """
        forecaster, horizon = self._configure(prediction_length, options)
        table, covariates = self._read(df, horizon, options, past_covariates, future_df=future_df)
        levels, histories = [*dict.fromkeys(as_levels(quantile_levels))], (covariates or table).histories()
        warn_of_short(table.grid.lengths, horizon)
        outputs = forecaster.run(histories, horizon, [*levels, 0.5])
        warn_of(outputs.findings, histories)
        result = table.results(outputs.forecast(len(levels) + 1), levels)
        if contributions:
            result = _with_contributions(result, outputs.findings, horizon)
        result.attrs |= _by_topic(outputs.findings, table)
        return result

    @strict_keywords
    def predict(
        self,
        inputs: Any,
        prediction_length: int | None = None,
        num_samples: int | None = None,
        *,
        limit_prediction_length: bool = False,
        **options: Unpack[PathKeywords],
    ) -> Float[np.ndarray, "series samples horizon"] | list[Float[np.ndarray, "channels samples horizon"]]:
        """Draw sample paths. `inputs` is one series, a 2-D array or a list of series. NaN on the left is padding.

        Inputs with channels, as (series, channels, time) or as dicts with a `target`, give a list of arrays. As in
        Chronos, a model that draws no samples gives its own `quantiles` in their place.
        """
        forecaster, horizon = self._configure(prediction_length, {**options, "num_samples": num_samples})
        histories = _histories(inputs, options, horizon)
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
        limit_prediction_length: bool = False,
        **options: Unpack[ArrayKeywords],
    ) -> tuple[Any, Any]:
        """The quantiles and means of arrays. Their shapes are (series, horizon, levels) and (series, horizon)."""
        forecaster, horizon = self._configure(prediction_length, options)
        histories = _histories(inputs, options, horizon)
        mean, quantiles = forecaster.quantiles(histories, horizon, as_levels(quantile_levels))
        return _by_group(quantiles, histories), _by_group(mean, histories)

    @strict_keywords
    def embed(
        self,
        inputs: Any,
        **options: Unpack[ArrayKeywords],
    ) -> tuple[list[Float[np.ndarray, "*channels states width"]], list[Any]]:
        """Embed each series' patches. Also returns the location and scale by which its context was normalised."""
        forecaster, _ = self._configure(None, options)
        histories = _histories(inputs, options, horizon=None)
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
        **options: Unpack[TableKeywords],
    ) -> None:
        """Compile ahead of a server's first request. Requests may then have up to `max_series` series.

        `examples` is a table or arrays like those to come, in frequency, rough length and whether they have text. Give
        the keywords that the requests will use.
        """
        forecaster, horizon = self._configure(prediction_length, options)
        if _is_table(examples):
            table, covariates = self._read(examples, horizon, options, past_covariates, future_df=future_df)
            histories = (covariates or table).histories()
        else:
            histories = _histories(examples, options, horizon)
        forecaster.warm_up(histories, horizon, max_series, [*as_levels(quantile_levels), 0.5])

    @strict_keywords
    def explain(
        self,
        inputs: Any,
        prediction_length: int | None = None,
        *,
        series: Hashable = None,
        future_df: pd.DataFrame | None = None,
        past_covariates: Names = None,
        **options: Unpack[TableKeywords],
    ) -> Explanation:
        """What lies behind one forecast, which `plotting.explanation` draws. Only Aurora models show their network.

        `inputs` is a table or an array, and `series` the id to explain if a table has several.
        """
        forecaster, horizon = self._configure(prediction_length, options)
        if _is_table(inputs):
            table, covariates = self._read(inputs, horizon, options, past_covariates, future_df=future_df)
            histories = [(covariates or table).histories()[table.only(series).number]]
        else:
            histories = _histories(inputs, options, horizon)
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
        **options: Unpack[TableKeywords],
    ) -> "Backtest":
        """Score forecasts from past cutoffs, beside seasonal naive.

        `evaluation.backtest` describes the keywords from `windows` to `keep`. A fine-tuned model is scored only after
        the rows that it was trained on. It sees `past_covariates` up to each cutoff, and `future_covariates` through
        the horizon.
        """
        from aurora_jax.evaluation import rolling

        return rolling.backtest(
            self,
            df,
            self._configure(prediction_length, options)[1],
            windows=windows,
            stride=stride,
            cutoffs=cutoffs,
            levels=quantile_levels,
            interval=interval,
            keep=keep,
            past_covariates=past_covariates,
            future_covariates=future_covariates,
            **options,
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
        lora_rank: int | None = None,
        finetune_mode: Literal["full", "lora"] | None = None,
        fsdp: int | None = None,
        past_covariates: Names = None,
        future_covariates: Names = None,
        **options: Unpack[TableKeywords],
    ) -> "AuroraPipeline":
        """Fine-tune a copy of the model. It takes a table or arrays, and returns a new pipeline.

        `training.settings.FinetuneConfig` describes `batch_size` and the keywords from `steps` to `fsdp`. Chronos's
        `num_steps` is `steps`, and its `finetune_mode="lora"` is a rank of 8. Covariates are named as in `backtest`.
        Arrays get their season from `freq`.
        """
        from aurora_jax.training.finetune import finetune

        forecaster, horizon = self._configure(prediction_length, {**options, "batch_size": None})
        if convert(Literal["full", "lora"] | None, finetune_mode, "finetune_mode") == "lora":
            lora_rank = lora_rank or 8
        if not _is_table(inputs):
            if past_covariates or future_covariates:
                raise AuroraError("Arrays bring their covariates in dicts. Only a table's are named by keywords.")
            inputs, options["text"], past_covariates, future_covariates = as_long_table(inputs, options.get("text"))
        table, covariates = self._read(inputs, horizon, options, past_covariates, future_covariates)
        plan: dict[str, Any] = {"steps": steps if num_steps is None else num_steps, "learning_rate": learning_rate}
        plan |= {"holdout": holdout, "lora_rank": lora_rank, "fsdp": fsdp, "batch_size": options.get("batch_size")}
        return AuroraPipeline(finetune(forecaster, table, horizon, covariates, **keywords.pick(plan, (*plan,)))[0])

    def _configure(self, horizon: int | None, options: Mapping[str, Any]) -> tuple[Forecaster, int]:
        """A forecaster with the settings among the options, and the horizon."""
        horizon = DEFAULT_HORIZON if horizon is None else horizon
        check_count("The horizon", horizon, MAX_HORIZON)
        return Forecaster(self.model, **keywords.pick(options, keywords.MODEL)), horizon

    def _read(self, *args: Any, **named: Any) -> tuple[SeriesTable, Covariates | None]:
        return read_with_covariates([self.model], *args, **named)


def _is_table(inputs: Any) -> bool:
    return isinstance(inputs, SeriesTable) or is_table(inputs)


def _histories(inputs: Any, options: Mapping[str, Any], horizon: int | None) -> list[History]:
    if misplaced := [name for name in keywords.pick(options, keywords.TABLES) if name not in keywords.ARRAYS]:
        raise AuroraError(f"{misplaced[0]} is for tables, and these inputs are arrays.")
    return from_arrays(inputs, horizon=horizon, **keywords.pick(options, keywords.ARRAYS))


def _by_topic(findings: Sequence[Finding], table: SeriesTable) -> dict[str, list[dict[str, Any]]]:
    """The details of the findings, each with the name of its series."""
    topics: dict[str, list[dict[str, Any]]] = {}
    for finding in findings:
        if finding.details:
            topics.setdefault(finding.topic, []).append({"series": table[finding.series].name, **finding.details})
    return topics


def _with_contributions(result: pd.DataFrame, findings: Sequence[Finding], horizon: int) -> pd.DataFrame:
    columns: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(result)))
    for series, own in contributions_by_series(findings).items():
        for name, steps in own.items():
            check_contributions(len(columns) * len(result))
            columns[f"effect: {name}"][series * horizon : (series + 1) * horizon] = steps
    added = pd.DataFrame({"baseline": result["predictions"] - sum(columns.values()), **columns})
    added.attrs = result.attrs  # pandas keeps them only if all parts have the same
    return pd.concat([result, added], axis=1)


def _by_group(rows: Any, histories: Sequence[History]) -> Any:
    """As they are or, if the inputs had channels, an array for each series with its channels' rows."""
    if histories[0].group is None:
        return rows
    groups = itertools.groupby(zip(histories, rows, strict=True), lambda pair: pair[0].group)
    return [np.stack([row for _, row in members]) for _, members in groups]
