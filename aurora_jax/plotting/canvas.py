"""What all pictures share. Figures are made without pyplot, so they need no display and change no global state."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from aurora_jax.errors import AuroraError
from aurora_jax.files import atomic_path

BLUE = "#1f6fb4"
INK = "#333333"


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, sized in inches."""
    return Figure(figsize=(width, height), dpi=120, layout="constrained")


def plain(text: object, limit: int = 80) -> str:
    """A user's text as a one-line label that matplotlib will not read as mathematics."""
    line = " ".join(str(text).split())
    if len(line) > limit:
        line = line[: limit - 1] + "…"
    return line.replace("$", r"\$")


def drawable(times: pd.Index) -> np.ndarray:
    """Times as matplotlib takes them: dates on the local clock, or numbers."""
    if isinstance(times, pd.TimedeltaIndex):
        return np.asarray(times / pd.Timedelta(hours=1))
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if times.dtype == object:  # Each time has its own offset from UTC.
        times = pd.DatetimeIndex([time.tz_localize(None) for time in times])
    return np.asarray(times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times)


def check_picture(path: str | Path) -> None:
    """Refuse a file name that matplotlib could not write."""
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}:
        raise AuroraError(f"Cannot tell the picture format of {path}. End its name with .png, .svg or .pdf.")


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write the figure atomically, in the format that the file name implies."""
    check_picture(path)
    with atomic_path(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:].lower())
