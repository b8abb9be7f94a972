"""`ForecastQueue`: calls of `predict_df` from many clients, within limits, and batched on the devices."""

import contextvars
import functools
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from aurora_jax.adjust.regression import PREFERRED_SHAPES
from aurora_jax.errors import AuroraError, QueueFullError, TooLargeError
from aurora_jax.forecaster import SHARED_BATCHES
from aurora_jax.history import DECILES
from aurora_jax.inference.arrays import Prepared
from aurora_jax.inference.requests import ForecastRequest
from aurora_jax.inference.streaming import Finished, Function, samples_of
from aurora_jax.models.protocol import Model
from aurora_jax.pipeline import DEFAULT_HORIZON, AuroraPipeline
from aurora_jax.serving.limits import ServingLimits
from aurora_jax.serving.programs import Programs, Task
from aurora_jax.serving.scheduler import Scheduler
from aurora_jax.serving.warm_up import REGRESSION_SHAPES, compile_regressions, probes
from aurora_jax.serving.warnings_log import collect_warnings
from aurora_jax.settings import check_count
from aurora_jax.tables import as_levels
from aurora_jax.tables.columns import as_frame
from aurora_jax.tables.limits import TABLE_LIMITS

logger = logging.getLogger(__name__)

_THREADS = 64

Value = TypeVar("Value")


class Answer(NamedTuple):
    """What `predict_df` returned, and the warnings that it logged."""

    forecast: pd.DataFrame
    warnings: list[str]


class ForecastQueue:
    """Runs concurrent calls of a pipeline's `predict_df`, whose series share batches on the devices.

    Each call gets the warnings that it would get alone and, up to float32's rounding, the numbers.

    Example:
        >>> with ForecastQueue(AuroraPipeline.from_pretrained()) as queue:
        ...     queue.warm_up()
        ...     forecast, warnings = queue.submit(df, 24).result()

    Attributes:
        ready: Whether it has been warmed up, and not closed.
    """

    def __init__(self, pipeline: AuroraPipeline, limits: ServingLimits | None = None):
        self.pipeline, self.limits, self.ready = pipeline, limits or ServingLimits(), False
        self.scheduler = Scheduler(Programs())
        self._places = threading.Semaphore(self.limits.max_requests)
        self._threads = ThreadPoolExecutor(_THREADS, "aurora-jax request")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Take no more requests, and finish those that were accepted."""
        self.ready = False
        self._threads.shutdown()
        self.scheduler.close()

    def warm_up(self, examples: Iterable[Mapping[str, Any]] = (), *, text: bool = True, effects: bool = True) -> None:
        """Compile what requests within the limits need.

        Args:
            examples: The arguments of calls that need programs of their own, such as FlowState's with another season.
            text: Whether to load and compile what reads text, too. If it cannot be had, that is only a warning.
            effects: Whether to compile for groups of channels, covariates, holidays, recurring days and events, too.
        """
        seen: list[tuple[Task, ForecastRequest]] = []

        def note_shapes(model: Model, requests: Sequence[ForecastRequest], function: Function) -> Iterator[Finished]:
            seen.extend((Task(model, function), request) for request in requests)
            return (_zeros(request, samples_of(function) or 1 + len(model.levels)) for request in requests)

        context = contextvars.copy_context()
        context.run(SHARED_BATCHES.set, note_shapes)
        context.run(PREFERRED_SHAPES.set, REGRESSION_SHAPES)
        if text:
            try:
                context.run(self.pipeline.warm_up, [np.arange(64.0)], max_series=8, text="A note.")
            except AuroraError as error:
                text = False
                logger.warning("Text was not warmed up. %s", error)
        groups = effects and "channels" in self.pipeline.model.capabilities
        for arguments in (*probes(self.limits, text, effects, groups), *examples):
            context.run(self._predict, **arguments)
        self.scheduler.programs.compile_for(seen)
        if effects:
            context.run(compile_regressions, self.pipeline.model.compute.devices)
        self.ready = True

    def submit(self, df: Any, prediction_length: int | None = None, **keywords: Any) -> Future[Answer]:
        """Start a call of `predict_df`. With `asyncio.wrap_future`, the result can be awaited.

        A full queue raises `QueueFullError` at once. The result raises `TooLargeError` for a request beyond the limits,
        and any other `AuroraError` as `predict_df` would.
        """
        return self.start(functools.partial(self.forecast, df, prediction_length, **keywords))

    def start(self, job: Callable[[], Value]) -> Future[Value]:
        """Run a job in one of the queue's threads. Besides its own work, such as decoding, it may call `forecast`."""

        def run() -> Value:
            SHARED_BATCHES.set(self._run_rows)
            PREFERRED_SHAPES.set(REGRESSION_SHAPES)
            with self.scheduler.turn():
                return job()

        if not self._places.acquire(blocking=False):
            raise QueueFullError(self.limits.max_requests)
        future = self._threads.submit(contextvars.Context().run, run)
        future.add_done_callback(lambda _: self._places.release())
        return future

    def forecast(self, df: Any, prediction_length: int | None = None, **keywords: Any) -> Answer:
        """A call of `predict_df` within the limits, for a job that `start` runs."""
        horizon = DEFAULT_HORIZON if prediction_length is None else prediction_length
        samples, levels = keywords.get("num_samples") or 1, as_levels(keywords.get("quantile_levels", DECILES))
        check_count("The horizon", horizon)
        check_count("num_samples", samples)
        rows, columns = as_frame(df).shape
        TABLE_LIMITS.set(self.limits.for_table(rows, columns, horizon, len(levels), samples))
        return self._predict(df, prediction_length=horizon, **keywords)

    def _run_rows(self, model: Model, requests: Sequence[ForecastRequest], function: Function) -> Iterator[Finished]:
        size = max((len(np.atleast_2d(one.values)) for one in requests), default=0)
        if size > (limit := self.limits.max_group):
            raise TooLargeError(f"A group has {size:,} targets and covariates; the limit is {limit:,}.")
        return self.scheduler.run(model, requests, function)

    def _predict(self, df: Any, **keywords: Any) -> Answer:
        with collect_warnings() as warnings:
            return Answer(self.pipeline.predict_df(df, **keywords), warnings)


def _zeros(request: ForecastRequest, outputs: int) -> Finished:
    """A stand-in for the network's forecast, while only the shapes of requests are wanted."""
    rows = (1, *np.shape(request.series))
    values = np.zeros((*rows, outputs, request.steps.stop - request.steps.start), np.float32)
    return Finished([request], Prepared(None, np.zeros(rows), np.ones(rows)), values)
