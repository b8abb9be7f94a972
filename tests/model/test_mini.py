"""What the shipped weights have learned, on seeded series whose best forecast is known."""

from importlib.resources import files

import numpy as np
import pytest

from aurora_jax import load_model
from aurora_jax.evaluation.naive import SeasonalNaive
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import History

HORIZON = 48
LEVELS = [0.1, 0.5, 0.9]


@pytest.fixture(scope="module")
def mini():
    return Forecaster(load_model("mini"), num_samples=50, batch_size=16, allow_negative=True)


def daily_waves(noise, count=16, length=500):
    rng = np.random.default_rng(0)
    angle = 2 * np.pi * np.arange(length + HORIZON) / 24 + rng.uniform(0, 7, (count, 1))
    values = np.sin(angle) + 0.5 * np.sin(2 * angle + rng.uniform(0, 7, (count, 1)))
    return values + noise * rng.standard_normal(values.shape)


def split(values, season=24, text=None):
    return [History(row[:-HORIZON], str(n), season, text) for n, row in enumerate(values)], values[:, -HORIZON:]


def test_it_fits_in_ten_megabytes():
    assert 0 < sum(len(file.read_bytes()) for file in files("aurora_jax").joinpath("pretrained/mini").iterdir()) <= 1e7


@pytest.mark.parametrize("season", [24, None])
@pytest.mark.parametrize("noise", [0.3, 1.0])
def test_it_averages_noise_out_of_a_season(mini, noise, season):
    histories, truth = split(daily_waves(noise), season)
    mean = mini.quantiles(histories, HORIZON, LEVELS).mean
    assert np.mean((mean - truth) ** 2) < 1.35 * noise**2  # repeating the last day gives 2


@pytest.mark.parametrize("noise", [0.3, 1.0])
def test_its_interval_covers_the_noise_on_a_season(mini, noise):
    histories, truth = split(daily_waves(noise))
    quantiles = mini.quantiles(histories, HORIZON, LEVELS).quantiles
    assert 0.74 <= np.mean((quantiles[..., 0] <= truth) & (truth <= quantiles[..., 2])) <= 0.9


def test_it_foresees_a_weekend(mini):
    values = 2 + daily_waves(0.05)
    weekday = (np.arange(values.shape[1]) // 24 + np.arange(len(values))[:, None]) % 7
    histories, truth = split(values * np.where(weekday >= 5, 0.5, 1))
    ours, naive = (model.quantiles(histories, HORIZON, LEVELS).mean for model in (mini, SeasonalNaive()))
    assert np.mean((ours - truth) ** 2) < 0.25 * np.mean((naive - truth) ** 2)


def test_a_random_walks_interval_widens_without_a_dip_at_the_tokens_edge(mini):
    histories, _ = split(np.random.default_rng(0).standard_normal((16, 548)).cumsum(axis=1))
    quantiles = mini.quantiles(histories, HORIZON, LEVELS).quantiles
    width = (quantiles[..., 2] - quantiles[..., 0]).mean(axis=0)
    assert width[-6:].mean() > 2 * width[:6].mean()
    assert width[24] > 0.85 * width[23]


@pytest.mark.hub
def test_it_follows_an_announcement_and_passes_over_small_talk(mini):
    def level(text):
        return mini.quantiles(split(daily_waves(0.3), text=text)[0], HORIZON, LEVELS).mean.mean()

    plain = level(None)
    assert level("Orders are expected to jump from tomorrow.") > plain + 0.5
    assert level("Orders are expected to collapse from tomorrow.") < plain - 0.5
    assert abs(level("The canteen serves soup on Fridays.") - plain) < 0.15
    report = (
        "Between 2011 and 2014 the port's container throughput climbed by a third, according to its yearbook. Dredging "
        "costs fell sharply in the same years, while two rival harbours lost business. "
        "A later audit praised the records."
    )
    assert abs(level(report) - plain) < 0.15
