"""Time this package beside its peers, each in a process of its own, and print the rows of docs/performance.md.

python benchmarks/speed.py small --chronos CHRONOS_ENV/bin/python
python benchmarks/speed.py full --reference REFERENCE_ENV/bin/python --previous CHECKOUT_OF_0.2.0
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tyro
from speed_cases import WARM, WORKLOADS

HERE = Path(__file__).resolve().parent
BOLT, CHRONOS_2 = "amazon/chronos-bolt-tiny", "amazon/chronos-2"

# Every library chooses its own threads, and no compiled program is found ready.
_UNSET = ("_NUM_THREADS", "JAX_COMPILATION_CACHE", "JAX_PERSISTENT_CACHE")


Part = Literal["small", "full", "chronos-2"]


class Worker(NamedTuple):
    """A process that times one model in one library. It imports this package from `root`."""

    label: str
    python: Path | str | None
    root: Path | None
    settings: dict[str, Any]

    def start(self) -> subprocess.Popen[str]:
        """It makes its first calls at once, and times the warm ones when its input is closed."""
        script = HERE / ("speed_jax.py" if self.label.startswith("aurora-jax") else "speed_torch.py")
        environment = {name: value for name, value in os.environ.items() if not any(word in name for word in _UNSET)}
        path = os.pathsep.join([str(self.root), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])
        environment |= {"PYTHONPATH": path, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        command = [str(self.python), str(script), json.dumps(self.settings)]
        return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def main(
    parts: tyro.conf.Positional[tuple[Part, ...]],
    reference: Path | None = None,
    chronos: Path | None = None,
    previous: Path | None = None,
    workloads: tuple[str, ...] = ("A", "B", "C", "48", "96"),
    seconds: float = 2.0,
    dtype: Literal["float32", "bfloat16"] = "float32",
    accelerator: bool = False,
) -> None:
    """Run on whatever device JAX finds. Nothing else should be running.

    Args:
        parts: The shipped models and Chronos-Bolt tiny; the full-size model with seeded weights; or Chronos-2.
        reference: An interpreter that has aurora-model 0.2.0; convert/README.md says how to make one.
        chronos: An interpreter that has chronos-forecasting.
        previous: A checkout of another release of this package.
        workloads: Names from speed_cases.py. Those that are numbers are for the small models and Chronos-2.
        seconds: Warm calls of each workload are repeated for this long. 0 makes one.
        dtype: Of all sides. For bfloat16, Chronos converts its weights, and aurora-model runs under autocast.
        accelerator: Also time other precisions and `torch.compile`. All processes then compile side by side, which
            slows their first calls, and are timed in turn.
    """
    workers = []

    def add(label: str, model: Any, python: Any = sys.executable, root: Any = HERE.parent, **options: Any) -> None:
        names = [name for name in workloads if name.isdigit() != isinstance(model, Path)]
        names = [name for name in names if name != "training" or not (options or root == previous)]
        settings = {"model": str(model), "workloads": names, "seconds": seconds, "options": {"dtype": dtype} | options}
        if python and root:
            workers.append(Worker(label, python, root, settings))

    for part, models in ("small", ("mini-2", "mini", BOLT)), ("chronos-2", (CHRONOS_2,)):
        if part in parts:
            for model in models:
                add(f"aurora-jax, {model}", model)
            add(f"chronos-forecasting, {models[-1]}", models[-1], chronos)
    with tempfile.TemporaryDirectory() as scratch:
        if "full" in parts:
            weights = Path(scratch, "weights")
            subprocess.run([sys.executable, HERE.parent / "convert/stand_in.py", weights], check=True)
            add("aurora-jax", weights)
            add("aurora-jax, previous", weights, root=previous)
            add("aurora-model 0.2.0", weights, reference)
            if accelerator:
                add("aurora-jax, highest", weights, precision="highest")
                add("aurora-jax, bfloat16", weights, dtype="bfloat16")
                add("aurora-model, torch.compile", weights, reference, compiled=True)
        print(processor(), end="\n\n")
        print(f"| Run by | Workload | Seconds | Series a second | First call, s | Peak, GB |\n{'|---' * 6}|")
        for group in [workers] if accelerator else [[one] for one in workers]:
            print_rows(group)


def print_rows(workers: Sequence[Worker]) -> None:
    """Start the workers together and, when all are warm, have each take its times alone."""
    processes = [worker.start() for worker in workers]
    for process in processes:
        next((line for line in process.stdout if line == WARM + "\n"), None)
    for worker, process in zip(workers, processes, strict=True):
        for row in (json.loads(line) for line in process.communicate()[0].splitlines() if line.startswith('{"name"')):
            rate = WORKLOADS[row["name"]].series / row["warm"]
            figures = f"{row['warm']:.3g} | {rate:,.1f} | {row['first']:.1f} | {row['peak']:.2f}"
            print(f"| {worker.label} | {row['name']} | {figures} |", flush=True)


def processor() -> str:
    """The CPU's name, the cores that this process may use, and the instructions that decide its speed."""
    if sys.platform != "linux":
        return f"{platform.machine()}, {os.cpu_count()} cores"
    facts = {
        key.strip(): value
        for key, _, value in (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    }
    flags = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in facts.get("flags", "").split()]
    return ", ".join(
        [facts.get("model name", platform.machine()).strip(), f"{len(os.sched_getaffinity(0))} cores", *flags]
    )


if __name__ == "__main__":
    tyro.cli(main)
