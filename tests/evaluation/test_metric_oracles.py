"""Each metric against utilsforecast or scoringrules."""

from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
import scoringrules
from evaluation_cases import Spy, shops
from utilsforecast import losses

from aurora_jax import metrics
from aurora_jax.evaluation import SeasonalNaive, backtest
from aurora_jax.history import History
from aurora_jax.tables import DECILES, to_series

QUANTILES = [f"q{level}" for level in DECILES]


@pytest.fixture(scope="module")
def scored():
    """A backtest, and the same forecasts made by hand in utilsforecast's layout."""
    frame = shops()
    result = backtest({"spy": Spy()}, to_series(frame, target="target"), 5, windows=4, stride=3)
    frame = frame.rename(columns={"item_id": "unique_id", "timestamp": "ds", "target": "y"}).drop(columns="note")
    windows = []
    for _, own in frame.groupby("unique_id"):
        for cutoff in (46, 49, 52, 55):
            past, future = own.iloc[:cutoff], own.iloc[cutoff : cutoff + 5].copy()
            mean, quantiles = Spy().quantiles([History(past["y"].to_numpy())], 5, DECILES)
            future[QUANTILES], future["mean"], future["step"] = quantiles[0], mean[0], range(1, 6)
            future["q-lo-80"], future["q-hi-80"] = future["q0.1"], future["q0.9"]
            scale = losses.mae(future, ["q0.5"])["q0.5"] / losses.mase(future, ["q0.5"], 7, past)["q0.5"]
            windows.append(future.assign(scale=scale.item()))
    return result, pd.concat(windows, ignore_index=True)


def oracle(frame):
    """utilsforecast's scores for each `unique_id`."""
    scaled = frame.assign(y=frame["y"] / frame["scale"], median=frame["q0.5"] / frame["scale"])
    return {
        "mse": losses.mse(frame, ["mean"])["mean"],
        "mae": losses.mae(frame, ["q0.5"])["q0.5"],
        "mase": losses.mae(scaled, ["median"])["median"],
        "crps": 2 * losses.mqloss(frame, {"q": QUANTILES}, np.array(DECILES))["q"],
        "wql": losses.scaled_crps(frame, {"q": QUANTILES}, np.array(DECILES))["q"],
        "coverage": losses.coverage(frame, ["q"], 80)["q"],
    }


@pytest.mark.parametrize(
    ("table", "groups"),
    [
        ("overall", lambda frame: "all"),
        ("by_series", lambda frame: frame["unique_id"]),
        ("by_step", lambda frame: frame["step"]),
        ("by_series_and_step", lambda frame: frame["unique_id"] + frame["step"].astype(str)),
    ],
)
def test_backtest_scores_match_utilsforecast(scored, table, groups):
    result, frame = scored
    ours = getattr(result, table).query("model == 'spy'")
    for name, expected in oracle(frame.assign(unique_id=groups(frame))).items():
        np.testing.assert_allclose(ours[name], expected, rtol=1e-9, err_msg=name)


def test_crps_matches_scoringrules():
    rng = np.random.default_rng(0)
    truth, quantiles = rng.normal(size=50), np.sort(rng.normal(size=(50, 9)))
    expected = scoringrules.crps_quantile(truth, quantiles, np.array(DECILES), backend="numpy")
    np.testing.assert_allclose(metrics.crps(truth, quantiles, DECILES), expected)


def test_crps_tends_to_the_closed_form_of_a_normal():
    levels = (np.arange(2000) + 0.5) / 2000
    truth = np.linspace(-4, 6, 11)
    quantiles = np.tile([NormalDist(1, 2).inv_cdf(level) for level in levels], (11, 1))
    expected = scoringrules.crps_normal(truth, 1.0, 2.0, backend="numpy")
    np.testing.assert_allclose(metrics.crps(truth, quantiles, levels), expected, rtol=1e-3)


def test_coverage_includes_the_ends_and_skips_missing_truths():
    covered = metrics.covered(np.array([0, 1, 1.1, np.nan]), np.zeros(4), np.ones(4))
    np.testing.assert_array_equal(covered, [1, 1, 0, np.nan])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 4, 8, 16], (7 + 14) / 2),
        ([1, np.nan, 4, 8, 16], 7),
        ([1, 2, 4], 1.5),  # No two values are a season apart.
        ([5, 5, 5, 5], np.nan),
    ],
)
def test_seasonal_error_reads_only_the_past(values, expected):
    error = metrics.seasonal_error(np.array([*values, 1e9]), 3, np.array([len(values)]))
    np.testing.assert_array_equal(error, [expected])


@pytest.mark.parametrize(
    ("values", "season", "expected"),
    [
        ([1, 2, 3, 4, 5, 6, 7], 3, [5, 6, 7, 5]),
        ([1, 2, 3, 4, 5, np.nan, 7], 3, [5, 3, 7, 5]),
        ([1, 2], 3, [2, 2, 2, 2]),
        ([1, 2, np.nan], None, [2, 2, 2, 2]),
    ],
)
def test_seasonal_naive_repeats_the_latest_known_season(values, season, expected):
    forecast = SeasonalNaive().quantiles([History(np.array(values, float), season=season)], 4, [0.5])
    np.testing.assert_array_equal(forecast.mean[0], expected)
    np.testing.assert_array_equal(forecast.quantiles[0, :, 0], expected)


def test_seasonal_naive_is_calibrated_on_seasonal_random_walks():
    walks = np.random.default_rng(0).normal(size=(2000, 30, 4)).cumsum(axis=1).reshape(2000, -1)
    _, bounds = SeasonalNaive().quantiles([History(walk[:-12], season=4) for walk in walks], 12, [0.1, 0.9])
    coverage = metrics.covered(walks[:, -12:], bounds[..., 0], bounds[..., 1]).mean(axis=0)
    np.testing.assert_allclose(coverage, 0.8, atol=0.03)
