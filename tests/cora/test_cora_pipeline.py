"""One adapter, fitted once on a table with planted effects, through the pipeline and the command."""

import functools
import io
import json
import shutil
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from planted import BOLT, CONTEXT, FITTED_DAYS, HORIZON, ROLES, cut, fit, shops
from safetensors.numpy import load_file, save_file

from aurora_jax import AuroraError
from aurora_jax.tables.training_spans import record
from aurora_jax.weights.tensors import fingerprint, named_arrays
from cora_jax import CoraPipeline, load_backbone
from cora_jax.cli import main
from cora_jax.forecasting import backtest_cutoffs
from cora_jax.intervals import shrunk

TABLE = shops()
HISTORY, FUTURE = cut(TABLE)
LEVELS = [str(level / 10) for level in range(1, 10)]


@pytest.fixture(scope="module")
def cora():
    backbone = load_backbone(BOLT)
    backbone.head = functools.cache(backbone.head)  # so that a test can look at the head that was trained through
    return fit(HISTORY, 300, backbone, **ROLES)


@pytest.fixture(scope="module")
def untrained():
    return fit(HISTORY, 0, **ROLES)


@pytest.fixture(scope="module")
def forecast(cora):
    return cora.predict_df(HISTORY, FUTURE)


@pytest.fixture(scope="module")
def files(cora, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cora")
    cora.save_pretrained(folder / "adapter")
    for name, table in {"history": HISTORY, "future": FUTURE, "all": TABLE}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def command(*words):
    return main([str(word) for word in words])


def test_the_table_has_the_columns_of_auroras(forecast):
    assert list(forecast.columns) == ["shop", "day", "target_name", "predictions", "mean", *LEVELS]
    assert forecast[["shop", "day"]].to_numpy().tolist() == FUTURE[["shop", "day"]].to_numpy().tolist()
    assert (np.diff(forecast[LEVELS]) >= 0).all()


def test_at_step_zero_the_forecast_is_the_backbones(untrained):
    contexts = HISTORY["sales"].to_numpy().reshape(3, -1)[:, -CONTEXT:]
    own = load_backbone(BOLT).encode(contexts, untrained.schema.geometry)
    expected = own.loc[:, None, None] + own.scale[:, None, None] * np.sort(own.forecast[..., 1:])
    np.testing.assert_allclose(untrained.predict_df(HISTORY, FUTURE)[LEVELS], expected.reshape(-1, 9), rtol=1e-6)


def test_every_adapter_parameter_moves_and_the_backbone_does_not(cora, untrained):
    before, after = (jax.device_get(named_arrays(one.adapter.networks[0])) for one in (untrained, cora))
    # Weight decay alone would shrink a matrix without turning it, so directions are compared.
    turned = {
        name: abs(after[name] / np.linalg.norm(after[name]) - before[name] / (np.linalg.norm(before[name]) or 1))
        for name in after
    }
    assert [name for name, change in turned.items() if not np.max(change) > 1e-4] == ["size"]
    fresh = load_backbone(BOLT)
    assert fingerprint(cora.backbone.model.network) == fresh.fingerprint
    assert fingerprint(cora.backbone.head(cora.schema.geometry)) == fingerprint(fresh.head(cora.schema.geometry))


def test_planted_series_are_recovered_and_ranked_above_decoys(cora):
    scores = cora.backtest(TABLE).overall.set_index("model")
    assert scores.loc["cora", "mse"] < 0.2 * TABLE["sales"].var() < scores.loc["backbone", "mse"]
    rows = cora.explain().set_index("covariate")
    signals, decoys = rows.loc[["price", "orders", "offer"]], rows.loc[["noise", "rumour", "size"]]
    assert signals["weight"].min() > 1.5 * decoys["weight"].max()
    assert signals["increase"].min() > 0.3 and decoys["increase"].abs().max() < 0.05
    assert cora.covariate_weights == rows["weight"].to_dict() and rows["weight"].sum() == pytest.approx(1)


def test_intervals_are_widened_about_the_median_by_what_the_validation_rows_need(files, cora, forecast, tmp_path):
    path = shutil.copytree(files / "adapter", tmp_path / "adapter") / "adapter.json"
    content = json.loads(path.read_text())
    factor = content["reports"][0].pop("widening")
    path.write_text(json.dumps(content))
    plain = CoraPipeline.from_pretrained(path.parent)
    narrow = plain.predict_df(HISTORY, FUTURE)
    pd.testing.assert_frame_equal(narrow[["mean", "0.5"]], forecast[["mean", "0.5"]])
    np.testing.assert_allclose(forecast["0.9"] - forecast["0.1"], factor * (narrow["0.9"] - narrow["0.1"]), rtol=1e-4)
    rows = plain.backtest(HISTORY, windows=1000, stride=1, keep=None).forecasts.query("model == 'cora'")
    error = rows["truth"] - rows["median"]
    needed = np.quantile(error / (rows["upper"].where(error > 0, rows["lower"]) - rows["median"]), 0.8)
    learned = 1 - content["reports"][0]["shrinkage"]
    assert needed > 1.03 and factor == pytest.approx(shrunk(needed, 3 * 48 / HORIZON, learned), rel=1e-3)


def test_a_correction_is_shrunk_by_how_little_it_gains_on_how_few_horizons(files, untrained, forecast, tmp_path):
    path = shutil.copytree(files / "adapter", tmp_path / "adapter") / "adapter.json"
    content = json.loads(path.read_text())
    share = content["reports"][0].pop("shrinkage")  # as in a folder of version 1
    path.write_text(json.dumps(content))
    whole = CoraPipeline.from_pretrained(path.parent)
    ours, own = (one.predict_df(HISTORY, FUTURE)["mean"] for one in (whole, untrained))
    np.testing.assert_allclose(forecast["mean"], ours + share * (own - ours), rtol=1e-5)
    report = whole.adapter.metadata.reports[0]
    assert share == pytest.approx((1 - report.gain) * 8 / (8 + 3 * 48 / HORIZON), rel=0.2)


@pytest.mark.parametrize("column", ["orders", "noise", "price"])
@pytest.mark.parametrize(("age", "typo"), [(1, 99_999), (3, 100), (20, -1e9)])
def test_an_extreme_value_is_clipped_and_so_still_counts(cora, forecast, column, age, typo, caplog):
    day, bounds = HISTORY["day"] == HISTORY["day"].iloc[-age], {one.name: one.bounds for one in cora.schema.covariates}
    at_bound = cora.predict_df(HISTORY.assign(**{column: HISTORY[column].mask(day, bounds[column][typo > 0])}), FUTURE)
    assert "lone values" not in caplog.text
    mistyped = cora.predict_df(HISTORY.assign(**{column: HISTORY[column].mask(day, typo)}), FUTURE)
    pd.testing.assert_frame_equal(mistyped, at_bound)
    assert f"{column!r} has lone values" in caplog.text
    change = mistyped["mean"] - forecast["mean"]
    assert change.abs().max() < 3 * 8  # The planted slopes are 3, and a bound lies 6 deviations from the mean.
    assert column != "orders" or age > HORIZON or change[HORIZON - age :: HORIZON].min() > 2


def test_a_closed_gate_shuts_every_path(files):
    cora = CoraPipeline.from_pretrained(files / "adapter")
    names = [covariate.name for covariate in cora.schema.covariates]
    cora.adapter.networks[0].gate[...] -= 100 * np.isin(names, ["price", "offer", "orders"])
    history, future = (part.assign(price=part["rumour"] ** 2, offer="coupon") for part in (HISTORY, FUTURE))
    changed = cora.predict_df(history.assign(orders=history["noise"]), future)
    pd.testing.assert_frame_equal(changed, cora.predict_df(HISTORY, FUTURE), rtol=1e-6)


def test_poisoning_the_future_of_past_covariates_changes_nothing(cora, forecast):
    pd.testing.assert_frame_equal(cora.predict_df(HISTORY, FUTURE.assign(orders=1e9, sales=-1e9)), forecast)
    whole = cut(TABLE, FITTED_DAYS + HORIZON)[0]
    later = whole["day"] > HISTORY["day"].max()
    whole.loc[later, ["orders", "noise"]] = 1e9
    scored = cora.backtest(whole.assign(sales=whole["sales"].mask(later, 1e9)), windows=1).forecasts
    np.testing.assert_array_equal(scored.query("model == 'cora'")["median"], forecast["predictions"])


def test_the_future_may_be_further_rows_of_the_table(cora, forecast):
    pd.testing.assert_frame_equal(cora.predict_df(pd.concat([HISTORY, FUTURE])), forecast)


def test_the_future_may_be_an_arrow_table(cora, forecast):
    pd.testing.assert_frame_equal(cora.predict_df(HISTORY, pa.Table.from_pandas(FUTURE)), forecast)


def test_order_case_and_spare_rows_do_not_matter(cora, forecast):
    future = (
        TABLE.assign(offer=TABLE["offer"].str.upper() + " ").rename(columns=str.title).sample(frac=1, random_state=0)
    )
    pd.testing.assert_frame_equal(cora.predict_df(HISTORY, future), forecast)


def test_a_new_id_in_other_units_gets_the_same_forecast(cora, forecast):
    history, future = (part[part["shop"] == "south"].assign(shop="west") for part in (HISTORY, FUTURE))
    result = cora.predict_df(history.assign(sales=1e6 * history["sales"])[-CONTEXT:], future)
    np.testing.assert_allclose(result[LEVELS] / 1e6, forecast.query("shop == 'south'")[LEVELS], rtol=1e-5)


def test_an_unseen_category_counts_as_missing(cora, caplog):
    first = FUTURE["day"] == FUTURE["day"].min()
    unseen, blank = (
        cora.predict_df(HISTORY, FUTURE.assign(offer=FUTURE["offer"].mask(first, x))) for x in ("tv", None)
    )
    pd.testing.assert_frame_equal(unseen, blank)
    assert "'offer' was not trained with 'tv'" in caplog.text


def test_missing_values_and_short_histories_are_masked(cora):
    holes = HISTORY.assign(sales=HISTORY["sales"].mask(HISTORY.index % 5 == 1), noise=np.nan, size=None)
    result = cora.predict_df(holes.groupby("shop").tail(20), FUTURE)
    assert np.mean((result["mean"] - TABLE.loc[FUTURE.index, "sales"].to_numpy()) ** 2) < 0.5 * TABLE["sales"].var()


def test_levels_beyond_the_backbones_are_wider_still(cora, forecast):
    wide = cora.predict_df(HISTORY, FUTURE, quantile_levels=[0.01, 0.25, 0.99])
    assert (wide["0.01"] < forecast["0.1"]).all() and (wide["0.99"] > forecast["0.9"]).all()
    assert wide["0.25"].between(forecast["0.2"], forecast["0.3"]).all()


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (None, "'price', 'offer', 'rumour'.*no row for 2023-11-17.*future_df"),
        (FUTURE.drop(columns="offer"), "lacks the known-future covariate 'offer'"),
        (FUTURE[:-1], "'price'.*no row for 2023-11-20.*'east'"),
        (FUTURE.query("shop != 'south'"), "'price'.*no row.*'south'"),
        (FUTURE.assign(day=FUTURE["day"] + pd.Timedelta(days=1)), "'price'.*no row for 2023-11-17"),
        (FUTURE.assign(day=FUTURE["day"] + pd.Timedelta(hours=9)), "'price'.*no row for 2023-11-17"),
        (FUTURE.assign(price=FUTURE["price"][:-2]), "'price' stops short.*2023-11-19.*'east'"),
        (FUTURE.assign(rumour=np.nan), "'rumour' stops short"),
        (FUTURE.assign(price="cheap"), "'cheap'.*'price' is not a number"),
    ],
)
def test_a_faulty_future_is_named(cora, future, message):
    with pytest.raises(AuroraError, match=message):
        cora.predict_df(HISTORY, future)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cora: cora.predict_df(HISTORY, FUTURE, quantile_level=[0.5]), "Did you mean 'quantile_levels'"),
        (lambda cora: cora.predict_df(HISTORY, 24), "future_df must be a table"),
        (lambda cora: cora.backtest(HISTORY, FUTURE), "backtest cannot take"),
        (lambda cora: cora.backtest(HISTORY, target="sales"), "no option 'target'"),
        (lambda cora: cora.backtest(HISTORY, windows=0), "windows must be"),
        (lambda cora: cora.explain(HISTORY), "explain cannot take"),
        (lambda cora: cora.save_pretrained(HISTORY), "folder must be"),
        (lambda cora: cora.from_pretrained(HISTORY), "folder must be"),
        (lambda cora: cora.fit(HISTORY, horizon=4), "no option 'horizon'"),
        (lambda cora: cora.fit(HISTORY, FUTURE, target="sales"), "backbone must be a model"),
        (lambda cora: cora.fit("mini", HISTORY), "data frame, not str"),
        (lambda cora: cora.fit(HISTORY, training=FUTURE), "training must be"),
    ],
)
def test_a_wrong_keyword_or_a_misplaced_frame_is_named(untrained, call, message):
    with pytest.raises(AuroraError, match=message):
        call(untrained)


def test_a_gap_in_the_history_does_not_excuse_an_empty_future():
    days = HISTORY["day"].unique()
    gappy = HISTORY[~HISTORY["day"].isin(days[60:140])]
    with pytest.raises(AuroraError, match="'price' stops short"):
        fit(gappy, 0, **ROLES).predict_df(gappy, FUTURE.assign(price=np.nan))


def test_a_table_of_another_shape_is_refused(cora):
    with pytest.raises(AuroraError, match="needs the column 'orders'"):
        cora.predict_df(HISTORY.drop(columns="orders"), FUTURE)
    with pytest.raises(AuroraError, match=r"frequency W-SUN, but .* has D"):
        cora.predict_df(HISTORY[HISTORY["day"].dt.day_of_week == 6], FUTURE)
    with pytest.raises(AuroraError, match=f"no value in the {CONTEXT} steps"):
        cora.predict_df(HISTORY.assign(sales=HISTORY["sales"].mask(HISTORY["day"] > "2023-09")), FUTURE)


def test_a_backtest_never_scores_rows_that_were_trained_on(cora, caplog):
    assert cora.backtest(TABLE, windows=1000).forecasts["cutoff"].min() >= FITTED_DAYS
    assert "validation rows" not in caplog.text
    assert cora.backtest(HISTORY, windows=1000, keep=None).forecasts["cutoff"].min() >= 0.85 * FITTED_DAYS
    assert "validation rows" in caplog.text
    with pytest.raises(AuroraError, match="No window"):
        cora.backtest(cut(TABLE, 200)[0])


def test_nor_the_same_values_under_other_dates(untrained):
    later = TABLE.assign(day=TABLE["day"] + pd.Timedelta(days=700), shop="new " + TABLE["shop"])
    assert untrained.backtest(later, windows=1000, keep=None).forecasts["cutoff"].min() == FITTED_DAYS


def test_nor_rows_on_which_the_backbone_was_fine_tuned(untrained):
    (table, schema), tuned = untrained.adapter.read(TABLE), {}
    last = min(map(len, table)) - 2 * schema.geometry.horizon
    for series in table:
        record(tuned, series, last - 5, last)
    assert min(map(min, backtest_cutoffs(table, schema.geometry, 1000, 1, [schema.spans]))) < last
    assert min(map(min, backtest_cutoffs(table, schema.geometry, 1000, 1, [schema.spans, tuned]))) == last


def test_a_new_process_gives_the_same_forecast(files, forecast):
    words = ["forecast", "history.csv", "--adapter", "adapter", "--future-file", "future.csv"]
    done = subprocess.run([sys.executable, "-m", "cora_jax.cli", *words], cwd=files, capture_output=True, check=True)
    result = pd.read_csv(io.BytesIO(done.stdout), parse_dates=["day"])
    pd.testing.assert_frame_equal(result, forecast, check_dtype=False, rtol=1e-6)


def test_the_backbone_may_move_but_not_change(files, tmp_path):
    moved = shutil.copytree(BOLT, tmp_path / "moved")
    assert CoraPipeline.from_pretrained(files / "adapter", moved).backbone.source == str(moved)
    tensors = load_file(moved / "model.safetensors")
    save_file(tensors | {"shared.weight": -tensors["shared.weight"]}, moved / "model.safetensors")
    with pytest.raises(AuroraError, match="has other weights"):
        CoraPipeline.from_pretrained(files / "adapter", moved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "version 4 is newer"),
        ({"format": "x"}, "expected format"),
        ({"reports": 3}, "reports must"),
    ],
)
def test_a_folder_is_read_strictly(files, tmp_path, change, message):
    path = shutil.copytree(files / "adapter", tmp_path / "adapter") / "adapter.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(AuroraError, match=message):
        CoraPipeline.from_pretrained(path.parent)


def test_a_damaged_folder_is_refused(files, tmp_path):
    path = shutil.copytree(files / "adapter", tmp_path / "adapter") / "adapter.safetensors"
    data = bytearray(path.read_bytes())
    data[-4] ^= 1
    path.write_bytes(data)
    with pytest.raises(AuroraError, match="damaged"):
        CoraPipeline.from_pretrained(path.parent)


def test_the_backtest_and_explain_commands(files, cora, tmp_path, capsys):
    assert command("backtest", files / "all.csv", "--adapter", files / "adapter", "--json") == 0
    scores = {row["model"]: row["mse"] for row in json.loads(capsys.readouterr().out)["overall"]}
    assert scores == pytest.approx(cora.backtest(TABLE).overall.set_index("model")["mse"].to_dict())
    assert command("explain", files / "adapter", "--plot", tmp_path / "a.svg", "--output", tmp_path / "a.csv") == 0
    assert "do not show that it is a cause" in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), cora.explain(), check_dtype=False)
    assert "rumour" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("forecast history.csv --adapter adapter", "--future-file"),
        ("forecast history.csv --adapter nowhere", "not an adapter folder"),
        ("forecast history.csv --adapter adapter --future-file future.csv --output future.csv", "overwrite"),
        ("explain adapter --output adapter/adapter.json", "overwrite"),
        ("fit history.csv --horizon 4 --output adapter", "not empty"),
        ("fit history.csv --horizon 4 --output new --target sales --past odrers", "no column 'odrers'"),
    ],
)
def test_a_mistake_is_a_message_and_status_2(files, words, message, monkeypatch, capsys):
    monkeypatch.chdir(files)
    assert command(*words.split()) == 2
    assert message in capsys.readouterr().err
