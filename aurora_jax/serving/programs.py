"""A few compiled shapes, to which every request is padded, so that a server need not compile while it answers."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jaxtyping import Array

from aurora_jax.errors import TooLargeError
from aurora_jax.inference.arrays import Prepared
from aurora_jax.inference.batching import RequestBatch, rows_that_fit
from aurora_jax.inference.interpolation import among_levels
from aurora_jax.inference.requests import ForecastRequest, Shape
from aurora_jax.inference.results import finish_batch
from aurora_jax.inference.streaming import Finished, Function, samples_of, start_batch, without_padding
from aurora_jax.models.protocol import Model

MAX_LATE_PROGRAMS = 64
"""How many shapes may be compiled after the warm-up. Each stays in memory."""

_GROWTH = 6  # the most by which one compiled length exceeds the one before
_SMALL_BATCH, _LARGE_BATCHES = 8, (64, 512)  # rows on one device


class Task(NamedTuple):
    """A model, and its `quantiles` function or a sampler."""

    model: Model
    function: Function


@dataclass(frozen=True, eq=False)
class Program:
    """A task for requests of up to one shape, at a few batch sizes in ascending order."""

    task: Task
    shape: Shape
    sizes: tuple[int, ...]

    def run(self, requests: Sequence[ForecastRequest], rehearse: bool = False) -> Finished:
        """Forecast at most the largest batch. Quantiles come at the model's own levels, whatever was asked for."""
        (model, function), size = self.task, next(size for size in self.sizes if size >= len(requests))
        batch = RequestBatch(requests, self.shape, size)
        return without_padding(*start_batch(model.engine, model.batcher, batch, function, self._finish, rehearse))

    def _finish(self, batch: RequestBatch, prepared: Prepared, outputs: Array) -> Array:
        levels, samples = tuple(self.task.model.levels), samples_of(self.task.function)
        width = max(outputs.shape[-1], self.shape.future * batch.requests[0].patch_length)
        return finish_batch(batch, prepared, outputs, samples, None if samples else among_levels(levels, levels), width)


class Programs:
    """The compiled programs of some tasks.

    Attributes:
        late: How many were compiled for a request that none of the others could take.
    """

    def __init__(self) -> None:
        self.late = 0
        self._programs: dict[Task, list[Program]] = {}  # smallest first
        self._compiling = threading.Lock()

    def find(self, task: Task, shape: Shape) -> Program | None:
        """The smallest program that takes a request of this shape."""
        takes = task.model.batcher.takes
        return next((one for one in self._larger(task, shape) if takes(one.shape.variant, shape.variant)), None)

    def compile_for(self, examples: Iterable[tuple[Task, ForecastRequest]]) -> None:
        """Compile for every request whose context and horizon are no longer than those of some examples."""
        kinds: dict[tuple[Task, Hashable], dict[Shape, ForecastRequest]] = defaultdict(dict)
        for task, request in examples:
            shape = task.model.batcher.latency_bucket(request)
            kinds[task, shape.variant][shape] = request
        with self._compiling:
            for (task, variant), found in kinds.items():
                for patches in _thinned(shape.patches for shape in found):
                    for future in _thinned(shape.future for shape in found):
                        fitting = [one for own, one in found.items() if own.patches <= patches and own.future <= future]
                        if fitting:
                            self._compile(task, Shape(patches, future, variant), fitting[0])

    def compile_late(self, task: Task, request: ForecastRequest) -> Program:
        """Compile for a request of a new kind. It is padded like those of other kinds, so that few programs arise."""
        shape = task.model.batcher.latency_bucket(request)
        with self._compiling:
            if found := self.find(task, shape):
                return found
            if self.late >= MAX_LATE_PROGRAMS:
                raise TooLargeError(
                    f"This request needs a new compiled program, and the limit is {MAX_LATE_PROGRAMS} after the "
                    "warm-up. Give the server a request like it as an example."
                )
            padded = next((one.shape for one in self._larger(task, shape)), shape)
            program = self._compile(task, padded._replace(variant=shape.variant), request)
            self.late += 1
            return program

    def _larger(self, task: Task, shape: Shape) -> Iterable[Program]:
        programs = self._programs.get(task, [])
        return (one for one in programs if one.shape.patches >= shape.patches and one.shape.future >= shape.future)

    def _compile(self, task: Task, shape: Shape, example: ForecastRequest) -> Program:
        engine, batcher, samples = task.model.engine, task.model.batcher, samples_of(task.function)
        most = rows_that_fit(batcher, shape, engine.capacity, samples)
        rows = sorted({1, min(_SMALL_BATCH, most), *(count for count in _LARGE_BATCHES if count <= most)})
        program = Program(task, shape, tuple(len(engine.devices) * count for count in rows))
        for size in program.sizes:
            program.run([example] * size, rehearse=True)
        programs = [*self._programs.get(task, []), program]  # a new list, since other threads may be reading the old
        self._programs[task] = sorted(programs, key=lambda one: (batcher.row_size(one.shape, samples), *one.shape[:2]))
        return program


def _thinned(lengths: Iterable[int]) -> list[int]:
    """The shortest and the longest, and between them as few as keep each step within `_GROWTH`."""
    kept: list[int] = []
    for length in sorted(set(lengths)):
        if len(kept) > 1 and length <= _GROWTH * kept[-2]:
            kept.pop()
        kept.append(length)
    return kept
