"""Time a default fit of a year of hourly prices with two known-future covariates, loading and compiling included.

python benchmarks/covariates_time.py --data DATA [--backbone NAME]
"""

import time
from pathlib import Path

import tyro
from covariates_plan import Experiment, load

from cora_jax import CoraPipeline

HOURS = 8760


def main(data: Path, backbone: str = "mini-2") -> None:
    """Print the seconds that the fit takes.

    Args:
        data: A folder that holds the benchmarks' files, at any depth.
        backbone: Any model.
    """
    frame, _, test, keywords = load(Experiment("DE", "future"), data, data)
    wall, cpu = time.perf_counter(), time.process_time()
    CoraPipeline.fit(frame[test - HOURS : test], backbone, **keywords)
    print(f"{backbone}: {time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} CPU-s")


if __name__ == "__main__":
    tyro.cli(main)
