"""Forecasts of many series with right defaults: the layer under the pipeline, the backtest and the benchmarks."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from aurora_jax.adjust.bounds import Bounds, Limits
from aurora_jax.adjust.effects import Effects
from aurora_jax.adjust.events import Events
from aurora_jax.adjust.protocol import (
    Adjustment,
    Forecasting,
    Outputs,
    adjusted,
    average_outputs,
    contributions_by_series,
    warn_of,
    with_deciles,
)
from aurora_jax.adjust.reader.notes import ReadNotes
from aurora_jax.adjust.reader.statements import TextReader, shared_reader
from aurora_jax.errors import AuroraError
from aurora_jax.history import Forecast, History
from aurora_jax.inference.batching import MANY, BatchLimits, arrange
from aurora_jax.inference.interpolation import normal_scores, summarise
from aurora_jax.inference.long_paths import draw_paths
from aurora_jax.inference.requests import MAX_HORIZON, MAX_PATCH_LENGTH, MAX_SAMPLES, ForecastRequest, check_histories
from aurora_jax.inference.results import Result, check_result_size
from aurora_jax.inference.streaming import Finished, Function, Sampler, stream
from aurora_jax.models.aurora.explanation import Explanation, explain
from aurora_jax.models.aurora.model import Aurora
from aurora_jax.models.average import Average
from aurora_jax.models.protocol import Model
from aurora_jax.models.registry import require, require_aurora
from aurora_jax.settings import check_count, convert

MAX_WARM_SERIES = MANY
JOINT_ROWS = 256

_SAMPLED_VALUES = 2**24  # held at once, where quantiles are taken from samples

Embedding = tuple[Float[np.ndarray, "states width"], tuple[float, float]]

SHARED_BATCHES: ContextVar[Callable[[Model, Sequence[ForecastRequest], Function], Iterable[Finished]] | None]
SHARED_BATCHES = ContextVar("SHARED_BATCHES", default=None)
"""In the threads of a `ForecastQueue`: runs requests together with other threads', at the model's own levels."""


class Stages:
    """The one way of every forecast: through the adjustments, to a network, and back through the adjustments."""

    def samples(self, histories: Sequence[History], horizon: int) -> Float[np.ndarray, "series samples horizon"]:
        """Sample paths, in the data's units."""
        outputs = self.run(histories, horizon)
        warn_of(outputs.findings, histories)
        return outputs.values

    def quantiles(self, histories: Sequence[History], horizon: int, levels: Sequence[float]) -> Forecast:
        """The mean and quantiles: the model's own, or else its samples'."""
        outputs = self.run(histories, horizon, levels)
        warn_of(outputs.findings, histories)
        return outputs.forecast(len(levels))

    def run(
        self, histories: Sequence[History], horizon: int, levels: Sequence[float] | None = None, *inner: Adjustment
    ) -> Outputs:
        """Quantiles or, without `levels`, paths. What the adjustments found comes with them, and is not logged.

        `inner` adjustments come after the usual ones, and so see what the network sees.
        """
        check_count("The horizon", horizon, MAX_HORIZON)
        histories, samples = check_histories(histories), self._samples_for_quantiles
        if levels is not None:
            normal_scores(levels := with_deciles(levels))
            check_result_size(len(histories) * (1 + len(levels)) * horizon)
        if levels is None or not samples:
            return adjusted(
                [*self.adjustments(), *inner], histories, horizon, lambda rest: self._predict(rest, horizon, levels)
            )
        values, findings = np.empty((len(histories), 1 + len(levels), horizon)), []
        for first in range(0, len(histories), count := max(_SAMPLED_VALUES // (samples * horizon), 1)):
            paths = self.run(histories[first : first + count], horizon, None, *inner)
            values[first : first + count] = summarise(paths.values, levels).clip(*paths.limits)
            findings += [one._replace(series=first + one.series) for one in paths.findings]
        return Outputs(values, levels, findings)

    def adjustments(self) -> list[Adjustment]:
        """The adjustments, outermost first."""
        raise NotImplementedError

    @property
    def _samples_for_quantiles(self) -> int:
        """How many samples the quantiles are taken from, or 0 if the network gives its own."""
        return 0

    def _predict(self, histories: Sequence[History], horizon: int, levels: Sequence[float] | None) -> Outputs:
        """The network's own forecast."""
        raise NotImplementedError


@dataclass(frozen=True)
class Forecaster(Stages):
    """A model and its settings. Each forecast depends only on its own `History` and these.

    Example:
        >>> forecaster = Forecaster(load_model("mini-2"))
        >>> mean, quantiles = forecaster.quantiles([History(np.arange(50.0), season=7)], 14, [0.1, 0.5, 0.9])

    Attributes:
        context_length: How many of the latest steps are read. By default, as many as suit the model.
        token_length: Steps in a patch. By default it follows from each series' season and length, and the horizon.
        batch_size: The most series on the device at once. By default, what suits the device.
        allow_negative: Lift the floor at zero for histories that are never negative.
        cross_learning: Forecast neighbouring series jointly, so that they do depend on each other. `batch_size` then
            says how many targets and covariates make up one group; 256 by default. With a model that reads one series
            at a time, they share the effects of their covariates and holidays.
        bounds: The lowest and the highest possible value, or None for no limit on a side. They replace the floor and
            the ceiling that a history shows.
        calendar: Whether to look for recurring days in dated histories. By default yes, unless the model reads
            covariates itself.
    """

    model: Model
    num_samples: int = 100
    context_length: int | None = None
    token_length: int | None = None
    batch_size: int | None = None
    seed: int = 0
    allow_negative: bool = False
    cross_learning: bool = False
    bounds: Limits | None = None
    calendar: bool | None = None

    def __post_init__(self) -> None:
        check_count("num_samples", self.num_samples, MAX_SAMPLES)
        convert(int, self.seed, "seed")
        for name, length in self.model.tuned_lengths.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, length)
        for name, limit in ("context_length", None), ("token_length", MAX_PATCH_LENGTH), ("batch_size", None):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), limit)
        if self.calendar not in (None, True, False):
            raise AuroraError(f"calendar must be True or False, not {self.calendar!r}.")
        Bounds(self.bounds)

    def run(
        self, histories: Sequence[History], horizon: int, levels: Sequence[float] | None = None, *inner: Adjustment
    ) -> Outputs:
        if members := self._members:
            return average_outputs([one.run(histories, horizon, levels, *inner) for one in members])
        return super().run(histories, horizon, levels, *inner)

    def adjustments(self) -> list[Adjustment]:
        return [Bounds(self.bounds, self.allow_negative), self._events, self._effects, self._choose_seasons]

    def _choose_seasons(self, histories: Sequence[History], horizon: int, forecast: Forecasting) -> Outputs:
        return forecast(self.model.batcher.with_seasons(histories))

    def warm_up(
        self, examples: Sequence[History], horizon: int, max_series: int = 1, levels: Sequence[float] = (0.5,)
    ) -> None:
        """Compile, ahead of a server's first request, all that up to `max_series` histories like these will need.

        What counts in an example is its season, roughly its length, and whether it has text.
        """
        check_count("The horizon", horizon, MAX_HORIZON)
        check_count("max_series", max_series, MAX_WARM_SERIES)
        if members := self._members:
            for one in members:
                one.warm_up(examples, horizon, max_series, levels)
            return
        batcher, engine = self.model.batcher, self.model.engine
        plain = self._effects.warm_up(self._events.take_out(check_histories(examples), horizon)[0], horizon)
        requests = self.plan(batcher.with_seasons(plain), horizon)
        limits = BatchLimits(len(engine.devices), engine.capacity, self.batch_size)
        most = max_series * max(Counter(str(request.series) for request in requests).values(), default=0)
        kinds = [with_deciles(levels)] * bool(batcher.levels) + [None] * ("samples" in self.model.capabilities)
        for request in {(batcher.shape(one), batcher.latency_bucket(one)): one for one in requests}.values():
            for wanted in kinds:
                samples = 0 if wanted else self.num_samples
                counts = {next(arrange(batcher, [request] * n, limits, samples))[1:]: n for n in range(most, 0, -1)}
                for count in counts.values():
                    self._forecast(len(examples), horizon, [request] * count, wanted)
        if any(example.text for example in examples):
            if self._reader:
                self._reader.warm_up()
            elif isinstance(self.model, Aurora):
                self.model.require_text().warm_up(max_series)

    def embed(self, histories: Sequence[History]) -> list[Float[np.ndarray, "states width"]]:
        """The state of each of a history's patches."""
        return [states for states, _ in self.embed_with_scaling(histories)]

    def embed_with_scaling(self, histories: Sequence[History]) -> list[Embedding]:
        """`embed`, with the location and the scale by which each context was normalised."""
        if self._reader and any(history.text and history.text.strip() for history in histories):
            raise AuroraError(
                f"Text acts on the forecasts of {self.model.source!r}, not on its network, so leave it out here."
            )
        found: dict[int, Embedding] = {}
        model, firsts = (
            self.model,
            {str(request.series): request for request in self.plan(check_histories(histories), 1)[::-1]},
        )
        for requests, prepared, outputs in stream(
            model.engine, model.batcher, [*firsts.values()], model.embed, self.batch_size
        ):
            for request, states, loc, scale in zip(requests, outputs, prepared.loc, prepared.scale, strict=True):
                kept = states.reshape(-1, *states.shape[-2:])[:, -request.patches - model.Batcher.extra_states :]
                for index, own, *scaling in zip(np.ravel(request.series), kept, loc.flat, scale.flat, strict=False):
                    found[int(index)] = own.astype(np.float32), (float(scaling[0]), float(scaling[1]))
        return [found[index] for index in range(len(histories))]

    def explain(self, history: History, horizon: int) -> Explanation:
        """The period image, the attention and the prototypes behind one forecast, and what adjustments did to it.

        Of any model but Aurora, it shows only the latter.
        """
        model, found = self.model, [Explanation()]

        def inspect(histories: Sequence[History], horizon: int, forecast: Forecasting) -> Outputs:
            if isinstance(model, Aurora):
                found.append(explain(model, self.plan(histories[:1], horizon)[0]))
            return forecast(histories)

        about = history.background
        bare = replace(history, text=None, background=about and about._replace(events=()))
        outputs = self.run([history, bare], horizon, [0.1, 0.5, 0.9], inspect)
        contributions = contributions_by_series(outputs.findings)[0]
        result = found[-1]._replace(median=outputs.median(0), contributions=contributions)
        if not ((history.text and history.text.strip()) or (about and about.events)):
            if not contributions:
                require_aurora(model, "Without the effect of a covariate, a day or a text, an explanation")
            return result
        with_text, without_text = outputs.forecast(3).quantiles
        readings = [one.details["reading"] for one in outputs.findings if one.details and one.topic == "events"]
        return result._replace(with_text=with_text, without_text=without_text, readings=readings)

    def plan(self, histories: Sequence[History], horizon: int) -> list[ForecastRequest]:
        """Choose each history's context and patch length."""
        if any(history.covariates is not None for history in histories):
            require(self.model, "covariates")
        batcher = self.model.batcher
        requests = batcher.plan(histories, horizon, self.context_length, self.token_length)
        if self._joint:
            requests = batcher.join(requests, self.batch_size or JOINT_ROWS)
        for request in requests:
            request.seed = self.seed
        return requests

    @property
    def _members(self) -> list["Forecaster"]:
        """If the model is an average: each of its models, with these settings."""
        return [replace(self, model=one) for one in self.model.members] if isinstance(self.model, Average) else []

    @property
    def _joint(self) -> bool:
        """Whether the network itself forecasts series together."""
        return self.cross_learning and "channels" in self.model.capabilities

    @property
    def _effects(self) -> Effects:
        ours = "covariates" not in self.model.capabilities
        calendar = ours if self.calendar is None else self.calendar
        return Effects(ours, calendar, self.cross_learning, self.model.compute.devices)

    @property
    def _events(self) -> Events:
        return Events(ReadNotes(self._reader) if self._reader else None)

    @property
    def _reader(self) -> TextReader | None:
        """None if the network reads text itself."""
        own = self.model.reader if isinstance(self.model, Aurora) else None
        return None if "text" in self.model.capabilities else own or shared_reader()

    @property
    def _samples_for_quantiles(self) -> int:
        return 0 if self.model.levels else self.num_samples

    def _predict(self, histories: Sequence[History], horizon: int, levels: Sequence[float] | None) -> Outputs:
        requests, forecast = self.plan(histories, horizon), functools.partial(self._forecast, len(histories), horizon)
        return Outputs(
            forecast(requests, levels) if levels else draw_paths(requests, self.model.levels, forecast), levels
        )

    def _forecast(
        self, series: int, horizon: int, requests: Sequence[ForecastRequest], levels: Sequence[float] | None
    ) -> Float[np.ndarray, "series outputs horizon"]:
        model = self.model
        if levels is None:
            require(model, "samples")
        sampler = Sampler(model.sample, self.num_samples, model.compute.solver, model.compute.flow_steps)
        function: Any = sampler if levels is None else model.quantiles
        result = Result(series, horizon, self.num_samples if levels is None else levels, model.levels)
        if shared := SHARED_BATCHES.get():
            return result.gather(map(result.interpolate, shared(model, requests, function)))
        batch_size = None if self._joint else self.batch_size
        return result.gather(stream(model.engine, model.batcher, requests, function, batch_size, result.finish))
