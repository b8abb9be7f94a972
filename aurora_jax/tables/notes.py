"""Notes: text about series, and the part of it that is known at a cutoff."""

import logging
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.history import TEXT_LIMIT, latest_notes
from aurora_jax.tables.cells import (
    as_text,
    holds_text,
    is_blank,
    is_missing,
    is_table,
    listing,
    matching_columns,
    simplify,
)
from aurora_jax.tables.clock import Times
from aurora_jax.tables.columns import Columns, as_frame
from aurora_jax.tables.date_formats import SPAN
from aurora_jax.tables.dates import holds_dates, read_times
from aurora_jax.tables.grid import Grid
from aurora_jax.tables.ids import group_rows, id_text
from aurora_jax.tables.numbers import is_numeric
from aurora_jax.tables.time_columns import find_time, time_cells

logger = logging.getLogger(__name__)

Text: TypeAlias = str | Mapping[Hashable, str | None] | pd.Series | pd.DataFrame | None
_ALWAYS = np.iinfo(np.int64).min
EVERY_ID = -1


class Roster(NamedTuple):
    """The series that a table of notes or events may be about. `skipped` ids are known, but are not forecast."""

    columns: Columns
    grid: Grid
    names: Sequence[str]
    skipped: Collection[str]
    dayfirst: bool | None

    def match_ids(self, frame: pd.DataFrame, ids: Sequence[Hashable], what: str) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows that are about a series, and the group of each. A row whose `ids` are blank is about `EVERY_ID`."""
        if ids and len(ids) < len(self.columns.ids):
            raise AuroraError(f"The {what} must have all of the id columns {listing(self.columns.ids)}, or none.")
        groups = np.full(len(frame), EVERY_ID)
        if not ids or not (own := ~np.all([is_blank(frame[name]) for name in ids], axis=0)).any():
            return frame, groups
        codes, _, keys = group_rows(frame[own], ids)
        groups[own] = pd.Index(self.names).get_indexer(keys)[codes]
        unknown = sorted(set(keys) - {*self.names, *self.skipped})
        if len(unknown) == len(keys):
            raise AuroraError(f"The {what} are about {listing(unknown)}, but no series has such an id.")
        if unknown:
            logger.warning("The %s about %s match no series.", what, listing(unknown, 5))
        keep = ~own | (groups != EVERY_ID)
        return frame[keep], groups[keep]

    def read_times(self, cells: pd.Series, groups: np.ndarray, what: str) -> Times:
        """The times in some cells, each on the clock of its group's series."""
        return read_times(cells, self.dayfirst).on(self.grid.clock, self.grid.offsets[groups], f"the {what}")


class Notes(NamedTuple):
    """Texts sorted by id and time. Those of id `g` are `edges[g + 1]:edges[g + 2]`; those for all ids come first."""

    edges: np.ndarray
    utc: np.ndarray
    texts: np.ndarray

    def known(self, group: int, cutoff: int) -> dict[str, int | None]:
        """The distinct texts dated up to the tick `cutoff`, newest first, each with its latest tick if it has one."""
        found: list[tuple[int, str]] = []
        for start, stop in (self.edges[:2], self.edges[group + 1 : group + 3]):
            end = start + np.searchsorted(self.utc[start:stop], cutoff, side="right")
            ages = latest_notes(self.texts[start:end][::-1][:TEXT_LIMIT])
            found += [(self.utc[end - 1 - age], text) for text, age in ages.items()]
        latest = {text: None if tick == _ALWAYS else int(tick) for tick, text in sorted(found)}
        return {text: latest[text] for _, text in sorted(found, reverse=True)}


def collect_notes(groups: np.ndarray, utc: np.ndarray, cells: pd.Series, count: int) -> Notes:
    """Sort texts for look-up, leaving out the empty ones. Ties are ordered by text, so that row order is immaterial."""
    filled = ~is_missing(cells)
    codes, texts = pd.factorize(as_text(cells[filled]), sort=True)
    groups, utc = groups[filled], utc[filled]
    order = np.lexsort((codes, utc, groups))
    edges = np.searchsorted(groups[order], np.arange(EVERY_ID, count + 1))
    return Notes(edges, utc[order], texts.to_numpy(object)[codes[order]])


def read_notes(text: Any, roster: Roster) -> Notes:
    """One text for all series, one for each id, or a table of notes."""
    if isinstance(text, pd.Series) and holds_dates(text.index.to_series()):
        text = text.rename("text").rename_axis("timestamp").reset_index()
    if is_table(text) and not len(text):
        text = {}
    if is_table(text) and not isinstance(text, pd.Series):
        return _from_table(as_frame(text), roster)
    if isinstance(text, str):
        return collect_notes(np.array([EVERY_ID]), np.array([_ALWAYS]), pd.Series([text]), len(roster.names))
    if not isinstance(text, Mapping | pd.Series):
        raise AuroraError(f"text must be a string, a dict by id or a table of notes, not {type(text).__name__}.")
    lookup = {name: group for group, name in enumerate(roster.names)}
    pairs = [(name, value) for key, value in text.items() if (name := id_text(key)) not in roster.skipped]
    keys, texts = [key for key, _ in pairs], [value for _, value in pairs]
    if unknown := [key for key in keys if key not in lookup]:
        raise AuroraError(f"There is text for {listing(unknown)}, but no series has that id.")
    if not all(isinstance(value, str) or pd.isna(value) is True for value in texts):
        raise AuroraError("The text for each id must be a string or None.")
    groups = np.array([lookup[key] for key in keys], np.int64)
    return collect_notes(groups, np.full(len(keys), _ALWAYS), pd.Series(texts, dtype=object), len(roster.names))


def _from_table(frame: pd.DataFrame, roster: Roster) -> Notes:
    columns = roster.columns
    ids = [found[0] for name in columns.ids if (found := matching_columns(frame, name))]
    # A note about a period is known only when the period ends.
    ends = [name for name in frame.columns if simplify(name) in ("enddate", "end")]
    named = ends or matching_columns(frame, columns.time)
    time = find_time(frame, named[0] if named else None, set(ids))
    if not time and not ids:
        raise AuroraError(f"The notes need a column of dates or ids. Their columns are {listing(frame.columns)}.")
    free = [name for name in frame.columns if name not in (*ids, *time)]
    if columns.ids and not ids and (other := [name for name in free if simplify(name).endswith("id")]):
        raise AuroraError(f"The notes have the column {other[0]!r}. Name their id column {listing(columns.ids)}.")
    column = _text_column(frame, free)
    if unused := [name for name in free if name != column]:
        logger.warning("Not used from the notes: %s.", listing(unused, 12))
    frame, groups = roster.match_ids(frame[~is_blank(frame[column])], ids, "notes")
    utc = np.full(len(frame), _ALWAYS)
    if time and len(frame):
        cells = time_cells(frame, time)
        if (undated := is_blank(cells)).any():
            raise AuroraError(f"The note in row {frame.index[undated.argmax()]} has no date.")
        if holds_text(cells):
            cells = as_text(cells).str.replace(SPAN, r"\2", regex=True)
        utc = roster.read_times(cells, groups, "notes").utc
    return collect_notes(groups, utc, frame[column], len(roster.names))


def _text_column(frame: pd.DataFrame, free: list[Hashable]) -> Hashable:
    for standard in ("text", "note", "notes", "fact"):
        if named := [name for name in free if simplify(name) == standard]:
            return named[0]
    prose = [name for name in free if holds_text(frame[name]) and not is_numeric(frame[name])]
    prose = [name for name in prose if not holds_dates(frame[name])]
    if len(prose) != 1:
        raise AuroraError(f"Name the column of the notes' words 'text'. Their columns are {listing(frame.columns)}.")
    return prose[0]
