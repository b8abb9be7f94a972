"""What every forecaster takes and gives, whatever the model behind it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

if TYPE_CHECKING:
    import pandas as pd

DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
TEXT_LIMIT = 4000
"""How many notes are looked back over, and about how many of their characters are read."""


class Event(NamedTuple):
    """Something that multiplies a series for a while.

    Attributes:
        start, end: Its first and last moment on the wall clock or, for a series without dates, as ticks.
        factor: None leaves it to be measured, on this event or on earlier ones of the same `name`.
        noted: Whether it was read from a note.
        spread: The standard deviation of a factor that is only a guess.
    """

    start: "pd.Timestamp | int"
    end: "pd.Timestamp | int"
    factor: float | None = None
    name: str = ""
    noted: bool = False
    spread: float = 0.0


class PassedOver(NamedTuple):
    """A note or an event that does not act, why, and whether the user should be warned."""

    name: str
    reason: str
    warn: bool = True


class Background(NamedTuple):
    """A series' events, and what its text can refer to.

    Attributes:
        target, id: The name of its column, and its id. `ids` are those of its whole table.
        notes: The parts of its text, newest first, each with the tick when it was written if that is known.
        ticks: The times of steps, counted from the first to be forecast.
        dated: Whether ticks are microseconds since 1970 on the wall clock.
        freq: The pandas frequency of a series without times.
    """

    target: str = ""
    id: str = ""
    ids: frozenset[str] = frozenset()
    notes: Sequence[tuple[int | None, str]] = ()
    ticks: Callable[[Int[np.ndarray, " steps"]], Int[np.ndarray, " steps"]] | None = None
    dated: bool = False
    freq: str | None = None
    events: Sequence[Event | PassedOver] = ()


class Dates(NamedTuple):
    """When a series' steps fall.

    Attributes:
        clock: The microseconds since 1970, on the wall clock, of numbered steps. Series of one calendar share it.
        end: The number of the first step to be forecast.
        region: The country or subdivision whose public holidays it follows, such as "DE" or "DE-BY".
    """

    clock: Callable[[Int[np.ndarray, " steps"]], Int[np.ndarray, " steps"]]
    end: int
    region: str | None = None


class CovariateInfo(NamedTuple):
    """What one row of a history's covariates is.

    Attributes:
        codes: For categories, each step's position among `labels`, or NaN for a blank. The row itself holds the
            numbers that a network reads in their place.
        wanted: False for a column that nobody named. Only a model that reads covariates itself takes those.
    """

    name: str
    codes: Float[np.ndarray, " steps"] | None = None
    labels: Sequence[object] = ()
    wanted: bool = True


@dataclass(frozen=True, eq=False)
class History:
    """One regularly spaced series, up to the moment from which it is forecast.

    Attributes:
        values: Oldest first. NaN marks a missing value.
        name: Identifies the series in errors and, with the seed, chooses its noise.
        season: Steps in the main cycle of its frequency (24 for hours, 7 for days, 12 for months, 1 for years), or
            None if the frequency is unknown.
        text: What is known about it in words.
        covariates: Other series on the same steps, which may go on through the horizon. NaN marks what is not known.
        group: Histories with an equal group are channels of one multivariate series. A model that reads several
            channels forecasts them jointly, and any other model one at a time.
        background: Its events, and its name and times, by which `text` is read.
        covariate_info: For each row of `covariates`. By default they are numbers or flags without names.
        dates: With them, recurring days and holidays are allowed for.
    """

    values: Float[np.ndarray, " time"]
    name: str = ""
    season: int | None = None
    text: str | None = None
    covariates: Float[np.ndarray, "covariates steps"] | None = None
    group: Hashable | None = None
    background: Background | None = None
    covariate_info: Sequence[CovariateInfo] = ()
    dates: Dates | None = None

    def label(self, position: int) -> str:
        """What a message calls it: its name or, without one, its position among the histories of a call."""
        return repr(self.name or position)


def latest_notes(newest_first: Iterable[object]) -> dict[str, int]:
    """The distinct texts until they pass `TEXT_LIMIT` characters, each with its first position."""
    found: dict[str, int] = {}
    length = 0
    for position, text in enumerate(map(str, newest_first)):
        if found.setdefault(text, position) == position and (length := length + len(text)) > TEXT_LIMIT:
            break
    return found


class Forecast(NamedTuple):
    """The mean and the requested quantiles of each series, in the data's units."""

    mean: Float[np.ndarray, "series horizon"]
    quantiles: Float[np.ndarray, "series horizon levels"]


class QuantileForecaster(Protocol):
    """Anything that can be backtested."""

    def quantiles(self, histories: Sequence[History], horizon: int, levels: Sequence[float]) -> Forecast:
        """Forecast the `horizon` steps that follow each history."""
        ...
