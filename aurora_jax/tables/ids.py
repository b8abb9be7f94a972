"""Ids: which columns tell series apart, and which rows belong to each."""

import functools
import re
import unicodedata
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aurora_jax.errors import AuroraError
from aurora_jax.tables.cells import first_rows, holds_text, is_blank, listing, looks_like, sample, simplify, words
from aurora_jax.tables.dates import holds_dates
from aurora_jax.tables.numbers import is_numeric

_PADDING = " \0\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
_CERTAIN = ("itemid", "uniqueid", "seriesid", "series", "id")
_THINGS = {"series", "item", "sku", "product", "store", "shop", "customer", "region", "country", "city", "ticker"}
_ID_WORDS = _THINGS | {"id", "key", "code", "name", "site", "station", "sensor", "meter", "device", "state", "dept"}
_ID_WORDS |= {"symbol", "group"}


def id_text(value: object) -> str:
    """An id as text, the same for 7, 7.0 and "7"."""
    if type(value) is int:  # the commonest, and so kept quick
        return str(value)
    if isinstance(value, tuple):
        return "/".join(map(id_text, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ").strip(_PADDING).strip()


def group_rows(frame: pd.DataFrame, ids: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's group, numbered by first appearance, and each group's first row and name."""
    columns = {name: frame[name].array for name in ids}
    begins = np.zeros(len(frame), bool)
    begins[:1] = True
    for name, cells in columns.items():
        if len(cells) and not isinstance(cells[0], Hashable):
            raise AuroraError(f"The ids in column {name!r} must be text or numbers.")
        begins[1:] |= _changes(cells)
    runs = np.flatnonzero(begins)  # An id's rows mostly lie together, so only the first of each run is looked up.
    groups = np.zeros(len(runs), np.int64)
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    for name, cells in columns.items():
        codes, distinct = cells.take(runs).factorize()
        texts: dict[str, int] = {}  # Cells that differ only in their type or in spaces are one id.
        values = distinct.astype(object).tolist()
        merged = np.array([texts.setdefault(id_text(value), len(texts)) for value in values], np.int64)
        if codes.min(initial=0) < 0 or "" in texts:
            raise AuroraError(f"Row {frame.index[is_blank(frame[name]).argmax()]} has no id in column {name!r}.")
        codes = merged[codes]
        groups = pd.factorize(groups * len(texts) + codes)[0] if parts else codes
        parts.append((codes, np.array(list(texts), object)))
    first = first_rows(groups)
    names = ["/".join(key) for key in zip(*(spelled[codes[first]] for codes, spelled in parts), strict=True)]
    return groups.repeat(np.diff(runs, append=len(frame))), runs[first], names or [""]


def _changes(cells: pd.api.extensions.ExtensionArray) -> np.ndarray | bool:
    """Which cells differ from the one before, or one answer for all. It is True for a type that is slow to compare."""
    if isinstance(cells, pd.arrays.ArrowStringArray):
        text = pa.array(cells)
        later, earlier = text[1:], text[:-1]
        return not later.equals(earlier) and np.asarray(pc.not_equal(later, earlier).fill_null(True))
    numbers = isinstance(cells, pd.arrays.NumpyExtensionArray) and cells.dtype.kind != "O"
    if numbers or isinstance(cells, pd.Categorical):
        plain = np.asarray(cells) if numbers else cells.codes
        return plain[1:] != plain[:-1]
    return True


def infer_ids(
    frame: pd.DataFrame, free: Sequence[Hashable], ticks: np.ndarray | None, events: bool
) -> tuple[Hashable, ...]:
    """The columns that tell series apart: one with a standard name, or else those that explain repeated times.

    With `events`, rows may be transactions, whose times also repeat by chance.
    """

    @functools.cache
    def codes(name: Hashable) -> np.ndarray:
        """A column's cells, or with None the times, numbered by first appearance."""
        return pd.factorize(ticks if name is None else frame[name], use_na_sentinel=False)[0]

    @functools.cache
    def repeats(*names: Hashable) -> int:
        """How many rows repeat an earlier row in their time and in these columns."""
        key = codes(None)
        for name in names:
            key = (pd.factorize(key)[0] if name != names[0] else key) * (codes(name).max() + 1) + codes(name)
        return int(np.count_nonzero(np.diff(np.sort(key)) == 0))

    def fewest(names: list[Hashable]) -> list[Hashable]:
        """Those of `names` that are needed to explain the repeated times; none if together they do not."""
        if (left := repeats(*names)) > 0.25 * repeats():
            return []
        for name in names[::-1]:
            if repeats(*(others := [other for other in names if other != name])) == left:
                names = others
        return names

    if "row_labels" in frame.attrs:  # Time ran across the header, so each row was a series.
        keys = [name for name in frame.attrs["row_labels"] if name in free]
        return tuple(fewest(keys) or keys[:1]) if ticks is not None else ()
    for standard in _CERTAIN:
        for name in (name for name in free if simplify(name) == standard and _can_be_id(frame[name])):
            row_number = standard == "id" and len(frame) > 1 and frame[name].is_unique
            measured = standard == "series" and is_numeric(frame[name]) and len(free) == 1
            if not row_number and not measured:
                return (name,)
    if ticks is not None and not repeats():  # Any series follow one another in time.
        things = [name for name in free if simplify(name).removesuffix("id") in _THINGS and _can_be_id(frame[name])]
        return tuple(name for name in things if _in_blocks(frame[name].iloc[np.argsort(ticks)], named=False))[:1]

    free = [name for name in free if _can_be_id(frame[name])]
    labels = [name for name in free if _is_label(frame[name])]
    if ticks is None:
        labels = [name for name in labels if _in_blocks(frame[name], named=bool(words(name) & _ID_WORDS))]
        return tuple(labels) if len(labels) == 1 else ()
    named = [name for name in labels if words(name) & _ID_WORDS and 2 * codes(name).max() <= len(frame)]
    if repeats() < 0.1 * len(frame):  # Series that hardly overlap, or stray repeats in one.
        return tuple(name for name in named if not events and repeats(name) == 0)[:1]
    most = np.bincount(codes(None)).max()
    whole = [name for name in free if name not in labels and looks_like(frame[name], r"\d+(\.0)?")]
    for pool in (labels, labels + whole[: len(free) - len(labels) - 1]):
        pool = [name for name in pool if name in named or 0 < codes(name).max() < 2 * most]
        if events and repeats(*pool) > 0.001 * len(frame):
            continue
        pool.sort(key=lambda name: name not in named)
        alone = [name for name in pool if fewest([name])]
        alone = [name for name in alone if name in named] or alone
        if any((codes(name) != codes(alone[0])).any() for name in alone[1:]):
            raise AuroraError(f"The id could be any of {listing(alone)}. Choose with --id (id_column= in Python).")
        if chosen := alone[:1] or fewest(pool):
            return tuple(name for name in free if name in chosen)
    return ()


def _can_be_id(column: pd.Series) -> bool:
    kinds = set(map(type, column.iloc[:300])) if column.dtype.kind == "O" and column.dtype != "string" else ()
    return any(sample(column)) and all(issubclass(kind, Hashable) for kind in kinds)


def _is_label(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if is_numeric(column):
        if any(re.search(r"\d[.,]\d*[1-9]", cell) for cell in sample(column)):
            return False
        return bool(words(column.name) & _ID_WORDS) or any(re.fullmatch(r"0\d+", cell) for cell in sample(column))
    return holds_text(column) and not holds_dates(column)


def _in_blocks(column: pd.Series, named: bool) -> bool:
    """Whether each value has several rows, which lie together unless the column is `named` as an id."""
    codes, distinct = pd.factorize(column)
    return len(distinct) > 1 and 2 * len(distinct) <= len(codes) and (named or bool((np.diff(codes) >= 0).all()))
