"""Write a tiny seeded checkpoint of a model, and record what its own package makes of that and of the real weights.

Run it where the model's package is installed:

    python convert/record_backbones.py chronos2     # chronos-forecasting
    python convert/record_backbones.py flowstate    # granite-tsfm
    python convert/record_backbones.py timesfm      # timesfm[torch]
    python convert/record_backbones.py sundial      # sktime, with transformers 4.40
"""

import dataclasses
import json
import sys
import warnings
from unittest import mock

import numpy as np
import torch
from backbone_cases import CASES, DECILES, FOLDER, HUB, OPTIONAL, SAMPLES, histories, noise, source, tables
from safetensors.torch import save_file


def seed(model):
    """Give every weight a random value, also those that start at zero or one."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in model.named_parameters():
        draw = torch.randn(weight.shape, generator=generator)
        if weight.ndim > 1:
            weight.copy_(0.5 * draw / weight.shape[1] ** 0.5)
        elif "ssm" not in name:  # whose own first values are random, and stable
            weight.copy_(0.1 * draw + name.endswith(("weight", "scale")))
    return model.eval()


def save(model, settings, folder):
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: tensor.contiguous() for name, tensor in model.state_dict().items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(settings, indent=2) + "\n")


def tensor(values):
    return torch.tensor(values, dtype=torch.float32)


def chronos2(size):
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model, Chronos2Pipeline

    if size == "tiny":
        own = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size", "max_output_patches"], 4)
        own |= {"context_length": 128, "time_encoding_scale": 128, "use_arcsinh": True, "use_reg_token": True}
        settings = {"d_model": 16, "d_ff": 24, "d_kv": 6, "num_heads": 2, "num_layers": 2, "model_type": "t5"}
        settings |= {"architectures": ["Chronos2Model"], "chronos_config": own | {"quantiles": [0.05, *DECILES, 0.95]}}
        model = seed(Chronos2Model(Chronos2CoreConfig(**settings)))
        # Quantiles in order and about as wide as the data, as a trained model's are.
        for layer in model.output_patch_embedding.output_layer, model.output_patch_embedding.residual_layer:
            layer.weight *= 0.1
            layer.bias.copy_(torch.linspace(-0.9, 0.9, 11).repeat_interleave(4))
        save(model, settings, source("chronos2", size))
        fewer = {name: value for name, value in settings["chronos_config"].items() if name not in OPTIONAL}
        plain = Chronos2Model(Chronos2CoreConfig(**settings | {"chronos_config": fewer})).eval()
        plain.load_state_dict(model.state_dict())
        yield (
            "defaults",
            Chronos2Pipeline(plain).predict_quantiles([tensor(histories(size, 1)[2])], 10, DECILES)[0][0][0],
        )
    pipeline = Chronos2Pipeline(model) if size == "tiny" else Chronos2Pipeline.from_pretrained(HUB["chronos2"])
    for season, horizon in CASES["chronos2", size]:
        quantiles, _ = pipeline.predict_quantiles(list(map(tensor, histories(size, horizon))), horizon, DECILES)
        yield f"{season}/{horizon}", torch.cat(quantiles)
        for name, arguments in tables(horizon).items() if horizon < 1000 else ():
            yield f"{name}/{horizon}", pipeline.predict_df(**arguments)[list(map(str, DECILES))].to_numpy()
    yield "embedding", pipeline.embed([tensor(histories(size, 1)[2])])[0][0][0]


def flowstate(size):
    from tsfm_public.models.flowstate.modeling_flowstate import FlowStateConfig, FlowStateForPrediction

    if size == "tiny":
        settings = {"context_length": 240, "embedding_feature_dim": 16, "encoder_state_dim": 8, "decoder_dim": 12}
        settings |= {"encoder_num_layers": 2, "encoder_num_hippo_blocks": 2, "decoder_patch_len": 24}
        settings |= {"architectures": ["FlowStateModel"], "model_type": "flowstate", "quantiles": DECILES}
        model = seed(FlowStateForPrediction(FlowStateConfig(**settings)))
        save(model.model, settings, source("flowstate", size))
    else:
        model = FlowStateForPrediction.from_pretrained(HUB["flowstate"])
    for season, horizon in CASES["flowstate", size]:
        options = {"scale_factor": 24 / season, "prediction_length": horizon}
        outputs = [model(tensor(values)[None, :, None], **options) for values in histories(size, horizon)]
        yield f"{season}/{horizon}", torch.stack([output.quantile_outputs[0, :, :, 0].T for output in outputs])
        yield f"mean/{season}/{horizon}", torch.cat([output.prediction_outputs[..., 0] for output in outputs])
    yield "embedding", model(tensor(histories(size, 1)[2])[None, :, None]).backbone_hidden_state[-1]


def tiny_timesfm():
    """A context in which the package builds the tiny network. It reads no sizes from `config.json`."""
    from timesfm.timesfm_2p5 import timesfm_2p5_torch as package

    usual, replace = package.TimesFM_2p5_200M_torch_module.config, dataclasses.replace
    narrow = {"input_dims": 16, "hidden_dims": 16}
    layer = replace(usual.stacked_transformers.transformer, model_dims=16, hidden_dims=24, num_heads=2)
    small = replace(
        usual,
        input_patch_len=8,
        output_patch_len=16,
        output_quantile_len=48,
        tokenizer=replace(usual.tokenizer, **narrow, output_dims=16),
        stacked_transformers=replace(usual.stacked_transformers, num_layers=2, transformer=layer),
        output_projection_point=replace(usual.output_projection_point, **narrow, output_dims=160),
        output_projection_quantiles=replace(usual.output_projection_quantiles, **narrow, output_dims=480),
    )
    return mock.patch.object(package.TimesFM_2p5_200M_torch_module, "config", small)


def timesfm(size):
    from timesfm import ForecastConfig
    from timesfm.timesfm_2p5 import timesfm_2p5_torch as package

    if size == "tiny":
        with tiny_timesfm():
            model = package.TimesFM_2p5_200M_torch(torch_compile=False)
        settings = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, "num_hidden_layers": 2}
        settings |= {"patch_length": 8, "horizon_length": 16, "quantile_horizon_length": 48, "context_length": 512}
        settings |= {"architectures": ["TimesFmModelForPrediction"], "model_type": "timesfm", "quantiles": DECILES}
        save(seed(model.model), settings, source("timesfm", size))
    else:
        model = package.TimesFM_2p5_200M_torch.from_pretrained(HUB["timesfm"], torch_compile=False)
    for season, horizon in CASES["timesfm", size]:
        series = histories(size, horizon)
        options = {"normalize_inputs": True, "fix_quantile_crossing": True, "infer_is_positive": False}
        options |= {"use_continuous_quantile_head": horizon <= model.model.os, "per_core_batch_size": len(series)}
        model.compile(ForecastConfig(max_context=320, max_horizon=horizon, **options))
        outputs = model.forecast(horizon, series)[1]
        yield f"{season}/{horizon}", outputs[..., 1:]
        yield f"mean/{season}/{horizon}", outputs[..., 0]
    seen = []
    model.model.stacked_xf[-1].register_forward_hook(lambda module, inputs, output: seen.append(output[0][0]))
    model.model.forecast_naive(1, [histories(size, 1)[2]])
    yield "embedding", seen[0]


def sundial(size):
    from sktime.libs.sundial import SundialConfig, SundialForPrediction

    settings = {"input_token_len": 4, "output_token_lens": [12], "hidden_size": 16, "intermediate_size": 24}
    settings |= {"num_hidden_layers": 2, "num_attention_heads": 2, "flow_loss_depth": 2, "num_sampling_steps": 5}
    config = SundialConfig(**(settings if size == "tiny" else {}), architectures=["SundialForPrediction"])
    model = seed(SundialForPrediction(config))
    save(model, config.to_diff_dict(), source("sundial", size))

    def bridged(values):  # the package has no way to mark a missing value
        known = np.flatnonzero(~np.isnan(values))
        return tensor(np.interp(np.arange(known[-1] + 1), known, values[known]))[None]

    for season, horizon in CASES["sundial", size]:
        series, samples = histories(size, horizon), []
        for values, draws in zip(series, noise(len(series), config.output_token_lens[0]), strict=True):
            context = bridged(values)
            steps = len(values) - context.shape[1] + horizon
            with mock.patch("torch.randn", side_effect=list(tensor(draws).swapaxes(0, 1))):
                samples.append(model.generate(context, max_new_tokens=steps, num_samples=SAMPLES)[..., -horizon:])
        yield f"{season}/{horizon}", torch.cat(samples)
    values = histories(size, 1)[2]
    yield "embedding", model.model(bridged((values - values.mean()) / (values.std() + 1e-5))).last_hidden_state[0]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    name, results = sys.argv[1], {}
    record = {function.__name__: function for function in (chronos2, flowstate, timesfm, sundial)}[name]
    for size in (size for model, size in CASES if model == name):
        results |= {f"{size}/{key}": np.asarray(value, np.float32) for key, value in record(size)}
    np.savez_compressed(FOLDER / f"{name}.npz", **results)
