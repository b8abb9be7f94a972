"""What earlier releases stored opens whole, from any place and offline, and gives the numbers that it gave then."""

import json
import re
import shutil
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest
import stored_cases as cases
from safetensors.numpy import load_file, save_file

from aurora_jax import AuroraError, load_model
from aurora_jax.ablation import origins
from aurora_jax.evaluation.results import read_results
from aurora_jax.export import ExportedForecaster
from aurora_jax.training.data.corpus import Corpus
from aurora_jax.training.folder import RunFolder
from aurora_jax.training.pretrain import load_latest
from cora_jax import CoraPipeline

# The fixtures' series have a deviation of about 5. This allows for other CPUs and versions of JAX, and nothing more.
CLOSE = {"atol": 2e-3, "rtol": 0}
CANCELLED = re.compile(r"\.key\.bias|^guidance.*query\.bias|^(en|de)coder.*(value\.bias|down\.bias|norm\.mean)")
SLOW = {"adapter-default-v1", "model-ablated-v1"}

pytestmark = pytest.mark.usefixtures("quick_compiler")


def fixtures(kind):
    names = sorted(path.stem for path in cases.FIXTURES.glob(f"expected/{kind}-*.json"))
    assert names, kind
    return pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in names])


def expected(name):
    return json.loads(Path("expected", f"{name}.json").read_text())


def match_weights(file, record):
    """Hold a trained model's weights to the recorded ones, and take from those the few that rounding decides.

    A bias that a BatchNorm or a softmax cancels has no gradient but rounding error, which Adam scales up to real steps.
    Where it ends, and a running mean with it, depends on the compiler.
    """
    ended = load_file(file)
    for key, wanted in load_file(record).items():
        if CANCELLED.search(key):
            ended[key] = wanted
        else:
            np.testing.assert_allclose(ended[key], wanted, atol=2e-5, rtol=0, err_msg=key)
    save_file(ended, file)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(cases.FIXTURES, tmp_path / "another place"))
    for archive in Path().glob("*.zip"):
        shutil.unpack_archive(archive)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


@fixtures("model")
def test_a_model_folder_gives_its_forecast_and_keeps_its_fingerprint(name):
    shutil.rmtree("inputs/text")  # The folder has its own tower and vocabulary.
    assert load_model(name).fingerprint == expected(name)["fingerprint"]  # Adapters know their backbone by it.
    np.testing.assert_allclose(cases.model_forecast(name), expected(name)["forecast"], **CLOSE)


@fixtures("adapter")
def test_an_adapter_gives_its_forecast_and_weights(name):
    np.testing.assert_allclose(cases.adapter_forecast(name), expected(name)["forecast"], **CLOSE)
    assert CoraPipeline.from_pretrained(name).covariate_weights == pytest.approx(expected(name)["weights"])


@fixtures("correlation")
def test_a_correlation_adapter_gives_its_forecast_and_matrix(name):
    np.testing.assert_allclose(cases.adapter_forecast(name), expected(name)["forecast"], **CLOSE)
    np.testing.assert_allclose(CoraPipeline.from_pretrained(name).correlations, expected(name)["correlations"])


@pytest.mark.parametrize("name", ["adapter-baseline-v2", "adapter-stand-in-v2", "adapter-targets-v2", "correlation-v2"])
def test_an_adapter_keeps_its_tails_and_its_outliers_also_when_it_is_saved_again(name):
    CoraPipeline.from_pretrained(name).save_pretrained("again")
    np.testing.assert_allclose(cases.adapter_extremes("again"), expected(name)["extremes"], **CLOSE)


@fixtures("corpus")
def test_a_corpus_gives_its_series(name):
    found = {
        source: {"weight": stored.weight, "series": [[s.name, s.season, s.text, s.values.tolist()] for s in stored]}
        for source, stored in Corpus(name).sources.items()
    }
    np.testing.assert_equal(found, expected(name))


@fixtures("run")
def test_a_run_gives_the_model_of_its_newest_checkpoint(name):
    assert load_latest(name).fingerprint == expected(name)["fingerprint"]


@pytest.mark.slow
@fixtures("run")
def test_a_run_resumes_and_ends_where_it_would_have(name, capsys):
    assert cases.pretrain(name) == 0
    assert f"resuming from step {expected(name)['step']}" in capsys.readouterr().err
    if load_model(f"{name}/model").config.norm == "batch":
        match_weights(f"{name}/model/model.safetensors", f"expected/{name}.safetensors")
    np.testing.assert_allclose(cases.model_forecast(f"{name}/model"), expected(name)["forecast"], **CLOSE)


@fixtures("shipped")
def test_a_run_of_a_shipped_recipe_goes_on_with_the_same_command_and_batches(name, monkeypatch):
    monkeypatch.setattr(RunFolder, "started", True)
    np.testing.assert_allclose(cases.first_rows(name), expected(name)["rows"], atol=0.01)
    with pytest.raises(AuroraError, match=r"data\.mixture: was \{\}"):
        cases.first_rows(name, "data.mixture.distortions.thinned=0.5")


@pytest.mark.slow
@fixtures("ablation")
def test_an_ablation_keeps_its_runs_and_gives_its_scores(name, monkeypatch):
    monkeypatch.setattr(origins, "version", lambda package: "later")  # Within one release, edited code is refused.
    np.testing.assert_allclose(cases.ablation_scores(name), expected(name)["scores"], **CLOSE)
    assert not list(Path(name).rglob("checkpoints")), "A finished run was trained again."


@fixtures("export")
def test_an_exported_forecaster_gives_its_forecast(name):
    np.testing.assert_allclose(cases.exported_forecast(name), expected(name)["forecast"], **CLOSE)


@fixtures("results")
def test_a_results_file_keeps_its_runs_and_takes_another(name):
    assert cases.evaluate(f"{name}.json", horizon=2) == 0
    *earlier, added = read_results(Path(f"{name}.json"))
    assert earlier == expected(name)["runs"]
    assert added["settings"]["horizon"] == 2


@pytest.mark.parametrize(
    ("file", "key", "opener"),
    [
        ("model-v1/config.json", "format_version", load_model),
        ("adapter-default-v1/adapter.json", "format_version", CoraPipeline.from_pretrained),
        ("correlation-v1/adapter.json", "format_version", CoraPipeline.from_pretrained),
        ("ablation-v1/ablation.json", "version", cases.ablation_scores),
        ("export-v1/export.json", "format_version", ExportedForecaster),
        ("corpus-v1/corpus.json", "version", Corpus),
        ("run-muon-v1/run.json", "version", load_latest),
        ("results-v1.json", "version", read_results),
    ],
)
def test_a_newer_version_is_refused_by_its_number(file, key, opener):
    file = Path(file)
    file.write_text(json.dumps(json.loads(file.read_text()) | {key: 917}))
    with pytest.raises(AuroraError, match=r"(version|format) 917"):
        opener(Path(file.parts[0]))
