"""Quantiles at any levels, from a model's own quantiles or from its samples."""

import functools
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from aurora_jax.errors import AuroraError

_CACHED_VALUES = 2**17  # samples that stay in the processor's cache while they are sorted


class Interpolation(NamedTuple):
    """Quantiles as `x[base] + share * (x[high] - x[low])`, where `x` is a sorted NumPy or JAX array."""

    indices: Int[np.ndarray, "3 levels"]
    share: Float[np.ndarray, " levels"]

    def __call__(self, ordered: Float[Any, "*batch count steps"]) -> Float[Any, "*batch levels steps"]:
        base, high, low = (ordered[..., index, :] for index in self.indices)
        return base + self.share[:, None] * (high - low)


@functools.lru_cache(maxsize=64)
def among_levels(own: tuple[float, ...], levels: tuple[float, ...]) -> Interpolation:
    """Between a model's own levels, and beyond them, a quantile is linear in its level's normal score."""
    known, wanted = normal_scores(own), normal_scores(levels)
    base = np.clip(np.searchsorted(known, wanted, side="right") - 1, 0, len(known) - 1)
    low = np.minimum(base, len(known) - 2)
    share = (wanted - known[base]) / np.diff(known)[low]
    return Interpolation(np.array([base, low + 1, low], np.int32), share.astype(np.float32))


@functools.lru_cache(maxsize=64)
def _among_samples(count: int, levels: tuple[float, ...]) -> Interpolation:
    """For sorted samples that are followed by their median.

    A new value falls below the k-th of n samples with probability k / (n + 1); NumPy's default ranks run narrow. Beyond
    the outermost samples, a quantile goes on as a normal distribution's would.
    """
    ranks = np.clip(np.array(levels) * (count + 1) - 1, 0, count - 1)
    base = np.floor(ranks)
    beyond = np.maximum(np.abs(normal_scores(levels)) / (normal_scores([count / (count + 1)])[0] or np.inf) - 1, 0)
    indices = base, np.where(beyond, base, np.ceil(ranks)), np.where(beyond, count, base)
    return Interpolation(np.array(indices, np.int32), np.where(beyond, beyond, ranks - base).astype(np.float32))


def summarise(
    samples: Float[np.ndarray, "series samples horizon"], levels: Sequence[float]
) -> Float[np.ndarray, "series outputs horizon"]:
    """The samples' mean, and then their quantiles."""
    blocks = np.array_split(samples, 1 + samples.size // _CACHED_VALUES)
    return np.concatenate([_summarise_block(block, (*levels,)) for block in blocks])


def _summarise_block(samples: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    series, count, horizon = samples.shape
    ordered = np.empty((series, horizon, count + 1), samples.dtype)
    draws = ordered[..., :-1]
    draws[:] = samples.swapaxes(1, 2)
    draws.sort()
    ordered[..., -1] = (draws[..., (count - 1) // 2] + draws[..., count // 2]) / 2
    mean = samples.mean(axis=1).clip(draws[..., 0], draws[..., -1])  # exact if all are equal
    return np.concatenate([mean[:, None], _among_samples(count, levels)(ordered.swapaxes(1, 2))], axis=1)


def normal_scores(levels: Sequence[float]) -> Float[np.ndarray, " levels"]:
    """The standard normal distribution's quantiles."""
    if wrong := [level for level in levels if not 0 < level < 1]:
        raise AuroraError(f"Quantile levels must lie strictly between 0 and 1, not {wrong[0]}.")
    return np.array([NormalDist().inv_cdf(level) for level in levels])
