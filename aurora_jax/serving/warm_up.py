"""Made-up requests that reach the smallest and the largest shapes within a server's limits."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from aurora_jax.adjust.features import Features
from aurora_jax.adjust.regression import Design, Problem, regress
from aurora_jax.serving.limits import ServingLimits

_LENGTHS = (512, 2048, 20_000)  # the last is more than any model reads by default
_HORIZONS = (24, 192)
_GAP = 335  # Missing steps at the end lengthen a forecast. This is as many as hourly data keeps.

REGRESSION_SHAPES = (*itertools.product((64, 128, 256, 768), (1024, 2048, 8192)), (1152, 2048))
"""Columns and rows: enough for the most covariates with holidays, and for the most events."""


def probes(limits: ServingLimits, text: bool, effects: bool, groups: bool) -> Iterator[dict[str, Any]]:
    """The arguments of some calls of `predict_df`."""
    rng, horizons = np.random.default_rng(0), {min(one, limits.max_horizon) for one in (*_HORIZONS, limits.max_horizon)}
    for season in 24, 7:  # The series must show their season, since a model's patches may follow what they show.
        wave = 10 + np.sin(np.arange(_LENGTHS[-1]) * 2 * np.pi / season) + rng.random(_LENGTHS[-1])
        series = {f"{length} steps": pd.Series(wave[:length]) for length in _LENGTHS}
        series["gap"] = pd.Series(np.r_[wave[: _LENGTHS[0]], [np.nan] * _GAP])
        df = pd.concat(series, names=["item_id", "timestamp"]).rename("target").reset_index()
        for horizon, words in itertools.product(horizons, [None, "A note."][: 1 + text]):
            yield {"df": df, "prediction_length": horizon, "season": season, "text": words}
    sizes = {min(4**power, limits.max_group) for power in range(1, limits.max_group.bit_length())} if groups else ()
    df = df[df["item_id"] != "gap"]  # A gap never lengthens a group's forecast: one that fills the context is refused.
    for size, horizon in itertools.product(sizes, horizons):
        wide = pd.concat([df, *(df["target"].rename(f"target {number}") for number in range(1, size))], axis=1)
        yield {"df": wide, "prediction_length": horizon, "target": "all"}
    if effects:  # This loads the packages that covariates and holidays need.
        days = pd.DataFrame({"timestamp": pd.date_range("2026-01-01", periods=101), "price": rng.random(101)})
        history = days[:-1].assign(target=rng.random(100))
        yield {"df": history, "prediction_length": 1, "future_df": days[-1:], "holidays": "US"}


def compile_regressions(devices: Sequence[Any] | None) -> None:
    """Compile each shape of the regression that measures covariates, holidays, recurring days and events."""
    for shape in REGRESSION_SHAPES:
        steps = np.arange(shape[1])
        design = Design([Features(None, np.zeros(shape, np.float32))], steps)
        regress([Problem(design, np.sin(steps), steps[::-1], [1])], devices)
