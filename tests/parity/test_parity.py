"""The full-size model against outputs recorded from aurora-model 0.2.0 by convert/record_reference.py."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import parity_cases as cases
import pytest
from check_parity import difference, read_recording
from flax import nnx
from safetensors.numpy import load_file
from stand_in import write_stand_in

from aurora_jax import load_model
from aurora_jax.cli import main
from aurora_jax.config import PRESETS
from aurora_jax.models.aurora import pictures, published
from aurora_jax.models.aurora.loading.folder import abstract_network
from aurora_jax.models.aurora.loading.torch_layout import tensor_shapes
from aurora_jax.models.aurora.objective import Batch, Draws, Objective, loss_terms
from aurora_jax.nn import Mode, trainable
from aurora_jax.text_encoder import TextEncoder, Tokens
from aurora_jax.weights import towers
from aurora_jax.weights.names import torch_views
from aurora_jax.weights.tensors import named_arrays
from aurora_jax.weights.torch_names import aurora_table

RECORDED = read_recording(Path(__file__).with_name("expected.npz"))
SHAPES = {name: tuple(shape) for name, shape in json.loads(str(RECORDED["layout"]["shapes"])).items()}
OWN_SHAPES = ("picture", "more than 224 cycles, long horizon")  # each compiles the full-size model again
UNREAD = ("pooler", "Guider.v_proj", "Guider.o_proj", "num_batches_tracked")


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    root = tmp_path_factory.mktemp("stand-in")
    write_stand_in(root / "torch")
    yield root / "torch"
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def model(stand_in):
    return load_model(stand_in)


def recorded_tokens(group):
    rows = zip(
        *(group[f"text_{key}"].tolist() for key in ("input_ids", "attention_mask", "token_type_ids")), strict=True
    )
    return [Tokens(*map(tuple, row)) for row in rows]


def test_the_name_table_covers_the_checkpoint_exactly():
    assert len(SHAPES) == 896
    assert tensor_shapes(abstract_network(PRESETS["base"])) == SHAPES


def test_the_stand_in_has_the_released_size_and_config(stand_in, model):
    assert (stand_in / "model.safetensors").stat().st_size == 843_564_328
    assert model.config == PRESETS["base"]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in OWN_SHAPES)) for name in cases.CASES]
)
def test_samples_agree_with_pytorch(model, name):
    assert difference(model, name, RECORDED[name]) < cases.TOLERANCE


@pytest.mark.slow
def test_a_round_trip_keeps_every_tensor_that_is_read(stand_in):
    ours, back = stand_in.with_name("ours"), stand_in.with_name("back")
    assert main(["convert", str(stand_in), str(ours)]) == 0
    assert main(["convert", str(ours), str(back), "--to", "torch"]) == 0
    before, after = load_file(stand_in / "model.safetensors"), load_file(back / "model.safetensors")
    assert {k: (v.shape, v.dtype) for k, v in after.items()} == {k: (v.shape, v.dtype) for k, v in before.items()}
    changed = {name for name in before if before[name].tobytes() != after[name].tobytes()}
    assert changed == {name for name in before if any(part in name for part in UNREAD)}
    assert (
        json.loads((back / "config.json").read_text()).items() <= json.loads(str(RECORDED["layout"]["config"])).items()
    )
    assert (back / "vocab.txt").exists()


@pytest.mark.slow
def test_the_loss_its_gradients_and_its_statistics_agree_with_pytorch(model):
    recorded, arrays = RECORDED["loss"], cases.loss_arrays()
    period = published.shared_period(arrays["inputs"], model.config, standardise=True)
    rows = arrays["inputs"]
    inputs = published.PublishedBatch(
        rows, [48] * len(rows), rows.shape[1] // 48, model.config, period=period, standardise=True
    ).inputs
    inputs = inputs._replace(text=model.text_encoder.encode(recorded_tokens(recorded)))
    batch = Batch(inputs, arrays["target"], np.ones(arrays["target"].shape, bool))
    draws = Draws(np.array(cases.LOW_PASS), arrays["times"], arrays["noise"])
    graph, parameters, rest = nnx.split(model.network, trainable(model.config), ...)

    def total(parameters, rest, draws):
        network = nnx.merge(graph, parameters, rest, copy=True)
        terms = loss_terms(network, batch, draws, Objective(retrieval_weight=0), Mode(batch_statistics=True))
        return sum(terms.values()), nnx.state(network, nnx.BatchStat)

    (value, statistics), gradients = jax.jit(jax.value_and_grad(total, has_aux=True))(parameters, rest, draws)
    np.testing.assert_allclose(value, recorded["value"], rtol=1e-4)
    ours = named_arrays(gradients) | named_arrays(statistics)
    ours = {next(torch_views({path: array}, aurora_table("batch")))[0]: array for path, array in ours.items()}
    for name in cases.LOSS_GRADIENTS + cases.LOSS_STATISTICS:
        np.testing.assert_allclose(ours[name], recorded[name], atol=1e-3 * np.abs(recorded[name]).max(), err_msg=name)


@pytest.mark.hub
@pytest.mark.parametrize("preset", ["base", "mini"])
def test_bert_agrees_with_transformers_on_real_weights(preset):
    config, recorded = PRESETS[preset].text, RECORDED["towers"]
    arguments = recorded["input_ids"], recorded["attention_mask"] > 0, recorded["token_type_ids"]
    states = jax.jit(lambda bert: bert(*arguments))(towers.load_bert(config))
    np.testing.assert_allclose(states[..., ::16], recorded[config.source], atol=1e-4)


@pytest.mark.hub
def test_vit_agrees_with_transformers_on_real_weights():
    config = PRESETS["base"].vision
    pixels = pictures.to_pixels(cases.CASES["picture"].pictures()[0], config.image_size)
    states = jax.jit(lambda vit, image: vit(image))(towers.load_vit(config), pixels[None])
    np.testing.assert_allclose(states[..., ::16], RECORDED["towers"][config.source], atol=1e-4)


@pytest.mark.hub
@pytest.mark.parametrize("name", [name for name, case in cases.CASES.items() if case.texts and case.text_length])
def test_strings_become_the_tokens_that_pytorch_reads(name):
    case, encoder = cases.CASES[name], TextEncoder(PRESETS["base"].text, None, None)
    assert [encoder.tokenize(text, case.text_length) for text in case.texts] == recorded_tokens(RECORDED[name])
