"""CPU time and memory of `aurora-jax forecast` on 100,000 short series, from CSV to CSV, compilation included.

Usage: python benchmarks/table_forecast.py
"""

import os
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

SERIES, MONTHS = 100_000, 24
COMMAND = "aurora-jax forecast table.csv --model mini --horizon 3 --samples 4 --flow-steps 2 --output forecast.csv"

if __name__ == "__main__":
    months = pd.date_range("2022-01-01", periods=MONTHS, freq="MS")
    rows = pd.MultiIndex.from_product([range(SERIES), months], names=["item_id", "timestamp"])
    values = np.random.default_rng(0).normal(100, 10, len(rows)).round(2)
    with tempfile.TemporaryDirectory() as folder:
        pd.Series(values, rows, name="target").to_csv(Path(folder, "table.csv"))
        subprocess.run(COMMAND.split(), cwd=folder, env=os.environ | {"JAX_COMPILATION_CACHE_DIR": folder}, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{used.ru_utime + used.ru_stime:.0f} CPU seconds, {used.ru_maxrss / 1e6:.1f} GB")
