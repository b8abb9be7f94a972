"""Effects and averages of models through the pipeline and the commands, with the shipped model."""

import io

import numpy as np
import pandas as pd
import pytest
import threadpoolctl

from aurora_jax import AuroraError, AuroraPipeline
from aurora_jax.adjust.protocol import average
from aurora_jax.cli import main
from aurora_jax.inference.engine import Engine
from aurora_jax.plotting.explanation import plot_explanation

HORIZON = 14


@pytest.fixture(scope="module")
def pipe():
    return AuroraPipeline.from_pretrained()


@pytest.fixture(scope="module")
def shop():
    """Sales that treble on the first of a month, and fall with the price. The horizon has one such day."""
    rng, days = np.random.default_rng(0), pd.date_range("2023-07-01", "2024-02-06")
    price = rng.uniform(8, 12, len(days))
    sales = np.where(days.day == 1, 3000, 1000) / price * rng.normal(1, 0.03, len(days))
    frame = pd.DataFrame({"date": days, "sales": sales, "$price": price})
    return frame, {"df": frame[:-HORIZON], "future_df": frame[-HORIZON:].drop(columns="sales"), "target": "sales"}


def test_contributions_add_up_to_a_right_forecast(pipe, shop):
    frame, given = shop
    result = pipe.predict_df(**given, prediction_length=HORIZON, contributions=True)
    np.testing.assert_allclose(result["predictions"], frame["sales"][-HORIZON:], rtol=0.15)
    np.testing.assert_allclose(result.filter(regex="^effect: |^baseline").sum(axis=1), result["predictions"])
    assert np.flatnonzero(result["effect: day 1 of the month"]).tolist() == [8] and np.ptp(result["baseline"]) < 15
    assert result.attrs["effects"] == [{"series": "sales", "used": ("$price", "day 1 of the month")}]


def test_the_regression_runs_on_one_blas_thread_and_leaves_the_callers_setting(pipe, shop, monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

    def watched(*arguments):
        seen.append(threads())
        return run(*arguments)

    pipe.predict_df(**shop[1], prediction_length=HORIZON)  # loads the libraries
    run, seen = Engine.run, []
    monkeypatch.setattr(Engine, "run", watched)
    with threadpoolctl.threadpool_limits(2, "blas"):
        pipe.predict_df(**shop[1], prediction_length=HORIZON)
        assert seen[0] == {1} and threads() == {2}


def test_what_a_bound_cuts_off_is_its_own_contribution(pipe, shop):
    given = shop[1] | {"prediction_length": HORIZON, "contributions": True}
    free, capped = (pipe.predict_df(**given, bounds=(0, high)) for high in (None, 200))
    np.testing.assert_allclose(capped["baseline"], free["baseline"], rtol=1e-6)
    np.testing.assert_allclose(capped["effect: bounds"], np.minimum(200 - free["predictions"], 0))
    assert capped["effect: bounds"][8] < -50 and "effect: bounds" not in free


@pytest.mark.parametrize("source", ["mini-2+", "+mini", "mini-2++mini"])
def test_an_average_with_an_empty_name_is_refused(source):
    with pytest.raises(AuroraError, match="has an empty name"):
        AuroraPipeline.from_pretrained(source)


def test_a_future_in_another_unit_gives_a_warning(pipe, shop, caplog):
    given = shop[1]
    pipe.predict_df(**given, prediction_length=HORIZON)
    assert "same unit" not in caplog.text
    in_cents = given["future_df"].assign(**{"$price": 100 * given["future_df"]["$price"]})
    pipe.predict_df(**given | {"future_df": in_cents}, prediction_length=HORIZON)
    assert "'$price' lies far outside its past range" in caplog.text


def test_without_the_calendar_dates_change_nothing(pipe, shop):
    df = shop[1]["df"][["date", "sales"]]
    plain = pipe.predict_quantiles(df["sales"], HORIZON, [0.5], freq="D")[0].ravel()
    np.testing.assert_allclose(pipe.predict_df(df, HORIZON, calendar=False)["predictions"], plain, rtol=1e-5)
    assert pipe.predict_df(df, HORIZON)["predictions"][8] > 250
    with pytest.raises(AuroraError, match="True or False"):
        pipe.predict_df(df, HORIZON, calendar="off")


def test_a_backtest_sees_only_what_was_known_at_its_cutoff(pipe, shop):
    frame, given = shop
    scored = pipe.backtest(frame, HORIZON, target="sales", future_covariates="$price", windows=1).forecasts
    expected = pipe.predict_df(**given, prediction_length=HORIZON)["predictions"]
    np.testing.assert_allclose(scored["median"][:HORIZON], expected, rtol=1e-4)


def test_the_command_says_and_draws_what_it_used(pipe, shop, tmp_path, capsys):
    _, given = shop
    past, future, picture = (str(tmp_path / name) for name in ("past.csv", "future.csv", "why.png"))
    given["df"].to_csv(past, index=False)
    given["future_df"].to_csv(future, index=False)
    common = ["forecast", past, "--target", "sales", "--horizon", str(HORIZON), "--future-file", future]
    main([*common, "--contributions", "--explain", picture])
    printed = capsys.readouterr()
    assert "allows for '$price', 'day 1 of the month'" in printed.err and "Not used" not in printed.err
    assert "effect: $price" in pd.read_csv(io.StringIO(printed.out)) and (tmp_path / "why.png").stat().st_size
    main([*common, "--calendar", "off"])
    assert "allows for '$price'." in capsys.readouterr().err


def test_an_average_is_of_each_models_own_forecast(pipe, shop, tmp_path):
    given = shop[1] | {"prediction_length": HORIZON, "contributions": True}
    both = AuroraPipeline.from_pretrained(["mini-2", "tests/cora/tiny_bolt"])
    each = [one.predict_df(**given).select_dtypes(float) for one in (pipe, AuroraPipeline(both.model.members[1]))]
    result = both.predict_df(**given).select_dtypes(float)
    pd.testing.assert_frame_equal(result, (each[0] + each[1]) / 2)
    assert result.attrs["effects"] == [{"series": "sales", "used": ("$price", "day 1 of the month")}]

    both.save_pretrained(tmp_path / "a+b")
    for source in str(tmp_path / "a+b"), both.model.source:
        assert AuroraPipeline.from_pretrained(source).model.fingerprint == both.model.fingerprint
    explanation = both.explain(given["df"], HORIZON, target="sales", future_df=given["future_df"])
    np.testing.assert_allclose(explanation.contributions["$price"], result["effect: $price"], atol=1e-2)
    assert len(plot_explanation(explanation).axes) == 1
    with pytest.raises(AuroraError, match="is an average"):
        both.embed(np.arange(9.0))
    with pytest.raises(AuroraError, match="from 1 to 16"):
        AuroraPipeline.from_pretrained([])


def test_averaged_paths_keep_their_spread_and_their_order():
    first, second = np.random.default_rng(0).normal([[[0]], [[10]]], [[[1]], [[3]]], (2, 5000, 2))
    paths = average([first, second], None)
    np.testing.assert_allclose([paths.mean(), paths.std()], [5, 2], atol=0.06)
    np.testing.assert_array_equal(paths.argsort(axis=0), first.argsort(axis=0))
