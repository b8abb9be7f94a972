"""Fiscal years, which need not start in January."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables.cells import TEXT
from aurora_jax.tables.spelling import FISCAL_YEAR, month_number


def fiscal_years(cells: pd.Series) -> np.ndarray | None:
    """The years in FY2024 or FY24, or the first of each pair in 2023/24. A lone 2008-09 is a month."""
    if cells.str.fullmatch(r"(?i)fy ?(\d\d){1,2}").all():
        return named_years(cells)
    if len(cells) > 1 and cells.str.fullmatch(r"(?i)(fy ?)?\d{4}[-/](\d\d){1,2}").all():
        years, ends = cells.str.extract(r"(\d+)\D(\d+)").to_numpy(np.int64).T
        return years if ((ends - years) % 100 == 1).all() else None
    return None


def named_years(labels: Iterable[str]) -> np.ndarray:
    """The first year in each label that has one, such as FY24, 2023/24 or 2023 Total."""
    found = (re.search(r"(?i)\d{4}|(?<=fy) ?\d\d(?!\d)", label) for label in labels)
    years = np.array([int(match[0]) for match in found if match], np.int64)
    return years + np.select([years < 69, years < 100], [2000, 1900])


def passes_new_year(months: Iterable[int]) -> bool:
    """Whether the months of one year run, forward or back and with small gaps, across the turn of the calendar."""
    steps = np.diff(list(months))
    return any((own % 12 <= 3).all() and (own < 0).any() for own in (steps, -steps))


def calendar_years(years: pd.Series, months: pd.Series) -> pd.Series:
    """The calendar year of each month. Under 2023/24, the order of the rows shows which months fall in 2024."""
    codes, names = pd.factorize(months)
    number = np.array([int(name) if name.isdecimal() else month_number(name) or 0 for name in names])[codes]
    pairs = pd.DataFrame({"year": years.to_numpy(), "month": number})
    pairs = pairs[(years != "").to_numpy(bool) & (number > 0)].drop_duplicates()
    start = _first_month([own.to_numpy() for _, own in pairs.groupby("year")["month"]])
    spans = years.str.fullmatch(FISCAL_YEAR) & years.str.contains("[-/]")
    if start == 1 and not spans.any():
        return years
    if start == 1 or not (spans | (years == "")).all():
        raise AuroraError(
            f"Column {years.name!r} holds fiscal years, such as {pairs['year'].iloc[0]!r}, which leave the calendar "
            "year of each month open. Write them as in 2023/24, with named months in order, or give full dates."
        )
    first = pd.to_numeric(years.str.extract(r"(\d{4})")[0]).astype("Int64")
    return (first + (number < start)).astype(TEXT).fillna("")


def _first_month(years: list[np.ndarray]) -> int:
    """The month with which years begin, if they run on from December to January, and otherwise 1."""
    for step in 1, -1:
        runs = [months[::step] for months in years]
        if all((np.diff(run) % 12 == 1).all() for run in runs) and any((np.diff(run) < 0).any() for run in runs):
            firsts = {int(run[0]) for run in runs[1:]}  # The earliest year may be incomplete.
            if len(firsts) == 1:
                return firsts.pop()
    return 1
