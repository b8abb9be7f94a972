"""Joins the rows of concurrent forecasts into batches.

Each forecast runs in its own thread, as it would alone, up to the network. By then its groups, seeds and adjustments
are settled, and it is a list of rows that cannot see each other. Only those are shared.
"""

import contextlib
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from aurora_jax.inference.arrays import Prepared
from aurora_jax.inference.requests import ForecastRequest
from aurora_jax.inference.streaming import Finished, Function
from aurora_jax.models.protocol import Model
from aurora_jax.serving.programs import Program, Programs, Task

_BATCH_WAIT = 0.2  # the most seconds that rows wait for others that are on their way
_TURN_WAIT = 0.1  # the most seconds that a turn holds up the next. A slower one then goes on beside it.


class _Rows(NamedTuple):
    """Rows of one forecast that wait for a batch."""

    requests: Sequence[ForecastRequest]
    since: float
    result: Future[Finished]


class Scheduler:
    """A thread that runs batches, and the turns that forecasts take at their work on the host.

    Attributes:
        batches, rows: How many have been run.
    """

    def __init__(self, programs: Programs):
        self.programs, self.batches, self.rows = programs, 0, 0
        self._waiting: dict[Program, deque[_Rows]] = defaultdict(deque)
        self._closed, self._changed = False, threading.Condition()
        self._line: deque[threading.Event] = deque()  # The first has the turn, until `_turn_due`.
        self._turn_due, self._own = 0.0, threading.local()
        self._thread = threading.Thread(target=self._serve, name="aurora-jax batches", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """End the thread, once no rows are waiting."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Work on the host. Threads take turns, since many at once would spend their time on passing Python's lock."""
        self._begin_turn()
        try:
            yield
        finally:
            self._end_turn()

    def run(self, model: Model, requests: Sequence[ForecastRequest], function: Function) -> Iterator[Finished]:
        """Forecast rows in shared batches. Call it during a turn, which it gives up while it waits."""
        task, batcher, groups = Task(model, function), model.batcher, defaultdict(list)
        for request in requests:
            if not (program := self.programs.find(task, batcher.latency_bucket(request))):
                with self._pause():
                    program = self.programs.compile_late(task, request)
            groups[program, np.shape(request.series)].append(request)
        for (program, _), members in groups.items():
            # A batch at a time, so that a large forecast holds up no small one.
            for first in range(0, len(members), program.sizes[-1]):
                rows = _Rows(members[first : first + program.sizes[-1]], time.monotonic(), Future())
                with self._changed:
                    self._waiting[program].append(rows)
                    if len(self._waiting[program]) == 1 or self._is_full(program):
                        self._changed.notify()
                with self._pause():
                    finished = rows.result.result()
                yield finished

    def _begin_turn(self) -> None:
        self._own.called = called = threading.Event()
        with self._changed:
            self._line.append(called)
            if len(self._line) == 1:
                self._call_first()
        while not called.wait(self._turn_due - time.monotonic()):
            with self._changed:
                if not called.is_set() and time.monotonic() >= self._turn_due:
                    self._line.popleft()
                    self._call_first()

    def _end_turn(self) -> None:
        with self._changed:
            if self._line and self._line[0] is self._own.called:
                self._line.popleft()
                self._call_first()

    def _call_first(self) -> None:
        if self._line:
            self._turn_due = time.monotonic() + _TURN_WAIT
            self._line[0].set()
        elif self._waiting:
            self._changed.notify()

    @contextlib.contextmanager
    def _pause(self) -> Iterator[None]:
        self._end_turn()
        try:
            yield
        finally:
            self._begin_turn()

    def _serve(self) -> None:
        while batch := self._next_batch():
            self._run_batch(*batch)

    def _is_full(self, program: Program) -> bool:
        """Whether enough rows are waiting for the program's first batch size above the smallest."""
        return sum(len(one.requests) for one in self._waiting[program]) >= program.sizes[:2][-1]

    def _due(self, program: Program) -> float:
        """When a program's rows should run. They wait for more only while other forecasts are being prepared."""
        if not self._line or self._is_full(program):
            return self._waiting[program][0].since
        return min(self._waiting[program][0].since + _BATCH_WAIT, self._turn_due)

    def _next_batch(self) -> tuple[Program, list[_Rows]] | None:
        """The rows that are due first."""
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if not self._waiting:
                    return None
                program = min(self._waiting, key=self._due)
                if (left := self._due(program) - time.monotonic()) <= 0:
                    break
                self._changed.wait(left)
            waiting = self._waiting[program]
            count = sum(len(one.requests) for one in waiting)
            # Padding is worth it only if it at most triples the work.
            room = max(size for size in program.sizes if size <= 3 * count or size == program.sizes[0])
            taken = [waiting.popleft()]
            while waiting and sum(len(one.requests) for one in (*taken, waiting[0])) <= room:
                taken.append(waiting.popleft())
            if not waiting:
                del self._waiting[program]
            return program, taken

    def _run_batch(self, program: Program, members: list[_Rows]) -> None:
        try:
            _, prepared, outputs = program.run([request for one in members for request in one.requests])
        except Exception as error:
            if len(members) == 1:
                members[0].result.set_exception(error)
            else:  # Each runs again alone, so that only the one at fault fails.
                for one in members:
                    self._run_batch(program, [one])
            return
        self.batches, self.rows, first = self.batches + 1, self.rows + len(outputs), 0
        for one in members:
            channels = map(slice, np.shape(one.requests[0].series))  # without those that pad a group
            own = slice(first, first := first + len(one.requests)), *channels
            scaling = Prepared(None, prepared.loc[own], prepared.scale[own])
            one.result.set_result(Finished(one.requests, scaling, outputs[own]))
