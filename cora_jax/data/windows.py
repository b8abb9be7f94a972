"""Windows of a table: a context and a horizon on either side of a cutoff."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from aurora_jax.tables import SeriesTable
from cora_jax.backbones import Geometry
from cora_jax.data.calendar import phases

Index = Int[np.ndarray, "windows time"]
"""Steps of a table, with -1 for those that may not be seen."""


class Layout(NamedTuple):
    """The table that an adapter reads, and where each of the user's series lies in it: id, target and first step."""

    table: SeriesTable
    group: Int[np.ndarray, " series"]
    target: Int[np.ndarray, " series"]
    offset: Int[np.ndarray, " series"]

    @classmethod
    def of(cls, table: SeriesTable) -> "Layout":
        """The user's table as it is."""
        return cls(table, *np.divmod(np.arange(len(table)), len(table.values)), np.zeros(len(table), int))


@dataclass(frozen=True, eq=False)
class TableWindows:
    """Pairs of an id's number and a cutoff, which is the position of the first step to forecast."""

    table: SeriesTable
    geometry: Geometry
    groups: Int[np.ndarray, " windows"]
    cutoffs: Int[np.ndarray, " windows"]

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: np.ndarray | slice) -> "TableWindows":
        return TableWindows(self.table, self.geometry, self.groups[rows], self.cutoffs[rows])

    def for_backbone(self) -> "TableWindows":
        """The same windows, with the context that the backbone reads."""
        return replace(self, geometry=self.geometry.for_backbone)

    def contexts(self, target: int) -> Float[np.ndarray, "windows context"]:
        """A target's contexts, as a backbone takes them: each with a known value."""
        return or_zeros(self.values(target)[:, : self.geometry.context])

    def index(self, *, future: bool) -> Index:
        """The steps of each context and horizon. Without `future` the horizon's are -1, so nothing can leak from it."""
        offsets = np.arange(-self.geometry.context, self.geometry.horizon)
        positions = self.cutoffs[:, None] + offsets
        starts = self.table.starts[self.groups] + self.geometry.horizon * self.groups
        return np.where((positions >= 0) & (future | (offsets < 0)), starts[:, None] + positions, -1)

    def horizon_steps(self) -> Index:
        """The steps that each window forecasts."""
        return self.index(future=True)[:, self.geometry.context :]

    def covered(self, *, future: bool) -> Bool[np.ndarray, " steps"]:
        """Which of the table's steps lie in some window."""
        starts = extended_starts(self.table, self.geometry.horizon)
        edges = np.zeros(starts[-1] + 1, int)
        np.add.at(edges, starts[self.groups] + np.maximum(self.cutoffs - self.geometry.context, 0), 1)
        np.add.at(edges, starts[self.groups] + self.cutoffs + future * self.geometry.horizon, -1)
        return np.cumsum(edges[:-1]) > 0

    def values(self, target: int) -> Float[np.ndarray, "windows time"]:
        """A target over each context and horizon, with NaN beyond its series."""
        positions = self.cutoffs[:, None] + np.arange(-self.geometry.context, self.geometry.horizon)
        inside = (positions >= 0) & (positions < self.table.grid.lengths[self.groups, None])
        steps = np.where(inside, self.table.starts[self.groups, None] + positions, 0)
        return np.where(inside, self.table.values[target][steps], np.nan)

    def phases(self, cycles: tuple[str, ...]) -> Float[np.ndarray, "windows horizon 3"]:
        """Where each step of the horizon lies in the day, the week and the year."""
        horizon = self.geometry.horizon
        positions = np.add.outer(self.cutoffs, np.arange(horizon)).ravel()
        return phases(self.table, self.groups.repeat(horizon), positions, cycles).reshape(len(self), horizon, -1)


def varies(series: Float[np.ndarray, "*batch time"]) -> Bool[np.ndarray, "*batch"]:
    """Whether each has two different values. One that is constant or missing has no scale."""
    return np.fmax.reduce(series, axis=-1) > np.fmin.reduce(series, axis=-1)


def or_zeros(series: np.ndarray) -> np.ndarray:
    """Fill the rows that are wholly missing with zeros, since a backbone needs a known value in each."""
    return np.where(np.isnan(series).all(axis=1, keepdims=True), 0.0, series)


def extended_starts(table: SeriesTable, horizon: int) -> np.ndarray:
    """Where each id begins in a covariate's cells, which have room for a horizon after each id; and where they end."""
    return table.starts + horizon * np.arange(len(table.starts))
