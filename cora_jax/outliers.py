"""Lone values that are too far from the others to be believed, such as typing errors."""

import numpy as np
from jaxtyping import Bool, Float

_LONE = 2
"""So many values on either side may be outliers. A level that more of them reach is real."""


def usual_bounds(known: Float[np.ndarray, " steps"]) -> tuple[float, float]:
    """The range of the training values without the lone extremes, widened by half on either side."""
    low, high = (float(end.item()) for end in _trimmed_range(np.sort(known)))
    if low == high:  # a rare flag
        low, high = float(known.min()), float(known.max())
    return low - (high - low) / 2, high + (high - low) / 2


def find_outliers(values: Float[np.ndarray, "windows time"], bounds: tuple[float, float]) -> Bool[np.ndarray, "..."]:
    """Values that lie outside `bounds`, and further from the rest of their window than its range.

    The bounds of a table say little of its smallest id. So in a window of varied values, ten ranges are enough alone,
    and up to 4% of its values count if the rest is positive and a hundred times smaller, as beside error codes.
    """
    ordered = np.sort(values)
    low, high = _trimmed_range(ordered)
    distance, untrained = np.maximum(low - values, values - high), (values < bounds[0]) | (values > bounds[1])
    varied = (
        np.sum(np.diff(ordered) > 0, axis=-1, keepdims=True) > np.sum(~np.isnan(values), axis=-1, keepdims=True) / 3
    )
    lone = (distance > high - low) & untrained | (distance > 10 * (high - low)) & varied & (high > low)
    low, high = _trimmed_range(ordered, max(_LONE, values.shape[-1] // 25))
    return lone | (abs(values) > 100 * high) & (low > 0)


def without_wild(contexts: Float[np.ndarray, "windows time"]) -> Float[np.ndarray, "windows time"]:
    """A target for the adapter's own features and scale. The backbone reads it as it is."""
    return np.where(find_outliers(contexts, (-np.inf, np.inf)), np.nan, contexts)


def _trimmed_range(ordered: np.ndarray, most: int = _LONE) -> tuple[np.ndarray, np.ndarray]:
    """Of sorted rows, whose missing values come last."""
    count = np.sum(~np.isnan(ordered), axis=-1, keepdims=True)
    lone = np.minimum(count // 5, most)
    return np.take_along_axis(ordered, lone, -1), np.take_along_axis(ordered, count - 1 - lone, -1)
