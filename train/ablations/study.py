"""The paper's ablations, where text and pictures matter: python train/ablations/study.py OUTPUT."""

import sys
import time
from pathlib import Path

import tyro

from aurora_jax.cli import main

HERE = Path(__file__).parent
SEEDS, WINDOWS = 5, 4096


def study(output: Path, /) -> int:
    """Run `aurora-jax ablate` on this folder's recipe, variants and plug-in. The same command resumes."""
    files = {"recipe": HERE / "recipe.toml", "variants": HERE / "variants.toml", "plugin": HERE / "processes.py"}
    options = [f"--{name}={value}" for name, value in {**files, "output": output, "windows": WINDOWS}.items()]
    status = main(["ablate", *options, "--seeds", *map(str, range(SEEDS))])
    print(f"CPU time: {time.process_time() / 60:.0f} minutes", file=sys.stderr)
    return status


if __name__ == "__main__":
    raise SystemExit(tyro.cli(study))
