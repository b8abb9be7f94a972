"""The default adapter starts from the forecast with no fit, and is kept only if it improves on that."""

import numpy as np
import pandas as pd
import pytest
from planted import BOLT, HORIZON, cut, shops

from aurora_jax import AuroraError, AuroraPipeline
from aurora_jax.weights import sources
from aurora_jax.weights.tensors import filled, named_arrays
from cora_jax import CoraPipeline, FitConfig
from cora_jax.cli import main

NUMBERS = ["mean", "0.1", "0.5", "0.9"]
OPTIONS = {"target": "sales", "prediction_length": HORIZON, "context_length": 112}
KNOWN = ["price", "rumour", "holiday"]


def closing_shop():
    """Three years of sales that follow the price and three lags of the stock, and are 0 on holidays.

    The last 15% of the rows before the last Christmas hold no holiday.
    """
    days, rng = pd.date_range("2021-01-01", "2023-12-26"), np.random.default_rng(0)
    holiday = days.strftime("%m-%d").isin(["01-01", "04-10", "05-01", "07-04", "12-25"])
    price, rumour, stock, error = rng.normal(size=(4, len(days)))
    sales = (100 - 6 * price + 4 * (np.roll(stock, 4) - np.roll(stock, 6) + np.roll(stock, 9)) + error) * ~holiday
    columns = {"sales": sales, "price": price, "rumour": rumour, "stock": stock, "holiday": holiday}
    return pd.DataFrame({"day": days, **columns})


TABLE = closing_shop()
HISTORY, FUTURE = TABLE[:-HORIZON], TABLE[-HORIZON:][["day", *KNOWN]]


def fit(history, training, **options):
    return CoraPipeline.fit(history, training=training, future_covariates=KNOWN, **OPTIONS | options)


def edited(model, part):
    arrays = named_arrays(model.network)
    network = filled(model.network, lambda name: np.asarray(arrays[name]) * (1 + name.startswith(part)))
    return type(model)(network, source=model.source)


@pytest.fixture(scope="module")
def cora():
    return fit(HISTORY, FitConfig(steps=200, max_windows=400), past_covariates=["stock"])


@pytest.fixture(scope="module")
def forecast(cora):
    return cora.predict_df(HISTORY, FUTURE)


@pytest.fixture(scope="module")
def folder(cora, tmp_path_factory):
    cora.save_pretrained(folder := tmp_path_factory.mktemp("start") / "adapter")
    return folder


def test_it_learns_what_the_forecast_with_no_fit_lacks(cora):
    scores = cora.backtest(HISTORY).overall.set_index("model")["mse"]
    assert cora.backbone.source == "mini-2" and scores["cora"] < 0.7 * scores["backbone"]


def test_a_holiday_on_which_the_shop_always_closed_stays_closed(cora, forecast):
    assert cora.adapter.metadata.reports[0].step > 0
    assert forecast["predictions"][2] < 5 and forecast["predictions"].drop(2).min() > 60


def test_a_covariate_counts_whether_the_start_or_the_network_reads_it(cora):
    rows = cora.explain().set_index("covariate")
    assert rows.loc[["price", "stock"], "increase"].min() > 0.15 > 3 * abs(rows.loc["rumour", "increase"])
    assert rows.loc[["price", "stock"], "weight"].min() > 3 * rows.loc["rumour", "weight"]
    assert rows["weight"].sum() == pytest.approx(1)


def test_one_wild_target_does_not_undo_the_gain(cora):
    wild = HISTORY.assign(sales=HISTORY["sales"].mask(HISTORY.index == len(HISTORY) - 90, 99_999))
    errors = cora.backtest(wild).overall.set_index("model")["mae"]
    assert errors["cora"] < errors["backbone"]


def test_nothing_after_the_cutoff_is_read(cora, forecast):
    later = TABLE.index >= len(HISTORY)
    poisoned = TABLE.assign(**{name: TABLE[name].mask(later, 1e9) for name in ("sales", "stock")})
    scored = cora.backtest(poisoned, windows=1).forecasts.query("model == 'cora'")
    np.testing.assert_array_equal(scored["median"], forecast["predictions"])


def test_without_a_clear_gain_the_forecast_is_the_pipelines(capsys):
    noisy = HISTORY.assign(sales=(100 + np.random.default_rng(1).normal(0, 5, len(HISTORY))) * ~HISTORY["holiday"])
    cora = fit(noisy, FitConfig(steps=200, max_windows=48), past_covariates=["stock"])
    assert "a gain of 0.0% (kept step 0 of" in capsys.readouterr().err
    own = AuroraPipeline(cora.backbone.model).predict_df(noisy, future_df=FUTURE, past_covariates="stock", **OPTIONS)
    np.testing.assert_allclose(cora.predict_df(noisy, FUTURE)[NUMBERS], own[NUMBERS], atol=1e-3)


def test_the_fit_command_takes_every_role_and_remembers_the_holidays(tmp_path):
    history, future = cut(shops(), 274)  # The third day is the Day of German Unity.
    history.loc[history["day"].isin(pd.to_datetime(["2023-01-01", "2023-04-07", "2023-05-01"])), "sales"] = 20
    history.to_csv(tmp_path / "history.csv", index=False)
    roles = "--past orders --future price offer --future rumour --static size --holidays DE --target sales"
    sizes = f"--horizon {HORIZON} --context-length 112 --steps 0 --max-windows 8"
    assert main(["fit", str(tmp_path / "history.csv"), *f"{roles} {sizes}".split(), "--output", f"{tmp_path}/new"]) == 0
    cora, pipeline = CoraPipeline.from_pretrained(tmp_path / "new"), AuroraPipeline.from_pretrained()
    plain, own = (
        pipeline.predict_df(history, future_df=future, past_covariates="orders", holidays=region, **OPTIONS)
        for region in (None, "DE")
    )
    assert not np.allclose(plain[NUMBERS], own[NUMBERS], atol=0.1)
    np.testing.assert_allclose(cora.predict_df(history, future)[NUMBERS], own[NUMBERS], atol=1e-3)
    with pytest.raises(AuroraError, match="takes no holidays"):
        CoraPipeline.fit(history, BOLT, adapter="paper", holidays="DE")


def test_an_adapter_outlives_the_shipped_weights(cora, forecast, folder, tmp_path, monkeypatch):
    edited(cora.backbone.model, "head").save(tmp_path / "mini-2")
    monkeypatch.setattr(sources, "_SHIPPED", tmp_path)
    CoraPipeline.from_pretrained(folder).save_pretrained(tmp_path / "again")
    loaded = CoraPipeline.from_pretrained(tmp_path / "again")
    pd.testing.assert_frame_equal(loaded.predict_df(HISTORY, FUTURE), forecast)
    with pytest.raises(AuroraError, match="has other weights"):
        CoraPipeline.from_pretrained(folder, "mini-2")


def test_weights_that_no_adapter_reads_may_change(cora, forecast, folder):
    other = edited(cora.backbone.model, ("text_distiller", "guidance", "connector.text", "copula"))
    pd.testing.assert_frame_equal(CoraPipeline.from_pretrained(folder, other).predict_df(HISTORY, FUTURE), forecast)
