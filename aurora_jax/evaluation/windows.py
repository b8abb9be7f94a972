"""Cutting series into the past that a forecaster sees and the future that it is scored on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from aurora_jax.errors import AuroraError
from aurora_jax.evaluation.datasets import Channel
from aurora_jax.history import History
from aurora_jax.tables import Series

logger = logging.getLogger(__name__)


WindowSource = Series | Channel
"""A whole series, of a table or of a benchmark, from which a context can be cut at any step."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Window(History):
    """A history that says where it was cut, so that a forecaster can look up its covariates.

    Attributes:
        series: The position of its series among those being scored.
        cutoff: The position, in that series, of the first step to forecast.
    """

    series: int
    cutoff: int

    def label(self, position: int) -> str:
        return super().label(self.series)


def cut(sources: Sequence[WindowSource], series: int, cutoff: int, length: int | None) -> Window:
    """What was known of one series at a cutoff."""
    past = sources[series].history(cutoff, length)
    return Window(**vars(past), series=series, cutoff=cutoff)


def rolling_cutoffs(
    values: Float[np.ndarray, " time"], horizon: int, stride: int, windows: int | None
) -> Int[np.ndarray, " windows"]:
    """Ascending cutoffs, `stride` apart, the last of whose windows ends on the last observed value.

    Each has two observed values before it. Unless a number of windows is asked for, there are at most 20, and all but
    the last lie in the later half of the series.
    """
    observed = np.flatnonzero(~np.isnan(values))
    if len(observed) < 3:
        return np.zeros(0, int)
    last, earliest = int(observed[-1]) + 1 - horizon, int(observed[1]) + 1
    if windows is None:
        windows, earliest = 20, max(earliest, min(last, int(observed[len(observed) // 2])))
    return np.array(range(last, earliest - 1, -stride)[:windows][::-1], int)


def unseen_cutoffs(
    candidates: Sequence[Int[np.ndarray, " _"]], trained: Sequence[int], validated: Sequence[int]
) -> list[Int[np.ndarray, " _"]]:
    """The cutoffs after a fit's training and validation rows or, if there are none, after its training rows alone."""
    strict, lenient = (
        [own[own >= limit] for own, limit in zip(candidates, limits, strict=True)] for limits in (validated, trained)
    )
    chosen = strict if any(map(len, strict)) else lenient
    if not any(map(len, chosen)):
        raise AuroraError(
            "No window lies after the rows that the model was trained on. Add later rows, or shorten the horizon. "
            "To score other windows all the same, give cutoffs= in Python."
        )
    if chosen is lenient:
        logger.warning(
            "The table has no window after the rows of the fit, so its validation rows are scored. They chose when "
            "to stop and, in an adapter, the width of the intervals, so they flatter the model. For a strict test, fit "
            "on earlier rows only."
        )
    if dropped := sum(map(len, candidates)) - sum(map(len, chosen)):
        logger.warning("Leaving out windows whose rows the model has learned from (%s).", f"{dropped:,}")
    return chosen
