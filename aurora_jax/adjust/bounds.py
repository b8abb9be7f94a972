"""Bounds on a forecast: the user's, or else a floor and a ceiling that the history shows."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from aurora_jax.adjust.protocol import Finding, Forecasting, Outputs
from aurora_jax.errors import AuroraError
from aurora_jax.history import DECILES, History
from aurora_jax.inference.arrays import spans

Limits = tuple[float | None, float | None]

_LEAST_VISITS = 3
_ADVICE = "Say what is possible with bounds=(0, None) or bounds=(None, None) (--bounds)."
_HELD = f"The forecast heads below zero, and is held there since the history was never negative. {_ADVICE}"
_RELEASED = f"The forecast falls below zero, though the history never did. {_ADVICE}"


@dataclass(frozen=True)
class Bounds:
    """Holds forecasts within `limits`, where None means no limit on that side. Without them, each history decides.

    A history that was never negative gets a floor at zero. It is firm for whole numbers, and once zero was reached.
    Otherwise it gives way from the first step at which nine tenths of the forecast lie below it. A history that piles
    up at its maximum gets that as a ceiling.
    """

    limits: Limits | None = None
    allow_negative: bool = False
    find_ceilings: bool = True

    def __post_init__(self) -> None:
        limits = [None, None] if self.limits is None else list(self.limits) if np.iterable(self.limits) else []
        given = [one for one in limits if one is not None]
        valid = len(limits) == 2 and all(isinstance(one, numbers.Real) and not math.isnan(one) for one in given)
        if not valid or given != sorted(given) or limits[0] == math.inf or limits[1] == -math.inf:
            raise AuroraError(
                f"bounds must be (low, high), in that order and with None for no limit, not {self.limits!r}."
            )

    def __call__(self, histories: Sequence[History], horizon: int, forecast: Forecasting) -> Outputs:
        outputs, findings = forecast(histories), list[Finding]()
        unclipped = {one.series: outputs.median(one.series).copy() for one in outputs.findings if one.contributions}
        limits = np.empty((2, len(histories), 1, horizon))
        limits[0], limits[1] = -np.inf, np.inf
        for side, limit in enumerate(self.limits or ()):
            limits[side] = limits[side] if limit is None else limit
        for rows in spans(len(histories)):
            block, (low, high) = dataclasses.replace(outputs, values=outputs.values[rows]), limits[:, rows]
            if self.limits is None:
                pasts = [history.values for history in histories[rows]]
                if self.find_ceilings:
                    high[:] = ceilings(pasts)[:, None, None]
                if not self.allow_negative:
                    findings += [
                        Finding(rows.start + row, "bounds", warning=why) for row, why in _floor(low, pasts, block)
                    ]
            _clip(block, low, high)
        for row, before in unclipped.items():  # What is cut off an effect is not the baseline's doing.
            if (moved := outputs.median(row) - before).any():
                findings.append(Finding(row, "bounds", contributions={"bounds": moved}))
        return dataclasses.replace(outputs, findings=[*outputs.findings, *findings], limits=(limits[0], limits[1]))


def ceilings(pasts: Sequence[Float[np.ndarray, " time"]]) -> Float[np.ndarray, " series"]:
    """Each history's maximum if its values pile up there, as a capacity makes them do, and otherwise infinity."""
    joined, lengths = np.concatenate(pasts), np.array([len(past) for past in pasts])
    starts = lengths.cumsum() - lengths
    highest = np.fmax.reduceat(joined, starts)
    at_highest = joined == highest.repeat(lengths)
    returns = np.flatnonzero(at_highest[1:] > at_highest[:-1]) + 1
    piled = np.diff(np.searchsorted(returns, [*starts, len(joined)])) >= _LEAST_VISITS
    for row in np.flatnonzero(piled).tolist():
        # In a tail that thins out, the largest value is at most half as common as the next. Three deviations more
        # than that share are no accident.
        below = pasts[row][pasts[row] < highest[row]]
        top, following = (
            np.count_nonzero(pasts[row] == highest[row]),
            np.count_nonzero(below == below.max(initial=-np.inf)),
        )
        piled[row] = 2 * top - following > 3 * math.sqrt(2 * (top + following))
    return np.where(piled, highest, np.inf)


def _floor(
    low: Float[np.ndarray, "series 1 horizon"], pasts: Sequence[np.ndarray], outputs: Outputs
) -> list[tuple[int, str]]:
    """Set the floors in `low`. Returns the rows whose floor is a guess that changes the median, each with a warning."""
    joined, starts = np.concatenate(pasts), np.cumsum([0, *map(len, pasts[:-1])])
    never_negative, warnings = np.fmin.reduceat(joined, starts) >= 0, []
    low[never_negative] = 0
    for row in np.flatnonzero(never_negative & _below_zero(outputs, 0.5).any(axis=1)).tolist():
        past = pasts[row]
        if (past[:-1] == 0).any():
            continue
        released = np.logical_or.accumulate(_below_zero(outputs, 0.9, row)) & (past % 1 > 0).any()
        low[row, 0, released] = -np.inf
        warnings.append((row, _RELEASED if released.any() else _HELD))
    return warnings


def _below_zero(outputs: Outputs, share: float, rows: int | slice = slice(None)) -> Bool[np.ndarray, "*series horizon"]:
    """The steps at which at least this share of the forecast is negative."""
    values = outputs.values[rows]
    return (values < 0).mean(axis=-2) >= share if outputs.levels is None else values[..., outputs.at([share])[0], :] < 0


def _clip(outputs: Outputs, low: np.ndarray, high: np.ndarray) -> None:
    """Clip in place. The mean moves as far as the deciles' average does, but not past it.

    A mean that lies beyond that average is of a skewed forecast, whose network already allows for the bound.
    """
    values, axes = outputs.values, (1, 2)
    rows = np.flatnonzero((values.min(axes) < low.max(axes)) | (values.max(axes) > high.min(axes)))
    own, low, high = values[rows], low[rows], high[rows]
    if outputs.levels is not None:
        deciles = own[:, outputs.at(DECILES)]
        average = deciles.clip(low, high).mean(axis=1)
        moved = average - deciles.mean(axis=1)
        own[:, 0] += (average - own[:, 0]).clip(np.minimum(moved, 0), np.maximum(moved, 0))
    values[rows] = own.clip(low, high)
