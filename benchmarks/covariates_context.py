"""Score backbones at several contexts on validation rows, and rewrite that table of docs/covariates-accuracy.md.

python benchmarks/covariates_context.py --data DATA [--backbones NAME ...] [--cache DIR]
"""

import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
import tyro
from backbone_cache import cached_backbone
from covariates_plan import BOLT, CHRONOS_2, MARKETS, Experiment, load
from covariates_tables import NAMES, PAGE
from pages import markdown, read_records, rewrite_page, write_records

from aurora_jax.evaluation import metrics
from cora_jax.backbones import Geometry

RESULTS = Path(__file__).with_suffix(".json")
HORIZON = SEASON = 24
CONTEXTS = (168, 512, 2048, 8192)
WINDOWS = {"mini-2": 128, BOLT: 128, CHRONOS_2: 16}


def validation_crps(source: str, context: int, market: str, data: Path, cache: Path) -> float:
    """The mean over evenly spread windows, in deviations of the training rows. Chronos-2 reads the covariates."""
    frame, train, test, keywords = load(Experiment(market, "future"), data, cache)
    backbone, target = cached_backbone(source, cache), frame["OT"].to_numpy()
    steps = np.linspace(train, test - HORIZON, WINDOWS[source], dtype=int)[:, None] + np.arange(-context, HORIZON)
    covariates = frame[keywords["future_covariates"]].to_numpy(float)[steps].swapaxes(1, 2)
    geometry = Geometry(context, HORIZON, SEASON)
    outputs = backbone.forecast(target[steps[:, :context]], geometry, covariates if source == CHRONOS_2 else None)
    return metrics.crps(target[steps[:, context:]], outputs[..., 1:], backbone.levels).mean() / target[:train].std()


def main(data: Path, backbones: tuple[str, ...] = tuple(WINDOWS), cache: Path | None = None) -> None:
    """Score each backbone up to its own longest context.

    Args:
        data: A folder that holds the benchmarks' files, at any depth.
        backbones: Those to score again.
        cache: A folder in which to keep the backbones' forecasts between calls.
    """
    records = {record["backbone"]: record for record in read_records(RESULTS)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = cache or Path(scratch)
        for source in backbones:
            backbone, wave = cached_backbone(source, folder), np.cos(np.arange(CONTEXTS[-1]) * 2 * np.pi / SEASON)
            longest = backbone.default_context(wave, Geometry(CONTEXTS[-1], HORIZON, SEASON))
            crps = {
                str(context): [validation_crps(source, context, market, data, folder) for market in MARKETS]
                for context in sorted({min(context, longest) for context in CONTEXTS})
            }
            records[source] = {"backbone": source, "weights": backbone.fingerprint[:12], "crps": crps}
            write_records(RESULTS, records.values())
    columns = sorted({context for record in records.values() for context in record["crps"]}, key=int)
    lines = [
        [NAMES[source], *(f"{fmean(record['crps'][one]):.3f}" if one in record["crps"] else "" for one in columns)]
        for source, record in records.items()
    ]
    rewrite_page(PAGE, {"context": markdown(["Context", *(f"{int(one):,}" for one in columns)], lines)})


if __name__ == "__main__":
    tyro.cli(main)
