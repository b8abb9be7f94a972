"""Files to data frames. Cells of text files and sheets stay text, so that ids keep their leading zeros."""

import contextlib
import csv
import gzip
import sys
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa

from aurora_jax.errors import AuroraError
from aurora_jax.tables.delimited import read_delimited
from aurora_jax.tables.workbooks import read_workbook

_UNSUPPORTED = (".xls", ".xlsb", ".ods", ".zip", ".bz2", ".xz", ".tar", ".json", ".jsonl", ".pkl", ".tsf")


def read_table(path: str | Path, *, sheet: str | None = None, encoding: str = "utf-8") -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or Excel file; "-" is standard input. Rows are labelled by their number in the file.

    Args:
        path: Text may be compressed with gzip (.gz).
        sheet: The sheet of a workbook, or "all" for those that share a header; by default the first with a table.
        encoding: Of a text file.
    """
    name = "Standard input" if str(path) == "-" else str(path)
    suffix = Path(path).suffix.lower()
    if str(path) != "-" and not Path(path).exists():
        raise AuroraError(f"There is no file {name}.")
    if (kind := Path(name.lower().removesuffix(".gz")).suffix) in _UNSUPPORTED:
        raise AuroraError(f"{name}: {kind} files are not read. Save the table as .csv, .xlsx or .parquet.")
    try:
        if suffix in (".parquet", ".pq"):
            return pd.read_parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return read_workbook(Path(path), sheet)
        opener = gzip.open if suffix == ".gz" else open
        with contextlib.nullcontext(sys.stdin.buffer) if str(path) == "-" else opener(path, "rb") as file:
            return read_delimited(file, encoding, name)
    except UnicodeError as error:
        raise AuroraError(
            f"{name} is not {encoding} text. Save it as CSV UTF-8, or name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    except (
        *(EOFError, LookupError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile),
        *(csv.Error, ParseError, pd.errors.ParserError, pa.ArrowException),
    ) as error:
        raise AuroraError(f"{name} cannot be read: {str(error).strip()}") from error
