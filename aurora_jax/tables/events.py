"""Tables of events, whether the user gives them or the user's own function reads them from notes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.history import Event, PassedOver
from aurora_jax.tables.cells import as_text, blank_rows, is_blank, is_table, listing, matching_columns, require
from aurora_jax.tables.columns import as_frame
from aurora_jax.tables.notes import EVERY_ID, Roster
from aurora_jax.tables.numbers import read_numbers

EventRows: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]]
_ByOwner: TypeAlias = dict[tuple[int, str], list[tuple[int, Event]]]
MAX_EVENTS = 1000  # for one series
_FIELDS = ("start", "end", "factor", "name", "target_name")


class NoteContext(NamedTuple):
    """What a note can refer to.

    Attributes:
        written: The note's date or, if it has none, the time of the series' last step.
        target: The name of the column that is forecast.
        ids: The distinct values of each id column.
    """

    written: pd.Timestamp
    target: Hashable
    ids: Mapping[Hashable, list]


NoteFunction: TypeAlias = Callable[[str, NoteContext], EventRows | None]


@dataclass(eq=False)
class EventSource:
    """The events of a table's series.

    Attributes:
        keys: Each id's value in each id column.
        given: The user's rows.
        text_reader: The user's function. It is called once for each note, date and target.
    """

    roster: Roster
    keys: Mapping[Hashable, Any]
    given: EventRows | None
    text_reader: NoteFunction | None
    _read: dict[tuple, _ByOwner] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.text_reader is not None and not callable(self.text_reader):
            raise AuroraError("text_reader must be a function from a note and its context to rows of events.")
        if self.text_reader and self.roster.grid.clock.kind != "dates":
            raise AuroraError("text_reader needs a table with dates.")
        self._given = self._parse(self.given, "events")

    def of(self, group: int, target: Hashable, notes: Sequence[tuple[int, str]]) -> list[Event | PassedOver]:
        """One series' rows, and then the events that `text_reader` finds in its notes, each with its tick."""
        found: list[Event | PassedOver] = [*_own(self._given, group, target)]
        for tick, text in notes if self.text_reader else ():
            if (key := (tick, text, target)) not in self._read and self.text_reader:
                ids = {name: list(dict.fromkeys(values)) for name, values in self.keys.items()}
                rows = self.text_reader(text, NoteContext(pd.Timestamp(tick, unit="us"), target, ids))
                self._read[key] = self._parse(rows, f"events that text_reader found in {text[:60]!r}")
            found += [one._replace(name=one.name or text, noted=True) for one in _own(self._read[key], group, target)]
            found += [] if self._read[key] else [PassedOver(text, "text_reader found no event in it")]
        return found

    def _parse(self, rows: Any, what: str) -> _ByOwner:
        """The events, each with its row's number, by id and target. `EVERY_ID` and "" stand for all of them."""
        if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
            rows = pd.DataFrame(rows)
        if rows is not None and not is_table(rows):
            raise AuroraError(f"The {what} must be a table or a list of dicts, not a {type(rows).__name__}.")
        if rows is None or not len(rows):
            return {}
        columns = self.roster.columns
        frame, allowed = as_frame(rows), (*columns.ids, *_FIELDS)
        frame = frame.rename(columns={one: name for name in allowed for one in matching_columns(frame, name)[:1]})
        # A column that is ignored could be meant to narrow an event to some series, or to give its size.
        if not {"start", "end"} <= set(frame.columns) <= set(allowed):
            raise AuroraError(
                f"The {what} have the columns {listing(frame.columns)}. They need 'start' and 'end', and may have only "
                f"{listing(name for name in allowed if name not in ('start', 'end'))} besides."
            )
        ids = [name for name in columns.ids if name in frame.columns]
        frame, groups = self.roster.match_ids(frame[~blank_rows(frame)], ids, what)
        if not len(frame):
            return {}
        fields = frame.drop(columns=ids).reindex(columns=_FIELDS)
        labels, targets = (np.where(is_blank(fields[name]), "", as_text(fields[name])) for name in _FIELDS[3:])
        require(fields["target_name"], np.isin(targets, ["", *map(str, columns.targets)]), "is not a target")
        events = map(Event, *self._times(fields, groups, what), _factors(fields), labels.tolist())
        found: _ByOwner = {}
        for number, (group, target, event) in enumerate(zip(groups.tolist(), targets, events, strict=True)):
            found.setdefault((group, target), []).append((number, event))
        return found

    def _times(self, frame: pd.DataFrame, groups: np.ndarray, what: str) -> tuple[list, list]:
        """The starts and the ends. They are read together, so that day and month have one order."""
        require(frame["start"], ~is_blank(frame["start"]), "is empty, but every event needs a start")
        advice = "is empty. Give the event's last day or, if it lasts, a date after the forecast"
        require(frame["end"], ~is_blank(frame["end"]), advice)
        cells, clock = pd.concat([frame["start"], frame["end"]]).rename("start or end"), self.roster.grid.clock
        ticks = self.roster.read_times(cells, np.tile(groups, 2), what).wall
        require(frame["end"], ticks[: len(frame)] <= ticks[len(frame) :], "is before the event's start")
        times = list(pd.DatetimeIndex(ticks.astype("datetime64[us]"))) if clock.kind == "dates" else ticks.tolist()
        return times[: len(frame)], times[len(frame) :]


def _factors(frame: pd.DataFrame) -> list[float | None]:
    cells, factors = frame["factor"], read_numbers(frame, "factor")
    signed = as_text(cells).str.contains(r"[%+]", na=False).to_numpy(bool)
    valid = ~(signed | (factors < 0) | np.isinf(factors))
    require(cells, valid, "is no factor. Write 1.2 for a rise of 20%, 0.7 for a fall of 30% and 0 for a closure")
    return [None if np.isnan(factor) else factor for factor in factors.tolist()]


def _own(events: _ByOwner, group: int, target: Hashable) -> list[Event]:
    """One series' distinct events, in the order of their rows."""
    rows = [row for owner in (EVERY_ID, group) for name in ("", str(target)) for row in events.get((owner, name), ())]
    if len(rows) > MAX_EVENTS:
        raise AuroraError(f"A series has {len(rows):,} events; the limit is {MAX_EVENTS:,}. Give them as a covariate.")
    return list(dict.fromkeys(event for _, event in sorted(rows)))
