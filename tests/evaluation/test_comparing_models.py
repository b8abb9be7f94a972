"""Several models on the same windows: their ranking, and the uncertainty of their differences."""

import copy
import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evaluation_cases import Spy, saved, shops
from scipy import stats

from aurora_jax import AuroraError, AuroraPipeline
from aurora_jax.adjust.protocol import Finding, warn_of
from aurora_jax.cli import main
from aurora_jax.evaluation import Window, backtest
from aurora_jax.evaluation.comparison import relative_difference
from aurora_jax.history import Forecast, History
from aurora_jax.tables import to_series
from aurora_jax.tables.training_spans import record

CHRONOS = str(Path(__file__).parents[1] / "backbones/tiny_chronos2")
BOLT = str(Path(__file__).parents[1] / "cora/tiny_bolt")


@dataclasses.dataclass
class Constant:
    value: float

    def quantiles(self, histories, horizon, levels):
        shape = len(histories), horizon, len(levels)
        return Forecast(np.full(shape[:2], self.value), np.full(shape, self.value))


def test_separate_windows_give_the_paired_t_test():
    losses, reference = np.random.default_rng(0).gamma(9, size=(2, 15))
    difference, low, high = relative_difference(losses, reference)
    assert difference == pytest.approx(losses.sum() / reference.sum() - 1)
    interval = stats.ttest_rel(losses, (1 + difference) * reference).confidence_interval()
    assert [low, high] == pytest.approx(difference + np.array(interval) / reference.mean())


@pytest.mark.parametrize(("count", "overlap"), [(10, 1), (20, 4), (200, 24)])
def test_the_interval_holds_the_true_difference_although_windows_overlap(count, overlap):
    rng = np.random.default_rng(0)
    steps = rng.gamma(4, size=(1000, 2, count + overlap - 1)) * [[1.2], [1]]
    windows = np.lib.stride_tricks.sliding_window_view(steps, overlap, axis=-1).sum(axis=-1)
    _, low, high = np.array([relative_difference(*pair, overlap) for pair in windows]).T
    assert 0.92 < np.mean((low < 0.2) & (high > 0.2)) < 0.98


@pytest.mark.parametrize(("cutoffs", "unit"), [([[35, 45, 55], [45, 55]], "cutoff"), ([[55], [55]], "series")])
def test_models_are_ranked_by_their_losses_at_each_cutoff(cutoffs, unit):
    result = backtest({"far": Constant(50), "near": Constant(5)}, shops(), 5, cutoffs=cutoffs, target="target")
    assert result.overall["model"].tolist() == ["far", "near", "seasonal-naive"]
    assert result.ranking["model"].tolist() == ["seasonal-naive", "near", "far"]
    assert (result.ranking["seconds"] > 0).all()
    crps = result.overall.set_index("model")["crps"]
    assert result.ranking["difference"][2] == pytest.approx(crps["far"] / crps["seasonal-naive"] - 1)
    errors = (result.forecasts["truth"] - result.forecasts["median"]).abs()  # The CRPS of a point forecast.
    losses = errors.groupby([result.forecasts["model"], result.forecasts[unit]]).sum()
    found = result.differences.set_index(["model", "reference"]).loc["far", "near"]
    assert found.tolist() == pytest.approx(relative_difference(losses["far"].to_numpy(), losses["near"].to_numpy()))


def test_windows_that_nearly_coincide_give_no_interval():
    assert backtest(Spy(), shops(), 5, windows=8, stride=1).differences[["low", "high"]].isna().all(axis=None)


def test_each_model_gets_the_forecasts_of_its_own_backtest():
    frame, bolt = shops().drop(columns="note"), AuroraPipeline.from_pretrained(BOLT)
    frame = frame.assign(visits=frame["target"].shift(-5).ffill(), price=np.arange(120) % 4 + 0.5)
    options = {"windows": 2, "future_covariates": "price", "context_length": 32}
    both = backtest([CHRONOS, bolt], frame, 5, **options).forecasts.set_index("model")
    for pipeline in AuroraPipeline.from_pretrained(CHRONOS), bolt:
        name, alone = pipeline.model.source, pipeline.backtest(frame, 5, **options).forecasts.set_index("model")
        pd.testing.assert_frame_equal(both.loc[name], alone.loc[name])


def test_no_model_is_scored_on_rows_that_one_of_them_learned_from(tiny_model, monkeypatch):
    tuned = copy.copy(tiny_model)
    tuned.seen = {}
    for series in to_series(shops(50)):
        record(tuned.seen, series, 40, 50)
    monkeypatch.setattr("aurora_jax.forecaster.Forecaster.quantiles", Spy().quantiles)
    assert set(backtest({"plain": tiny_model, "tuned": tuned}, shops(), 10).forecasts["cutoff"]) == {50}


def test_cross_learning_shows_no_window_a_later_one():
    def first_window(frame):
        forecasts = backtest(CHRONOS, frame.drop(columns="note"), 5, windows=2, cross_learning=True).forecasts
        return forecasts.query("cutoff == 50")["median"]

    frame = shops()
    changed = frame.assign(target=frame["target"].mask(frame["timestamp"] >= frame["timestamp"][50], 99))
    pd.testing.assert_series_equal(first_window(changed), first_window(frame))


@pytest.mark.parametrize(("models", "message"), [([Spy(), Spy()], "Two models are named 'Spy'"), ([3], "not int")])
def test_what_is_no_model_is_named(models, message):
    with pytest.raises(AuroraError, match=message):
        backtest(models, shops(), 5)


def test_the_command_ranks_every_model(tmp_path, capsys):
    file = str(saved(shops().drop(columns="note"), tmp_path / "shops.csv"))
    command = ["backtest", file, "--horizon", "5", "--windows", "2", "--model", BOLT, "--model", CHRONOS]
    assert main([*command, "--json"]) == 0
    ranking = json.loads(capsys.readouterr().out)["ranking"]
    assert {row["model"] for row in ranking} == {BOLT, CHRONOS, "seasonal-naive"}
    assert main(command) == 0
    lines = capsys.readouterr().out.partition("Ranking\n")[2].splitlines()
    assert [line.split()[0] for line in lines[1:4]] == [row["model"] for row in ranking]
    assert "{difference:+.1%}".format(**ranking[1]) in lines[2] and "{high:+.1%}".format(**ranking[1]) in lines[2]


def test_the_command_takes_cross_learning(tmp_path, capsys):
    frame = shops().drop(columns="note")
    command = ["backtest", str(saved(frame, tmp_path / "shops.csv")), "--horizon", "5", "--windows", "2", "--json"]
    assert main([*command, "--model", CHRONOS, "--cross-learning"]) == 0
    joint, alone = (
        backtest(CHRONOS, frame, 5, windows=2, cross_learning=on).overall["crps"][0] for on in (True, False)
    )
    assert json.loads(capsys.readouterr().out)["overall"][0]["crps"] == pytest.approx(joint) != alone


def test_other_commands_refuse_a_second_model(capsys):
    assert main(["evaluate", "epf", "--data", ".", "--model", "mini", "--model=mini-2"]) == 2
    assert "takes one --model" in capsys.readouterr().err


def test_a_warning_does_not_take_windows_for_series(caplog):
    windows = [Window(np.ones(cutoff), series=0, cutoff=cutoff) for cutoff in (3, 4)]
    warn_of([Finding(1, "topic", warning="Mind this.")], windows)
    warn_of([Finding(1, "topic", warning="And this.")], [windows[0], Window(np.ones(3), series=7, cutoff=3)])
    assert caplog.messages == ["Mind this.", "Series 7: And this."]


def test_a_warning_does_not_take_a_users_own_history_for_a_window(caplog):
    class Sourced(History):
        series = "from the warehouse"

    warn_of([Finding(1, "topic", warning="Mind this.")], [Sourced(np.ones(3)), Sourced(np.ones(3))])
    assert caplog.messages == ["Series 1: Mind this."]
