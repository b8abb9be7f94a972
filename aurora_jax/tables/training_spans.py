"""Which steps of which series a model or an adapter has learned from, so that a backtest can leave them out.

A span is three steps: a series' first, the last that was trained on, and the last that was validated on. It is kept
under the series' name, as times. It is also kept under short runs of the series' values, as steps from each run's end,
so that a renamed or redated series is still recognised. The keys are digests, so a folder reveals no ids or values.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aurora_jax.tables.table import Series

TrainingSpans = dict[str, Any]
_EVERY_SERIES = "*"
_RUN = 16  # changes of value, which are enough to tell series apart
_RUNS_IN_SERIES, _RUNS_IN_TABLE = 32, 20_000


def record(seen: TrainingSpans, series: Series, trained: int, validated: int) -> None:
    """Add that training saw the first `trained` steps of `series`, and validation the first `validated`."""
    _extend(seen, _key(series), _times(series, [0, trained - 1, validated - 1]).tolist())
    record_values(seen, series, trained, validated)


def record_values(seen: TrainingSpans, series: Series, trained: int, validated: int) -> None:
    """As `record`, but only by runs of values that are spread evenly over the series."""
    data, ends = _runs(series.values[:validated])
    count = min(max(_RUNS_IN_TABLE // len(series.table), 2), _RUNS_IN_SERIES, len(ends))
    for index in np.linspace(0, len(ends) - 1, count).round().astype(int):
        if data.count(run := _run(data, index)) == 1:  # One that repeats marks no place.
            _extend(seen, _digest(run), [float(step - ends[index]) for step in (0, trained - 1, validated - 1)])


def for_every_series(trained: float, validated: float) -> TrainingSpans:
    """Spans that cover all series up to two times: microseconds since 1970, or the table's own numbers."""
    return {_EVERY_SERIES: [-1e300, trained, validated]}  # JSON has no infinity


def seen_steps(seen: TrainingSpans, series: Series) -> tuple[int, int]:
    """How many leading steps of `series` lie no later than the last that trained, and the last that validated."""
    if not seen:
        return 0, 0
    counts, times = [[0, 0]], _times(series, np.arange(len(series)))
    if (span := seen.get(_key(series), seen.get(_EVERY_SERIES))) and times[-1] >= span[0]:
        counts.append(np.searchsorted(times, span[1:], side="right").tolist())
    data, ends = _runs(series.values)
    for index, end in enumerate(ends):
        if span := seen.get(_digest(_run(data, index))):
            counts.append([min(int(end + step) + 1, len(series)) for step in span[1:]])
    trained, validated = np.max(counts, axis=0).tolist()
    return trained, validated


def _extend(seen: TrainingSpans, key: str, span: list[float]) -> None:
    earlier = seen.get(key, span)
    seen[key] = [min(earlier[0], span[0]), *map(max, earlier[1:], span[1:])]


def _runs(values: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Each change as 8 bytes, for the steps since the last one and the new value; and the step where each run ends."""
    steps = np.flatnonzero(~np.isnan(values))
    rounded = values[steps].astype(np.float32) + 0  # so that float32 copies match, and -0 is 0
    changed = np.diff(rounded, prepend=np.nan) != 0
    changes = np.column_stack([np.diff(steps[changed], prepend=0), rounded[changed]])
    return changes.astype("<f4").tobytes(), steps[changed][_RUN - 1 :]


def _run(data: bytes, index: int) -> bytes:
    return data[8 * index + 4 : 8 * (index + _RUN)]


def _key(series: Series) -> str:
    return _digest(ascii((series.table.names[series.group], str(series.target), series.table.grid.clock.kind)).encode())


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _times(series: Series, positions: ArrayLike) -> np.ndarray:
    grid, steps = series.table.grid, np.asarray(positions, np.int64)
    return grid.utc(np.full(len(steps), series.group), steps) / grid.clock.scale
