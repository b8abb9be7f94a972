"""The protocol of an adjustment: it changes histories before a model, and the model's outputs afterwards."""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from aurora_jax.history import DECILES, Forecast, History
from aurora_jax.inference.interpolation import normal_scores

logger = logging.getLogger(__name__)

_NAMED_SERIES = 3
_WARNINGS = 20


class Finding(NamedTuple):
    """Something that an adjustment did to one series, or declined to do.

    Attributes:
        series: Its position among the histories that the adjustment was given.
        topic: The key under which a forecast's `attrs` lists the `details`.
        warning: What the user should be told, without the series' name.
        contributions: By name, how far each cause moved the median at each step.
    """

    series: int
    topic: str
    details: Mapping[str, Any] | None = None
    warning: str | None = None
    contributions: Mapping[str, Float[np.ndarray, " horizon"]] | None = None


@dataclass(frozen=True)
class Outputs:
    """Forecasts in the data's units, on their way back through the adjustments.

    Attributes:
        values: Sample paths if `levels` is None. Otherwise the mean, and then the quantile at each level.
        levels: In any order. They always include the deciles.
        limits: The bounds to which paths were held. Quantiles beyond the outermost paths are held to them too.
    """

    values: Float[np.ndarray, "series outputs horizon"]
    levels: Sequence[float] | None = None
    findings: Sequence[Finding] = ()
    limits: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf)

    def at(self, levels: Iterable[float]) -> list[int]:
        """The places of some of the quantiles among the outputs."""
        assert self.levels is not None
        return [1 + self.levels.index(level) for level in levels]

    def median(self, series: int) -> Float[np.ndarray, " horizon"]:
        """Of one series."""
        own = self.values[series]
        return np.median(own, axis=0) if self.levels is None else own[self.at([0.5])[0]]

    def forecast(self, levels: int) -> Forecast:
        """The mean, and the quantiles at the first few levels."""
        return Forecast(self.values[:, 0], self.values[:, 1 : 1 + levels].swapaxes(1, 2))

    def changed(self, values: np.ndarray, findings: Iterable[Finding] = ()) -> "Outputs":
        """With other values, and further findings."""
        return dataclasses.replace(self, values=values, findings=[*self.findings, *findings])


Forecasting = Callable[[Sequence[History]], Outputs]
"""The rest of a forecast: the later adjustments, and then the model. The result has a row for each history."""


class Adjustment(Protocol):
    """Takes what is known out of histories, has the rest forecast, and puts it back. It may edit the outputs in place.

    Example:
        >>> def in_logarithms(histories, horizon, forecast):
        ...     outputs = forecast([replace(one, values=np.log(one.values)) for one in histories])
        ...     return outputs.changed(np.exp(outputs.values))
    """

    def __call__(self, histories: Sequence[History], horizon: int, forecast: Forecasting) -> Outputs: ...


def adjusted(
    adjustments: Sequence[Adjustment], histories: Sequence[History], horizon: int, model: Forecasting
) -> Outputs:
    """The model's outputs, with the first adjustment outermost: it sees the histories first, and the outputs last."""
    if not adjustments:
        return model(histories)
    return adjustments[0](histories, horizon, lambda rest: adjusted(adjustments[1:], rest, horizon, model))


def medians_and_scores(
    values: Float[np.ndarray, "outputs horizon"], levels: Sequence[float] | None
) -> tuple[Float[np.ndarray, " horizon"], Float[np.ndarray, "outputs #horizon"]]:
    """Each step's median, and each output's normal score. That of the mean is 0.

    A sample gets the score of the quantile at its rank, so paths that are moved by their scores keep their shapes.
    """
    if levels is not None:
        return values[1 + levels.index(0.5)], normal_scores([0.5, *levels])[:, None]
    scores = normal_scores([rank / (len(values) + 1) for rank in range(1, len(values) + 1)])
    return np.median(values, axis=0), scores[values.argsort(axis=0, kind="stable").argsort(axis=0)]


def average(
    forecasts: Sequence[Float[np.ndarray, "*series outputs horizon"]], levels: Sequence[float] | None
) -> Float[np.ndarray, "*series outputs horizon"]:
    """The average of each quantile. Paths are averaged rank by rank, and keep the order that the first ones have."""
    if levels is not None:
        return np.mean(forecasts, axis=0)
    ranks = forecasts[0].argsort(axis=-2, kind="stable").argsort(axis=-2)
    return np.take_along_axis(np.sort(forecasts, axis=-2).mean(axis=0), ranks, axis=-2)


def average_outputs(parts: Sequence[Outputs]) -> Outputs:
    """The average of several models' outputs. What more than one of them found is listed once."""
    findings, earlier = [], set()
    names: dict[tuple[int, str], dict[str, tuple]] = defaultdict(dict)  # Those of contributions, by series and topic.
    for part in parts:
        for one in part.findings:
            if one.contributions:
                shares = {name: steps / len(parts) for name, steps in one.contributions.items()}
                findings.append(one._replace(details=None, contributions=shares))
                for key, own in (one.details or {}).items():
                    known = names[one.series, one.topic]
                    known[key] = tuple(dict.fromkeys([*known.get(key, ()), *own]))
            elif repr(one) not in earlier:
                findings.append(one)
        earlier |= {repr(one) for one in part.findings if not one.contributions}
    findings += [Finding(*about, details) for about, details in sorted(names.items())]
    return Outputs(average([part.values for part in parts], parts[0].levels), parts[0].levels, findings)


def contributions_by_series(findings: Iterable[Finding]) -> dict[int, dict[str, Float[np.ndarray, " horizon"]]]:
    """For each series, how far each cause moved its median."""
    found: dict[int, dict[str, Any]] = defaultdict(dict)
    for finding in findings:
        for name, steps in (finding.contributions or {}).items():
            found[finding.series][name] = found[finding.series].get(name, 0) + steps
    return found


def with_deciles(levels: Sequence[float]) -> list[float]:
    """The levels, and then the deciles that they lack."""
    return [*levels, *(level for level in DECILES if level not in levels)]


def warn_of(findings: Iterable[Finding], histories: Sequence[History]) -> None:
    """Log each distinct warning once, with the first few series that it concerns."""
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for finding in findings:
        if finding.warning:
            concerned[finding.warning][histories[finding.series].label(finding.series)] = None
    several = bool(concerned) and len({one.label(row) for row, one in enumerate(histories)}) > 1
    for warning, series in [*concerned.items()][:_WARNINGS]:
        more = f" and {len(series) - _NAMED_SERIES:,} more" * (len(series) > _NAMED_SERIES)
        names = f"Series {', '.join(list(series)[:_NAMED_SERIES])}{more}: " * several
        logger.warning("%s%s", names, warning)
    if len(concerned) > _WARNINGS:
        logger.warning("There are %s more such warnings.", f"{len(concerned) - _WARNINGS:,}")
