"""Streaming batches through the devices, with progress."""

import contextlib
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from tqdm import tqdm

from aurora_jax import sampling
from aurora_jax.errors import AuroraError
from aurora_jax.inference.batching import BatchLimits, Prepared, RequestBatch, Shape, arrange
from aurora_jax.inference.engine import Engine
from aurora_jax.inference.noise import draw_noise
from aurora_jax.inference.requests import ForecastRequest

if TYPE_CHECKING:
    from aurora_jax.models.protocol import Model

MAX_SAMPLED_PATCHES = 500_000

_QUIET_SECONDS = 2


class Sampler(NamedTuple):
    """How many samples to draw for each series, and with which ODE solver."""

    samples: int
    solver: sampling.SolverName
    flow_steps: int


class Finished(NamedTuple):
    """A batch's requests, their inputs, and the outputs on the host, with a row for each request."""

    requests: Sequence[ForecastRequest]
    prepared: Prepared
    outputs: Any


def stream(
    model: "Model",
    requests: Sequence[ForecastRequest],
    function: Callable[[Any, Any, Shape], Any] | Sampler,
    batch_size: int | None = None,
    finish: Callable[[RequestBatch, Prepared, Any], Any] | None = None,
) -> Iterator[Finished]:
    """Run a pure `function(network, inputs, shape)`, or the model's sampler, on every request, in no particular order.

    The function is compiled once for each shape, so define it once, and not for each call. `finish` may start
    further work on a batch's outputs while they are on the devices.
    """
    engine, samples = model.engine, function.samples if isinstance(function, Sampler) else 0

    if (sampled := samples * max((one.future for one in requests), default=0)) > MAX_SAMPLED_PATCHES:
        raise AuroraError(f"Samples times future tokens is {sampled:,}; the limit is {MAX_SAMPLED_PATCHES:,}.")

    def start(batch: RequestBatch) -> tuple[RequestBatch, Prepared, Any]:
        prepared = model.prepare(batch.padded, batch.shape)
        outputs = engine.run(*device_call(model, batch, prepared, function, engine))
        if batch.parts > 1:
            outputs = jax.tree.map(lambda array: _join_parts(np.asarray(array), batch, samples), outputs)
        return batch, prepared, jax.copy_to_host_async(finish(batch, prepared, outputs) if finish else outputs)

    # The devices work on one batch while the host prepares the next and restores the last.
    running = map(
        start, arrange(model, requests, BatchLimits(len(engine.devices), engine.capacity, batch_size), samples)
    )
    with _progress(len(requests)) as advance:
        current = next(running, None)
        while current:
            (batch, prepared, outputs), current = current, next(running, None)
            padded = prepared.loc, prepared.scale, prepared.mean, outputs
            loc, scale, mean, outputs = _first_rows(padded, len(batch.requests))
            yield Finished(batch.requests, prepared._replace(loc=loc, scale=scale, mean=mean), outputs)
            advance(len(batch.requests))


def device_call(
    model: "Model", batch: RequestBatch, prepared: Prepared, function: Callable[..., Any] | Sampler, engine: Engine
) -> tuple[Callable[..., Any], Any, Hashable]:
    """The function that the devices run for a batch, its padded inputs, and its constant argument."""
    inputs = prepared.inputs
    if batch.parts > 1:
        inputs = jax.tree.map(lambda array: np.repeat(array, batch.parts, axis=0), inputs)
    inputs = model.complete(engine.split(inputs))
    if not isinstance(function, Sampler):
        return function, inputs, batch.shape
    noise = _noise(batch, function.samples, model.noise_columns, engine)
    return _draw, (inputs, noise), (model.sample, function.solver, function.flow_steps, engine.capacity)


def _noise(batch: RequestBatch, samples: int, columns: int, engine: Engine) -> Any:
    """The noise of each row, with each request's samples cut into its parts."""
    share, future = -(-samples // batch.parts), batch.shape.future
    if batch.requests[0].noise is None and not batch.requests[0].numpy_noise:
        seeds = np.array([one.rng_seed() for one in batch.padded], "<u8").repeat(batch.parts)
        rows = seeds.view("<u4").reshape(-1, 2), np.arange(len(seeds), dtype=np.int32) % batch.parts * share
        return draw_noise(*engine.split(rows), share, future, columns)
    whole = np.zeros((batch.size, share * batch.parts, future, columns), np.float32)
    for row, request in zip(whole, batch.requests, strict=False):
        row[:samples, : request.future] = request.host_noise(samples, request.future, columns)
    return whole.reshape(-1, share, future, columns)


def _join_parts(array: np.ndarray, batch: RequestBatch, samples: int) -> np.ndarray:
    return array.reshape(batch.size, -1, *array.shape[2:])[:, :samples] if samples else array[:: batch.parts]


def _first_rows(arrays: Any, count: int) -> Any:
    return jax.tree.map(lambda array: np.asarray(array)[:count], arrays)


def _draw(network: Any, arrays: tuple[Any, Array], constants: tuple[Any, ...]) -> Array:
    (inputs, noise), (sample, solver, steps, capacity) = arrays, constants
    chunk = max(1, capacity // (len(noise) * noise.shape[2] * network.config.width))
    # The published solver is there to give the PyTorch package's numbers, which TF32 would not.
    with jax.default_matmul_precision("highest") if solver == "published" else contextlib.nullcontext():
        return sample(network, inputs, noise, sampling.SOLVERS[solver](steps), chunk)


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
