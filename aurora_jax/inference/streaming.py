"""Streaming batches through the devices, with progress."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from tqdm import tqdm

from aurora_jax import sampling
from aurora_jax.errors import AuroraError
from aurora_jax.inference.arrays import Prepared
from aurora_jax.inference.batching import BatchLimits, RequestBatch, arrange
from aurora_jax.inference.engine import Engine
from aurora_jax.inference.noise import draw_noise
from aurora_jax.inference.planning import Batcher
from aurora_jax.inference.requests import ForecastRequest, Shape

MAX_SAMPLED_PATCHES = 500_000

_QUIET_SECONDS = 2


@dataclass(frozen=True)
class Sampler:
    """A model's `sample` function, how many samples it draws for each series, and with which ODE solver."""

    sample: Callable[..., Array]
    samples: int
    solver: sampling.SolverName
    flow_steps: int

    def __call__(self, network: Any, arrays: tuple[Any, Array], capacity: int) -> Array:
        """Sample from inputs and noise, with about `capacity` values in the flow at once."""
        inputs, noise = arrays
        chunk = max(1, capacity // (len(noise) * noise.shape[2] * network.config.width))
        # The published solver is there to give the PyTorch package's numbers, which TF32 would not.
        with jax.default_matmul_precision("highest") if self.solver == "published" else contextlib.nullcontext():
            return self.sample(network, inputs, noise, sampling.SOLVERS[self.solver](self.flow_steps), chunk)


class Finished(NamedTuple):
    """A batch's requests, their inputs, and the outputs on the host, with a row for each request."""

    requests: Sequence[ForecastRequest]
    prepared: Prepared
    outputs: Any


Function = Callable[[Any, Any, Shape], Any] | Sampler
Finish = Callable[[RequestBatch, Prepared, Any], Any]


def stream(
    engine: Engine,
    batcher: Batcher,
    requests: Sequence[ForecastRequest],
    function: Function,
    batch_size: int | None = None,
    finish: Finish | None = None,
) -> Iterator[Finished]:
    """Run a pure `function(network, inputs, shape)`, or a sampler, on every request, in no particular order.

    The function is compiled once for each shape, so define it once, and not for each call. `finish` may start
    further work on a batch's outputs while they are on the devices.
    """
    # The devices work on one batch while the host prepares the next and restores the last.
    limits = BatchLimits(len(engine.devices), engine.capacity, batch_size)
    batches = arrange(batcher, requests, limits, samples_of(function))
    running = (start_batch(engine, batcher, batch, function, finish) for batch in batches)
    with _progress(len(requests)) as advance:
        current = next(running, None)
        while current:
            done, current = current, next(running, None)
            yield without_padding(*done)
            advance(len(done[0].requests))


def start_batch(
    engine: Engine,
    batcher: Batcher,
    batch: RequestBatch,
    function: Function,
    finish: Finish | None,
    rehearse: bool = False,
) -> tuple[RequestBatch, Prepared, Any]:
    """Start one batch, and return without waiting for its outputs. To `rehearse` is only to compile."""
    samples = samples_of(function)
    if (sampled := samples * max(one.future for one in batch.requests)) > MAX_SAMPLED_PATCHES:
        raise AuroraError(f"Samples times future tokens is {sampled:,}; the limit is {MAX_SAMPLED_PATCHES:,}.")
    prepared = batcher.prepare(batch.padded, batch.shape)
    inputs = device_inputs(batcher, batch, prepared, samples, engine.split)
    outputs = (engine.rehearse if rehearse else engine.run)(
        function, inputs, engine.capacity if samples else batch.shape
    )
    if batch.parts > 1:
        outputs = jax.tree.map(lambda array: _join_parts(np.asarray(array), batch, samples), outputs)
    return batch, prepared, jax.copy_to_host_async(finish(batch, prepared, outputs) if finish else outputs)


def samples_of(function: Function) -> int:
    """How many samples a function draws for each series, or 0."""
    return function.samples if isinstance(function, Sampler) else 0


def device_inputs(
    batcher: Batcher,
    batch: RequestBatch,
    prepared: Prepared,
    samples: int,
    split: Callable[[Any], Any] = lambda rows: rows,
) -> Any:
    """A batch's inputs as the devices take them, with noise if there are `samples`. `split` shares out the rows."""
    inputs = prepared.inputs
    if batch.parts > 1:
        inputs = jax.tree.map(lambda array: np.repeat(array, batch.parts, axis=0), inputs)
    inputs = batcher.complete(split(inputs))
    return (inputs, _noise(batch, samples, batcher.noise_columns, split)) if samples else inputs


def without_padding(batch: RequestBatch, prepared: Prepared, outputs: Any) -> Finished:
    """A batch's real rows, on the host."""
    padded = prepared.loc, prepared.scale, outputs
    loc, scale, outputs = jax.tree.map(lambda array: np.asarray(array)[: len(batch.requests)], padded)
    return Finished(batch.requests, prepared._replace(loc=loc, scale=scale), outputs)


def _noise(batch: RequestBatch, samples: int, columns: int, split: Callable[[Any], Any]) -> Any:
    """The noise of each row, with each request's samples cut into its parts."""
    share, future = -(-samples // batch.parts), batch.shape.future
    if batch.requests[0].noise is None and not batch.requests[0].numpy_noise:
        seeds = np.array([one.rng_seed() for one in batch.padded], "<u8").repeat(batch.parts)
        rows = seeds.view("<u4").reshape(-1, 2), np.arange(len(seeds), dtype=np.int32) % batch.parts * share
        return draw_noise(*split(rows), share, future, columns)
    whole = np.zeros((batch.size, share * batch.parts, future, columns), np.float32)
    for row, request in zip(whole, batch.requests, strict=False):
        row[:samples, : request.future] = request.host_noise(samples, request.future, columns)
    return whole.reshape(-1, share, future, columns)


def _join_parts(array: np.ndarray, batch: RequestBatch, samples: int) -> np.ndarray:
    return array.reshape(batch.size, -1, *array.shape[2:])[:, :samples] if samples else array[:: batch.parts]


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[int], Any]]:
    """A bar on a terminal, for slow calls only. A timer shows it, since nothing is updated during a compilation."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    with tqdm(total=total, desc="Compiling", unit="series", delay=_QUIET_SECONDS, leave=False) as bar:

        def advance(count: int) -> None:
            bar.set_description("Forecasting", refresh=False)
            bar.update(count)

        timer = threading.Timer(_QUIET_SECONDS + 0.1, bar.update, [0])
        timer.start()
        try:
            yield advance
        finally:
            timer.cancel()
