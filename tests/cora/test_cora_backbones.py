"""The covariate adapter on every kind of model, and the blend that serves costly ones."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import CONTEXT, HORIZON, cut, fit, shops
from scipy.special import ndtri

from aurora_jax import AuroraError, AuroraPipeline, load_model
from aurora_jax.weights import sources
from aurora_jax.weights.tensors import filled, named_arrays
from cora_jax import CoraPipeline, FitConfig, load_backbone
from cora_jax.backbones import Geometry
from cora_jax.covariate.blending import BackboneBlend

TABLE = shops()
HISTORY, FUTURE = cut(TABLE)
TINY = Path(__file__).parents[1] / "backbones"
ROLES = {"past_covariates": ["orders"], "future_covariates": ["price", "offer"]}
NUMBERS = ["mean", "0.1", "0.5", "0.9"]


def edited(model, part):
    arrays = named_arrays(model.network)
    return type(model)(
        filled(model.network, lambda name: arrays[name] * (1 + name.startswith(part))), source=model.source
    )


@pytest.fixture(scope="module")
def on_default():
    training = FitConfig(steps=150, max_windows=512)
    lengths = {"prediction_length": HORIZON, "context_length": 112}
    return CoraPipeline.fit(HISTORY, target="sales", training=training, **lengths, **ROLES)


def test_the_default_model_learns_planted_covariates(on_default):
    scores = on_default.backtest(TABLE).overall.set_index("model")["mse"]
    assert on_default.backbone.source == "mini-2" and scores["cora"] < 0.3 * scores["backbone"]


def test_one_wild_target_does_not_undo_the_gain(on_default):
    wild = TABLE.assign(sales=TABLE["sales"].mask(TABLE["day"] == HISTORY["day"].iloc[-10], 99_999))
    errors = on_default.backtest(wild).overall.set_index("model")["mae"]
    assert errors["cora"] < errors["backbone"]


def test_an_adapter_outlives_the_shipped_weights(on_default, tmp_path, monkeypatch):
    on_default.save_pretrained(tmp_path / "adapter")
    edited(on_default.backbone.model, "head").save(tmp_path / "mini-2")
    monkeypatch.setattr(sources, "_SHIPPED", tmp_path)
    CoraPipeline.from_pretrained(tmp_path / "adapter").save_pretrained(tmp_path / "again")
    loaded = CoraPipeline.from_pretrained(tmp_path / "again")
    pd.testing.assert_frame_equal(loaded.predict_df(HISTORY, FUTURE), on_default.predict_df(HISTORY, FUTURE))
    with pytest.raises(AuroraError, match="has other weights"):
        CoraPipeline.from_pretrained(tmp_path / "adapter", "mini-2")


def test_weights_that_no_adapter_reads_may_change(on_default, tmp_path):
    on_default.save_pretrained(tmp_path / "adapter")
    other = edited(on_default.backbone.model, ("text_distiller", "guidance", "connector.text", "copula"))
    loaded = CoraPipeline.from_pretrained(tmp_path / "adapter", other)
    pd.testing.assert_frame_equal(loaded.predict_df(HISTORY, FUTURE), on_default.predict_df(HISTORY, FUTURE))


@pytest.mark.parametrize("name", ["timesfm", "flowstate", "sundial"])
def test_any_model_gives_its_own_forecast_its_states_and_its_cost(name):
    backbone, geometry = load_backbone(TINY / f"tiny_{name}"), Geometry(CONTEXT, HORIZON, 7, 2 * CONTEXT)
    rows = HISTORY["sales"].to_numpy().reshape(3, -1)[:, -2 * CONTEXT :]
    encoding = backbone.encode(rows, geometry)
    ours = encoding.loc[:, None] + encoding.scale[:, None] * encoding.forecast[..., 0]
    np.testing.assert_allclose(ours, backbone.forecast(rows, geometry)[..., 0], rtol=1e-5)
    np.testing.assert_allclose(encoding.scale, rows[:, -CONTEXT:].std(axis=1))
    np.testing.assert_allclose(np.mean(backbone.embed(rows, geometry) ** 2, axis=1), 1, rtol=1e-4)
    assert backbone.flops(200, 0, geometry) > backbone.flops(16, 0, geometry)


@pytest.mark.parametrize("teraflops", [16, 0])
def test_on_chronos_2_it_starts_from_the_forecast_that_reads_the_covariates(teraflops):
    model, columns = load_model(TINY / "tiny_chronos2"), ["shop", "day", "price", "offer"]
    history, future = HISTORY[[*columns, "orders", "sales"]].groupby("shop").tail(48), FUTURE[columns]
    options = {"target": "sales", "prediction_length": HORIZON, "context_length": 64}
    cora = CoraPipeline.fit(history, model, training=FitConfig(steps=0, teraflops=teraflops), **options, **ROLES)
    assert bool(cora.adapter.metadata.reports[0].blend) == (teraflops == 0)
    own = AuroraPipeline(model).predict_df(history, future_df=future, **options)
    np.testing.assert_allclose(cora.predict_df(history, future)[NUMBERS], own[NUMBERS].clip(0), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("source", "has_stand_in"), [(TINY / "tiny_chronos2", True), ("mini-2", False)])
def test_a_costly_backbone_reads_few_windows_and_is_blended(source, has_stand_in, tmp_path, capsys):
    backbone, read = load_backbone(source), []
    forecast = backbone.forecast
    backbone.forecast = lambda rows, *others: read.append(len(rows)) or forecast(rows, *others)
    options = {"target": "sales", "prediction_length": HORIZON, "context_length": 48, **ROLES}
    cora = CoraPipeline.fit(HISTORY, backbone, training=FitConfig(steps=150, teraflops=0), **options)
    (report,) = cora.adapter.metadata.reports
    assert read == [16] and report.training_windows > 500 and "beside the backbone" in capsys.readouterr().err
    scores = cora.backtest(TABLE).overall.set_index("model")["mse"]
    assert scores["cora"] < 0.3 * TABLE["sales"].var() < scores["backbone"]
    fitted = cora.predict_df(HISTORY, FUTURE)["mean"]

    def forecasts(weight):
        reports = (dataclasses.replace(report, blend=dataclasses.replace(report.blend, weight=weight)),)
        cora.adapter.metadata = dataclasses.replace(cora.adapter.metadata, reports=reports)
        cora.save_pretrained(folder := tmp_path / str(len(list(tmp_path.iterdir()))))
        return CoraPipeline.from_pretrained(folder).predict_df(HISTORY, FUTURE)["mean"]

    np.testing.assert_allclose(forecasts(0.25), 0.75 * forecasts(0.0) + 0.25 * forecasts(1.0))
    np.testing.assert_array_equal(forecasts(report.blend.weight), fitted)
    assert (tmp_path / "0" / "stand_in").is_dir() == has_stand_in


@pytest.mark.parametrize(("noise", "weight"), [((1, 1), 0.5), ((1, 2), 0.2), ((0, 1), 0)])
def test_independent_errors_are_weighed_by_their_precision(noise, weight):
    errors = np.random.default_rng(0).normal(size=(2, 2000, 4, 1)).repeat(4, axis=-1)
    blend = BackboneBlend.fit(np.zeros((2000, 4)), noise[0] * errors[0], noise[1] * errors[1], (0.1, 0.5, 0.9))
    assert blend.weight == pytest.approx(weight) and blend.loss <= blend.backbone_loss


def test_a_narrow_backbone_is_widened_and_keeps_its_weight():
    levels, rng = (0.1, 0.5, 0.9), np.random.default_rng(0)
    errors, spread = rng.normal(size=(2, 2000, 4, 1)), ndtri([0.5, *levels])
    backbone, network = errors[0] + 0.2 * spread, 2 * (errors[1] + spread)
    blend = BackboneBlend.fit(np.zeros((2000, 4)), backbone, network, levels)
    outputs = blend.apply(backbone, network, levels)
    assert blend.weight == pytest.approx(0.2)
    assert np.mean((outputs[..., 1] < 0) & (outputs[..., 3] > 0)) == pytest.approx(0.8, abs=0.01)


def test_by_default_a_model_reads_as_much_as_it_would_alone():
    cora = fit(HISTORY, 0, context_length=None, adapter="paper-no-covariates")
    assert cora.schema.geometry.for_backbone.context == max(
        cora.backbone.model.config.context, cora.schema.geometry.context
    )
