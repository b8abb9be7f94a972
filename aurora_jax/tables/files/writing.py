"""Writes a table: whole or not at all, never over an input, and with no text that a spreadsheet would run."""

import contextlib
import csv
import datetime
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.files import atomic_path
from aurora_jax.tables.cells import holds_text

MAX_SHEET_ROWS = 1_048_575
_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![\d.]*$)|[\t\r]")
_PARQUET = (".parquet", ".pq")
_COMPRESSED = (".gz", ".gzip", ".bz2", ".xz", ".zip", ".tar", ".snappy", ".lz4")
_UNWRITABLE = (".xls", ".xlsm", ".ods", ".json", ".jsonl", ".pkl", ".feather", ".zst", ".png", ".svg", ".pdf")


def check_output(path: str | Path | None, inputs: Sequence[str | Path] = ()) -> None:
    """Refuse a path that is a folder or, under any name, one of the inputs. Call this before the work starts."""
    if path is None or str(path) == "-":
        return
    path = Path(path)
    if path.is_dir():
        raise AuroraError(f"{path} is a folder. Name a file to write.")
    if any(_same_file(path.resolve(), source) for source in inputs):
        raise AuroraError(f"Writing {path} would overwrite a file that this command uses. Choose another name.")
    if path.suffix.lower() in _PARQUET and any(Path(source).resolve() in path.resolve().parents for source in inputs):
        raise AuroraError(f"{path} is inside a folder that this command reads. Choose another place.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not _is_stream(path) and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise AuroraError(f"Cannot write {path}: {folder} is not a folder that can be written to.")


def check_format(path: str | Path | None, rows: int = 0) -> None:
    """Refuse a file name whose format is not written, or cannot hold that many rows."""
    inner, suffix = ["", "", *map(str.lower, Path(path or "").suffixes)][-2:]
    packed = suffix in _COMPRESSED and inner in (*_UNWRITABLE, *_PARQUET, ".xlsx")
    if packed or suffix in _UNWRITABLE:
        suffix = inner * packed + suffix
        raise AuroraError(f"{suffix} tables are not written. End the name with .csv, .tsv, .xlsx or .parquet.")
    if suffix == ".xlsx" and rows > MAX_SHEET_ROWS:
        raise AuroraError(f"{rows:,} rows do not fit in an Excel sheet. Write .csv or .parquet instead.")


def write_table(frame: pd.DataFrame, path: str | Path | None = None) -> None:
    """Write CSV, TSV, Parquet or Excel as the file name implies, or CSV to standard output for None or "-"."""
    if path is None or str(path) == "-":
        _write_text(frame, getattr(sys.stdout, "buffer", sys.stdout), ",")
        return
    path = Path(path)
    check_format(path, len(frame))
    with contextlib.nullcontext(path) if _is_stream(path) else atomic_path(path) as draft:
        if path.suffix.lower() in _PARQUET:
            frame.to_parquet(draft, index=False)
        elif path.suffix.lower() == ".xlsx":
            _write_workbook(frame, draft)
        else:
            _write_text(frame, draft, "\t" if ".tsv" in map(str.lower, path.suffixes[-2:]) else ",")


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def _same_file(path: Path, source: str | Path) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if str(source) == "-" else Path(source).stat()
        return path.is_file() and os.path.samestat(path.stat(), status)
    except OSError:
        return path == Path(source).resolve()


def _quote(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_text(frame: pd.DataFrame, file: Path | IO, separator: str) -> None:
    """Write dates in one ISO form throughout, and an apostrophe before text that would start a formula."""
    columns, texts = {}, list(frame.columns)
    for name, column in frame.items():
        if holds_text(column) or column.dtype.kind == "M":
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            cells = distinct.astype(str) if column.dtype.kind == "M" else map(_quote, distinct)
            texts += list(distinct) if holds_text(column) else []
            column = pd.Series(list(cells), dtype=object).take(codes)
        columns[_quote(name)] = column.array
    # The csv module quotes a carriage return only if that is part of the line ending.
    quoting = csv.QUOTE_ALL if any("\r" in str(text) for text in texts) else csv.QUOTE_MINIMAL
    pd.DataFrame(columns).to_csv(file, sep=separator, index=False, lineterminator="\n", quoting=quoting)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    frame = frame.copy(deep=False)
    for number, (name, column) in enumerate(frame.items(), 1):
        if column.dtype.kind == "M" and column.dt.tz is None and (column == column.dt.normalize()).all():
            frame[name] = column = column.dt.date
        # In a column of the default width, a date shows as ####.
        shown = [name, *([] if column.dtype.kind == "f" else column[:100])]
        sheet.column_dimensions[get_column_letter(number)].width = min(max(*map(len, map(str, shown)), 10) + 2, 40)

    def cell(value: object) -> object:
        # Excel has no time zones, periods or dates before 1900.
        zoned_or_early = isinstance(value, datetime.date) and (getattr(value, "tz", None) or value.year < 1900)
        if zoned_or_early or isinstance(value, pd.Period):
            value = str(value)
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value))
        text.data_type = "s"
        return text

    sheet.append([cell(name) for name in frame.columns])
    for row in frame.itertuples(index=False, name=None):
        sheet.append([cell(value) for value in row])
    book.save(path)
