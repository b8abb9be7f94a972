"""Rare events that come at a steady rate, whose mean is then that of their history.

The network's mean is erratic for these: an event lies hundreds of scales from zero, so sinh magnifies any error.
"""

import numpy as np
from jaxtyping import Float

_MOST_EVENTS = 0.25  # as a share of the steps. With more, the network's own mean holds.
_LEAST_STEPS = 24
_LUMP = 20  # times the usual event
_SURPRISE = 4.0  # Chance gives a sign of structure once in so many powers of e.
_EVEN = 0.25  # the deviation of regular intervals, as a share of their mean


def steady_mean(values: Float[np.ndarray, " time"], season: int) -> float:
    """The mean of a history of rare events, or NaN if it is not one or shows a cycle, a trend, a burst or an end."""
    known = values == values
    events, count = np.flatnonzero(values[known]), known.sum()
    if count < _LEAST_STEPS or not 0 < len(events) <= _MOST_EVENTS * count:
        return np.nan
    sizes, intervals = values[known][events], np.diff(events)
    if sizes.min() < 0 or sizes.max() > _LUMP * np.median(sizes):
        return np.nan
    silence = (count - 1 - events[-1]) * len(events) / count  # in usual intervals
    if silence > _SURPRISE or (len(intervals) > 1 and intervals.std() < _EVEN * intervals.mean()):
        return np.nan
    # Without structure, the power at each frequency is exponential, with mean 1. The season and a trend need no search.
    rows = np.stack([values, np.sign(values)])[:, known.argmax() :]
    rows = np.nan_to_num(rows - np.nanmean(rows, axis=1, keepdims=True))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    anywhere = np.abs(np.fft.rfft(rows)).max() ** 2 - np.log(count / 2)
    time = np.arange(rows.shape[1]) - (rows.shape[1] - 1) / 2
    seasonal = np.abs(rows @ np.exp(2j * np.pi * time / season)).max() ** 2
    trend = np.abs(rows @ time).max() ** 2 / time.var()
    return sizes.sum() / count if max(anywhere, seasonal, trend) < _SURPRISE else np.nan
