"""Time `predict_df` of another maker's model beside that model's own package, and print a Markdown table.

    python benchmarks/model_speed.py chronos2 --peer ENV/bin/python

ENV holds the package that `convert/record_backbones.py` names for the model. Each side runs on the CPU in a process of
its own, in each of `--dtypes`, and is timed after a first call. Only Chronos takes a table; the other packages get
ready arrays. A package gets the quickest of `--batch-sizes`. For bfloat16, Chronos converts its weights, and the others
run under autocast. Sundial runs on the seeded weights that `convert/record_backbones.py sundial` writes.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

SOURCES = {
    "bolt": "amazon/chronos-bolt-tiny",
    "chronos2": "amazon/chronos-2",
    "flowstate": "ibm-granite/granite-timeseries-flowstate-r1",
    "timesfm": "google/timesfm-2.5-200m-pytorch",
    "sundial": str(Path(__file__).parents[1] / "build" / "seeded_sundial"),
}
HORIZON, SAMPLES = 24, 20
WARM_SERIES = 32  # no batch of a slow model has more, so a first call with these compiles all that is needed


def tables(series, context, covariates):
    """Hourly series. With covariates, each has one that is known in the past and one that is known in the future."""
    rng, steps = np.random.default_rng(0), np.tile(np.arange(context + HORIZON), series)
    rows = pd.DataFrame({"item_id": np.arange(series).repeat(context + HORIZON)})
    rows["timestamp"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(steps, "h")
    for name in ["target", "past", "future"] if covariates else ["target"]:
        rows[name] = 10 + 3 * np.sin(steps * np.pi / 12) + rng.normal(size=len(steps))
    future = rows[steps >= context].drop(columns=["target", "past"]) if covariates else None
    return {"df": rows[steps < context], "future_df": future, "prediction_length": HORIZON}


def ours(model, context, dtype):
    from aurora_jax import AuroraPipeline

    pipeline = AuroraPipeline.from_pretrained(SOURCES[model], dtype=dtype)
    return lambda inputs, *_: pipeline.predict_df(**inputs, num_samples=SAMPLES)


def peer(model, context, dtype):
    import torch

    torch.set_grad_enabled(False)
    if model in ("bolt", "chronos2"):
        from chronos import BaseChronosPipeline

        pipeline = BaseChronosPipeline.from_pretrained(SOURCES[model], dtype=getattr(torch, dtype))
        if model == "bolt":
            return lambda inputs, _, size: pipeline.predict_df(inputs["df"], prediction_length=HORIZON, batch_size=size)
        return lambda inputs, _, size: pipeline.predict_df(**inputs, batch_size=size * (inputs["df"].shape[1] - 2))
    # It is never left, so that the converted weights stay in its cache.
    torch.autocast("cpu", torch.bfloat16, enabled=dtype == "bfloat16").__enter__()
    if model == "timesfm":
        import timesfm

        network = timesfm.TimesFM_2p5_200M_torch.from_pretrained(SOURCES[model], torch_compile=False)
        card = {"normalize_inputs": True, "use_continuous_quantile_head": True, "fix_quantile_crossing": True}

        def forecast(_, arrays, size):
            batch = min(len(arrays), size)
            network.compile(timesfm.ForecastConfig(context, HORIZON, per_core_batch_size=batch, **card))
            return network.forecast(HORIZON, list(arrays))

        return forecast
    if model == "flowstate":
        from tsfm_public.models.flowstate.modeling_flowstate import FlowStateForPrediction

        network = FlowStateForPrediction.from_pretrained(SOURCES[model])
        return lambda _, arrays, size: [
            network(batch[..., None], scale_factor=1.0, prediction_length=HORIZON)
            for batch in torch.tensor(arrays).split(size)
        ]
    from safetensors.torch import load_file
    from sktime.libs.sundial import SundialConfig, SundialForPrediction

    network = SundialForPrediction(SundialConfig()).eval()
    network.load_state_dict(load_file(f"{SOURCES[model]}/model.safetensors"))
    return lambda _, arrays, size: [
        network.generate(batch, max_new_tokens=HORIZON, num_samples=SAMPLES)
        for batch in torch.tensor(arrays).split(size)
    ]


def cases(options):
    return [(count, given) for given in [False, True][: 1 + (options.model == "chronos2")] for count in options.series]


def measure(options):
    """For each case, the median time of as many calls as fit in `--seconds`, and of one at least."""
    predict = {"ours": ours, "peer": peer}[options.side](options.model, options.context, options.dtypes[0])
    clock = time.process_time if options.cpu_time else time.perf_counter

    def call(count, covariates, size):
        inputs = tables(count, options.context, covariates)
        arrays = inputs["df"]["target"].to_numpy(np.float32).reshape(count, -1)
        start = clock()
        predict(inputs, arrays, size)
        return clock() - start

    def median(*case):
        times = [call(*case)]
        while sum(times) < options.seconds:
            times.append(call(*case))
        return statistics.median(times)

    for count, covariates in cases(options):
        sizes = sorted({min(count, size) for size in options.batch_sizes}) if options.side == "peer" else [count]
        call(count if options.model == "bolt" else min(count, WARM_SERIES), covariates, sizes[0])
        yield min(median(count, covariates, size) for size in sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=SOURCES)
    parser.add_argument("--peer", default=sys.executable, help="the Python that has the model's own package")
    parser.add_argument("--series", type=int, nargs="+", default=[1, 256])
    parser.add_argument("--context", type=int, default=512)
    parser.add_argument("--dtypes", nargs="+", choices=["float32", "bfloat16"], default=["float32", "bfloat16"])
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 64, 256])
    parser.add_argument("--seconds", type=float, default=4, help="how long to repeat each case")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for one core of a busy machine")
    parser.add_argument("--side", choices=["ours", "peer"], help="print this side's seconds in the first dtype")
    options = parser.parse_args()
    if options.side:
        return print(json.dumps(list(measure(options))))

    def seconds(python, side, dtype):
        output = subprocess.check_output([python, *sys.argv, "--side", side, "--dtypes", dtype])
        return json.loads(output.splitlines()[-1])

    print("| Model | Type | Series | Covariates | Here (s) | Its own package (s) | Speed-up |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for dtype in options.dtypes:
        sides = seconds(sys.executable, "ours", dtype), seconds(options.peer, "peer", dtype)
        for (count, covariates), here, there in zip(cases(options), *sides, strict=True):
            cells = f"{count} | {2 * covariates} | {here:.3g} | {there:.3g} | {there / here:.2f}"
            print(f"| {options.model} | {dtype} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
