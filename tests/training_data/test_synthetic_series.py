import numpy as np
import pytest

from aurora_jax.training.data import augment, distort, synthetic
from aurora_jax.training.data.rng import Rng
from aurora_jax.training.data.synthetic import families, processes


def correlation(values, lag):
    return np.corrcoef(values[lag:], values[:-lag])[0, 1]


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("season", [*synthetic.SEASONS, 2, 3, 6, 8, 60, 1440])
def test_every_series_is_finite_and_of_the_length_asked(season, extended):
    for seed in range(300):
        rng = Rng(season, seed)
        length = round(rng.log_uniform(3, 3000))
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            values = synthetic.synthetic_series(rng, length, season, extended)
        assert values.shape == (length,)
        assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("family", "season"),
    [(families.daily_rhythm, 24), (families.weekly_rhythm, 7), (families.economy, 12), (families.seasonal_arima, 12)],
)
def test_seasonal_families_repeat_at_their_season(family, season):
    changes = [np.diff(family(Rng(seed), 20 * season, season)) for seed in range(100)]
    by_lag = [np.mean([correlation(one, lag) for one in changes]) for lag in range(2, season + season // 2)]
    assert np.argmax(by_lag) + 2 == season
    assert max(by_lag) > 0.3


def test_reversion_is_stationary_from_the_first_step_and_forgets_on_time():
    paths = processes.reverting(Rng(0).normal(11, 20_000), memory=10)
    np.testing.assert_allclose(paths.std(axis=1), 1, atol=0.03)
    assert np.mean(paths[0] * paths[10]) == pytest.approx(np.exp(-1), abs=0.03)


def test_the_gaussian_process_has_its_kernel_and_does_not_wrap():
    paths = np.stack([processes.gaussian_process(Rng(seed), 128, 10, smoothness=0.5) for seed in range(2000)])
    assert paths.var() == pytest.approx(1, abs=0.05)
    assert np.mean(paths[:, 10:] * paths[:, :-10]) == pytest.approx(np.exp(-1), abs=0.04)
    assert abs(np.mean(paths[:, 0] * paths[:, -1])) < 0.08


def test_aggregation_averages_what_is_present_and_drops_a_partial_run():
    values = np.array([1, 3, np.nan, 5, np.nan, np.nan, 9])
    np.testing.assert_array_equal(augment.aggregate(values, 2), [2, 5, np.nan])
    np.testing.assert_array_equal(augment.aggregate(np.arange(5.0), 2.5), [0.5, 3])


def test_mixing_takes_its_size_from_the_context_alone():
    values, other = Rng(0).normal(2, 30)
    wild = np.concatenate([other[:20], 100 * other[20:]])
    np.testing.assert_array_equal(*(augment.mix(Rng(1), values, one, 20)[:20] for one in (other, wild)))


@pytest.mark.parametrize(
    "change",
    [
        lambda rng, values: distort.reshape(rng, values, 40, 7),
        lambda rng, values: distort.disrupt(rng, values, 40),
        lambda rng, values: distort.splice(rng, values, np.arange(40.0), 40),
    ],
    ids=["reshape", "disrupt", "splice"],
)
def test_a_distorted_context_betrays_nothing_of_the_future(change):
    for seed in range(100):
        values = Rng(seed).normal(60)
        calm, wild = (change(Rng(seed), np.r_[values[:40], size * values[40:]]) for size in (1, 100))
        assert np.isfinite(wild).all() and not np.array_equal(calm, values)
        np.testing.assert_array_equal(calm[:40], wild[:40])
