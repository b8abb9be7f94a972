"""The inputs on which other makers' models are compared with their own packages. Both environments import this."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parents[1] / "tests" / "backbones"
BOLT = FOLDER.parent / "cora" / "tiny_bolt"
HUB = {
    "chronos2": "amazon/chronos-2",
    "flowstate": "ibm-granite/granite-timeseries-flowstate-r1",
    "timesfm": "google/timesfm-2.5-200m-pytorch",
}
DECILES = [level / 10 for level in range(1, 10)]
SAMPLES = 4
OPTIONAL = ("use_arcsinh", "max_output_patches", "time_encoding_scale")  # of Chronos-2's settings

# For each model and size, the season and horizon of each case. The later ones need more than one pass.
CASES = {
    ("chronos2", "tiny"): [(24, 10), (24, 37)],
    ("chronos2", "real"): [(24, 24), (24, 1030)],
    ("flowstate", "tiny"): [(24, 10), (7, 30)],
    ("flowstate", "real"): [(24, 24), (7, 30), (96, 300)],
    ("timesfm", "tiny"): [(24, 10), (24, 40), (24, 70)],
    ("timesfm", "real"): [(24, 24), (24, 300), (24, 1030)],
    ("sundial", "tiny"): [(24, 10), (24, 30)],
    ("sundial", "full"): [(24, 24), (24, 750)],
}


def source(model, size):
    """Where the weights are. Sundial's "full" ones are seeded, of the released size, and written by the recording."""
    if size == "real":
        return HUB[model]
    return FOLDER / f"tiny_{model}" if size == "tiny" else FOLDER.parents[1] / "build" / f"seeded_{model}"


def _draw(rng, length):
    wave = np.sin(np.arange(length) * 2 * np.pi / 24 + rng.uniform(0, 6))
    return 10 + 3 * wave + rng.normal(size=length) + 0.2 * rng.normal(size=length).cumsum()


def histories(size, horizon):
    """Ragged series with gaps, odd scales and a constant start. One is longer than the tiny models' contexts."""
    rng = np.random.default_rng(0)
    holes, gaps, short, large, small, flat, long = (_draw(rng, n) for n in (101, 101, 70, 101, 90, 101, 300))
    holes[1:][rng.random(100) < 0.3] = np.nan
    gaps[30:70] = gaps[-5:] = np.nan
    flat[:40] = 8.0
    series = [holes, gaps, short, -1e6 * large, 0.05 * small, flat, long]
    return series[:1] if size != "tiny" and horizon > 1000 else series


def noise(series, block):
    """What Sundial's flow starts from, for up to three blocks."""
    return np.random.default_rng(1).standard_normal((series, SAMPLES, 3, block), np.float32)


def tables(horizon):
    """Arguments for Chronos-2's `predict_df`, by name."""
    rng, past, future = np.random.default_rng(2), [], []
    for item, length in ("a", 90), ("b", 61), ("c", 90):
        steps = length + horizon
        price, weather = _draw(rng, steps), rng.choice(["sun", "rain", "fog"], steps).astype(object)
        offer = rng.random(steps) < 0.2
        weather[[5, length + 1]], weather[length + 3] = None, "hail"
        sales = _draw(rng, steps) - price + 4 * offer + 3 * (weather == "sun")
        rows = pd.DataFrame({"item_id": item, "timestamp": pd.date_range("2024-03-01", periods=steps, freq="h")})
        rows = rows.assign(sales=sales, visits=_draw(rng, steps) + sales, price=price, weather=weather, offer=offer)
        rows.loc[[7, 8, 40], "sales"] = rows.loc[[3, length + 2], "price"] = np.nan
        past.append(rows[:length])
        future.append(rows[length:].drop(columns=["sales", "visits"]))
    df, future_df = pd.concat(past, ignore_index=True), pd.concat(future, ignore_index=True)
    common = {"df": df, "target": "sales", "prediction_length": horizon}
    return {
        "past covariates": common,
        "future covariates": common | {"future_df": future_df},
        "several targets": common | {"future_df": future_df, "target": ["sales", "visits"]},
        "cross learning": common | {"future_df": future_df, "cross_learning": True},
        "short context": common | {"future_df": future_df, "context_length": 40},
    }


def training_windows(covariates):
    """Ragged contexts of 64 steps with gaps, and the 10 steps that follow, as (windows, rows, time).

    With covariates, the rows are two targets, a past covariate and a known-future one.
    """
    rng = np.random.default_rng(3)
    values = np.array([[_draw(rng, 74) for _ in range(4 if covariates else 1)] for _ in range(3)])
    values[0, :, :21] = values[1, 0, 30:40] = values[2, 0, 68:71] = values[:, 2:3, 64:] = np.nan
    return values[..., :64], values[..., 64:]
