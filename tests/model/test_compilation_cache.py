"""The commands' compilation cache, in fresh processes, since JAX reads its settings once."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from aurora_jax import AuroraPipeline

CODE = """
from aurora_jax.cli.cache import use_compilation_cache
use_compilation_cache()
import jax
jax.monitoring.register_event_listener(lambda event, **_: event.endswith("cache_hits") and print("hit"))
print(jax.jit(lambda x: x + 1)(1))
"""

pytestmark = pytest.mark.slow


def run(cache_home, **more):
    environment = {name: value for name, value in os.environ.items() if "_CACHE" not in name}
    environment |= {"XDG_CACHE_HOME": str(cache_home), **more}
    result = subprocess.run([sys.executable, "-c", CODE], env=environment, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout.split()


def test_a_second_run_compiles_nothing_and_a_damaged_entry_is_harmless(tmp_path):
    assert run(tmp_path) == ["2"]
    assert run(tmp_path) == ["hit", "2"]
    for entry in (tmp_path / "aurora-jax").glob("*-cache"):
        entry.write_bytes(b"half")
    assert run(tmp_path) == ["2"]


def test_a_folder_that_cannot_be_made_is_harmless(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file") == run(tmp_path, JAX_COMPILATION_CACHE_DIR=str(tmp_path / "file/cache")) == ["2"]


def test_a_folder_that_others_can_write_is_not_used(tmp_path):
    (tmp_path / "aurora-jax").mkdir()
    (tmp_path / "aurora-jax").chmod(0o777)
    assert run(tmp_path) == ["2"] and not list((tmp_path / "aurora-jax").iterdir())


def test_a_small_job_that_is_compiled_quickly_gets_the_same_numbers(tmp_path):
    df = pd.DataFrame({"timestamp": range(100), "target": [5.0, 7.5, 6.0, 9.0] * 25})
    df.to_csv(tmp_path / "in.csv", index=False)
    code = "import os; from aurora_jax.cli import main; main(); print(os.environ['JAX_DISABLE_MOST_OPTIMIZATIONS'])"
    command = [sys.executable, "-c", code, "forecast", "in.csv", "--horizon", "8", "--output", "out.csv"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}
    environment["XDG_CACHE_HOME"] = str(tmp_path)
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == "true\n"
    expected = AuroraPipeline.from_pretrained().predict_df(df, 8)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, rtol=1e-4)
