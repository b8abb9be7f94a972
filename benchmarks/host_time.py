"""What `predict_df` costs the host, with the network's time taken out; and the latency of one series, with it left in.

python benchmarks/host_time.py
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
import pandas as pd
import tyro
from speed_cases import Workload, seconds

from aurora_jax import Aurora, AuroraPipeline, load_model
from aurora_jax.config import PRESETS
from aurora_jax.inference.engine import ACCELERATOR_VALUES, keep_freed_memory
from aurora_jax.models.aurora.loading.folder import abstract_network
from aurora_jax.models.protocol import Model
from aurora_jax.models.sundial.model import Sundial
from aurora_jax.models.sundial.network import SundialConfig, SundialNetwork
from aurora_jax.weights.tensors import abstract

MODELS = (
    "mini-2",
    "mini",
    "base",
    "amazon/chronos-bolt-tiny",
    "amazon/chronos-2",
    "google/timesfm-2.5-200m-pytorch",
    "ibm-granite/granite-timeseries-flowstate-r1",
    "sundial",
)
SUNDIAL = SundialConfig(width=768, mlp_width=3072, heads=12, layers=12, patch=16, block=720, flow_blocks=3)
BATCH_SIZE = 256


class NoNetwork:
    """An engine that answers at once, with random outputs of the right shape."""

    capacity = ACCELERATOR_VALUES

    def __init__(self, network: Any):
        self.devices, self._network, self._outputs = jax.local_devices()[:1], network, {}
        keep_freed_memory()

    def split(self, rows: Any) -> Any:
        return rows

    def run(self, function: Callable[..., Any], inputs: Any, constant: Hashable) -> jax.Array:
        jax.device_put(inputs)
        if constant not in self._outputs:
            shape = jax.eval_shape(lambda *arrays: function(*arrays, constant), self._network, inputs).shape
            self._outputs[constant] = jax.device_put(np.random.default_rng(0).standard_normal(shape, np.float32))
        return self._outputs[constant]


def load(name: str) -> Model:
    """The full-size Aurora and Sundial need no weights here."""
    if name == "base":
        return Aurora(abstract_network(PRESETS["base"]))
    if name == "sundial":
        return Sundial(abstract(functools.partial(SundialNetwork, SUNDIAL)))
    return load_model(name)


def table(values: np.ndarray) -> pd.DataFrame:
    """Hourly series, in long form."""
    hours = pd.date_range("2026-01-01", periods=values.shape[1], freq="h")
    rows = pd.MultiIndex.from_product([range(len(values)), hours], names=["item_id", "timestamp"])
    return pd.Series(values.ravel().astype(float) + 10, rows, name="target").reset_index()


def host_cost(model: Model, frame: pd.DataFrame, workload: Workload, repeats: int) -> tuple[float, float]:
    """The calling thread's CPU time in microseconds, and the kilobytes that are prepared for the devices; by series."""
    model.__class__ = type("Idle", (type(model),), {"engine": NoNetwork(model.network)})
    forecast = functools.partial(
        AuroraPipeline(model).predict_df, prediction_length=workload.horizon, batch_size=BATCH_SIZE
    )
    prepare, batches, times = model.Batcher.prepare, [], []
    with mock.patch.object(model.Batcher, "prepare", lambda *given: batches.append(prepare(*given)) or batches[-1]):
        forecast(frame[: BATCH_SIZE * workload.context])
    sent = sum(leaf.nbytes for leaf in jax.tree.leaves((batches[0].inputs, batches[0].decoder(workload.samples))))
    for _ in range(1 + repeats):
        start = time.thread_time()
        forecast(frame)
        times.append(time.thread_time() - start)
    return 1e6 * statistics.median(times[1:]) / workload.series, sent / len(batches[0].loc) / 1e3


def command_seconds(frame: pd.DataFrame, horizon: int) -> list[float]:
    """Two runs of `aurora-jax forecast`: with an empty compilation cache, and with what the first left in it."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(file := Path(folder, "series.csv"), index=False)
        command = [sys.executable, "-m", "aurora_jax.cli", "forecast", str(file), "--horizon", str(horizon)]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(folder, "cache"))}
        run = functools.partial(subprocess.run, command, env=environment, capture_output=True, check=True)
        return [seconds(run), seconds(run)]


def main(models: tuple[str, ...] = MODELS, series: int = 4096, repeats: int = 5, latency: bool = True) -> None:
    """Time hourly series of 528 steps, with a horizon of 96.

    Args:
        models: Shipped names, folders or Hub ids; or base or sundial.
        series: In the table.
        repeats: The median call counts.
        latency: Also time whole calls of `mini-2` on one series, and the command.
    """
    workload = Workload(series)
    frame = table(workload.values())
    print("| Model | Host time for each series, µs | Sent for each series, kB |\n|---|---:|---:|")
    for name in models:
        print("| {} | {:.0f} | {:.1f} |".format(name, *host_cost(load(name), frame, workload, repeats)), flush=True)
    if latency:
        call = functools.partial(
            AuroraPipeline.from_pretrained().predict_df, frame[: workload.context], workload.horizon
        )
        first, start = seconds(call), time.process_time()
        warm = statistics.median(seconds(call) for _ in range(100))
        cpu = (time.process_time() - start) / 100
        print(f"\nOne series, mini-2: {1e3 * warm:.2f} ms ({1e3 * cpu:.2f} ms of CPU); {first:.1f} s at first.")
        cold, cached = command_seconds(frame[: workload.context], workload.horizon)
        print(f"`aurora-jax forecast`: {cold:.1f} s with a cold cache, and {cached:.1f} s with a warm one.")


if __name__ == "__main__":
    tyro.cli(main)
