"""From a series' notes to its events."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from aurora_jax.adjust.reader.accounting import lacking, unaccounted
from aurora_jax.adjust.reader.days import Moment
from aurora_jax.adjust.reader.measures import is_date_of_change, stays_changed
from aurora_jax.adjust.reader.periods import find_periods
from aurora_jax.adjust.reader.sizes import UnreadableError, stated_factor
from aurora_jax.adjust.reader.statements import Statement, TextReader, named_ids
from aurora_jax.adjust.timeline import DAY, FOREVER, TICK, Period, Timeline
from aurora_jax.history import Event, PassedOver
from aurora_jax.nn.reader import Relation

VAGUE_SIZES = {"slight": (0.5, 0.005, 0.05), "plain": (1.5, 0.015, 0.15), "sharp": (3.0, 0.07, 0.35)}
"""A change without a figure: so many of the history's average moves from step to step, between two shares of its level.

The history's deviation would not do: that of a price grows with every year that it has wandered.
"""
VAGUE_SPREAD = 0.6
"""The deviation that such a change adds to the forecast, as a share of the change."""

_BUSINESS = re.compile(r"^we\b|\b(?:busy|busier|quiet)")  # A busier shop sells more, but a larger one need not.
_CHANGES = ("steady", "up", "down", "zero", "closed", "promotion")
_DRIVERS = {"up": ("supports", "opposes"), "down": ("supports", "opposes"), "promotion": ("supports",)}


class _Change(NamedTuple):
    """A statement about the series or one of its drivers, with its size and its periods. A denial's factor is 1."""

    statement: Statement
    relation: Relation
    moment: Moment
    factor: float
    spread: float
    periods: list[Period]


@dataclass(frozen=True)
class ReadNotes:
    """The `events.NoteReader` that ships with the package."""

    reader: TextReader

    def __call__(self, timelines: Mapping[int, Timeline]) -> dict[int, list[Event | PassedOver]]:
        notes = {row: _notes(timeline) for row, timeline in timelines.items()}
        statements = self.reader.statements(text for own in notes.values() for _, text in own)
        changes = {text: [one for one in own if one.kind in _CHANGES] for text, own in statements.items()}
        pairs = [(row, one) for row, own in notes.items() for _, text in own for one in changes[text]]
        relations: dict[int, dict[Statement, Relation]] = {row: {} for row in notes}
        related = self.reader.relations([(one, timelines[row].about) for row, one in pairs])
        for (row, one), relation in zip(pairs, related, strict=True):
            busy = one.kind in ("up", "down") and _BUSINESS.search(f"{one.subject} {one.clause}")
            relations[row][one] = "same" if busy and relation == "hosts" else relation
        return {row: _events(own, statements, relations[row], timelines[row]) for row, own in notes.items()}


def _notes(timeline: Timeline) -> Sequence[tuple[int | None, str]]:
    """The dated parts of a text, oldest first, unless the text has been replaced since they were joined."""
    notes, text = timeline.about.notes, timeline.history.text or ""
    return notes[::-1] if " ".join(part for _, part in notes) == text else [(None, text)]


def _events(
    notes: Sequence[tuple[int | None, str]],
    statements: Mapping[str, list[Statement]],
    relations: Mapping[Statement, Relation],
    timeline: Timeline,
) -> list[Event | PassedOver]:
    """The events of one series' notes. A denial cancels the changes before it, or ends them."""
    changes: list[_Change] = []
    found: list[Event | PassedOver] = []
    for tick, text in notes:
        try:
            own, others = _read(text, statements[text], relations, timeline, Moment(*timeline.moment(tick)))
        except (ValueError, OverflowError) as error:  # pandas raises these for 31 June, or a million years
            found.append(PassedOver(text, str(error)))
            continue
        found += others
        for new in own:
            if new.statement.kind != "steady":
                changes.append(new)
            elif not (denied := [one for one in changes if one.relation == new.relation]):
                idle = all(one.statement.kind == "steady" for one in own)
                found.append(PassedOver(new.statement.clause, "it denies a change that is not planned", idle))
            else:
                for one in denied:
                    one.periods[:] = _without(one.periods, new.periods)
    for one in sorted(changes, key=lambda one: one.relation == "same"):
        name, now = one.statement.clause, one.moment.now
        if periods := timeline.reaching_horizon(one.periods, now):
            found += [Event(start, stop - TICK, one.factor, name, True, one.spread) for start, stop in periods]
        else:
            reason = "it falls on no step of the forecast" if one.periods else "a later statement takes it back"
            found.append(PassedOver(name, reason, timeline.is_recent(now)))
    return found


def _read(
    note: str, statements: list[Statement], relations: Mapping[Statement, Relation], timeline: Timeline, moment: Moment
) -> tuple[list[_Change], list[PassedOver]]:
    """A note's changes to the series, and those to other things. Raises a ValueError unless it is wholly understood."""
    about, changes, others, events, doubtful = timeline.about, list[_Change](), [], [], []
    for one in filter(relations.__contains__, statements):
        relation = relations[one]
        if size := _size(one, relation, timeline):
            if one.kind == "steady" and any(earlier.relation != relation for earlier in changes):
                raise UnreadableError(f"it is not clear what {one.clause!r} takes back")
            previous = changes[-1].periods if changes else []
            periods = _periods(one, _following(moment, one.time, previous))
            if one.kind == "steady" and "reopen" in one.clause and len(previous) == 1 and changes[-1].factor == 0:
                previous[0] = previous[0][0], max(periods[0][0], previous[0][1])  # It stays closed until then.
            if any(_is_running_year(*period, moment) for period in periods):
                raise UnreadableError("it is about a year that has begun, and so compares with the year before")
            changes.append(_Change(one, relation, moment, *size, list(periods)))
        elif named_ids(f"{one.owner} {one.subject}", about.ids) - {about.id}:
            others.append(PassedOver(one.clause, "it is about another series", warn=False))
        elif one.kind != "steady" and (subject := f"{one.owner} {one.subject}".strip()):
            others.append(PassedOver(one.clause, f"{subject!r} need not be the series {about.target or about.id!r}"))
            doubtful.append(one)
            continue
        else:
            continue
        events.append(one)
    events = events or doubtful  # Beside an event, a change that may be the series' own is not accounted for.
    if left := unaccounted(note, statements, events, about.ids):
        raise UnreadableError(f"{', '.join(map(repr, left[:8]))} {'was' if len(left) == 1 else 'were'} not understood")
    if changes and (loose := lacking(events, about.ids)):
        raise UnreadableError(f"it is not clear {loose}")
    if not events:
        raise UnreadableError("no change was recognised in it")
    return changes, others


def _without(periods: list[Period], removed: list[Period]) -> list[Period]:
    for low, high in removed:
        parts = [part for start, stop in periods for part in ((start, min(stop, low)), (max(start, high), stop))]
        periods = [(start, stop) for start, stop in parts if start < stop]
    return periods


def _periods(statement: Statement, moment: Moment) -> list[Period]:
    """The periods of a statement, given that a closure ends and a new price stays."""
    if statement.kind in ("closed", "zero"):
        return find_periods(statement.time, moment, "brief")
    if stays_changed(statement.clause, statement.subject, statement.time):
        named = find_periods(statement.time, moment, "brief")
        if named and is_date_of_change((named[0][1] - named[0][0]).days, statement.subject, bool(statement.size)):
            return find_periods(statement.time, moment, "lasting")
    return find_periods(statement.time, moment)


def _following(moment: Moment, words: str, previous: list[Period]) -> Moment:
    """In "thereafter" and "a week later", time counts from the end or the start of the statement before."""
    if previous and "thereafter" in words and previous[-1][1] < FOREVER:
        return moment._replace(begin=previous[-1][1])
    if words.startswith("thereafter"):
        raise UnreadableError("it follows something whose end is not known")
    return moment._replace(now=previous[-1][0]) if previous and "later" in words else moment


def _is_running_year(start: pd.Timestamp, stop: pd.Timestamp, moment: Moment) -> bool:
    return start + 31 * DAY < moment.now and start + 365 * DAY <= stop < FOREVER


def _size(statement: Statement, relation: Relation, timeline: Timeline) -> tuple[float, float] | None:
    """The factor and its deviation, or None if the statement does not bear on the series."""
    kind, rising = statement.kind, statement.kind != "down"
    if kind == "steady" and relation != "unrelated":
        return 1.0, 0.0
    if kind in ("zero", "closed") and relation in ("same", "hosts"):
        return 0.0, 0.0
    if kind in ("up", "down") and relation == "same":
        if (factor := stated_factor(statement.clause, statement.size, rising)) is not None:
            return factor, 0.0
        share = _vague_share(statement.strength, timeline.recent)
    elif relation in _DRIVERS.get(kind, ()):
        share = min(_vague_share("plain", timeline.recent), _own_size(statement))
    else:
        return None
    return 1 + (share if rising != (relation == "opposes") else -share), VAGUE_SPREAD * share


def _vague_share(strength: str, recent: np.ndarray) -> float:
    moves, low, high = VAGUE_SIZES[strength]
    share = moves * np.abs(np.diff(recent, prepend=recent[0])).mean() / (np.abs(recent).mean() or 1)
    return float(min(share / 2, 0.9) if np.quantile(recent, 0.05) < 0 else np.clip(share, low, high))


def _own_size(driver: Statement) -> float:
    """The share by which a driver is said to change. The series moves by no more than that."""
    try:
        factor = stated_factor(driver.clause, set(range(len(driver.clause))), driver.kind == "up")
    except UnreadableError:
        return np.inf
    return np.inf if factor is None else abs(factor - 1)
