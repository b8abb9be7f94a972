import contextlib
import io
import json
import re
import shutil
import struct
import types
from pathlib import Path

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from aurora_jax.cli import main
from aurora_jax.errors import AuroraError
from aurora_jax.models.aurora.model import Aurora
from aurora_jax.models.registry import load_model
from aurora_jax.nn import trainable
from aurora_jax.training import folder
from aurora_jax.training.first_weights import first_model
from aurora_jax.training.pretrain import load_latest, pretrain
from aurora_jax.training.recipe import read_recipe
from aurora_jax.training.step import SplitModule
from aurora_jax.weights.tensors import named_arrays

SMOKE = "smoke"


def command(output, *settings):
    arguments = ["pretrain", "--recipe", SMOKE, "--output", str(output)]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = main(arguments + [word for setting in settings for word in ("--set", setting)])
    return types.SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue(), output=output)


@pytest.fixture(scope="module")
def smoke(tmp_path_factory, quick_compiler):
    return command(tmp_path_factory.mktemp("run"), "run.validate_every=60")


def test_the_smoke_recipe_learns_and_leaves_a_model(smoke):
    assert (smoke.status, smoke.out) == (0, f"{smoke.output / 'model'}\n")
    losses = [float(loss) for loss in re.findall(r"train  loss (\S+)", smoke.err)]
    assert losses[-1] < 0.7 * losses[0]
    assert sorted(path.name for path in (smoke.output / "checkpoints").iterdir()) == ["20", "40", "60"]
    assert load_model(smoke.output / "model").fingerprint == load_latest(smoke.output).fingerprint


def test_a_checkpoint_inherits_from_the_first_model_and_opens_without_it(smoke, tmp_path, caplog):
    run, seen = shutil.copytree(smoke.output, tmp_path / "run"), {"digest": [0.0, 7.0, 9.0]}
    Aurora(load_model(run / "model").network, text_reader=True, seen=seen).save(tmp_path / "first")
    record = json.loads((run / "run.json").read_text())
    record["recipe"]["init"] = str(tmp_path / "first")
    (run / "run.json").write_text(json.dumps(record))
    model = load_latest(run)
    assert model.reader and model.seen == seen
    shutil.rmtree(tmp_path / "first")
    assert load_latest(run).fingerprint == model.fingerprint and "lacks any text reader" in caplog.text


def test_overrides_may_be_a_dictionary_and_a_name_is_no_recipe(tmp_path):
    assert read_recipe(SMOKE, {"run.steps": 5}) == read_recipe(SMOKE, "run.steps=5") != read_recipe(SMOKE)
    with pytest.raises(AuroraError, match="read_recipe"):
        pretrain(SMOKE, tmp_path)


def test_tensorboard_gets_the_curves(smoke):
    (file,) = (smoke.output / "tensorboard").iterdir()
    records, points = io.BytesIO(file.read_bytes()), set()
    while header := records.read(12):  # length and its checksum, then the event and its checksum
        event = Event.FromString(records.read(struct.unpack("<QI", header)[0] + 4)[:-4])
        points |= {(value.tag, event.step) for value in event.summary.value}
    assert points >= {("train/loss", 20), ("train/series_per_second", 60), ("validation/flow", 60)}


def test_rerunning_a_complete_run_succeeds_and_a_changed_recipe_fails(smoke):
    again, changed = command(smoke.output), command(smoke.output, "run.steps=200", "optimizer.name=muon")
    assert (again.status, again.out) == (0, smoke.out)
    assert "resuming from step 60" in again.err
    assert changed.status == 2
    assert "run.steps: was 60, now 200" in changed.err and "optimizer.name: was 'adamw', now 'muon'" in changed.err


TEXT = "model.text={source = 'unused', width = 16, heads = 2, stored = false}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["model.prototypes=8"], "retriever.bank is (48, 48) there and (8, 48) here"),
        (["model.prototypes=8", TEXT], "retriever.bank is (48, 48) there and (8, 48) here"),
        (["model.heads=4"], "heads is 2 there and 4 here"),
    ],
)
def test_first_weights_of_another_shape_are_refused(smoke, tmp_path, settings, message):
    result = command(tmp_path, f"model.init={smoke.output / 'model'}", *settings)
    assert result.status == 2
    assert message in result.err


def test_first_weights_without_text_are_kept_and_gain_new_text_modules(smoke):
    source = smoke.output / "model"
    before = named_arrays(load_model(source).network)
    after = named_arrays(first_model(read_recipe(SMOKE, [f"model.init={source}", TEXT])).network)
    assert all(np.array_equal(after[name], before[name]) for name in before)
    new = after.keys() - before.keys()
    assert {name.partition(".")[0] for name in new} == {"text_distiller", "guidance", "connector"}
    assert all(np.std(after[name]) > 0 for name in new if name.endswith("kernel"))


def test_first_weights_serve_another_design_wherever_the_parts_are_the_same(smoke):
    source = smoke.output / "model"
    before = named_arrays(load_model(source).network)
    design = ["model.fusion=gate", "model.flow_start=gaussian", "model.vision=false"]
    after = named_arrays(first_model(read_recipe(SMOKE, [f"model.init={source}", *design])).network)
    assert {name.partition(".")[0] for name in after.keys() - before.keys()} == {"fusion"}
    assert all(np.array_equal(after[name], before[name]) for name in after.keys() & before.keys())
    assert "embedding.kernel" in after


def test_only_the_named_parts_learn(tiny_model, tmp_path):
    names = SplitModule(tiny_model.network, trainable(tiny_model.config, ["connector.text", "bert"])).weights.params
    assert names and all(name.startswith("connector.text.") for name in names)
    result = command(tmp_path, "model.train_only=['connector.tex']")
    assert result.status == 2 and "names 'connector.tex', which the network lacks" in result.err


def test_another_makers_model_is_refused_by_name(tmp_path, capsys):
    bolt = Path(__file__).parents[1] / "stored/fixtures/inputs/bolt"
    assert "model.init needs an Aurora model" in command(tmp_path, f"model.init={bolt}").err
    assert main(["convert", str(bolt), str(tmp_path / "copy")]) == 2
    assert "Converting needs an Aurora model" in capsys.readouterr().err


def test_a_bucket_needs_its_extra(monkeypatch):
    monkeypatch.setattr(folder, "find_spec", lambda name: None)
    with pytest.raises(AuroraError, match=r"aurora-jax\[gcs\]"):
        folder.RunFolder("gs://bucket/run")


def test_other_kinds_of_address_are_refused():
    with pytest.raises(AuroraError, match="a folder or a gs:// path"):
        folder.RunFolder("unknown://place")


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compiler")
def test_a_text_model_trains_on_from_its_weights_with_every_option_and_its_tower_frozen(tiny_model, tmp_path):
    tiny_model.save(tmp_path / "first")
    (tmp_path / "recipe.toml").write_text(f"""
        model.init = '{tmp_path / "first"}'
        data.buckets = [{{ context = 3, future = 1, text = true }}]
        optimizer = {{ name = "muon", learning_rate = 1e-4, ema_decay = 0.5 }}
        run = {{ steps = 3, batch_size = 8, accumulation = 2, remat = true, dtype = "bfloat16", validate_every = 0 }}
    """)
    assert pretrain(read_recipe(tmp_path / "recipe.toml"), tmp_path / "run").skipped == 0
    model = load_model(tmp_path / "run/model")
    before, after = named_arrays(tiny_model.network), named_arrays(model.network)
    moved = {name: np.abs(after[name] - before[name]).max() for name in before if name.endswith("kernel")}
    assert all(change == 0 if name.startswith("bert") else 0 < change < 0.01 for name, change in moved.items())
    assert model.tokenizer("a")["input_ids"] == tiny_model.tokenizer("a")["input_ids"]
    assert load_latest(tmp_path / "run").fingerprint == model.fingerprint
