"""Other makers' models in the one training loop: their losses, LoRA, and saving in their makers' layouts."""

import json
import os
import shutil
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from backbone_cases import BOLT, DECILES, FOLDER, histories, source, training_windows
from check_backbones import TOLERANCE
from flax import nnx
from safetensors.numpy import load_file, save_file
from tiny_models import MODELS

from aurora_jax import AuroraError, AuroraPipeline, load_model
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import History
from aurora_jax.tables import to_series
from aurora_jax.tables.covariates import Covariates
from aurora_jax.training.pretrain import load_latest, pretrain
from aurora_jax.training.recipe import read_recipe
from aurora_jax.training.split import finetuning_windows
from aurora_jax.weights.tensors import named_arrays

SOURCES = {"bolt": BOLT} | {name: source(name, "tiny") for name in MODELS}
RECORDED, SERIES = np.load(FOLDER / "training.npz"), histories("tiny", 10)[2]
QUICK = {"steps": 200, "batch_size": 8, "context_length": 32}


def wave(length):
    return 10 + np.sin(np.arange(length) * np.pi / 4) + 0.2 * np.random.default_rng(0).normal(size=length)


def recipe(folder, name, **changes):
    text = f"[model]\ninit = '{SOURCES[name]}'\n[data]\nbuckets = [{{context = 2, future = 1}}]\n"
    (folder / "recipe.toml").write_text(text + "[run]\nsteps = 2\nbatch_size = 4\nvalidate_every = 0")
    return read_recipe(folder / "recipe.toml", changes)


@pytest.mark.parametrize("case", ["bolt", "chronos2", "covariates"])
def test_the_loss_and_its_gradients_match_chronos(case):
    model, (context, future) = (
        load_model(SOURCES.get(case, SOURCES["chronos2"])),
        training_windows(case == "covariates"),
    )
    whole = np.concatenate([context, future], axis=-1)
    whole[:, :3, 64:] = np.nan
    given = [History(rows[0, :64], covariates=rows[1:] if case == "covariates" else None) for rows in whole]
    batch = model.batcher.training_batch(given, future[:, :2] if case == "covariates" else future[:, 0], 64, 10)
    loss, gradients = jax.jit(jax.value_and_grad(lambda one: model.loss(one, batch, None, train=True)[0]))(
        model.network
    )
    assert loss == pytest.approx(RECORDED[f"{case}/loss"], rel=1e-5)
    for name, gradient in model.layout.tensors(named_arrays(gradients)).items():
        expected = RECORDED[f"{case}/{name}"]
        np.testing.assert_allclose(gradient, expected, atol=1e-4 * np.abs(expected).max() + 1e-7, err_msg=name)


@pytest.mark.parametrize("name", SOURCES)
def test_a_saved_model_has_its_makers_tensors_and_keeps_edits(name, tmp_path):
    model = load_model(SOURCES[name])
    nnx.update(model.network, jax.tree.map(lambda array: 2 * array, nnx.state(model.network)))
    model.tuned_lengths, model.seen = {"context_length": 32}, {"a": [0.0, 1.0, 2.0]}
    model.save(tmp_path / "saved")
    before, after = (load_file(folder / "model.safetensors") for folder in (SOURCES[name], tmp_path / "saved"))
    assert before.keys() == after.keys()
    for key in before:
        np.testing.assert_array_equal(after[key], before[key] * (1 if key in model.layout.unused else 2))
    loaded = load_model(tmp_path / "saved")
    assert (loaded.fingerprint, loaded.seen, loaded.tuned_lengths) == (
        model.fingerprint,
        model.seen,
        model.tuned_lengths,
    )


def test_a_lora_folder_from_chronos_forecasts_as_it_does_there(monkeypatch, tmp_path):
    monkeypatch.chdir(FOLDER)
    tuned, base = (AuroraPipeline.from_pretrained(name) for name in ("tiny_chronos2_lora", "tiny_chronos2"))
    errors = [
        np.abs(one.predict_quantiles(SERIES, 10)[0][0] - np.sort(RECORDED["lora"])).max() for one in (tuned, base)
    ]
    assert errors[0] < TOLERANCE * SERIES.std() < errors[1] / 100
    tuned.save_pretrained(tmp_path / "merged")
    assert load_model(tmp_path / "merged").fingerprint == tuned.model.fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"use_dora": True}, "use_dora is True"),
        ({"r": 4}, "misshapen tensors"),
        ({"base_model_name_or_path": "absent"}, "its base model cannot be loaded"),
        ({"base_model_name_or_path": "mini-2"}, "for which none can be read"),
        ({}, "extra tensors: base_model.model.shared.weight"),
    ],
)
def test_a_lora_folder_that_would_be_misread_is_refused(change, message, monkeypatch, tmp_path):
    monkeypatch.chdir(FOLDER)
    folder = shutil.copytree("tiny_chronos2_lora", tmp_path / "lora")
    settings, weights = folder / "adapter_config.json", folder / "adapter_model.safetensors"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | change))
    save_file(load_file(weights) | ({} if change else {"base_model.model.shared.weight": np.zeros(2)}), weights)
    with pytest.raises(AuroraError, match=message):
        load_model(folder)


@pytest.mark.parametrize("name", ["bolt", *(pytest.param(name, marks=pytest.mark.slow) for name in MODELS)])
def test_fine_tuning_improves_later_forecasts(name):
    values, first = wave(440), AuroraPipeline.from_pretrained(SOURCES[name])
    before = first.model.fingerprint
    tuned = first.fit(values[:400], 8, season=8, learning_rate=0.01, **QUICK)

    def quantile_loss(pipeline):
        contexts, futures = np.split(np.lib.stride_tricks.sliding_window_view(values[368:], 40), [32], axis=1)
        miss = futures[..., None] - pipeline.predict_quantiles(contexts, 8, season=8)[0]
        return (miss * (np.array(DECILES) - (miss < 0))).mean()

    assert quantile_loss(tuned) < 0.8 * quantile_loss(first)
    assert first.model.fingerprint == before and tuned.model.seen


@pytest.mark.slow
def test_chronos2_learns_from_a_known_future_covariate():
    price = np.random.default_rng(0).choice([0.0, 1.0], 604)
    sales, past = 10 - 3 * price, {"price": price[:600]}
    inputs = [{"target": sales[:600], "past_covariates": past, "future_covariates": {"price": price[600:]}}]
    settings = {"steps": 300, "batch_size": 32, "context_length": 16, "learning_rate": 0.01}
    tuned = AuroraPipeline.from_pretrained(SOURCES["chronos2"]).fit(inputs, 4, **settings)
    assert np.abs(tuned.predict_quantiles(inputs, 4)[1][0] - sales[600:]).max() < 0.5


def test_a_window_with_covariates_holds_nothing_that_was_unknown_at_its_cutoff():
    steps = np.arange(50.0)
    df = pd.DataFrame({"timestamp": np.arange(50), "a": steps, "b": 100 + steps, "past": 200 + steps, "plan": -steps})
    table, forecaster = to_series(df, target=["a", "b"]), Forecaster(load_model(SOURCES["chronos2"]), context_length=8)
    training = finetuning_windows(table, 4, 0.2, forecaster, Covariates(table, 4, future=["plan"]))[0]
    window = training[0]
    assert training.rows == 4 and window.context.tolist() == [*range(8)]
    np.testing.assert_array_equal(window.future, [steps[8:12], 100 + steps[8:12]])
    np.testing.assert_array_equal(window.covariates[:, 8:], [[np.nan] * 4, [np.nan] * 4, -steps[8:12]])
    assert max(np.nanmax(one.future % 100) for one in training) == 39


def test_lora_changes_only_matrices_by_its_rank_and_a_checkpoint_holds_the_result(tmp_path):
    pretrain(recipe(tmp_path, "chronos2", **{"run.lora_rank": 2, "run.remat": True}), tmp_path / "run")
    tuned = named_arrays(load_model(tmp_path / "run/model").network)
    latest = named_arrays(load_latest(tmp_path / "run").network)
    for name, array in named_arrays(load_model(SOURCES["chronos2"]).network).items():
        np.testing.assert_allclose(latest[name], tuned[name], atol=1e-6)
        change = np.asarray(tuned[name]) - np.asarray(array)
        if name.endswith(("kernel", "weight")):
            assert (np.linalg.matrix_rank(change, tol=1e-6) == 2).all(), name
        else:
            assert not change.any(), name


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.width": 8}, "takes only train_only"),
        ({"objective.crps_weight": 1}, "has its own loss"),
        ({"model.train_only": ["flow"]}, "which the network lacks"),
        ({"model.preset": "tiny"}, "With a preset, model.init needs an Aurora model"),
        ({"run.lora_rank": 64}, "no matrix to train"),
    ],
)
def test_a_recipe_that_does_not_suit_another_makers_model_is_refused(changes, message, tmp_path):
    with pytest.raises(AuroraError, match=message):
        pretrain(recipe(tmp_path, "bolt", **changes), tmp_path / "run")


@pytest.mark.slow
def test_every_model_pretrains_alike_with_fsdp_and_remat(tmp_path):
    script = """
import pathlib, sys, numpy as np, test_training as test
for name in test.SOURCES:
    found = []
    for number, changes in enumerate([{}, {"mesh.fsdp": 2, "mesh.min_shard_size": 0, "run.remat": True}]):
        folder = pathlib.Path(sys.argv[1], name + str(number))
        folder.mkdir()
        assert not test.pretrain(test.recipe(folder, name, **changes), folder / "run").skipped
        found.append(test.named_arrays(test.load_model(folder / "run/model").network))
    first = test.named_arrays(test.load_model(test.SOURCES[name]).network)
    plain, sharded = (np.concatenate([np.ravel(one[key] - first[key]) for key in first]) for one in found)
    assert np.abs(plain - sharded).mean() < 0.01 * np.abs(plain).mean(), name
"""
    environment = os.environ | {
        "JAX_NUM_CPU_DEVICES": "2",
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    }
    environment["PYTHONPATH"] = os.pathsep.join([str(FOLDER), *sys.path])
    subprocess.run([sys.executable, "-c", script, str(tmp_path)], env=environment, check=True)
