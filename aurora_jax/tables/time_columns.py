"""Finds a table's time, which may be one column or several, such as year, month and day."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables.cells import (
    TEXT,
    Names,
    as_text,
    find_columns,
    holds_text,
    is_blank,
    listing,
    looks_like,
    sample,
    simplify,
    words,
)
from aurora_jax.tables.date_formats import FISCAL_YEAR, month_number
from aurora_jax.tables.dates import DATE_WORDS, YEAR_WORDS, holds_dates, read_times
from aurora_jax.tables.numbers import is_numeric

DATE_NAMES = {"timestamp", "datetime", "date", "ds", "time", "datum", "fecha"}
TIME_OF_DAY = r"(?i)\d\d?:\d\d[\d:.]*\s?([ap]m)?"
YEAR_NAMES = YEAR_WORDS | {"fiscalyear", "financialyear", "fy"}
_STEP_NAMES = {"t", "step", "timestep", "timeidx", "timeindex", "period", "quarter", "hour", "minute", "second"}
_PARTS = {
    name: part
    for part, names in {
        "year": YEAR_NAMES,
        "quarter": ("quarter", "qtr", "quartal", "trimestre"),
        "month": ("month", "monat", "mois", "mes", "mese", "maand"),
        "week": ("week", "wk", "woche", "semaine", "semana"),
        "day": ("day", "dy", "tag", "jour", "dia", "giorno", "dag"),
        "hour": ("hour", "hr", "hourending", "hourofday", "stunde", "heure", "hora"),
        "minute": ("minute",),
        "second": ("second",),
    }.items()
    for name in names
}
_SEQUENCES = (("month", "day", "hour", "minute", "second"), ("week",), ("quarter",))


def find_time(frame: pd.DataFrame, named: Names, taken: set[Hashable]) -> tuple[Hashable, ...]:
    """The columns that together give each row's time; none if rows are simply in order."""
    free = [name for name in frame.columns if name not in taken]
    if named is not None:
        given = find_columns(frame, named)
        return _with_time_of_day(frame, given[0], free) if len(given) == 1 else given
    if "timestamp" in free and not looks_like(frame["timestamp"], TIME_OF_DAY):
        return _with_time_of_day(frame, "timestamp", free)

    dated = [name for name in free if holds_dates(frame[name]) and not _spans_years(frame[name])]
    days = [name for name in dated if not looks_like(frame[name], TIME_OF_DAY)]
    if days:
        return _with_time_of_day(frame, _best(frame, days), free)
    usable = [name for name in free if any(sample(frame[name]))]
    for name in usable:
        if simplify(name) in DATE_NAMES - {"time"}:
            return _with_time_of_day(frame, name, free)
    parts = {_PARTS.get(simplify(name)): name for name in usable}
    if "day" in parts and not is_numeric(frame[parts["day"]]):  # A weekday's name, or a tag.
        del parts["day"]
    if "year" in parts:
        periods = [name for name in usable if _names_periods(frame[name])]
        if periods and not parts.keys() & {"month", "week", "quarter"}:
            parts["month"] = periods[0]
        used = next((run for run in _SEQUENCES if run[0] in parts), ())
        length = next((n for n, part in enumerate(used) if part not in parts), len(used))
        return tuple(parts[part] for part in ("year", *used[:length]))
    if dated:
        return (_best(frame, dated),)

    labelled = [name for name in usable if simplify(name) in _STEP_NAMES | DATE_WORDS | {"time", "ts", "epoch"}]
    steps = labelled or [name for name in usable if words(name) & {"date", "timestamp", "year"}]
    steps = steps or [name for name in usable if "time" in words(name) and _runs_in_order(frame[name])]
    steps = [name for name in steps if is_numeric(frame[name]) and (len(usable) > 1 or taken)]
    # Times in a spelling that cannot be read must be an error: the rows may not be in order.
    steps = steps or [name for name in usable if _may_spell_times(frame[name], named=name in labelled)]
    steps = [name for name in steps if simplify(name) not in _PARTS or not _wraps_round(frame[name])]
    if not steps and len(usable) + len(taken) > 1 and usable[:1] == ["column 1"] and _ascends(frame["column 1"]):
        return ("column 1",)
    return _only_one(steps)


def _may_spell_times(column: pd.Series, named: bool) -> bool:
    """Whether a column of text holds something like times. If it is `named` as a time, a few digits are enough."""
    pattern = r"(?i).*\d\d.*|[^qh].*\d|\d.*" if named else r".{0,30}\d\d:\d\d.{0,30}"
    return holds_text(column) and not is_numeric(column) and looks_like(column, pattern)


def _only_one(names: list[Hashable]) -> tuple[Hashable, ...]:
    if len(names) > 1:
        raise AuroraError(f"The time could be any of {listing(names)}. Choose with --time (timestamp_column=).")
    return tuple(names)


def is_time_name(name: Hashable) -> bool:
    """Whether a column's name is a usual one for a time or a part of one."""
    return simplify(name) in DATE_NAMES | _STEP_NAMES | _PARTS.keys()


def time_cells(frame: pd.DataFrame, names: tuple[Hashable, ...]) -> pd.Series:
    """One column that spells each row's time."""
    if len(names) == 1:
        return frame[names[0]]
    first, *rest = (as_text(frame[name]).str.replace(r"\.0$", "", regex=True) for name in names)
    if _PARTS.get(simplify(names[0])) == "year":
        marks = {"quarter": [" Q"], "week": [" W"]}.get(_PARTS.get(simplify(names[1]), ""), ["-", "-", " ", ":", ":"])
        if marks[0] == "-":
            first = calendar_years(first, rest[0])
        else:
            rest[0] = rest[0].str.replace(r"^\D+", "", regex=True)
    else:
        first, marks = first.str.replace(r"[T ]00:00:00$", "", regex=True), [" ", ":", ":"]
        if len(rest) == 1 and rest[0].str.fullmatch(r"\d{3,4}").any():  # 930 for 9:30.
            rest[0] = rest[0].str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", r"\1:\2", regex=True)
    text = first
    for mark, part in zip(marks, rest, strict=False):
        text = text + mark + (part.str.zfill(2) if mark == ":" else part)
    if marks[min(len(rest), len(marks)) - 1] == " ":
        text = text.mask(~rest[-1].str.contains(":"), text + ":00")
    return text.mask(first == "", "").rename(" + ".join(map(str, names)))


def _spans_years(column: pd.Series) -> bool:
    """Whether a column holds fiscal years such as 2010/11, which could be mistaken for November 2010."""
    return simplify(column.name) in YEAR_NAMES and looks_like(column, FISCAL_YEAR) and column.duplicated().any()


def _with_time_of_day(frame: pd.DataFrame, date: Hashable, free: list[Hashable]) -> tuple[Hashable, ...]:
    """The date column, and the column of times or hours that completes it."""
    others = [name for name in free if name != date]
    times = [name for name in others if looks_like(frame[name], TIME_OF_DAY)]
    hours = [name for name in others if _PARTS.get(simplify(name)) == "hour"]
    hours = [name for name in hours if looks_like(frame[name], r"([01]?\d|2[0-4])(\.0)?")]
    packed = [name for name in others if simplify(name) == "time" and looks_like(frame[name], r"0|\d{0,2}[0-5]?[05]")]
    hours = hours or (packed if packed and frame[date].duplicated().any() else [])
    extra = [name for name in times if simplify(name) in ("time", "zeit", "uhrzeit")] or times or hours
    timed = (re.search(r"[1-9]\d?:\d\d|:[1-9]|:0[1-9]|^-?\d{1,4}$", cell) for cell in sample(frame[date]))
    if len(extra) != 1 or any(timed):
        return (date,)  # Nothing completes it, or it has times already, or it counts steps.
    if simplify(extra[0]) != "time" and not frame[date].duplicated().any():
        return (date,)  # A fact about each day, such as the time of sunrise.
    minutes = [name for name in others if simplify(name) == "minute" and extra == hours]
    return date, extra[0], *minutes[:1]


def _names_periods(column: pd.Series) -> bool:
    """Whether the cells are parts of a year, such as Jan, M01 or Q1."""
    cells = set(sample(column))
    named = simplify(column.name) == "period" and all(re.fullmatch(r"(?i)[mqhw]\d\d?", cell) for cell in cells)
    return named or (len(cells) > 1 and all(map(month_number, cells)))


def _numbers(column: pd.Series) -> np.ndarray:
    """The numbers in a column's first cells, without any word before them."""
    text = as_text(column.iloc[:1000]).str.replace(r"^[^\d-]+", "", regex=True)
    return pd.to_numeric(text, errors="coerce").dropna().to_numpy(float)


def _runs_in_order(column: pd.Series) -> bool:
    """Whether numbers can be times rather than durations: they mostly run one way, or are as large as Unix times."""
    changes = np.diff(values := _numbers(column))
    return bool((values >= 6e8).all() or min((changes > 0).sum(), (changes < 0).sum()) <= len(values) / 4)


def _best(frame: pd.DataFrame, names: list[Hashable]) -> Hashable:
    """Of several columns of dates, the one with a plain name, or the finest, or the first of equal ones."""
    plain = [name for name in names if simplify(name) in DATE_NAMES | {"ts"}]
    names = plain or names
    if len(names) == 1:
        return names[0]
    rows = frame[~np.any([is_blank(frame[name]) for name in names], axis=0)]
    counts = {name: rows[name].nunique() for name in names}
    finest = [name for name in names if counts[name] == max(counts.values())] if plain else names
    if len(finest) > 1 and (rows.empty or len({read_times(rows[name]).utc.tobytes() for name in finest}) > 1):
        return _only_one(names)[0]
    return finest[0]


def _wraps_round(column: pd.Series) -> bool:
    """Whether a count starts again partway, as the months 7 to 12 and 1 to 6 do. The rows' order is then the time."""
    values = _numbers(column)
    jumps = np.flatnonzero(np.diff(values) != 1)
    return len(jumps) == 1 and values[jumps[0] + 1] <= 1 < values[0] > values[-1] and values[jumps[0]] >= 4


def _ascends(column: pd.Series) -> bool:
    values = pd.to_numeric(as_text(column)[~is_blank(column)], errors="coerce")
    return len(values) > 1 and bool((values % 1 == 0).fillna(False).all() and (values.diff().dropna() > 0).all())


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
        raise fiscal_year_error(years)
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


def fiscal_year_error(years: pd.Series) -> AuroraError:
    """The error for months whose calendar year cannot be told."""
    return AuroraError(
        f"Column {years.name!r} holds fiscal years, such as {years.iloc[0]!r}, which leave the calendar year of each "
        "month open. Write them as in 2023/24 in a column beside the named months, in order, or give full dates."
    )
