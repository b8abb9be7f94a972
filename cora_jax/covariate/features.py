"""Features of the target and the covariates at each step of the horizon. Nothing here is learned, so it is NumPy."""

from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from cora_jax.backbones import Geometry
from cora_jax.data.calendar import WAVES, waves
from cora_jax.data.context import known_mean, latest, summarise_context
from cora_jax.layers import squash

BASELINES = 5
OWN_FEATURES = 1 + WAVES
CHANNEL_FEATURES = 11
_LIMIT = 20.0
_ENCODED_SCALE = 0.5
_ENCODED_FEATURES = 6, 8


class StepFeatures(NamedTuple):
    """The inputs of the step-wise path. Time runs over the context and the horizon; what is not known is 0.

    Attributes:
        target, channels: The target and the covariates, each as it is and then deseasonalised.
        weights: Averaging weights over time, for the target's known steps, its last known step and its last season.
        baselines: Naive forecasts of the target. The first is its seasonal mean.
        own: The calendar, and how spiky the target's context is.
        summaries: Each channel's value, relative to its own past and to the training rows.
    """

    target: Float[ArrayLike, "batch 2 time"]
    channels: Float[ArrayLike, "batch 2 channels time"]
    weights: Float[ArrayLike, "batch 3 time"]
    baselines: Float[ArrayLike, "batch horizon baselines"]
    own: Float[ArrayLike, "batch horizon own"]
    summaries: Float[ArrayLike, "batch horizon channels features"]


def step_features(
    target: Float[np.ndarray, "batch time"],
    channels: Float[np.ndarray, "batch channels time"],
    encoded: Bool[np.ndarray, " channels"],
    phases: Float[np.ndarray, "batch horizon 3"],
    geometry: Geometry,
) -> StepFeatures:
    """The features of a normalised target and standardised covariates, in which NaN marks what is not known.

    Channels that are `encoded` from texts or images are many and mostly noise. They are not rescaled in each window,
    which would blow that noise up, and keep only their present and last values.
    """
    context, known = geometry.context, ~np.isnan(target)
    target = np.where(known, target, 0)
    past = summarise_context(target, known, geometry)
    weights = known, *latest(known, geometry)
    typical = known_mean(abs(target), known)[:, None].repeat(geometry.horizon, axis=1)  # small after a spike
    scaled, summaries = _describe_channels(channels, encoded[:, None], geometry)
    features = (
        np.stack([target, np.where(known, target - past.seasonal_mean, 0)], axis=1),
        scaled,
        np.stack([own / np.maximum(own.sum(axis=-1, keepdims=True), 1) for own in weights], axis=1),
        _stack(past.seasonal_mean[:, context:], past.last_season, past.seven_seasons_ago, past.last, past.recent),
        np.concatenate([2 * typical - 1.5, waves(phases)], axis=-1),
        summaries,
    )
    return StepFeatures(*(np.asarray(array, np.float32) for array in features))


def _describe_channels(channels: np.ndarray, encoded: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Scale and summarise channels. The scale includes the known future, since a flag may be constant before it."""
    context, known = geometry.context, ~np.isnan(channels)
    level = np.where(known, channels, 0)
    centre = known_mean(level[..., :context], known[..., :context])
    centred = np.where(known, level - centre, 0)
    deviation = np.where(encoded, _ENCODED_SCALE, np.sqrt(known_mean(centred**2, known)))
    x = centred / (deviation + 1e-4 * (1 + abs(centre)))
    past = summarise_context(x, known, geometry)
    now = np.where(known[..., context:] | encoded, x[..., context:], past.last_season)
    change = now - past.last_season
    usual = past.seasonal_mean[..., context:]
    relative = now, change, now - usual, now - past.seven_seasons_ago, past.last, past.recent
    absolute = centre + now * deviation, change * deviation, centre + past.last * deviation, centre, deviation
    summaries = squash(_stack(*relative, *absolute).clip(-_LIMIT, _LIMIT)).swapaxes(1, 2)
    summaries *= ~encoded | np.isin(np.arange(CHANNEL_FEATURES), _ENCODED_FEATURES)
    return np.stack([x, np.where(known, x - past.seasonal_mean, 0)], axis=1), summaries


def _stack(*features: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*features), axis=-1)
