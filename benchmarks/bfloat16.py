"""Compare `dtype="bfloat16"` with float32 in time and in quantile loss, and print a Markdown table.

    python benchmarks/bfloat16.py amazon/chronos-2 amazon/chronos-bolt-tiny mini-2 base

`base` is Aurora at full size with seeded weights, so its loss means nothing. The series are windows of the bike sharing
example, from 512 steps to 24.
"""

import argparse
import dataclasses
import logging
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd

from aurora_jax import Aurora, AuroraPipeline, load_model
from aurora_jax.config import PRESETS
from aurora_jax.history import DECILES
from aurora_jax.inference.engine import Compute
from aurora_jax.models.aurora.loading.folder import abstract_network
from aurora_jax.weights.tensors import filled, named_arrays

EXAMPLE = Path(__file__).parents[1] / "examples" / "data" / "bike_sharing.csv"
CONTEXT, HORIZON = 512, 24


def seeded():
    network = abstract_network(dataclasses.replace(PRESETS["base"], text=None))
    shapes, draws = named_arrays(network), np.random.default_rng(0).uniform(0, 1e-3, 2**20).astype(np.float32)
    return Aurora(filled(network, lambda name: np.resize(draws, shapes[name].shape)))


def measure(model, dtype, windows, clock):
    """The median seconds of a forecast, and its quantile loss."""
    pipeline, times = AuroraPipeline(type(model)(model.network, compute=Compute(dtype))), []
    while len(times) < 3 or sum(times[1:]) < 0.3:
        start = clock()
        quantiles, _ = pipeline.predict_quantiles(windows[:, :CONTEXT], HORIZON, season=24)
        times.append(clock() - start)
    miss = windows[:, CONTEXT:, None] - quantiles
    return statistics.median(times[1:]), (miss * (np.array(DECILES) - (miss < 0))).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--series", type=int, nargs="+", default=[1, 64])
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for one core of a busy machine")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    clock = time.process_time if options.cpu_time else time.perf_counter
    windows = np.lib.stride_tricks.sliding_window_view(pd.read_csv(EXAMPLE)["users"].to_numpy(float), CONTEXT + HORIZON)
    print("| Model | Series | float32 (ms) | bfloat16 (ms) | Speed-up | Quantile loss |\n|---|--:|--:|--:|--:|--:|")
    for source in options.models:
        model = seeded() if source == "base" else load_model(source)
        for count in options.series:
            some = windows[np.linspace(0, len(windows) - 1, count).astype(int)]
            (slow, before), (fast, after) = (measure(model, dtype, some, clock) for dtype in ("float32", "bfloat16"))
            cells = f"{1e3 * slow:.1f} | {1e3 * fast:.1f} | {slow / fast:.2f} | {after / before - 1:+.2%}"
            print(f"| {source} | {count} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
