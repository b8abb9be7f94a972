"""Reads a workbook: chooses the sheet, or stacks the sheets that share a header."""

import contextlib
import logging
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from aurora_jax.errors import AuroraError
from aurora_jax.tables.cells import TEXT, blank_rows, listing, simplify
from aurora_jax.tables.date_formats import YEAR
from aurora_jax.tables.dates import holds_dates
from aurora_jax.tables.files.delimited import MAX_TEXT_BYTES
from aurora_jax.tables.files.header import HEAD_ROWS, UNCOMPUTED, Header, apply_header, find_header, kind_of
from aurora_jax.tables.files.totals import drop_footer

logger = logging.getLogger(__name__)

MAX_SHEET_CELLS = 20_000_000
_CELL_PARTS = re.compile(r"xl/(workbook|worksheets/\w+)\.xml")


class _Sheet(NamedTuple):
    cells: pd.DataFrame
    header: Header
    run: int  # The most numbers, or dates, in one of its first columns or rows. A cover sheet has one or two.


def read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    """The table in a sheet, as text. `sheet` is as in `read_table`."""
    with CalamineWorkbook.from_path(path) as book, _stale_formulas(path) as formulas:
        named = [name for name in book.sheet_names if sheet is not None and simplify(name) == simplify(sheet)]
        if not named and sheet not in (None, "all"):
            raise AuroraError(f"{path} has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names)}.")
        shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
        visible = [one.name for one in book.sheets_metadata if (one.typ, one.visible) == shown]
        names = [name for name in named if name == sheet] or named[:1] or visible
        sheets = {name: found for name in names if (found := _read_sheet(book, name, formulas))}
    if not sheets:
        raise AuroraError(f"{path} has no sheet with rows of data." if sheet is None else f"{sheet!r} has no data.")

    headers = {name: [simplify(cell) for cell in one.header.names or () if cell] for name, one in sheets.items()}
    first = max(sheets, key=lambda name: min(sheets[name].run, 3))
    alike = [name for name in sheets if headers[name] == headers[first]]
    if len(alike) > 1 and sheet is None:
        raise AuroraError(
            f"The sheets {listing(alike)} of {path} have the same columns. Choose one with --sheet "
            "(sheet= in Python), or read them together with --sheet all."
        )
    if others := [name for name in sheets if name not in alike]:
        level = logging.WARNING if any(sheets[name].run >= 3 for name in others) else logging.INFO
        logger.log(level, "Reading the sheet %s, and not %s; see --sheet (sheet=).", listing(alike), listing(others))
    frames = {name: drop_footer(apply_header(sheets[name].cells, sheets[name].header, str(path))) for name in alike}
    frame = _stack(frames) if len(frames) > 1 else frames[first]
    frame.attrs["floats"] = any(sheets[name].cells.attrs["floats"] for name in alike)
    if stale := [name for name in frame if (frame[name] == UNCOMPUTED).any()]:
        logger.warning("The formulas in %s were never computed. Open and save the file in Excel.", listing(stale, 6))
    return frame


def _stale_formulas(path: Path) -> contextlib.AbstractContextManager[Any]:
    """The workbook as openpyxl reads it, if it has formulas that its writer did not compute, and otherwise None.

    Such a writer stores no results, or stores zeros and asks for all to be computed when the file is opened.
    """
    with zipfile.ZipFile(path) as archive:
        parts = [archive.getinfo(name) for name in archive.namelist() if _CELL_PARTS.fullmatch(name)]
        if sum(part.file_size for part in parts) > MAX_TEXT_BYTES:
            raise AuroraError(f"{path} holds more than {MAX_TEXT_BYTES:,} bytes unpacked. Split it, or save it as CSV.")
        xml = b"".join(map(archive.read, parts))
    if not re.search(rb"</f>" if re.search(rb'fullCalcOnLoad="(1|true)"', xml) else rb"</f></c>", xml):
        return contextlib.nullcontext()
    from openpyxl import load_workbook

    return contextlib.closing(load_workbook(path, read_only=True))


def _read_sheet(book: CalamineWorkbook, name: str, formulas: Any) -> _Sheet | None:
    """The cells below a sheet's header, or None if there is no number or date near its top."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.height * sheet.width > MAX_SHEET_CELLS:
        raise AuroraError(
            f"The sheet {name!r} spans {sheet.height:,} rows and {sheet.width:,} columns; the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
        )
    stored, margin = sheet.to_python(), sheet.start[0] if sheet.start else 0
    cells = pd.DataFrame([list(map(_as_text, row)) for row in stored], dtype=TEXT)
    if formulas and sheet.start and sheet.end:
        # One more row, since rows that hold only formulas without results lie outside the sheet's range.
        rows = formulas[name].iter_rows(margin + 1, sheet.end[0] + 2, sheet.start[1] + 1, sheet.end[1] + 1)
        is_formula = pd.DataFrame([[cell.data_type == "f" for cell in row] for row in rows])
        cells = cells.reindex(is_formula.index, fill_value="")
        cells = cells.mask(is_formula & (cells.isin(["", "0"]) | ~is_formula).all(), UNCOMPUTED)
    kinds = cells.iloc[:60, :60].map(kind_of)
    run = max((kinds == kind).to_numpy(bool).sum(axis).max(initial=0) for kind in ("number", "date") for axis in (0, 1))
    if not run:
        return None
    header = find_header(cells[:HEAD_ROWS].to_numpy().tolist())
    cells.index += margin
    cells.attrs["floats"] = any(isinstance(cell, float) and not cell.is_integer() for row in stored for cell in row)
    return _Sheet(cells[header.start :], header, run)


def _as_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def _stack(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One table, with the sheets' names in a column of their own unless their dates keep them apart."""
    columns = next(iter(frames.values())).columns
    parts = {}
    for name, frame in frames.items():
        spelled = {simplify(column): column for column in columns.difference(frame.columns)}
        frame = frame.rename(columns={own: spelled.get(simplify(own), own) for own in frame})
        parts[name] = frame[~blank_rows(frame)].rename(index=f"{name}!{{}}".format)
    whole = pd.concat(parts.values()).fillna("")
    sheets = pd.Series([name for name, part in parts.items() for _ in part.index], whole.index, TEXT)
    dates = [whole[column] for column in columns if holds_dates(whole[column])][:1]
    if not dates or sheets.groupby(dates[0].to_numpy()).nunique().max() > 1:
        label = "year" if all(re.fullmatch(YEAR, name) for name in frames) else "sheet"
        if label not in map(simplify, columns):
            whole.insert(0, label, sheets)
    return whole
