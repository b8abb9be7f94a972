"""How much of a fine-tuning's change is kept, on forecasts whose worth is known."""

import numpy as np
import pytest
from scipy.stats import norm

from aurora_jax.history import DECILES
from aurora_jax.training.shrinkage import HeldBack, judge

NOISE = np.random.default_rng(0).normal(size=(256, 24))


def share(before, after, periods=8, season_share=1.0, shift=0.0):
    """The forecasts' mean and deviation go from `before` to `after`, and the truth is standard normal."""

    def deciles(share):
        mean, deviation = np.add(before, share * np.subtract(after, before))
        return np.broadcast_to(norm.ppf(DECILES, mean, deviation), (*NOISE.shape, 9))

    places = np.arange(256) % periods
    return judge(deciles, HeldBack(NOISE + np.resize(shift, 256)[:, None], np.ones(256), places, season_share)).share


def test_a_gain_in_every_period_is_kept_but_for_its_error():
    assert share((1, 1), (0, 1)) == pytest.approx(0.93, abs=0.01)


def test_a_change_that_harms_or_does_nothing_is_dropped():
    assert share((0, 1), (1, 1)) == share((0, 1), (0, 1)) == 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("broken", [np.inf, np.nan])
def test_a_share_whose_forecasts_are_not_finite_is_passed_over(broken):
    def deciles(share):
        return np.broadcast_to(norm.ppf(DECILES, 1 - share) + (broken if share == 1 else 0), (*NOISE.shape, 9))

    assert 0.4 < judge(deciles, HeldBack(NOISE, np.ones(256), np.arange(256) % 8, 1.0)).share <= 0.5


def test_a_change_that_overshoots_is_halved():
    assert share((1, 1), (-1, 1)) == pytest.approx(share((1, 1), (0, 1)) / 2, abs=0.01)


def test_more_of_a_small_gain_is_kept_the_more_periods_show_it():
    kept = [share((0.3, 1), (0, 1), periods) for periods in (1, 2, 4, 8)]
    assert kept == pytest.approx([0.11, 0.27, 0.48, 0.68], abs=0.01)


def test_intervals_that_were_too_narrow_from_the_start_do_not_bar_a_gain():
    assert share((0.3, 0.6), (0, 0.56)) > 0.3


def test_a_gain_that_one_period_alone_shows_is_dropped():
    assert share((0, 1), (0.3, 1), shift=[2, *[0] * 7]) < 0.1


def test_part_of_a_season_supports_only_part_of_the_change():
    assert share((1, 1), (0, 1), season_share=0.25) == pytest.approx(share((1, 1), (0, 1)) / 4)


def test_a_gain_that_makes_intervals_too_narrow_is_cut_back():
    assert share((1, 1.4), (0, 0.7)) <= 0.5
