"""One correlation adapter, fitted once on channels with planted links, through the pipeline and the command."""

import io
import json
import shutil

import jax
import numpy as np
import pandas as pd
import pytest
from planted import BOLT, HORIZON, fit_jointly, sensors
from safetensors.numpy import load_file, save_file

from aurora_jax import AuroraError
from aurora_jax.weights.tensors import named_arrays
from cora_jax import CoraPipeline, FitConfig, load_backbone
from cora_jax.cli import main
from cora_jax.correlation import adapter

TABLE = sensors()
HISTORY = TABLE[:1100]
CHANNELS = list(TABLE.columns[1:])
LONG = HISTORY.melt("day", var_name="sensor", value_name="value")
LEVELS = [str(level / 10) for level in range(1, 10)]
NUMBERS = ["predictions", "mean", *LEVELS]


@pytest.fixture(scope="module")
def cora():
    return fit_jointly(HISTORY, 300)


@pytest.fixture(scope="module")
def untrained():
    return fit_jointly(HISTORY, 0)


@pytest.fixture(scope="module")
def forecast(cora):
    return cora.predict_df(HISTORY)


@pytest.fixture(scope="module")
def scores(cora):
    return cora.backtest(TABLE, windows=100).by_series.set_index(["model", "series"])


@pytest.fixture(scope="module")
def folder(cora, tmp_path_factory):
    folder = tmp_path_factory.mktemp("correlation") / "adapter"
    cora.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def by_id(folder, tmp_path_factory):
    """The trained weights under the description of a fit on the long table, which saves training twice."""
    other = tmp_path_factory.mktemp("long") / "adapter"
    fit_jointly(LONG, 0).save_pretrained(other)
    shutil.copy(folder / "adapter.safetensors", other)
    edit(other, widening=json.loads((folder / "adapter.json").read_text())["widening"])
    return CoraPipeline.from_pretrained(other)


def edit(folder, **changes):
    path = folder / "adapter.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def width(forecast, channel):
    return (forecast["0.9"] - forecast["0.1"])[forecast["target_name"] == channel].mean()


def backbones_own(backbone, cora):
    geometry = cora.schema.geometry
    own = backbone.encode(HISTORY[CHANNELS][-geometry.context :].to_numpy().T, geometry)
    outputs = np.concatenate([own.forecast[..., :1], np.sort(own.forecast[..., 1:])], axis=-1)
    columns = [0, *(1 + backbone.levels.index(float(level)) for level in LEVELS)]
    return (own.loc[:, None, None] + own.scale[:, None, None] * outputs)[..., columns].reshape(-1, 10)


def test_the_table_has_every_channel_and_ordered_quantiles(forecast):
    assert list(forecast.columns) == ["day", "target_name", *NUMBERS]
    assert forecast["target_name"].tolist() == np.repeat(CHANNELS, HORIZON).tolist()
    assert forecast["day"].tolist() == TABLE["day"][1100 : 1100 + HORIZON].tolist() * len(CHANNELS)
    assert (np.diff(forecast[LEVELS]) >= 0).all()


def test_at_step_zero_the_forecast_is_exactly_the_backbones(untrained):
    expected = backbones_own(load_backbone(BOLT), untrained)
    np.testing.assert_array_equal(untrained.predict_df(HISTORY)[["mean", *LEVELS]], expected)


def test_planted_links_are_recovered_with_their_signs_and_lags(cora):
    links = cora.explain().set_index(["channel", "partner"])
    planted = {"twin": (1, 0), "mirror": (-1, 0), "echo": (1, 4), "undo": (-1, 2)}
    for channel, (sign, lag) in planted.items():
        assert sign * links.loc[(channel, "source"), "correlation"] > 0.7
        assert links.loc[(channel, "source"), "lag"] == lag
    # The wave that they all share is no link, and a leader does not follow its follower.
    assert cora.correlations.loc["noise"].drop("noise").abs().max() < 0.2
    assert cora.correlations["noise"].drop("noise").abs().max() < 0.2
    assert not links.loc[["source", "noise", "stuck"], "lag"].any()
    assert cora.correlations.loc["echo", "source"] == links.loc[("echo", "source"), "correlation"]


def test_followers_are_forecast_from_their_leaders_and_the_rest_is_not(scores):
    mse = scores.loc["cora", "mse"]
    assert mse["echo"] < 0.25 and mse["undo"] < 0.8  # the floors are 0.09 and 0.59; alone, 1.09
    assert mse[["source", "noise"]].min() > 0.85
    assert scores.loc["backbone", "mse"].drop("stuck").min() > 0.85


def test_intervals_narrow_where_a_leader_has_spoken_and_still_hold(scores, forecast):
    coverage = scores.loc["cora", "coverage"].drop("stuck")
    assert abs(coverage.mean() - 0.8) < 0.04 and coverage.between(0.68, 0.92).all()
    assert width(forecast, "echo") < 0.6 * width(forecast, "noise")


def test_every_parameter_of_both_branches_moves(cora, untrained):
    before, after = (jax.device_get(named_arrays(one.adapter.network)) for one in (untrained, cora))
    assert {name.partition(".")[0] for name in after} >= {"positive", "negative", "correlations"}
    for name, array in after.items():  # Weight decay would shrink a matrix without turning it.
        turn = array / np.linalg.norm(array) - before[name] / (np.linalg.norm(before[name]) or 1)
        assert np.max(abs(turn)) > 1e-4, name


def test_a_constant_channel_stays_constant_and_informs_no_other(cora, forecast):
    np.testing.assert_allclose(forecast.query("target_name == 'stuck'")[NUMBERS], 5, atol=1e-3)
    moved = cora.predict_df(HISTORY.assign(stuck=900.0))
    pd.testing.assert_frame_equal(moved[:-HORIZON], forecast[:-HORIZON])


def test_order_case_and_units_of_channels_do_not_matter(cora, forecast):
    table = HISTORY.assign(source=1e6 * HISTORY["source"]).iloc[::-1, ::-1].rename(columns={"echo": "Echo"})
    result = cora.predict_df(table)
    result.loc[result["target_name"] == "source", NUMBERS] /= 1e6
    np.testing.assert_allclose(result[NUMBERS], forecast[NUMBERS], rtol=1e-5)


def test_new_ids_are_forecast_each_from_its_own_channels(cora, forecast):
    both = cora.predict_df(pd.concat([sensors(90, seed=1).assign(site="a"), HISTORY.assign(site="b")]))
    np.testing.assert_allclose(both.query("site == 'b'")[NUMBERS], forecast[NUMBERS], rtol=1e-5)


def test_a_missing_channel_is_left_out_and_its_followers_grow_unsure(cora, forecast, caplog):
    gone = ["source", "twin", "mirror", "undo"]
    result = cora.predict_df(HISTORY.drop(columns=gone))
    assert "no values of 'source', 'twin'" in caplog.text
    assert result["target_name"].unique().tolist() == ["echo", "noise", "stuck"]
    assert width(result, "echo") > 1.5 * width(forecast, "echo")
    for first in 0, 1000:  # wholly empty, and empty throughout the context
        blank = HISTORY.assign(**{name: HISTORY[name][:first] for name in gone})
        pd.testing.assert_frame_equal(cora.predict_df(blank), result)
    with pytest.raises(AuroraError, match="needs the column 'source'"):
        cora.predict_df(HISTORY[["day"]].assign(other=1.0))


def test_holes_are_masked(cora):
    holes = np.random.default_rng(0).random((len(TABLE), len(CHANNELS))) < 0.1
    table = TABLE.assign(**TABLE[CHANNELS].mask(holes))
    assert cora.backtest(table, windows=40).by_series.query("model == 'cora' and series == 'echo'")["mse"].item() < 0.45


def test_no_channel_sees_another_past_the_cutoff(cora, forecast):
    poisoned = TABLE[: 1100 + HORIZON].copy()
    poisoned.loc[1100:, CHANNELS] = 1e9
    scored = cora.backtest(poisoned, windows=1).forecasts.query("model == 'cora'")
    np.testing.assert_array_equal(scored["median"], forecast["predictions"])


def test_the_ids_of_a_long_table_are_channels(by_id, cora, forecast):
    assert list(by_id.correlations) == CHANNELS
    late = LONG[(LONG["sensor"] != "echo") | (LONG["day"] > "2022")].sample(frac=1, random_state=0)
    result = by_id.predict_df(late).set_index("sensor").loc[CHANNELS]
    np.testing.assert_allclose(result[NUMBERS], forecast[NUMBERS], rtol=1e-5)

    # An id that ends early is forecast from its own end, with what the others had shown by then.
    early = by_id.predict_df(LONG[(LONG["sensor"] != "echo") | (LONG["day"] <= HISTORY["day"][1089])])
    expected = cora.predict_df(HISTORY[:1090]).query("target_name == 'echo'")
    assert early.query("sensor == 'echo'")["day"].tolist() == expected["day"].tolist()
    np.testing.assert_allclose(early.query("sensor == 'echo'")[NUMBERS], expected[NUMBERS], rtol=1e-5)


def test_ids_that_are_channels_may_be_missing_but_not_new(by_id, cora):
    result = by_id.predict_df(LONG.query("sensor != 'twin'"))
    np.testing.assert_allclose(result[NUMBERS], cora.predict_df(HISTORY.drop(columns="twin"))[NUMBERS], rtol=1e-5)
    with pytest.raises(AuroraError, match=r"channels are the ids 'source'.* not 'spare'"):
        by_id.predict_df(LONG.replace("twin", "spare"))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (HISTORY, {"target": "echo"}, "two channels or more, but 'echo' is the only"),
        (HISTORY, {"past_covariates": "noise"}, "takes no covariates. Name 'noise'"),
        (HISTORY[:8], {}, "nothing to train on"),
        (LONG.assign(day=LONG["day"] + pd.to_timedelta(9 * (LONG["sensor"] == "echo"), "h")), {}, "'echo' starts at"),
        (LONG.drop(columns="day")[5:], {"id_column": "sensor"}, "Without a time column"),
        (
            pd.DataFrame({"item_id": np.arange(1001).repeat(3), "t": [0, 1, 2] * 1001, "y": 1.0}),
            {"target": "y"},
            "1,001 ids",
        ),
    ],
)
def test_a_joint_fit_that_cannot_work_is_refused(table, options, message):
    with pytest.raises(AuroraError, match=message):
        fit_jointly(table, 0, **options)


def test_more_windows_than_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr(adapter, "MAX_SERIES", 700)
    with pytest.raises(AuroraError, match="Lower max_windows to 100"):
        fit_jointly(HISTORY, 0)


def test_the_folder_gives_the_same_forecast_and_links(folder, cora, forecast):
    loaded = CoraPipeline.from_pretrained(folder)
    pd.testing.assert_frame_equal(loaded.predict_df(HISTORY), forecast, check_exact=True)
    pd.testing.assert_frame_equal(loaded.explain(), cora.explain(), check_exact=True)
    with pytest.raises(AuroraError, match="has no covariates"):
        _ = loaded.covariate_weights


def test_a_newer_or_damaged_folder_is_refused(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    tensors = load_file(copy / "adapter.safetensors")
    save_file(tensors | {"links.leader": tensors["links.leader"] + 7}, copy / "adapter.safetensors")
    with pytest.raises(AuroraError, match="a leader or a lag"):
        CoraPipeline.from_pretrained(copy)
    edit(copy, format_version=4)
    with pytest.raises(AuroraError, match="version 4 is newer"):
        CoraPipeline.from_pretrained(copy)


def test_the_commands_fit_forecast_and_draw_names_as_text(untrained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    HISTORY.rename(columns={"twin": r"$\nonsense$"}).to_csv("a.csv", index=False)
    sizes = ["--horizon", str(HORIZON), "--context-length", "56", "--steps", "0", "--backbone", str(BOLT)]
    assert main(["fit", "a.csv", "--target", "all", "--variant", "correlation", *sizes, "--output", "new"]) == 0
    assert "7 channels: validation loss" in capsys.readouterr().err
    assert main(["forecast", "a.csv", "--adapter", "new"]) == 0
    result = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(result[NUMBERS], untrained.predict_df(HISTORY)[NUMBERS], rtol=1e-5)
    assert main(["explain", "new", "--plot", "a.svg", "--output", "links.csv"]) == 0
    assert "12 more rows" in capsys.readouterr().out and len(pd.read_csv("links.csv")) == 42
    assert "nonsense" in (tmp_path / "a.svg").read_text() and "lag 4" in (tmp_path / "a.svg").read_text()


@pytest.mark.slow
def test_without_mixing_a_channel_knows_only_itself():
    alone = fit_jointly(HISTORY, 100, adapter="correlation-no-mixing")
    assert alone.adapter.metadata.report.gain > 0
    changed = alone.predict_df(HISTORY.assign(source=HISTORY["noise"], twin=HISTORY["undo"]))
    pd.testing.assert_frame_equal(changed[2 * HORIZON :], alone.predict_df(HISTORY)[2 * HORIZON :])
    assert alone.backtest(TABLE, windows=100).by_series.query("series == 'echo'")["mse"].min() > 0.85
    with pytest.raises(AuroraError, match="without mixing"):
        alone.explain()


@pytest.mark.slow
@pytest.mark.parametrize(("source", "horizon"), [("mini-2", 4), ("mini", 70), (BOLT, 1)])
def test_any_backbone_at_any_horizon_starts_as_itself_and_learns(source, horizon):
    backbone, options = load_backbone(source), {"target": "all", "prediction_length": horizon, "context_length": 56}
    start, trained = (
        CoraPipeline.fit(HISTORY, backbone, adapter="correlation", training=training, **options)
        for training in (FitConfig(0, max_windows=8), FitConfig(200, holdout=0.08, max_windows=300))
    )
    np.testing.assert_array_equal(start.predict_df(HISTORY)[["mean", *LEVELS]], backbones_own(backbone, start))
    errors = trained.backtest(TABLE, windows=30, stride=5).by_series_and_step.query("series == 'echo' and step <= 4")
    errors = errors.groupby("model")["mse"].mean()
    assert errors["cora"] < 0.5 * errors["backbone"]
