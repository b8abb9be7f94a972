"""Streaming jobs through the engine, and their samples back into the data's units."""

import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Array, Float
from tqdm import tqdm

from aurora_jax import batching, series
from aurora_jax.batching import Batch, Room, Shape
from aurora_jax.engine import Engine
from aurora_jax.errors import AuroraError
from aurora_jax.jobs import Job
from aurora_jax.text import TextEncoder

MAX_SAMPLED_TOKENS = 500_000
MAX_RESULT_VALUES = 1_000_000_000

_QUIET_SECONDS = 2


def stream_samples(
    engine: Engine,
    text_encoder: TextEncoder | None,
    jobs: Sequence[Job],
    samples: int,
    *,
    batch_size: int | None = None,
    as_published: bool = False,
) -> Iterator[tuple[int, Float[np.ndarray, "samples horizon"]]]:
    """Yield each job's index and its samples in the data's units, in no particular order."""
    if (sampled := samples * max((job.future for job in jobs), default=0)) > MAX_SAMPLED_TOKENS:
        raise AuroraError(f"Samples times future tokens is {sampled:,}; the limit is {MAX_SAMPLED_TOKENS:,}.")

    columns = engine.config.token_len

    def start(indices: Sequence[int], shape: Shape) -> tuple[Batch, Array]:
        batch = batching.prepare(jobs, indices, shape, text_encoder)
        noise = batching.noise([jobs[index] for index in indices], shape, samples, columns, antithetic=not as_published)
        drawn = engine.sample(batch.inputs, noise, as_published=as_published)
        drawn.copy_to_host_async()
        return batch, drawn

    # The devices work on one batch while the host prepares the next and restores the last.
    room = Room(len(engine.devices), engine.capacity, batch_size)
    running = (start(*arranged) for arranged in batching.arrange(jobs, engine.config, samples, room))
    with _progress(len(jobs)) as progress:
        current = next(running, None)
        progress.set_description("Forecasting", refresh=False)
        while current:
            (batch, drawn), current = current, next(running, None)
            joined = np.asarray(drawn).reshape(batch.shape.series, -1, *drawn.shape[2:])
            yield from restore(jobs, batch, joined[:, :samples])
            progress.update(len(batch.indices))


def restore(
    jobs: Sequence[Job], batch: Batch, drawn: Float[np.ndarray, "series samples future columns"]
) -> Iterator[tuple[int, Float[np.ndarray, "samples horizon"]]]:
    """Each of the batch's jobs' index, and the steps that it asked for in the data's units."""
    for index, context, columns in zip(batch.indices, batch.contexts, drawn, strict=False):
        job = jobs[index]
        yield index, series.restore(columns[:, : job.future], context, job.seed)[:, job.steps]


def collect(
    stream: Iterable[tuple[int, np.ndarray]], count: int, samples: int, horizon: int
) -> Float[np.ndarray, "series samples horizon"]:
    """The samples of `count` series, whose indices and samples arrive one at a time."""
    result = allocate(count, samples, horizon)
    for index, drawn in stream:
        result[index] = drawn
    return result


def allocate(*shape: int) -> Float[np.ndarray, "..."]:
    """An array for results, unless it is too large."""
    if (size := np.prod(shape, dtype=float)) > MAX_RESULT_VALUES:
        raise AuroraError(f"The result would hold {size:,.0f} values; the limit is {MAX_RESULT_VALUES:,} in one call.")
    return np.empty(shape)


@contextlib.contextmanager
def _progress(total: int) -> Iterator[tqdm]:
    """A bar on a terminal, for slow calls only. A timer shows it, since nothing is updated during a compilation."""
    with tqdm(total=total, desc="Compiling", unit="series", delay=_QUIET_SECONDS, leave=False, disable=None) as bar:
        timer = threading.Timer(_QUIET_SECONDS + 0.1, bar.update, [0])
        if not bar.disable:
            timer.start()
        try:
            yield bar
        finally:
            timer.cancel()
