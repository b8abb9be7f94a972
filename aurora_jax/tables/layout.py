"""A data frame in plain form: one row of names, its index as columns, and no totals or footnotes at its end."""

import logging
import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables.cells import as_text, holds_text, listing
from aurora_jax.tables.dates import holds_dates
from aurora_jax.tables.header import kind_of, usual_kind
from aurora_jax.tables.numbers import is_numeric, read_numbers

logger = logging.getLogger(__name__)

_FEWEST_TERMS = 8  # A sum of fewer could be chance.
_TOTAL = r"(?:(?:grand|sub) ?)?(?:totals?|sum|summe|gesamt|totale|totaal|ytd|average|mean|合计|合計)"


def plain_frame(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """The caller's table, with one row of names and a meaningful index as columns. The original is untouched."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("target" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise AuroraError(f"Expected a pandas DataFrame, not {type(frame).__name__}. For arrays, use `predict`.")
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, parts)).strip() for parts in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        raise AuroraError(f"More than one column is named {listing(frame.columns[frame.columns.duplicated()])}.")
    names = [_level_name(frame.index, level) for level in range(frame.index.nlevels)]
    levels = [name for name in dict.fromkeys(names) if name is not None and name not in frame.columns]
    if not levels:
        return frame
    distinct = [name if names.index(name) == level else None for level, name in enumerate(names)]
    return frame.rename_axis(distinct).reset_index(levels)


def tidy(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """A `plain_frame` without its footer."""
    frame = plain_frame(frame)
    end = len(frame)
    while end > max(len(frame) - 30, 1) and _is_footer(frame, end - 1):
        end -= 1
    if end == 0 or frame.shape[1] == 0:
        raise AuroraError("The table has no rows of data.")
    if _adds_up(frame.iloc[:end]):
        end -= 1
        logger.warning("Leaving out row %s, which is the sum of the rows above it.", frame.index[end])
    return frame.iloc[:end]


def says_total(column: pd.Series) -> np.ndarray:
    """Which cells are a label such as "North Total"."""
    if not holds_text(column):
        return np.zeros(len(column), bool)
    text = as_text(column)
    found = ~text.str[-1:].str.isdecimal().to_numpy(bool)  # Spares millions of dates the slower search.
    found[found] = text[found].str.contains(f"(?i)(?:^| ){_TOTAL}(?:$|[ :])").to_numpy(bool)
    return found


def _level_name(index: pd.Index, level: int) -> Hashable:
    if index.names[level] is not None:
        return index.names[level]
    cells = index[:60].get_level_values(level).to_series()
    if holds_dates(cells):
        return "timestamp"
    return f"level_{level}" if level < index.nlevels - 1 else None


def _adds_up(frame: pd.DataFrame) -> bool:
    """Whether the last row is a total without a label: it has nothing but numbers, and one is its column's sum."""
    if len(frame) <= _FEWEST_TERMS:
        return False
    last = as_text(frame.iloc[-1, :60])
    names = last.index[last != ""]
    if not all(is_numeric(frame[name].iloc[-1:]) for name in names):
        return False
    if len(names) == len(last) > 1:  # A time or an id may be among the numbers, so all must be sums.
        return all(_ends_in_sum(frame, name) for name in names)
    return any(_ends_in_sum(frame, name) for name in names)


def _ends_in_sum(frame: pd.DataFrame, name: Hashable) -> bool:
    try:
        recent = np.abs(read_numbers(frame.iloc[-_FEWEST_TERMS - 1 :], name))
        if not recent[-1] > 2.5 * np.nan_to_num(recent[:-1]).max():  # Spares a long column from being read twice.
            return False
        values = read_numbers(frame, name)
    except AuroraError:
        return False
    terms = np.nan_to_num(values[:-1])
    return bool(np.count_nonzero(terms) >= _FEWEST_TERMS and np.isclose(terms.sum(), values[-1], 1e-4, 0))


def _is_footer(frame: pd.DataFrame, row: int) -> bool:
    """A total or a remark, where the rows above have a date or a number."""
    texts = [name for name in frame.columns[:60] if holds_text(frame[name]) or frame[name].dtype.kind == "M"]
    window = frame.iloc[max(row - 40, 0) : row + 1]
    cells = {name: as_text(window[name]).tolist() for name in texts}
    usual = {name: usual_kind([kind_of(cell) for cell in column[:-1]]) for name, column in cells.items()}
    last = {name: column[-1] for name, column in cells.items()}
    own = as_text(frame.iloc[row, :60])
    filled = int((own != "").sum())
    if filled == 0:  # Without other columns to date it, an empty last row is a missing value.
        return frame.shape[1] > 1 and any(kind != "number" for kind in usual.values())
    if any(usual[name] == "date" == kind_of(cell) for name, cell in last.items()):
        return False
    name = frame.columns[int(np.argmax(own != ""))]
    label = last.get(name, "")
    if kind_of(label) != "word" or label in cells[name][:-1]:
        return False
    # "Total SE" may be an id, but not where a date or a number belongs, or in a row that lacks its date.
    undated = usual[name] != "word" or "date" in usual.values()
    total = bool(re.fullmatch(f"(?i){_TOTAL}{'( .{0,20})?' if undated else ''}:?", label))
    remark = filled == 1 and frame.shape[1] > 1 and name == frame.columns[0]
    if remark and usual[name] == "date" and re.fullmatch(r"[\d\W]+", label):
        return False  # A mistyped date.
    if total or remark:
        level = logging.INFO if filled == 1 else logging.WARNING
        logger.log(level, "Leaving out row %s (%r), which is not data.", frame.index[row], label[:40])
    return total or remark
