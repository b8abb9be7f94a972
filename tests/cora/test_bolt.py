import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from bolt_cases import HORIZON, REAL, histories

from aurora_jax import AuroraError
from cora_jax.backbones import Geometry, load_backbone
from cora_jax.batching import predict

HERE = Path(__file__).parent
EXPECTED = np.load(HERE / "bolt_expected.npz")
MODELS = [("tiny", HERE / "tiny_bolt"), pytest.param("real", REAL, marks=pytest.mark.hub)]
CASES = ["short", pytest.param("longer than the context", marks=pytest.mark.slow)]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("label", "source"), MODELS)
def test_quantiles_match_chronos_forecasting(label, source, case):
    rows = histories()[case]
    encoding = load_backbone(source).encode(rows, Geometry(rows.shape[1], HORIZON[label], 24))
    ours = encoding.loc[:, None, None] + encoding.scale[:, None, None] * encoding.forecast[..., 1:]
    error = abs(ours.swapaxes(1, 2) - EXPECTED[f"{label}/{case}"]).max(axis=(1, 2)) / np.nanstd(rows, axis=1)
    print(f"largest error: {error.max():.1e} deviations")
    assert error.max() < 1e-4


@pytest.mark.parametrize(("label", "source"), MODELS)
def test_patch_features_match_chronos_forecasting(label, source):
    patches = load_backbone(source).patches(histories()["short"][:2], Geometry(101, 8, 24))
    np.testing.assert_allclose(patches, EXPECTED[f"{label}/patches"], atol=1e-4)


def test_the_head_gives_the_first_block_of_the_forecast():
    backbone, geometry = load_backbone(HERE / "tiny_bolt"), Geometry(101, 11, 24)
    encoding = backbone.encode(histories()["short"], geometry)
    outputs = predict(backbone.head(geometry), encoding.embedding, encoding.extra)
    np.testing.assert_allclose(outputs, encoding.forecast, atol=1e-5)


def test_a_constant_history_is_forecast_as_that_constant():
    encoding = load_backbone(HERE / "tiny_bolt").encode(np.full((1, 101), 0.1), Geometry(101, 8, 24))
    np.testing.assert_allclose(encoding.loc + encoding.scale * encoding.forecast, 0.1, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["T5ForConditionalGeneration"]}, "any other that this package reads"),
        ({"feed_forward_proj": "gated-gelu"}, "feed_forward_proj"),
        ({"num_layers": 3}, "missing tensors"),
    ],
)
def test_another_architecture_is_refused(tmp_path, change, message):
    folder = shutil.copytree(HERE / "tiny_bolt", tmp_path / "model")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    with pytest.raises(AuroraError, match=message):
        load_backbone(folder)
