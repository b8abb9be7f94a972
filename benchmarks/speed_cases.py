"""The workloads of speed.py and how they are timed. Every environment imports this, so it needs NumPy alone."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

WARM = "warm"
TEXT_TOKENS = 125
LEVELS = [step / 10 for step in range(1, 10)]

_random = np.random.default_rng(0)


class Workload(NamedTuple):
    """One call. With `text`, all of its series share one text."""

    series: int = 1
    horizon: int = 96
    text: bool = False
    context: int = 528
    samples: int = 100

    def values(self, extra: int = 0) -> np.ndarray:
        """Noisy daily waves, new on every call, so that nothing can be remembered."""
        steps = np.arange(self.context + extra) + _random.integers(24, size=(self.series, 1))
        return (np.sin(2 * np.pi * steps / 24) + 0.3 * _random.standard_normal(steps.shape)).astype(np.float32)

    def tokens(self, texts: int = 1) -> dict[str, np.ndarray]:
        """New texts of 60 words, padded and repeated for the series, as arguments of `generate`."""
        if not self.text:
            return {}
        ids = np.zeros((texts, TEXT_TOKENS), np.int64)
        ids[:, 0], ids[:, 1:61], ids[:, 61] = 101, _random.integers(1000, 30_000, (texts, 60)), 102
        ids = np.repeat(ids, self.series // texts, axis=0)
        return {
            "text_input_ids": ids,
            "text_attention_mask": (ids > 0).astype(np.int64),
            "text_token_type_ids": 0 * ids,
        }


WORKLOADS = {
    "A": Workload(),
    "B": Workload(horizon=720),
    "C": Workload(series=10, text=True),
    "D": Workload(series=256),
    "training": Workload(series=4, horizon=192, text=True),
    "48": Workload(series=2048, horizon=48, context=512),
    "96": Workload(series=256, horizon=96, context=512),
    "16": Workload(series=16, horizon=48, context=512),  # to try the scripts
}


def settings() -> dict[str, Any]:
    """What speed.py gave this worker."""
    return json.loads(sys.argv[1])


def record(calls: dict[str, Callable[[], Any]]) -> None:
    """Print each first call's time and, once speed.py says so, the median of the warm calls that fit in the time."""
    first = {name: seconds(call) for name, call in calls.items()}
    print(WARM, flush=True)
    sys.stdin.read()
    for name, call in calls.items():
        warm = [seconds(call)]
        while sum(warm) < settings()["seconds"]:
            warm.append(seconds(call))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        row = {"name": name, "first": first[name], "warm": statistics.median(warm), "peak": peak}
        print(json.dumps(row), flush=True)


def seconds(call: Callable[[], Any]) -> float:
    """The time of one call, which must wait for its result."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
