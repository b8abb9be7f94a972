"""What the default model makes of series whose future anyone can see."""

from importlib.resources import files

import jax
import numpy as np
import pandas as pd
import pytest

from aurora_jax import AuroraPipeline

WEEK = np.array([1, 1, 1, 1, 1.2, 1.6, 0.6])


@pytest.fixture(scope="module")
def pipe():
    return AuroraPipeline.from_pretrained()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def forecast(pipe, values, horizon, freq="D"):
    return pipe.predict_df(pd.Series(values, pd.date_range("1995", periods=len(values), freq=freq), float), horizon)


def test_it_is_small(pipe):
    assert pipe.model.source == "mini-2"
    assert sum(array.size for array in jax.tree.leaves(pipe.model.network)) <= 8e6
    assert sum(len(file.read_bytes()) for file in files("aurora_jax").joinpath("pretrained/mini-2").iterdir()) <= 2e7


@pytest.mark.parametrize(
    ("values", "horizon", "freq", "tolerance"),
    [
        (np.tile([10, 20, 30, 80], 7), 4, "QS", 4),
        (10 + np.sin(2 * np.pi * np.arange(1060) / 10), 60, "D", 0.15),
        (100 + 50 * np.sin(2 * np.pi * np.arange(2555) / 365.25), 365, "D", 6),
        (100 + np.arange(836), 336, "h", 20),
        (100 + 50 * np.sin(2 * np.pi * np.arange(8000) / 24), 2000, "h", 6),
    ],
    ids=["ends on its peak", "ten-day period", "year of days", "straight line", "beyond the network's reach"],
)
def test_it_continues_a_clean_pattern(pipe, values, horizon, freq, tolerance):
    found = forecast(pipe, values[:-horizon], horizon, freq)["predictions"]
    assert np.abs(found - values[-horizon:]).mean() < tolerance


@pytest.mark.parametrize("freq", ["h", None])
def test_a_long_gap_at_the_end_keeps_the_time_of_day(pipe, freq):
    values = 100 + 50 * np.sin(2 * np.pi * np.arange(1024) / 24)
    median, _ = pipe.predict_quantiles(np.r_[values[:800], [np.nan] * 200], 24, [0.5], freq=freq)
    assert np.abs(median[0, :, 0] - values[1000:]).mean() < 6


def test_a_wild_value_and_zeros_before_a_launch_leave_the_total(pipe, rng):
    sales = rng.poisson(100 * np.resize(WEEK, 399)).astype(float)
    wild, launched = sales.copy(), sales * (np.arange(399) >= 371)
    wild[100] = 99_999
    for values, tolerance in (wild, 0.05), (launched, 0.15):
        assert forecast(pipe, values, 28)["mean"].sum() == pytest.approx(400 * WEEK.sum(), rel=tolerance)


@pytest.mark.parametrize(
    ("places", "value"),
    [
        ([100], 1e8),
        ([370], 99_999),
        ([398], 99_999),
        ([398], -9999),
        ([30, 111, 170, 260], 99_999),
        (range(200, 210), 99_999),
    ],
)
def test_wild_values_count_about_as_little_as_missing_ones(pipe, rng, places, value):
    sales, wild = rng.poisson(100 * np.resize(WEEK, 399)), np.isin(np.arange(399), places)
    spoiled, missing = (forecast(pipe, np.where(wild, one, sales), 28) for one in (value, np.nan))
    for column in "mean", "0.1", "0.9":
        assert spoiled[column].sum() == pytest.approx(missing[column].sum(), rel=0.1 if 398 in places else 0.03)


@pytest.mark.parametrize("length", [18, 20, 21, 30, 40, 41])
@pytest.mark.parametrize(("places", "value"), [([-1], 99_999), ([-1], -9999), ([3], 99_999), ([-2, -1], 99_999)])
def test_wild_values_leave_the_median_of_a_short_history(pipe, rng, length, places, value):
    values = rng.normal(100, 5, length)
    values[places] = value
    assert forecast(pipe, values, 12, "MS")["predictions"].mean() == pytest.approx(100, rel=0.15)


@pytest.mark.parametrize(("noise", "peak"), [(5, 400), (5, 1000), (1, 400), (0, 400)])
def test_a_month_that_peaked_twice_peaks_again(pipe, rng, noise, peak):
    values = rng.normal(100, noise, 24)
    values[10::12] = peak
    assert pipe.predict_quantiles(values, 12, [0.5], freq="MS")[0][0, 10, 0] == pytest.approx(peak, rel=0.25)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6])
def test_an_unfinished_last_day_leaves_the_coming_weeks(pipe, rng, share):
    sales = 1000 * np.resize(WEEK, 428) * rng.normal(1, 0.05, 428)
    found = forecast(pipe, np.r_[sales[:399], share * sales[399]], 28)
    assert found["predictions"].sum() == pytest.approx(sales[400:].sum(), rel=0.15)
    assert (sales[400:] <= found["0.9"]).mean() > 0.7


@pytest.mark.parametrize("peak", [150, 400, 1000])
def test_a_promotion_of_two_days_may_end(pipe, rng, peak):
    assert forecast(pipe, np.r_[rng.normal(100, 5, 298), peak, peak], 28)["0.1"].iloc[-1] < 105


def test_a_higher_last_value_gives_no_cliff(pipe, rng):
    level = rng.normal(100, 2, 35)
    highs = [forecast(pipe, np.r_[level, last], 12, "MS")["0.9"].iloc[0] for last in (200, 260, 300, 500)]
    assert min(np.diff(highs)) > -20


def test_it_keeps_a_new_level_and_a_running_total(pipe, rng):
    assert forecast(pipe, np.r_[[100] * 300, [200] * 14] + rng.normal(size=314), 28)["predictions"].min() > 185
    total = rng.poisson(20, 400).cumsum()
    assert (np.diff(forecast(pipe, total, 28)["predictions"], prepend=total[-1]) < 0).sum() <= 1


def test_the_floor_holds_for_counts_and_gives_way_to_a_line_through_zero(pipe, rng):
    assert forecast(pipe, 50 - np.arange(48), 24, "MS")["0.1"].min() == 0
    assert forecast(pipe, rng.poisson(0.3, 400), 28)["0.1"].min() == 0
    assert forecast(pipe, 50.3 - np.arange(48), 24, "MS")["0.9"].iloc[-1] < -5


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.2, 0.5])
@pytest.mark.parametrize(("length", "tolerance"), [(400, 0.1), (120, 0.2)])
def test_the_mean_of_intermittent_counts_is_their_rate(pipe, rng, rate, length, tolerance):
    counts = rng.poisson(rate, (32, length))
    assert pipe.predict_quantiles(counts, 28, freq="D")[1].mean() == pytest.approx(counts.mean(), rel=tolerance)


@pytest.mark.parametrize("rate", [0.03, 0.3])
def test_the_paths_of_a_slow_seller_keep_its_rate(pipe, rng, rate):
    counts = rng.poisson(rate, (32, 400))
    paths = pipe.predict(counts, 28, freq="D")
    assert paths.mean() == pytest.approx(counts.mean(), rel=0.25) and paths.max() < 20


def test_rare_counts_keep_their_weekday_and_their_end(pipe, rng):
    days = np.arange(399)
    weekly, ended = rng.poisson(0.7 * (days % 7 == 2), (16, 399)), rng.poisson(0.2 * (days < 280), (16, 399))
    means = pipe.predict_quantiles(np.r_[weekly, ended], 28, freq="D")[1]
    assert means[:16, 2::7].sum() > 0.8 * means[:16].sum()
    assert means[16:].mean() < 0.05


def test_the_paths_of_a_random_walk_are_random_walks_within_its_quantiles(pipe, rng):
    walks = 1000 + rng.normal(size=(32, 500)).cumsum(axis=1)
    paths = pipe.predict(walks, 48, freq="h")
    low, high = np.moveaxis(pipe.predict_quantiles(walks, 48, [0.1, 0.9], freq="h")[0][:, None], -1, 0)
    assert np.mean((low <= paths) & (paths <= high)) == pytest.approx(0.8, abs=0.05)
    np.testing.assert_allclose(np.diff(paths).std(axis=(0, 1)), 1, atol=0.25)
    least, most = np.quantile(paths.sum(axis=2), [0.1, 0.9], axis=1)
    sums = 48 * walks[:, -1] + rng.normal(size=(500, 32, 48)).cumsum(axis=2).sum(axis=2)
    assert 0.68 <= np.mean((least <= sums) & (sums <= most)) <= 0.9


def test_paths_beyond_the_networks_reach_are_still_walks_within_its_quantiles(pipe, rng):
    walks = 1000 + rng.normal(size=(6, 2000)).cumsum(axis=1)
    paths = pipe.predict(walks, 1000, freq="D")
    low, high = np.moveaxis(pipe.predict_quantiles(walks, 1000, [0.1, 0.9], freq="D")[0][:, None], -1, 0)
    assert 0.5 < np.diff(paths[..., 600:]).std() < 2
    assert np.mean(((low <= paths) & (paths <= high))[..., 700:]) == pytest.approx(0.8, abs=0.05)


def test_rows_draw_independent_paths(pipe, rng):
    paths = pipe.predict(100 + rng.normal(size=(32, 500)), 48, freq="h")
    assert paths.sum(axis=0).std(axis=0).mean() == pytest.approx(np.sqrt(32), rel=0.25)


@pytest.mark.parametrize("length", [1, 2, 5, 20_000])
def test_any_context_gives_a_finite_ordered_forecast(pipe, rng, length):
    quantiles, mean = pipe.predict_quantiles(rng.normal(size=length), 2, [0.001, 0.1, 0.9, 0.999, 0.9999])
    assert np.isfinite(mean).all()
    assert (np.diff(quantiles) > 0).all() if length > 1 else np.ptp(quantiles) == 0


def test_it_embeds_explains_and_runs_in_half_precision(pipe, rng, bfloat16_cpu):
    values = np.sin(2 * np.pi * np.arange(480) / 24) + 0.1 * rng.normal(size=480)
    assert pipe.embed(values, token_length=24)[0][0].shape == (20, pipe.model.config.width)
    explained = pipe.explain(values, 48, freq="h")
    assert explained.period == 24 and explained.image.shape == (pipe.model.config.image_size,) * 2
    half = AuroraPipeline.from_pretrained(dtype="bfloat16")
    np.testing.assert_allclose(*(one.predict_quantiles(values, 48, freq="h")[0] for one in (half, pipe)), atol=0.08)
