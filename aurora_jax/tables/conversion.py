"""`to_series`: a data frame as regular series."""

import logging
from collections.abc import Hashable
from typing import Literal

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError, UncombinedRowsError
from aurora_jax.tables.cells import (
    InvalidCellsError,
    Names,
    blank_rows,
    describe_cell,
    is_unpivoted,
    listing,
    matching_columns,
)
from aurora_jax.tables.clock import Clock, Times
from aurora_jax.tables.columns import Columns, as_frame, assign_roles
from aurora_jax.tables.faults import Faults, FaultySeries
from aurora_jax.tables.grid import Grid, place
from aurora_jax.tables.ids import group_rows, warn_of_lookalikes
from aurora_jax.tables.notes import Text, collect_notes, read_notes
from aurora_jax.tables.numbers import is_numeric, read_numbers
from aurora_jax.tables.report import report
from aurora_jax.tables.resampling import Resample, resample_rows
from aurora_jax.tables.table import SeriesTable
from aurora_jax.tables.values import (
    Repeats,
    blank_missing_codes,
    check_merged,
    extend_sales,
    fill_steps_without_sales,
    repeated_hour,
    scatter,
)

logger = logging.getLogger(__name__)

_FEW_ROWS = 5  # Monday to Friday: an index knows whether these are days or business days.


def to_series(
    df: pd.DataFrame | pd.Series,
    *,
    timestamp_column: Names = None,
    id_column: Names = None,
    target: Names = None,
    freq: object = None,
    text: Text = None,
    text_column: Hashable | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    repeats: Repeats = None,
    resample: Resample = None,
    skip_invalid: bool = False,
    report_unused: bool | Literal["rows"] = True,
) -> SeriesTable:
    """Turn a table into regular series. Whatever is left as None is inferred, and logged.

        table = to_series(df, id_column="store", target="sales")
        table[0].values, table[0].freq, table.future(7)

    Args:
        df: A pandas, polars or Arrow table: long (with ids), wide or a bare column. It is never changed.
        timestamp_column: A column, or several such as year, month and day.
        id_column: The column or columns that tell series apart; an empty list makes the table one series.
        target: The column or columns to forecast, or "all" for every numeric one.
        freq: A pandas frequency, or the step between numeric times.
        text: One string, a dict by id, a table of dated notes, or the name of a column.
        text_column: A column of notes, each known from its row's time.
        dayfirst: Whether 01/02/2024 is in February.
        decimal: The decimal mark of numbers written as text.
        repeats: "mean" or "sum" combines different values at one time, which are otherwise an error.
        resample: "sum", "mean" or "count" makes one value of all the rows in each step of `freq`.
        skip_invalid: Leave out, and list in `skipped`, the ids that cannot be forecast, in place of an error.
        report_unused: Whether to log the columns, and the empty last rows, that play no part; "rows" for only those.
    """
    _check_choice("dayfirst", dayfirst, True, False)
    _check_choice("decimal", decimal, ".", ",")
    _check_choice("repeats", repeats, "mean", "sum")
    _check_choice("resample", resample, "sum", "mean", "count")
    if resample and (freq is None or repeats):
        raise AuroraError("--resample needs --freq, such as D, W or MS, and no --repeats (freq=, repeats= in Python).")
    if resample == "count" and target is not None:
        raise AuroraError("--resample count counts rows, so it takes no target. To add up a column, use sum.")
    frame = as_frame(df)
    if resample == "count":
        frame, target = frame.assign(count=np.where(blank_rows(frame), np.nan, 1)), "count"
    if freq is None and timestamp_column is None and len(frame) <= _FEW_ROWS:
        freq = getattr(getattr(df, "index", None), "freq", None)
    if text is not None and text_column is not None:
        raise AuroraError("Give one source of text: a string, a column or a table of notes.")
    if isinstance(text, str) and text.strip() and (named := matching_columns(frame, text)):
        text, text_column = (text, None) if is_numeric(frame[named[0]]) else (None, named[0])

    skipped: dict[str, str] | None = {} if skip_invalid else None
    frame, times, columns = assign_roles(
        frame, timestamp_column, id_column, target, text_column, dayfirst, bool(resample), skipped
    )
    if resample and times is None:
        raise AuroraError("--resample needs a time column. Name it with --time (timestamp_column= in Python).")
    groups, first_rows, names = group_rows(frame, columns.ids)
    warn_of_lookalikes(names)
    if times is None:
        steps = pd.Series(groups).groupby(groups).cumcount().to_numpy()
        times = Times.naive(steps, Clock("numbers"))
    skipped = skipped or {}
    while True:
        faults = Faults(skip_invalid)
        try:
            for group in [group for group, name in enumerate(names) if name in skipped] if skipped else ():
                faults.add(group, AuroraError(skipped[names[group]]))
            for name in columns.targets if resample and skip_invalid else ():
                for group, row in _first_in_each(groups, np.isinf(_read_cells(frame, name, groups, decimal, faults))):
                    faults.add(group, AuroraError(f"{describe_cell(frame[name].iloc[[row]], [True])} is infinite."))
            faults.check()
            if resample:
                frame, times = resample_rows(frame, times, columns, freq, resample, decimal, skipped)
                (groups, first_rows, names), resample = group_rows(frame, columns.ids), None
            grid, slots, values = _regular(frame, groups, times, names, columns, freq, decimal, repeats, faults)
            break
        except FaultySeries:
            if len(faults.errors) == len(names):
                raise next(iter(faults.errors.values())) from None
        skipped |= {names[group]: str(error) for group, error in faults.errors.items()}
        kept = np.flatnonzero(~np.isin(groups, list(faults.errors)))
        frame, times = frame.iloc[kept], times.take(kept)
        groups, first_rows, names = group_rows(frame, columns.ids)
    for reason in skipped.values():
        logger.info("Skipped: %s", reason)
    if skipped:
        logger.warning("Skipped %s series that cannot be forecast: %s.", f"{len(skipped):,}", listing(skipped, 8))
    starts = np.append(0, np.cumsum(grid.lengths))
    notes = None
    if columns.text is not None:
        notes = collect_notes(groups, grid.utc(groups, grid.positions(groups, times)), frame[columns.text], len(names))
    elif text is not None:
        notes = read_notes(text, names, columns, grid, grid.clock.dayfirst if dayfirst is None else dayfirst, skipped)
    keys = {name: frame[name].array.take(first_rows) for name in columns.ids}
    table = SeriesTable(
        columns, grid, keys, names, starts, values, notes, frame, slots, decimal, skipped if skip_invalid else None
    )
    report(table, report_unused)
    return table


def _regular(
    frame: pd.DataFrame,
    groups: np.ndarray,
    times: Times,
    names: list[str],
    columns: Columns,
    freq: object,
    decimal: str | None,
    repeats: Repeats,
    faults: Faults,
) -> tuple[Grid, np.ndarray, list[np.ndarray]]:
    """The grid, each row's slot in it, and each target's values at every step."""
    grid, slots = place(groups, times, names, freq, len(columns.targets), faults)
    starts = np.append(0, np.cumsum(grid.lengths))
    pairs = np.empty((0, 2), np.int64) if repeats else repeated_hour(groups, times, slots, grid)
    slots[pairs[:, 1]] = -1

    def read_target(name: Hashable) -> np.ndarray:
        def series(group: int) -> str:
            if is_unpivoted(frame[name]):
                return f"Series {names[group]!r}" if columns.ids else "The table"
            return f"Column {name!r} of series {names[group]!r}" if columns.ids else f"Column {name!r}"

        def conflict(one: int, other: int) -> None:
            if groups[one] in faults.errors:
                return
            error = UncombinedRowsError(
                f"{series(groups[one])} has two values at {times.show(one)}: {cells[one]} in row {frame.index[one]} "
                f"and {cells[other]} in row {frame.index[other]}. If these are different series, name their id "
                "columns with --id (id_column= in Python).",
                "To combine two readings, use --repeats mean (repeats=); "
                "to add up transactions, --freq D --resample sum (freq=, resample=).",
            )
            faults.add(groups[one], error)

        cells = _read_cells(frame, name, groups, decimal, faults)
        for group, row in _first_in_each(groups, np.isinf(cells)):
            faults.add(
                group, AuroraError(f"{series(group)} is infinite at {times.show(row)} (row {frame.index[row]}).")
            )
        if len(pairs):
            cells = cells.copy()
            cells[pairs[:, 0]] = pd.DataFrame(cells[pairs]).mean(axis=1)
        values = scatter(cells, slots, starts[-1], repeats, conflict)
        if not (repeats or faults.errors):
            check_merged(cells, slots, values, name)
        blank_missing_codes(values, starts, frame[name])
        for group in np.flatnonzero(np.logical_and.reduceat(np.isnan(values), starts[:-1])).tolist():
            faults.add(group, AuroraError(f"{series(group)} has no values: all are missing."))
        return values

    values = [read_target(name) for name in columns.targets]
    faults.check()
    sales = [
        fill_steps_without_sales(one, slots, grid, name) for one, name in zip(values, columns.targets, strict=True)
    ]
    if (only_sales := np.all(sales, axis=0)).any():
        grid, slots, values = extend_sales(values, slots, groups, grid, only_sales)
    for one in values:
        one.flags.writeable = False
    return grid, slots, values


def _read_cells(
    frame: pd.DataFrame, name: Hashable, groups: np.ndarray, decimal: str | None, faults: Faults
) -> np.ndarray:
    """A column's numbers. A cell that is none is its series' fault."""
    try:
        return read_numbers(frame, name, decimal)
    except InvalidCellsError as error:
        for group, row in _first_in_each(groups, error.where):
            faults.add(group, AuroraError(f"{describe_cell(frame[name].iloc[[row]], [True])} {error.problem}."))
        raise FaultySeries from error


def _first_in_each(groups: np.ndarray, where: np.ndarray) -> list[tuple[int, int]]:
    """Each group that has a row at which `where` is true, with the first such row, in the order of the rows."""
    rows = np.flatnonzero(where)
    return [(groups[row], row) for row in rows[np.sort(np.unique(groups[rows], return_index=True)[1])]]


def _check_choice(name: str, value: object, *choices: object) -> None:
    if value is not None and value not in choices:
        raise AuroraError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
