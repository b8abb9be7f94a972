"""A table's other columns as the covariates of a zero-shot forecast, with only what was known at each cutoff."""

import dataclasses
import functools
import logging
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from aurora_jax.errors import AuroraError
from aurora_jax.history import CovariateInfo, History
from aurora_jax.tables.alignment import Alignment
from aurora_jax.tables.categories import Kind, infer_kind, label_codes, ranks, target_means
from aurora_jax.tables.cells import Names, find_column, find_columns, listing, matching_columns
from aurora_jax.tables.table import SeriesTable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CovariateColumn:
    """One column, laid out by an `Alignment`.

    Attributes:
        cells: Numbers, or the codes of categories.
        future: Whether it is known through the horizon.
        first_seen: For categories, the time at which each first occurs. It is infinite if only the future has it.
        labels: For categories and texts, what each code stands for.
    """

    name: Hashable
    cells: Float[np.ndarray, " steps"]
    future: bool
    first_seen: np.ndarray | None = None
    labels: Sequence[str] = ()


class Covariates:
    """Adds covariates to a table's histories, and marks the targets of one id as a group.

    Categories become numbers as in chronos-forecasting. With one target, each is replaced by the mean of the id's
    earlier targets in that category. With several, it is replaced by its rank.

    Args:
        past: Columns known up to the cutoff. By default, all that have no other role.
        future: Columns known through the horizon. By default, those of `future_df`.
        future_df: The id, the time and the known-future covariates of the `horizon` steps after the table.
        kinds: What some columns hold. That of the others is inferred.

    Example:
        >>> covariates = Covariates(table, 24, future_df=future_df)
        >>> forecaster.quantiles(covariates.histories(), 24, [0.5])
    """

    def __init__(
        self,
        table: SeriesTable,
        horizon: int,
        past: Names = None,
        future: Names = None,
        future_df: pd.DataFrame | None = None,
        kinds: Mapping[Hashable, Kind] | None = None,
    ):
        self.table, self.horizon, self._kinds = table, horizon, kinds or {}
        self._later = None if future_df is None else table.alignment(future_df, horizon)
        self._named = past is not None
        past, future = _roles(table, past, future, self._later)
        self.columns = [self.read(name, name in future) for name in (*past, *future)]
        for role, names in ("Past", past), ("Known-future", future):
            if names:
                logger.info("%s covariates: %s.", role, listing(names, 12))

    @functools.cached_property
    def _own(self) -> Alignment:
        return self.table.alignment(None, self.horizon)

    def histories(self) -> list[History]:
        """Every series, whole."""
        if not self.columns and len(self.table.values) == 1:
            return self.table.histories()
        places = [(series.number, len(series)) for series in self.table]
        return self.add_to(self.table.histories(), places)

    def add_to(self, histories: Sequence[History], places: Sequence[tuple[int, int]]) -> list[History]:
        """The same histories with their covariates, given each one's number in the table and its cutoff.

        A target of the same id that is not among them counts as a past covariate.
        """
        table, targets, asked = self.table, len(self.table.values), set(places)
        arrays: dict[tuple[int, int], dict[str, Any]] = {}
        completed = []
        for history, (number, cutoff) in zip(histories, places, strict=True):
            group = number // targets
            if (group, cutoff) not in arrays:
                others = [one for one in range(group * targets, (group + 1) * targets) if (one, cutoff) not in asked]
                rows = [self._unknown_future(table[one].values[:cutoff]) for one in others]
                infos = [CovariateInfo(str(table[one].target), wanted=False) for one in others]
                start, first = self._own.starts[group], cutoff - len(history.values)
                for column in self.columns:
                    cells = column.cells[start : start + cutoff + self.horizon * column.future]
                    codes = None if column.first_seen is None else cells[first:]
                    rows.append(self._row(column, cells, group, cutoff))
                    infos.append(CovariateInfo(str(column.name), codes, column.labels, column.future or self._named))
                known = {"covariates": np.stack(rows)[:, first:], "covariate_info": infos} if rows else {}
                arrays[group, cutoff] = known
            joint = (group, cutoff) if targets > 1 else None
            completed.append(dataclasses.replace(history, **arrays[group, cutoff], group=joint))
        return completed

    def _unknown_future(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.full(self.horizon, np.nan)])

    def _row(self, column: CovariateColumn, cells: np.ndarray, group: int, cutoff: int) -> Float[np.ndarray, " steps"]:
        """The numbers that a network reads for the cells that were known at a cutoff, through the horizon."""
        if column.first_seen is not None and len(self.table.values) == 1:
            cells = target_means(cells, self.table[group].values[:cutoff])
        elif column.first_seen is not None:
            whole, now = cutoff == self.table.grid.lengths[group], self.table.grid.utc(*np.c_[group, cutoff - 1].T)
            cells = ranks(cells, column.first_seen < np.inf if whole else column.first_seen <= now)
        return cells if column.future else self._unknown_future(cells)

    def read(self, name: Hashable, future: bool) -> CovariateColumn:
        """Any column of the table. If it is known in the `future`, the future table gives its last steps."""
        own, later, column = self._own, self._later if future else None, self.table.frame[name]
        kind, ahead = self._kinds.get(name) or infer_kind(column), own.ahead(self.table.grid.lengths)
        if kind == "number":
            cells = own.numbers(name)
            if later:
                cells[ahead] = later.numbers(name)[ahead]
            return CovariateColumn(name, cells, future)

        codes, labels = label_codes(column, kind)
        cells = own.place(codes, name)
        first_seen = np.full(len(labels), -np.inf if isinstance(column.dtype, pd.CategoricalDtype) else np.inf)
        steps = np.flatnonzero(~np.isnan(cells))
        groups = np.searchsorted(own.starts, steps, side="right") - 1
        np.minimum.at(first_seen, cells[steps].astype(int), self.table.grid.utc(groups, steps - own.starts[groups]))
        if later:
            codes, labels = label_codes(later.frame[find_column(later.frame, name)], kind, labels)
            cells[ahead] = later.place(codes, name)[ahead]
            new = labels[len(first_seen) :]
            first_seen = np.append(first_seen, np.full(len(new), np.inf))
            if kind == "category" and len(new):
                logger.warning("The future's %r has categories that the history lacks: %s.", name, listing(new, 5))
        return CovariateColumn(name, cells, future, first_seen, labels)


def require_future(
    table: SeriesTable, rows: Alignment, cutoffs: np.ndarray, names: Sequence[Hashable], advice: str
) -> None:
    """Refuse rows that lack a known-future covariate, or a step of the horizon after some id's cutoff."""
    if absent := [name for name in names if not matching_columns(rows.frame, name)]:
        raise AuroraError(f"The future table lacks the known-future covariate {absent[0]!r}.")
    if names and not (present := rows.has_row()[rows.ahead(cutoffs)]).all():
        raise AuroraError(
            f"The {rows.horizon} steps to forecast need values of {listing(names)}, but there is no row "
            f"{first_step(table, cutoffs, ~present)}. {advice}"
        )


def first_step(table: SeriesTable, cutoffs: np.ndarray, where: np.ndarray) -> str:
    """Words for the first id and step after its cutoff at which `where` is true."""
    group, step = np.argwhere(where)[0]
    time = table.timestamps(np.array([group]), np.array([cutoffs[group] + step]))[0]
    return f"for {time}{within(table, group)}"


def within(table: SeriesTable, group: int) -> str:
    """Words that name an id in a message, if the table has ids."""
    return f" in series {table.names[group]!r}" if table.columns.ids else ""


def _roles(table: SeriesTable, past: Names, future: Names, later: Alignment | None) -> tuple[list, list]:
    """The past and the known-future columns."""
    free = [name for name in table.columns.unused if name in table.frame.columns]
    behind, ahead = find_columns(table.frame, past), find_columns(table.frame, future)
    if taken := [name for name in (*behind, *ahead) if name not in free or (name in behind and name in ahead)]:
        raise AuroraError(f"Column {taken[0]!r} can be only one of time, id, target, past and known-future covariate.")
    if later and future is None:
        ahead = tuple(name for name in free if name not in behind and matching_columns(later.frame, name))
        others = later.frame.columns.drop(table.columns.time, errors="ignore")
        if strays := [name for name in others if not matching_columns(table.frame, name)]:
            raise AuroraError(
                f"The future table has {listing(strays)}, but the history has no such column. Rename or remove it."
            )
    if later:
        require_future(table, later, table.grid.lengths, ahead, "The future table must have a row for each of them.")
    return [name for name in (free if past is None else behind) if name not in ahead], list(ahead)
