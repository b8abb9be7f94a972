"""Excel workbooks: choosing the sheet, or stacking those that continue one another."""

import logging
import re
import threading
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables.cells import TEXT, as_text, blank_rows, listing, simplify
from aurora_jax.tables.dates import holds_dates
from aurora_jax.tables.header import HEAD_ROWS, Header, apply_header, find_header, kind_of
from aurora_jax.tables.layout import tidy
from aurora_jax.tables.spelling import YEAR

logger = logging.getLogger(__name__)

EVERY_SHEET = "all"
_FILTERING = threading.Lock()  # Filters of warnings belong to the whole process.


class _Sheet(NamedTuple):
    name: str
    margin: int  # Empty columns on the left.
    header: Header
    run: int  # The most numbers, or dates, in one of its first columns or rows.

    @property
    def names(self) -> list[str]:
        return [simplify(name) for name in self.header.names or () if name]


def read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    """The cells of a sheet, as text."""
    # openpyxl warns of each style and extension that it would not write back.
    with _FILTERING, warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        frames = {one.name: _read_sheet(book, one, path) for one in _choose(book, sheet, path)}
    return _stack(frames) if len(frames) > 1 else next(iter(frames.values()))


def _choose(book: pd.ExcelFile, sheet: str | None, path: Path) -> list[_Sheet]:
    names = [name for name in book.sheet_names if name == sheet]
    names = names or [name for name in book.sheet_names if sheet is not None and simplify(name) == simplify(sheet)][:1]
    if not names and sheet not in (None, EVERY_SHEET):
        raise AuroraError(f"{path} has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names)}.")
    names = names or [own.title for own in book.book.worksheets if own.sheet_state == "visible"]
    sheets = [found for name in names if (found := _survey(book, name))]
    if not sheets:
        raise AuroraError(f"{path} has no sheet with rows of data." if sheet is None else f"{sheet!r} has no data.")
    first = max(sheets, key=lambda one: min(one.run, 3))  # A cover sheet may have a date and a number or two.
    alike = [one for one in sheets if one.names == first.names]
    if len(alike) > 1 and sheet is None:
        raise AuroraError(
            f"The sheets {listing(one.name for one in alike)} of {path} have the same columns. Choose one with --sheet "
            f"(sheet= in Python), or read them together with --sheet {EVERY_SHEET}."
        )
    if others := [one for one in sheets if one not in alike]:
        level = logging.WARNING if any(one.run >= 3 for one in others) else logging.INFO
        read, left = (listing(one.name for one in part) for part in (alike, others))
        logger.log(level, "Reading the sheet %s, and not %s; --sheet (sheet=) chooses another.", read, left)
    return alike


def _survey(book: pd.ExcelFile, name: str) -> _Sheet | None:
    """What the first rows of a sheet hold, or None if there is no number or date in them."""
    cells = book.parse(name, header=None, dtype=object, na_filter=False, nrows=HEAD_ROWS).apply(as_text)
    if cells.empty:
        return None
    margin = int((cells != "").any().to_numpy().argmax())
    rows = cells.iloc[:, margin:].to_numpy().tolist()
    counts: Counter[tuple[str, str, int]] = Counter()
    for row, line in enumerate(rows[:60]):
        for column, kind in enumerate(map(kind_of, line[:60])):
            if kind in ("number", "date"):
                counts.update([(kind, "row", row), (kind, "column", column)])
    return _Sheet(name, margin, find_header(rows), max(counts.values())) if counts else None


def _read_sheet(book: pd.ExcelFile, sheet: _Sheet, path: Path) -> pd.DataFrame:
    stored = book.parse(sheet.name, header=None, dtype=object, na_filter=False)
    frame = apply_header(stored.iloc[sheet.header.start :, sheet.margin :].apply(as_text), sheet.header, str(path))
    frame.attrs["floats"] = any(isinstance(cell, float) for cell in stored.to_numpy().flat)
    if (frame == "").all().any() and (cell := _uncalculated(path, sheet.name, stored)):
        logger.warning(
            "Formulas in %s, such as that of %s, were saved without their results, so they read as empty. "
            "Open the file in a spreadsheet and save it again.",
            *(path, cell),
        )
    return frame


def _uncalculated(path: Path, name: str, stored: pd.DataFrame) -> str | None:
    """The address of a formula in a column that has no results, as programs that write workbooks leave them."""
    from openpyxl import load_workbook

    book = load_workbook(path, read_only=True)
    try:
        empty = set(stored.columns[(stored != "").sum() <= 1] + 1)
        cells = (cell for row in book[name].iter_rows(max_row=HEAD_ROWS) for cell in row)
        return next((cell.coordinate for cell in cells if cell.data_type == "f" and cell.column in empty), None)
    finally:
        book.close()


def _stack(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One table, with the sheets' names in a column of their own unless their dates keep them apart."""
    floats = any(frame.attrs["floats"] for frame in frames.values())
    columns = next(iter(frames.values())).columns
    parts = {}
    for name, frame in frames.items():
        frame = tidy(frame)
        spelled = {simplify(column): column for column in columns.difference(frame.columns)}
        frame = frame.rename(columns=lambda own, spelled=spelled: spelled.get(simplify(own), own))
        parts[name] = frame[~blank_rows(frame)].rename(index=f"{name}!{{}}".format)
    whole = pd.concat(parts.values()).fillna("")
    sheets = pd.Series([name for name, part in parts.items() for _ in part.index], whole.index, TEXT)
    dates = [whole[column] for column in columns if holds_dates(whole[column])][:1]
    if not dates or sheets.groupby(dates[0].to_numpy()).nunique().max() > 1:
        label = "year" if all(re.fullmatch(YEAR, name) for name in frames) else "sheet"
        if label not in map(simplify, columns):
            whole.insert(0, label, sheets)
    whole.attrs = {"floats": floats}
    return whole
