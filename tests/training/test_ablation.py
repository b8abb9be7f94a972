import dataclasses
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import optax
import pandas as pd
import pytest
from scipy import stats
from seeded import seeded_network

from aurora_jax import Aurora
from aurora_jax.ablation import ablate, origins, read_variants, scoring, study, summarise
from aurora_jax.ablation.idle import refuse_idle
from aurora_jax.ablation.scoring import SCORES
from aurora_jax.ablation.summary import as_markdown
from aurora_jax.ablation.variants import Sampling, plan
from aurora_jax.cli import main
from aurora_jax.config import PRESETS
from aurora_jax.errors import AuroraError
from aurora_jax.history import History
from aurora_jax.models.aurora.objective import Batch
from aurora_jax.models.registry import load_model
from aurora_jax.nn import Fusion, Inputs, Text, fusion, register_fusion
from aurora_jax.plotting.ablation import plot_ablation
from aurora_jax.training import data
from aurora_jax.training.data import plugins, stream
from aurora_jax.training.data.rng import Rng
from aurora_jax.training.recipe import read_recipe, vary

TRAIN = Path(__file__).parents[2] / "train"
SMOKE = TRAIN / "recipes/smoke.toml"
BARE = ["model.vision=false", "model.flow_start=gaussian"]

PLUGIN = """
from flax import nnx
from aurora_jax.nn import Fusion, register_fusion

@register_fusion("mine")
class Mine(Fusion):
    def __init__(self, config, rngs):
        self.shift = nnx.Linear(2 * config.width, config.width, rngs=rngs)

    def __call__(self, x, mask, context, mode):
        return x + self.shift(context.pooled)[:, None]
"""


def scores(**crps):
    rows = [(name, seed, 10, *[value] * 5) for name, values in crps.items() for seed, value in enumerate(values)]
    return pd.DataFrame(rows, columns=["variant", "seed", "parameters", *SCORES])


def test_the_shipped_variants_are_valid_and_those_of_sampling_train_nothing():
    variants = {**read_variants(TRAIN / "ablations/variants.toml"), "Euler": {"sampling.solver": "euler"}}
    planned = plan(read_recipe(TRAIN / "ablations/recipe.toml"), variants)
    assert {variant.recipe.model.fusion for variant in planned} == set(fusion.BUILT_IN)
    assert all((variant.folder == "baseline") == (variant.sampling != Sampling()) for variant in planned[1:])


def test_in_the_study_text_and_picture_each_tell_of_the_future(monkeypatch):
    monkeypatch.setattr(plugins, "_registered", {})
    processes = runpy.run_path(str(TRAIN / "ablations/processes.py"))["processes"]
    windows = [processes(Rng(seed), None) for seed in range(300)]
    futures = np.array([(one.future - one.context.mean()) / one.context.std() for one in windows])
    seen = np.array([one.picture[:4].mean(axis=1) for one in windows])
    rising = [("rises" in one.text) - ("falls" in one.text) for one in windows]
    assert np.corrcoef(seen.ravel(), futures.ravel())[0, 1] > 0.5
    assert np.corrcoef(rising, (futures - 4 * seen)[:, -1])[0, 1] > 0.7


def test_a_plug_in_gives_each_window_its_text_and_picture(tiny_model, monkeypatch):
    monkeypatch.setattr(plugins, "_registered", {})
    config, size = tiny_model.config, tiny_model.config.image_size
    plain = read_recipe(SMOKE, ["data.buckets=[{context=4,future=2,text=true}]"]).data

    def encoder(texts):
        return Text(np.full((1, 1, config.text.width), float(texts[0])), np.ones((1, 1), bool))

    def batch(mixture, **options):
        return data.validation_batches(mixture, config, batch_size=8, count=1, **options)[0]

    with pytest.raises(AuroraError, match="--plugin"):
        batch(own := dataclasses.replace(plain, windows="own"))
    data.register_windows("own")(lambda rng, draw: draw()._replace(text="7", picture=np.ones((size, size))))
    found = batch(own, text_encoder=encoder)
    np.testing.assert_array_equal(found.target, batch(plain).target)
    assert (found.inputs.text.states[:, 0] == 7).all() and (found.inputs.image == 1).all()
    data.register_windows("own")(lambda rng, draw: draw()._replace(picture=np.ones((3, 3))))
    with pytest.raises(AuroraError, match=f"picture of {size} pixels"):
        batch(own)


def test_a_setting_counts_as_idle_only_where_nothing_reads_it(tiny_model):
    text = dataclasses.replace(
        read_recipe(SMOKE, BARE), model=dataclasses.replace(tiny_model.config, flow_start="gaussian")
    )
    with pytest.raises(AuroraError, match=r"guided_attention would change nothing.*no text"):
        refuse_idle(text, vary(text, {"model.guided_attention": False}))
    text = vary(text, {"data.buckets": [{"context": 4, "future": 2, "text": True}]})
    for change in {"model.guided_attention": False}, {"data.announced": 0.1}, {"run.steps": 5}:
        refuse_idle(text, vary(text, change))


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ({"a": {"model.metrik": False}}, "In the variant 'a': Unknown setting model.metrik. Did you mean model.metric"),
        ({"a": {"model.fusion": "sum"}}, "In the variant 'a': There is no fusion 'sum'"),
        ({"a": {"sampling": {"flow_steps": 1}}}, "flow_steps must be"),
        ({"a": {"run.seed": 4}}, "run.seed cannot be varied"),
        ({"a": {"run.keep_best": True}}, "chooses weights on the windows that are scored"),
        ({"a": {"data": {"corpus": "c", "holdout": 0}}}, "would train on the windows that are scored"),
        ({"a": {"model.preset": "mini"}}, "Give the sizes that differ"),
        ({"a": {"model.head": "quantiles"}}, "each head is scored in its own units"),
        ({"a": {"sampler.solver": "euler"}}, "'sampler' is not a section.*run, sampling"),
        ({"a": {"model.train_only": ["guidance"]}}, "In the variant 'a': model.train_only names 'guidance'"),
        ({"a": {"model.metric": True}}, "'a' changes nothing from 'baseline'"),
        ({"a": {"model.prototypes": 4}}, "'a': model.prototypes would change nothing"),
        ({"a": {"data.announced": 0.1}}, "data.announced would change nothing"),
        ({"a": "model.text=false"}, "expected a table of settings"),
        ({"Baseline": {"model.metric": False}}, "named too much like 'baseline'"),
        ({"../": {"model.metric": False}}, "needs a letter or digit"),
    ],
)
def test_a_bad_variant_is_refused_before_anything_is_written(variants, message, tmp_path):
    with pytest.raises(AuroraError, match=message):
        ablate(read_recipe(SMOKE, BARE), variants, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"model.flow_start": "gaussian"},
        {"model.prototypes": 4},
        {"objective.crps_weight": 1},
        {"sampling.solver": "euler"},
    ],
)
def test_a_variant_of_the_flow_is_refused_for_a_quantile_head(change):
    with pytest.raises(AuroraError, match=f"{next(iter(change))} belongs to the flow head"):
        plan(read_recipe("mini-2"), {"a": change})


@pytest.mark.usefixtures("quick_compiler")
def test_the_recipe_of_mini_2_trains_and_is_scored(tmp_path):
    sizes = "width=8", "mlp_width=8", "heads=1", "encoder_layers=1", "decoder_layers=1", "flow_blocks=1", "vision=false"
    short = "run.steps=2", "run.batch_size=8", "run.accumulation=1", "data.buckets=[{context=4,future=2}]"
    recipe = read_recipe("mini-2", [*(f"model.{size}" for size in sizes), *short, "optimizer.name=adamw"])
    assert len(plan(recipe, {"a": {"model.fusion": "add"}, "b": {"objective.alignment_weight": 1}})) == 3
    (found,) = ablate(recipe, {}, tmp_path, seeds=[0], windows=64).itertuples()
    assert 0.1 < found.crps < 2 and 0.2 < found.coverage < 1
    assert load_model(tmp_path / "baseline/seed-0/model").config == recipe.model


def test_repeated_seeds_a_foreign_folder_and_a_newer_format_are_refused(tmp_path):
    with pytest.raises(AuroraError, match="different seeds"):
        ablate(read_recipe(SMOKE), {}, tmp_path, seeds=[1, 1])
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(AuroraError, match="not empty"):
        ablate(read_recipe(SMOKE), {}, tmp_path)
    (tmp_path / "ablation.json").write_text(json.dumps({"format": study.FORMAT, "version": 2, "scores": {}}))
    with pytest.raises(AuroraError, match="version 2 is newer"):
        ablate(read_recipe(SMOKE), {}, tmp_path)


def test_runs_from_before_an_edit_are_refused_and_the_others_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(fusion, "_registered", {})
    monkeypatch.setattr(study._Study, "scores", lambda *_: {})

    def resume(gain):
        register_fusion("mine")(type("Mine", (Fusion,), {"__call__": lambda self, x, *_: gain * x}))
        return ablate(read_recipe(SMOKE, BARE), {"mine": {"model.fusion": "mine"}}, tmp_path, seeds=[0])

    resume(2)
    for run in tmp_path.glob("*/seed-0"):
        (run / "model").mkdir()
        (run / "model/config.json").touch()
    with pytest.raises(AuroraError, match="mine: the code of the network or its loss") as refusal:
        resume(3)
    assert "baseline:" not in str(refusal.value)
    shutil.rmtree(tmp_path / "mine")
    assert resume(3).variant.tolist() == ["baseline", "mine"]


def test_an_edit_to_the_data_or_the_optimiser_is_a_change(monkeypatch):
    monkeypatch.setattr(origins, "_traced", lambda _: "")
    recipe = read_recipe(SMOKE)
    first = origins.find_origins(recipe)
    assert origins.changed(first, origins.find_origins(recipe)) == []
    monkeypatch.setattr(optax, "adamw", optax.nadamw)
    monkeypatch.setattr(stream, "_TRAINING", 7)  # other random numbers
    changes = origins.changed(first, origins.find_origins(recipe))
    assert changes == ["the batches", "the optimiser's code"]


def test_another_corpus_is_a_change_but_another_release_is_not(tmp_path, monkeypatch):
    def found(name, length, release):
        data.write_corpus(tmp_path / name, [data.Source("a", [History(np.arange(length))])])
        monkeypatch.setattr(origins, "version", lambda _: release)
        monkeypatch.setattr(origins, "_traced", lambda _: release)
        return origins.find_origins(read_recipe(SMOKE, [f"data.corpus={tmp_path / name}"]))

    first = found("a", 50, "1")
    assert origins.changed(first, found("b", 50, "2")) == origins.changed({}, first) == []
    assert origins.changed(first, found("c", 60, "2")) == ["the corpus"]


@pytest.mark.parametrize(("record", "kept"), [({}, True), ({"scorer": "other code"}, False)])
def test_scores_are_dropped_only_if_other_code_made_them(tmp_path, record, kept):
    content = {"format": study.FORMAT, "version": 1, "scores": {"key": {}}, **record}
    (tmp_path / "ablation.json").write_text(json.dumps(content))
    study._Study(None, tmp_path, 1).claim([])
    assert bool(json.loads((tmp_path / "ablation.json").read_text())["scores"]) == kept


def test_a_model_without_text_meets_the_same_windows(tiny_model):
    recipe = read_recipe(SMOKE, ["data.buckets=[{context=4,future=2,text=true}]"])
    config, with_text = plan(recipe, {})[0].recipe.data, tiny_model.config

    def encoder(texts):
        return Text(np.ones((1, 2, with_text.text.width)), np.ones((1, 2), bool))

    (told,) = data.validation_batches(config, with_text, batch_size=16, count=1, text_encoder=encoder)
    (untold,) = data.validation_batches(config, dataclasses.replace(with_text, text=None), batch_size=16, count=1)
    np.testing.assert_array_equal(told.target, untold.target)
    assert untold.inputs.text is None


def test_shuffling_gives_each_row_with_text_another_rows():
    text = Text(np.arange(4.0)[:, None, None], np.array([[True], [False], [True], [True]]))
    missing, shuffled = scoring.text_controls(text)
    assert not missing.mask.any()
    assert (shuffled.states.ravel().tolist(), shuffled.mask.tolist()) == ([3, 1, 0, 2], text.mask.tolist())


def test_a_perfect_forecast_scores_its_known_crps_and_covers_80_percent(monkeypatch):
    monkeypatch.setattr(scoring.sampling, "sample", lambda network, inputs, noise, solver: noise)
    target, observed = np.random.default_rng(0).standard_normal((400, 2, 48), "f"), np.ones((400, 2, 48), bool)
    target[:, 1], observed[:, 1], observed[0] = 100, False, False
    found = scoring.score(None, Sampling(), [Batch(Inputs(None, None, None), target, observed)])
    assert found["crps"] == found["crps_missing_text"] == pytest.approx(np.pi**-0.5, rel=0.02)
    assert found["coverage"] == pytest.approx(0.8, abs=0.01)


def test_differences_are_paired_by_seed():
    runs = {
        "baseline": [1.0, 1.2, 0.8],
        "up": [1.02, 1.221, 0.819],
        "down": [0.9, 1.11, 0.69],
        "mixed": [1.1, 1.1, 0.9],
    }
    summary = summarise(scores(**runs, lost=[1.0, np.inf, 1.0])).set_index("variant")
    assert summary.verdict.tolist() == ["", "worse", "better", "within noise", "diverged"]
    expected = stats.ttest_rel(runs["mixed"], runs["baseline"]).confidence_interval()
    np.testing.assert_allclose(summary.loc["mixed", ["change_low", "change_high"]].tolist(), 100 * np.array(expected))
    assert summary.crps_sd["baseline"] == pytest.approx(0.2)


def test_a_control_is_paired_with_its_own_network():
    found = scores(baseline=[1.0, 1.2, 0.8]).assign(crps_shuffled_picture=[1.1, 1.31, 0.89])
    (row,) = summarise(found).itertuples()
    expected = stats.ttest_rel(found.crps_shuffled_picture, found.crps).confidence_interval()
    np.testing.assert_allclose([row.shuffled_picture_low, row.shuffled_picture_high], 100 * np.array(expected))
    assert row.shuffled_text == 0
    assert "+10.0 (+7.5 to +12.5)" in as_markdown(summarise(found))


def test_an_unread_setting_and_a_lost_baseline_are_not_called_noise():
    assert summarise(scores(baseline=[1.0, 1.1], unread=[1.0, 1.1])).verdict[1] == "no effect"
    assert summarise(scores(baseline=[1.0, np.inf], sound=[1.0, 1.1])).verdict[1] == "baseline diverged"


def test_one_seed_settles_nothing_and_names_stay_text():
    summary = summarise(scores(baseline=[1.0], **{"a|$b^$": [2.0]}))
    assert summary.verdict.tolist() == ["", "needs more seeds"]
    assert r"| a\|$b^$ " in as_markdown(summary) and "nan" not in as_markdown(summary)
    plot_ablation(summary).draw_without_rendering()


@pytest.mark.usefixtures("quick_compiler")
def test_a_model_with_a_fusion_of_your_own_loads_in_other_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fusion, "_registered", {})
    exec(PLUGIN, {})
    config = dataclasses.replace(PRESETS["tiny"], fusion="mine", vision=None, flow_start="gaussian")
    Aurora(seeded_network(config)).save("mine")
    Path("plugin.py").write_text(PLUGIN)
    pd.DataFrame({"date": pd.date_range("2024", periods=50), "sales": np.arange(50.0)}).to_csv("sales.csv", index=False)
    for command in "convert mine copy", "forecast sales.csv --horizon 3 --model mine":
        fusion._registered.clear()
        assert main(command.split()) == 2 and "no fusion 'mine'" in capsys.readouterr().err
        assert main([*command.split(), "--plugin", "plugin.py"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 4


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compiler")
def test_designs_of_each_kind_train_and_the_command_resumes(tiny_model, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(fusion, "_registered", {})
    tiny_model.save(tmp_path / "first")
    (tmp_path / "plugin.py").write_text(PLUGIN)
    (tmp_path / "recipe.toml").write_text(f"""
        model.init = '{tmp_path / "first"}'
        objective.reconstruction_weight = 0
        data = {{ text_tokens = 8, buckets = [{{ context = 3, future = 1, text = true }}] }}
        run = {{ steps = 2, batch_size = 8, validate_every = 0 }}
    """)
    (tmp_path / "variants.toml").write_text("""
        "=euler" = { sampling.solver = "euler" }
        a = { model = { fusion = "add", text = false, flow_start = "gaussian" } }
        b = { model = { fusion = "output", vision = false, flow_start = "gaussian" }, objective.alignment_weight = 1 }
        c = { model = { fusion = "mine", metric = false, flow_start = "gaussian" } }
    """)
    output = tmp_path / "out"
    files = {"--recipe": "recipe.toml", "--variants": "variants.toml", "--plugin": "plugin.py", "--output": "out"}
    arguments = ["ablate", "--windows", "64", "--seeds", "5"]
    arguments += [word for option, name in files.items() for word in (option, str(tmp_path / name))]
    assert main(arguments) == 0
    table, found = capsys.readouterr().out, pd.read_csv(output / "scores.csv", index_col="variant")
    assert found.index.tolist() == ["baseline", "'=euler", *"abc"] and np.isfinite(found).all().all()
    assert (found.crps != found.crps_shuffled_picture).tolist() == [name != "b" for name in found.index]
    assert (found.crps != found.crps_shuffled_text).tolist() == [name != "a" for name in found.index]
    assert sorted(path.name for path in output.iterdir() if path.is_dir()) == ["a", "b", "baseline", "c"]
    assert (output / "ablation.png").read_bytes().startswith(b"\x89PNG")
    assert load_model(output / "c/seed-5/model").config.fusion == "mine"

    monkeypatch.setattr(scoring, "score", None)
    assert main(arguments) == 0
    assert capsys.readouterr().out == table
    assert main([*arguments, "--set", "run.steps=3"]) == 2
    assert "run.steps: was 2, now 3" in capsys.readouterr().err
