"""Reading a table whose other columns are covariates, and deciding what kind each of those is."""

import logging
import re
from collections.abc import Hashable, Mapping
from typing import Any, get_args

import pandas as pd

from aurora_jax import keywords
from aurora_jax.errors import AuroraError, UncombinedRowsError
from aurora_jax.inputs import read_series
from aurora_jax.tables import Names, SeriesTable
from aurora_jax.tables.categories import infer_kind
from aurora_jax.tables.cells import find_column, listing, matching_columns
from aurora_jax.tables.columns import as_frame, find_columns, means_every_column
from cora_jax.data.schema import Covariate, Kind, Schema, Timing

logger = logging.getLogger(__name__)


def name_covariates(frame: pd.DataFrame, roles: Mapping[str, Names]) -> dict[Hashable, Covariate]:
    """The covariates by column, from the names that a user gave for each `Timing` and `Kind`."""
    spelling: dict[Hashable, str] = {}

    def choose(choices: Any) -> dict[Hashable, Any]:
        chosen: dict[Hashable, Any] = {}
        for role in get_args(choices):
            names: Any = roles.get(role)
            for name in [] if names is None else names if pd.api.types.is_list_like(names) else [names]:
                column = find_column(frame, name)
                spelling.setdefault(column, str(name))
                if chosen.setdefault(column, role) != role:
                    raise AuroraError(f"{name!r} cannot be both a {chosen[column]} and a {role} covariate.")
        return chosen

    timings, kinds = choose(Timing), choose(Kind)
    return {
        column: Covariate(name, kinds.get(column) or infer_kind(frame[column]), timings.get(column, "past"))
        for column, name in spelling.items()
    }


def read_for_fit(df: pd.DataFrame, roles: Mapping[str, Names], **reading: Any) -> tuple[SeriesTable, list[Covariate]]:
    """A table's series, and its covariates without their statistics."""
    frame = as_frame(df)
    named = name_covariates(frame, roles)
    target, ids = reading.get("target"), reading.get("id_column")
    if isinstance(ids, str) and ids == "item_id" and ids not in frame.columns:
        ids = reading["id_column"] = None
    if named and (target is None or means_every_column(frame, target)):  # A covariate is no candidate for the target.
        kept = {*find_columns(frame, ids), *find_columns(frame, reading.get("timestamp_column"))}
        others = frame.drop(columns=[column for column in named if column not in kept])
        reading["target"] = list(_read(others, **reading).columns.targets)
    table = _read(frame, **reading)

    targets = table.columns.targets
    if both := [column for column in named if column in targets]:
        raise AuroraError(f"{both[0]!r} is a target, so it cannot be a covariate too.")
    check_frequency(table, table.grid.name(0), "the first series")
    if unused := [column for column in table.columns.unused if column not in named]:
        advice = "To use a column, name it as a target, or as a past, future or static covariate."
        logger.warning("Not used: %s. %s", listing(unused, 12), advice)
    return table, list(named.values())


def read_like(df: pd.DataFrame, schema: Schema, **reading: Any) -> SeriesTable:
    """Another table with the columns of a fit. Its time and id columns are inferred if they have other names."""
    frame = as_frame(df)
    needed = [target.name for target in schema.targets] + [covariate.name for covariate in schema.covariates]
    if absent := [name for name in needed if not matching_columns(frame, name)]:
        raise AuroraError(f"The adapter needs the column {absent[0]!r}. The table has {listing(frame.columns)}.")
    recorded: dict[str, Any] = {"freq": schema.frequency} if schema.frequency_given else {}
    for keyword, names in ("timestamp_column", schema.time), ("id_column", schema.ids):
        if names and all(matching_columns(frame, name) for name in names):
            recorded[keyword] = list(names)
    recorded |= keywords.pick(reading, keywords.TABLES) | {"holidays": schema.holidays}
    table = _read(frame, target=[target.name for target in schema.targets], **recorded)
    if schema.cycles and table.grid.clock.kind != "dates":
        raise AuroraError("The adapter was fitted on dated rows and uses the calendar, but this table has no dates.")
    check_frequency(table, schema.frequency, "the table that the adapter was fitted on")
    return table


def check_frequency(table: SeriesTable, frequency: str, owner: str) -> None:
    """Refuse steps of another length. The day on which a week or a month is dated does not matter."""

    def length(name: str) -> str:
        return re.sub(r"(?<=[MQY])[SE]|-[A-Z]{3}$", "", name)

    for group, name in enumerate(table.names):
        if length(own := table.grid.name(group)) != length(frequency):
            subject = f"Series {name!r}" if table.columns.ids else "The table"
            raise AuroraError(f"{subject} has the frequency {own}, but {owner} has {frequency}. An adapter serves one.")


def _read(frame: pd.DataFrame, **reading: Any) -> SeriesTable:
    """Rows are never combined here, since only the user knows whether a covariate adds up or averages."""
    try:
        return read_series(frame, reading | {"report_unused": False})
    except UncombinedRowsError as error:
        advice = "An adapter needs one row for each id and step, so combine rows first where there are more."
        raise AuroraError(f"{error.args[0]} {advice}") from None
