"""Lone values that are too far from the others to be believed, such as typing errors.

Stored adapters depend on these rules, and stored Aurora models on the different ones in `preprocessing/wild.py`.
"""

import numpy as np
from jaxtyping import Bool, Float

_LONE = 2
"""Maximum outliers in each tail. A level that more values reach is real."""


def usual_bounds(known: Float[np.ndarray, " steps"]) -> tuple[float, float]:
    """The range of the training values without the lone extremes, widened by half on either side."""
    low, high = (float(end.item()) for end in _trimmed_range(np.sort(known)))
    if low == high:  # a rare flag
        low, high = float(known.min()), float(known.max())
    return low - (high - low) / 2, high + (high - low) / 2


def find_outliers(values: Float[np.ndarray, "windows time"], bounds: tuple[float, float]) -> Bool[np.ndarray, "..."]:
    """Values that lie outside `bounds`, and further from the rest of their window than its range.

    A table's bounds are too wide for its smallest id, so two rules ignore them. In a window of varied values, one that
    is ten ranges away is an outlier. So are up to 4% of the values, such as error codes, if all the others are
    positive and a hundred times smaller.
    """
    ordered = np.sort(values)
    low, high = _trimmed_range(ordered)
    distance, untrained = np.maximum(low - values, values - high), (values < bounds[0]) | (values > bounds[1])
    distinct = np.sum(np.diff(ordered) > 0, axis=-1, keepdims=True)
    varied = distinct > np.sum(~np.isnan(values), axis=-1, keepdims=True) / 3
    lone = (distance > high - low) & untrained | (distance > 10 * (high - low)) & varied & (high > low)
    low, high = _trimmed_range(ordered, max(_LONE, values.shape[-1] // 25))
    return lone | (abs(values) > 100 * high) & (low > 0)


def without_outliers(contexts: Float[np.ndarray, "windows time"]) -> Float[np.ndarray, "windows time"]:
    """A target with NaN for its outliers, for the adapter's features and scale. The backbone reads the original."""
    return np.where(find_outliers(contexts, (-np.inf, np.inf)), np.nan, contexts)


def _trimmed_range(ordered: np.ndarray, most: int = _LONE) -> tuple[np.ndarray, np.ndarray]:
    """The range of each sorted row without its `most` extreme values on either side. Missing values come last."""
    count = np.sum(~np.isnan(ordered), axis=-1, keepdims=True)
    lone = np.minimum(count // 5, most)
    return np.take_along_axis(ordered, lone, -1), np.take_along_axis(ordered, count - 1 - lone, -1)
