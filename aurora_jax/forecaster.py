"""Forecasts of many series with right defaults: the layer under the pipeline, the backtest and the benchmarks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from aurora_jax.errors import AuroraError
from aurora_jax.history import Forecast, History
from aurora_jax.inference import results
from aurora_jax.inference.batching import MANY, BatchLimits, arrange
from aurora_jax.inference.requests import MAX_HORIZON, MAX_PATCH_LENGTH, MAX_SAMPLES, ForecastRequest
from aurora_jax.inference.streaming import Sampler, stream
from aurora_jax.models.aurora.explanation import Explanation, explain
from aurora_jax.models.aurora.model import Aurora
from aurora_jax.models.aurora.reader.effects import Effect, read_effects
from aurora_jax.models.protocol import Model
from aurora_jax.models.registry import require, require_aurora
from aurora_jax.settings import check_count, convert

MAX_WARM_SERIES = MANY
JOINT_ROWS = 256

Embedding = tuple[Float[np.ndarray, "states width"], tuple[float, float]]


@dataclass(frozen=True)
class Forecaster:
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
            says how many targets and covariates make up one group; 256 by default.
    """

    model: Model
    num_samples: int = 100
    context_length: int | None = None
    token_length: int | None = None
    batch_size: int | None = None
    seed: int = 0
    allow_negative: bool = False
    cross_learning: bool = False

    def __post_init__(self) -> None:
        check_count("num_samples", self.num_samples, MAX_SAMPLES)
        convert(int, self.seed, "seed")
        for name, length in self.model.tuned_lengths.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, length)
        for name, limit in ("context_length", None), ("token_length", MAX_PATCH_LENGTH), ("batch_size", None):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), limit)

    def samples(self, histories: Sequence[History], horizon: int) -> Float[np.ndarray, "series samples horizon"]:
        """Sample paths, in the data's units."""
        require(self.model, "samples")
        histories, effects = self.read_text(histories, horizon)
        samples = self._forecast(histories, horizon, self._sampler)
        for row, effect in effects.items():
            samples[row] = effect.on_samples(samples[row], not self.allow_negative)
        return samples

    def quantiles(
        self,
        histories: Sequence[History],
        horizon: int,
        levels: Sequence[float],
        effects: dict[int, Effect] | None = None,
    ) -> Forecast:
        """The mean and quantiles: the model's own, or else its samples'. `effects` are those of a `read_text`."""
        if wrong := [level for level in levels if not 0 < level < 1]:
            raise AuroraError(f"Quantile levels must lie strictly between 0 and 1, not {wrong[0]}.")
        if effects is None:
            histories, effects = self.read_text(histories, horizon)
        wanted, levels = len(levels), [*levels, 0.5] if effects and 0.5 not in levels[-1:] else levels
        values = self._forecast(
            histories, horizon, self.model.quantiles if self.model.levels else self._sampler, levels
        )
        for row, effect in effects.items():
            values[row] = effect.on_quantiles(values[row], levels, not self.allow_negative)
        return Forecast(values[:, 0], values[:, 1 : 1 + wanted].swapaxes(1, 2))

    def read_text(self, histories: Sequence[History], horizon: int) -> tuple[Sequence[History], dict[int, Effect]]:
        """The histories as the network takes them and, by position, what the model's text reader found in them."""
        check_count("The horizon", horizon, MAX_HORIZON)
        if isinstance(self.model, Aurora) and self.model.reader and any(history.text for history in histories):
            return read_effects(self.model.reader, histories, horizon)
        return histories, {}

    def warm_up(
        self, examples: Sequence[History], horizon: int, max_series: int = 1, levels: Sequence[float] = (0.5,)
    ) -> None:
        """Compile, ahead of a server's first request, all that up to `max_series` histories like these will need.

        What counts in an example is its season, roughly its length, and whether it has text.
        """
        check_count("max_series", max_series, MAX_WARM_SERIES)
        model, engine = self.model, self.model.engine
        requests = self.plan(self.read_text(examples, horizon)[0], horizon)
        limits = BatchLimits(len(engine.devices), engine.capacity, self.batch_size)
        most = max_series * max(Counter(str(request.series) for request in requests).values(), default=0)
        calls: list[tuple[Any, Any]] = [(model.quantiles if model.levels else self._sampler, levels)]
        calls += [(self._sampler, None)] * ("samples" in model.capabilities)
        for request in {(model.shape(one), model.roomy_shape(one)): one for one in requests}.values():
            for function, wanted in calls:
                samples = getattr(function, "samples", 0)
                counts = {next(arrange(model, [request] * n, limits, samples))[1:]: n for n in range(most, 0, -1)}
                for count in counts.values():
                    results.forecast(
                        model, [request] * count, function, (len(examples), horizon), wanted, self.batch_size
                    )
        if isinstance(model, Aurora) and any(example.text for example in examples):
            if model.reader:
                model.reader.warm_up()
            else:
                model.require_text().warm_up(max_series)

    def embed(self, histories: Sequence[History]) -> list[Float[np.ndarray, "states width"]]:
        """The state of each of a history's patches."""
        return [states for states, _ in self.embed_with_scaling(histories)]

    def embed_with_scaling(self, histories: Sequence[History]) -> list[Embedding]:
        """`embed`, with the location and the scale by which each context was normalised."""
        found: dict[int, Embedding] = {}
        model, firsts = self.model, {str(request.series): request for request in self.plan(histories, 1)[::-1]}
        for requests, prepared, outputs in stream(model, list(firsts.values()), model.embed, self.batch_size):
            for request, states, loc, scale in zip(requests, outputs, prepared.loc, prepared.scale, strict=True):
                kept = states.reshape(-1, *states.shape[-2:])[:, -request.patches - model.extra_states :]
                for index, own, *scaling in zip(np.ravel(request.series), kept, loc.flat, scale.flat, strict=False):
                    found[int(index)] = own.astype(np.float32), (float(scaling[0]), float(scaling[1]))
        return [found[index] for index in range(len(histories))]

    def explain(self, history: History, horizon: int) -> Explanation:
        """The period image, the attention and the prototypes behind one forecast, and what text did to it."""
        model = require_aurora(self.model, "An explanation")
        plain, effects = self.read_text([history], horizon)
        found = explain(model, self.plan(plain, horizon)[0])
        if not (history.text and history.text.strip()):
            return found
        both = self.quantiles([*plain, replace(history, text=None)], horizon, [0.1, 0.5, 0.9], effects).quantiles
        return found._replace(with_text=both[0], without_text=both[1], readings=effects[0].readings if effects else ())

    def plan(self, histories: Sequence[History], horizon: int) -> list[ForecastRequest]:
        """Check the histories, and choose each one's context and patch length."""
        check_count("The horizon", horizon, MAX_HORIZON)
        if any(history.text and history.text.strip() for history in histories):
            require(self.model, "text")
        if any(history.covariates is not None for history in histories):
            require(self.model, "covariates")
        requests = self.model.plan(histories, horizon, self.context_length, self.token_length)
        if self.cross_learning:
            require(self.model, "channels")
            requests = self.model.join(requests, self.batch_size or JOINT_ROWS)
        for request in requests:
            request.seed, request.floor = self.seed, None if self.allow_negative else request.floor
        return requests

    @property
    def _sampler(self) -> Sampler:
        return Sampler(self.num_samples, self.model.compute.solver, self.model.compute.flow_steps)

    def _forecast(
        self, histories: Sequence[History], horizon: int, function: Any, levels: Sequence[float] | None = None
    ) -> Float[np.ndarray, "series outputs horizon"]:
        requests, batch_size = self.plan(histories, horizon), None if self.cross_learning else self.batch_size
        return results.forecast(self.model, requests, function, (len(histories), horizon), levels, batch_size)
