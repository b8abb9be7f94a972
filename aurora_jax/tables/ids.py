"""Ids: which columns tell series apart, and which rows belong to each."""

import logging
import unicodedata
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables.cells import (
    MISSING,
    first_rows,
    holds_text,
    is_blank,
    listing,
    looks_like,
    sample,
    simplify,
    words,
)
from aurora_jax.tables.dates import holds_dates
from aurora_jax.tables.numbers import is_numeric

logger = logging.getLogger(__name__)

_CERTAIN = ("itemid", "uniqueid", "seriesid", "series", "id")
_THINGS = {"series", "item", "sku", "product", "store", "shop", "customer", "region", "country", "city", "ticker"}
_ID_WORDS = _THINGS | {"id", "key", "code", "name", "site", "station", "sensor", "meter", "device", "state", "dept"}
_ID_WORDS |= {"symbol", "group"}


def id_text(value: object) -> str:
    """An id as text, the same for 7, 7.0 and "7"."""
    if isinstance(value, tuple):
        return "/".join(map(id_text, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ").strip()


def group_rows(frame: pd.DataFrame, ids: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's group, numbered by first appearance, and each group's first row and name."""
    begins = np.zeros(len(frame), bool)
    begins[:1] = True
    for name in ids:
        cells = frame[name].array
        if len(cells) and not isinstance(cells[0], Hashable):
            raise AuroraError(f"The ids in column {name!r} must be text or numbers.")
        begins[1:] |= _changes(cells)
    runs = np.flatnonzero(begins)  # An id's rows mostly lie together, so only the first of each run is looked up.
    groups = np.zeros(len(runs), np.int64)
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    for name in ids:
        codes, distinct = pd.factorize(frame[name].take(runs))
        merged, texts = pd.factorize(np.array([id_text(value) for value in distinct.tolist()], object))
        if codes.min(initial=0) < 0 or "" in texts:
            raise AuroraError(f"Row {frame.index[is_blank(frame[name]).argmax()]} has no id in column {name!r}.")
        codes = merged[codes] if len(texts) < len(merged) else codes
        groups = pd.factorize(groups * len(texts) + codes)[0] if parts else codes
        parts.append((codes, texts))
    first = first_rows(groups)
    names = ["/".join(key) for key in zip(*(texts[codes[first]] for codes, texts in parts), strict=True)]
    return groups.repeat(np.append(runs[1:], len(frame)) - runs), runs[first], names or [""]


def _changes(cells: pd.api.extensions.ExtensionArray) -> np.ndarray | bool:
    """Which cells may differ from the one before."""
    if isinstance(cells, pd.arrays.ArrowStringArray):
        return pd.array(cells[1:] != cells[:-1], copy=False).to_numpy(bool, na_value=True)
    numbers = isinstance(cells, pd.arrays.NumpyExtensionArray) and cells.dtype.kind != "O"
    if numbers or isinstance(cells, pd.Categorical):
        plain = np.asarray(cells) if numbers else cells.codes
        return plain[1:] != plain[:-1]
    return True


def warn_of_lookalikes(names: Sequence[str]) -> None:
    """Point out ids that may be one id typed in two ways."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if other != name:
            logger.warning("The ids %r and %r are spelled differently, so they are separate series.", other, name)
            return


def infer_ids(
    frame: pd.DataFrame, free: Sequence[Hashable], ticks: np.ndarray | None, events: bool
) -> tuple[Hashable, ...]:
    """The columns that tell series apart: one with a standard name, or else those that explain repeated times.

    With `events`, rows may be transactions, whose times also repeat by chance.
    """
    if "row_labels" in frame.attrs:  # Time ran across the header, so each row was a series.
        keys = [name for name in frame.attrs["row_labels"] if name in free]
        return tuple(_fewest(frame, keys, ticks) or keys[:1]) if ticks is not None else ()
    for standard in _CERTAIN:
        for name in (name for name in free if simplify(name) == standard and _can_be_id(frame[name])):
            row_number = standard == "id" and len(frame) > 1 and frame[name].is_unique
            measured = standard == "series" and is_numeric(frame[name]) and len(free) == 1
            if not row_number and not measured:
                return (name,)
    if ticks is not None and pd.Index(ticks).is_unique:  # Any series follow one another in time.
        things = [name for name in free if simplify(name).removesuffix("id") in _THINGS and _can_be_id(frame[name])]
        return tuple(name for name in things if _in_blocks(frame[name].iloc[np.argsort(ticks)], named=False))[:1]

    free = [name for name in free if _can_be_id(frame[name])]
    labels = [name for name in free if _is_label(frame[name])]
    if ticks is None:
        labels = [name for name in labels if _in_blocks(frame[name], named=bool(words(name) & _ID_WORDS))]
        return tuple(labels) if len(labels) == 1 else ()
    most = int(np.bincount(pd.factorize(ticks)[0]).max())
    named = [name for name in labels if words(name) & _ID_WORDS and 2 * frame[name].nunique() <= len(frame) + 2]
    if _repeats(frame, [], ticks) < 0.1 * len(frame):  # Series that hardly overlap, or stray repeats in one.
        return tuple(name for name in named if not events and _repeats(frame, [name], ticks) == 0)[:1]
    whole = [name for name in free if name not in labels and looks_like(frame[name], r"\d+(\.0)?")]
    for pool in (labels, labels + whole[: len(free) - len(labels) - 1]):
        pool = [name for name in pool if name in named or 1 < frame[name].nunique() <= 2 * most]
        if events and _repeats(frame, pool, ticks) > 0.001 * len(frame):
            continue
        pool.sort(key=lambda name: name not in named)
        alone = [name for name in pool if _fewest(frame, [name], ticks)]
        alone = [name for name in alone if name in named] or alone
        if len({pd.factorize(frame[name])[0].tobytes() for name in alone}) > 1:
            raise AuroraError(f"The id could be any of {listing(alone)}. Choose with --id (id_column= in Python).")
        if chosen := alone[:1] or _fewest(frame, pool, ticks):
            return tuple(name for name in free if name in chosen)
    return ()


def _fewest(frame: pd.DataFrame, names: list[Hashable], ticks: np.ndarray) -> list[Hashable]:
    """The columns among `names` that are needed to explain the repeated times; none if together they do not."""
    left = _repeats(frame, names, ticks)
    if left > 0.25 * _repeats(frame, [], ticks):
        return []
    for name in names[::-1]:
        if _repeats(frame, others := [other for other in names if other != name], ticks) == left:
            names = others
    return names


def _repeats(frame: pd.DataFrame, names: list[Hashable], ticks: np.ndarray) -> int:
    key = pd.factorize(ticks)[0]
    for name in names:
        codes, distinct = pd.factorize(frame[name], use_na_sentinel=False)
        key = pd.factorize(key * len(distinct) + codes)[0]
    return len(key) - int(key.max()) - 1


def _can_be_id(column: pd.Series) -> bool:
    cells = column.iloc[:300].tolist()
    filled = any(str(cell).strip().lower() not in MISSING for cell in cells) or len(sample(column)) > 0
    return filled and all(issubclass(kind, Hashable) for kind in set(map(type, cells)))


def _is_label(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if is_numeric(column):
        cells = sample(column)
        fractions, padded = cells.str.contains(r"\d[.,]\d*[1-9]").any(), cells.str.fullmatch(r"0\d+").any()
        return not fractions and bool(padded or words(column.name) & _ID_WORDS)
    return holds_text(column) and not holds_dates(column)


def _in_blocks(column: pd.Series, named: bool) -> bool:
    codes, distinct = pd.factorize(column)
    return len(distinct) > 1 and 2 * len(distinct) <= len(codes) and (named or bool((np.diff(codes) >= 0).all()))
