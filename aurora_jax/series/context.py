"""One history, scaled, cut into tokens and drawn; and the way back to the data's units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from aurora_jax.config import AuroraConfig
from aurora_jax.series.missing import fill_missing
from aurora_jax.series.period import find_period, fold, render
from aurora_jax.series.resampling import published_resampling, resampling
from aurora_jax.series.spread import white_noise, widen


class Context(NamedTuple):
    """A history as the network reads it.

    Attributes:
        loc, scale: The data's value is `loc + scale * x`. A constant history has scale 0.
        decode: Takes the network's columns to a token's steps.
        detail: What each whole token holds that the columns cannot. Empty unless tokens are longer than the columns.
        noise: The deviation of its step-to-step noise, in units of `scale`.
    """

    tokens: Float[np.ndarray, "tokens columns"]
    image: Float[np.ndarray, "size size"]
    loc: float
    scale: float
    period: int
    decode: Float[np.ndarray, "columns length"]
    detail: Float[np.ndarray, "whole length"]
    noise: float = 0.0


def prepare(
    values: Float[np.ndarray, " time"], token_length: int, config: AuroraConfig, *, standardise: bool = True
) -> Context:
    """Prepare a history that holds at least one number and no infinity. Scaling is exact, in float64."""
    values = np.asarray(values, np.float64)
    loc, scale = _moments(values) if standardise else (0.0, 1.0)
    scaled = fill_missing((values - loc) / (scale or 1.0), token_length)
    encode, decode = resampling(token_length, config.token_len)
    steps = fold(scaled, token_length)
    tokens = steps @ encode
    whole = len(values) // token_length if token_length > config.token_len else 0
    detail = steps[len(steps) - whole :] - tokens[len(steps) - whole :] @ decode
    period = find_period(scaled, config.token_len)
    image = render(scaled, period, config.image_size)
    return Context(
        tokens.astype(np.float32), image, loc, scale, period, decode, detail, white_noise(scaled, token_length)
    )


def prepare_as_published(
    values: Float[np.ndarray, " time"], token_length: int, config: AuroraConfig, period: int, *, standardise: bool
) -> Context:
    """Prepare a history as the PyTorch package does, given its batch's `shared_period`."""
    scaled, loc, scale = _scale_as_published(values, standardise)
    encode, decode = published_resampling(token_length, config.token_len)
    tokens = (fold(scaled, token_length) @ encode).astype(np.float32)
    image = render(scaled, period, config.image_size)
    return Context(tokens, image, loc, scale, period, decode, detail=np.empty((0, token_length)))


def shared_period(batch: Sequence[Float[np.ndarray, " time"]], config: AuroraConfig, *, standardise: bool) -> int:
    """The one period at which the PyTorch package draws a whole batch."""
    return find_period(np.stack([_scale_as_published(row, standardise)[0] for row in batch]), config.token_len)


def restore(
    columns: Float[np.ndarray, "samples future columns"], context: Context, seed: int
) -> Float[np.ndarray, "samples time"]:
    """Turn the network's samples into steps in the data's units.

    A long token comes back smoothed, which would narrow its intervals, so each one takes the detail of a token drawn
    from the history.
    """
    samples, future, width = columns.shape
    steps = (columns.reshape(-1, width) @ context.decode).reshape(samples, future, -1)
    if len(context.detail):
        drawn = np.random.default_rng(seed).integers(len(context.detail), size=(future, samples))
        steps += context.detail[drawn.T]
    return context.loc + context.scale * widen(steps.reshape(samples, -1), context.noise)


def target_tokens(
    future: Float[np.ndarray, " horizon"], context: Context, token_length: int, config: AuroraConfig
) -> tuple[Float[np.ndarray, "future columns"], Bool[np.ndarray, "future columns"]]:
    """What the network should give for `future`, and which of those columns are known."""
    scaled = (np.asarray(future, np.float64) - context.loc) / (context.scale or 1.0)
    steps = np.concatenate([scaled, np.full(-len(scaled) % token_length, np.nan)]).reshape(-1, token_length)
    missing = np.isnan(steps)
    encode = resampling(token_length, config.token_len).encode
    weight = np.abs(encode)
    observed = missing @ weight <= 0.02 * weight.sum(axis=0)
    return (np.where(missing, 0.0, steps) @ encode).astype(np.float32), observed


def _moments(values: Float[np.ndarray, " time"]) -> tuple[float, float]:
    """Mean and deviation of the known values, measured from the first so that neither overflows or loses digits."""
    known = values[~np.isnan(values)]
    offsets = known - known[0]
    span = np.abs(offsets).max()
    if span == 0:
        return float(known[0]), 0.0
    offsets /= span
    return float(known[0] + span * offsets.mean()), float(span * offsets.std())


def _scale_as_published(values: Float[np.ndarray, " time"], standardise: bool) -> tuple[np.ndarray, float, float]:
    values = values.astype(np.float32)
    loc, scale = (values.mean(), values.std() + np.float32(1e-5)) if standardise else (0.0, 1.0)
    return (values - loc) / scale, float(loc), float(scale)
