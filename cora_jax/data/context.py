"""Seasonal and naive summaries of a context, which both adapters read beside the backbone's forecast."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from cora_jax.backbones import Geometry


class ContextSummary(NamedTuple):
    """Baseline forecasts from a context. Where a value is missing, the seasonal mean stands in.

    Attributes:
        seasonal_mean: The mean at each step's place in the season.
        last_season, seven_seasons_ago: Seasonal naive forecasts.
        recent: The mean of the last season.
    """

    seasonal_mean: Float[np.ndarray, "*batch time"]
    last_season: Float[np.ndarray, "*batch horizon"]
    seven_seasons_ago: Float[np.ndarray, "*batch horizon"]
    last: Float[np.ndarray, "*batch 1"]
    recent: Float[np.ndarray, "*batch 1"]


def season_of(geometry: Geometry) -> int:
    """The season, if the context holds two."""
    return geometry.season if 2 * geometry.season <= geometry.context else 1


def summarise_context(x: np.ndarray, known: Bool[np.ndarray, "*batch time"], geometry: Geometry) -> ContextSummary:
    """Time runs over the context and the horizon, and `x` is 0 where it is not known."""
    context, season = geometry.context, season_of(geometry)
    cycles = context // season
    folded, seen = (
        part[..., context - cycles * season : context].reshape(*x.shape[:-1], cycles, season) for part in (x, known)
    )
    profile = known_mean(folded, seen, axis=-2)
    folded = np.where(seen, folded, profile)
    place = np.arange(-context, geometry.horizon) % season
    last, recent = (known_mean(x, chosen) for chosen in latest(known, geometry))
    last_season, seven_seasons_ago = (folded[..., -back, place[context:]] for back in (1, min(7, cycles)))
    return ContextSummary(profile[..., 0, place], last_season, seven_seasons_ago, last, recent)


def latest(known: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the context's last known step, and of the known steps in its last season."""
    steps = np.arange(known.shape[-1])
    known = known & (steps < geometry.context)
    newest = steps[-1] - known[..., ::-1].argmax(axis=-1, keepdims=True)
    return known & (steps == newest), known & (steps >= geometry.context - max(season_of(geometry), 4))


def known_mean(x: np.ndarray, known: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the known values, or 0. It keeps its axis."""
    return (x * known).sum(axis, keepdims=True) / np.maximum(known.sum(axis, np.float32, keepdims=True), 1)
