"""Fine-tune tiny checkpoints here, have their makers' packages load the saved folders, and compare the forecasts.

    python convert/check_finetuned.py bolt chronos2 flowstate timesfm lora --peer ENV/bin/python

ENV holds the packages that `record_backbones.py` names, so `sundial` needs its own. `lora` goes the other way:
Chronos-2's own `fit` writes a LoRA folder, which needs peft. Differences are shares of the input's deviation. This
exits with 1 if one is above 1e-4, or if tuning moved the forecast by less than 1e-2.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from backbone_cases import BOLT, DECILES, SAMPLES, noise, source

FIRST = {name: source(name, "tiny") for name in ("chronos2", "flowstate", "timesfm", "sundial")}
FIRST |= {"bolt": BOLT, "lora": FIRST["chronos2"]}
SERIES = 10 + np.sin(np.arange(400) * np.pi / 4) + 0.2 * np.random.default_rng(0).normal(size=400)
CONTEXT, HORIZON, SEASON = 64, 10, 24


def our_forecast(name, folder):
    from check_backbones import GivenNoise

    from aurora_jax import AuroraPipeline
    from aurora_jax.history import History

    pipeline, values = AuroraPipeline.from_pretrained(folder, solver="published", flow_steps=5), SERIES[-CONTEXT:]
    if name == "sundial":
        return GivenNoise(pipeline.model, SAMPLES, bounds=(None, None)).samples([History(values)], HORIZON)[0]
    return pipeline.predict_quantiles([values], HORIZON, season=SEASON, bounds=(None, None))[0][0]


def their_forecast(name, folder):
    import torch
    from record_backbones import tensor, tiny_timesfm

    if name == "lora":
        from record_training import write_lora

        write_lora(folder)
    torch.set_grad_enabled(False)
    values = tensor(SERIES[None, -CONTEXT:])
    if name == "flowstate":
        from tsfm_public.models.flowstate.modeling_flowstate import FlowStateForPrediction

        model = FlowStateForPrediction.from_pretrained(folder)
        return model(values[..., None], scale_factor=1.0, prediction_length=HORIZON).quantile_outputs[0, :, :, 0].T
    if name == "timesfm":
        import timesfm

        with tiny_timesfm():
            model = timesfm.TimesFM_2p5_200M_torch.from_pretrained(folder, torch_compile=False)
        card = {"normalize_inputs": True, "fix_quantile_crossing": True, "use_continuous_quantile_head": True}
        model.compile(timesfm.ForecastConfig(CONTEXT, HORIZON, infer_is_positive=False, **card))
        return model.forecast(HORIZON, list(values.numpy()))[1][0, :, 1:]
    if name == "sundial":
        from sktime.libs.sundial import SundialForPrediction

        model = SundialForPrediction.from_pretrained(folder)
        with mock.patch("torch.randn", return_value=tensor(noise(1, model.config.output_token_lens[0])[0, :, 0])):
            return model.generate(values, max_new_tokens=HORIZON, num_samples=SAMPLES)[0]
    from chronos import Chronos2Pipeline, ChronosBoltPipeline

    pipeline = (ChronosBoltPipeline if name == "bolt" else Chronos2Pipeline).from_pretrained(folder)
    return pipeline.predict_quantiles(list(values), HORIZON, DECILES)[0][0].reshape(HORIZON, -1).sort().values


def check(name, folder, peer):
    from check_backbones import TOLERANCE

    from aurora_jax import AuroraPipeline

    if name != "lora":
        settings = {"steps": 200, "batch_size": 8, "learning_rate": 0.01, "context_length": CONTEXT, "season": SEASON}
        AuroraPipeline.from_pretrained(FIRST[name]).fit(SERIES, HORIZON, **settings).save_pretrained(folder)
    subprocess.run([peer, __file__, name, "--read", folder], check=True)
    ours = our_forecast(name, folder)
    others = np.load(folder / "forecast.npy"), our_forecast(name, FIRST[name])
    difference, moved = (np.abs(ours - other).max() / SERIES[-CONTEXT:].std() for other in others)
    print(f"{name}: {difference:.1e}, where tuning moved the forecast by {moved:.1e}", flush=True)
    return difference < TOLERANCE < moved / 100


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", choices=FIRST)
    parser.add_argument("--peer", default=sys.executable, help="the Python that has the makers' packages")
    parser.add_argument("--read", help="the peer's side: write its forecast by this folder's model into the folder")
    options = parser.parse_args()
    if options.read:
        np.save(Path(options.read, "forecast.npy"), np.asarray(their_forecast(*options.models, options.read)))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            results = [check(name, Path(scratch, name), options.peer) for name in options.models]
        sys.exit(not all(results))
