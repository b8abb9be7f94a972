"""Finding and reading the benchmarks' files.

The protocols count rows, not time. So unlike a user's table, these are not put on a regular grid: repeated dates, gaps
and Weather's -9999 stay as they are in the published runs.
"""

import hashlib
import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

from aurora_jax.errors import AuroraError
from aurora_jax.evaluation.suites import SUITES, Dataset, Run, find_dataset
from aurora_jax.history import History
from aurora_jax.tables import read_table
from aurora_jax.tables.cells import as_text, blank_rows, find_column, is_blank, matching_columns
from aurora_jax.tables.columns import as_frame
from aurora_jax.tables.dates import read_times
from aurora_jax.tables.frequency import infer_calendar
from aurora_jax.tables.numbers import read_numbers

logger = logging.getLogger(__name__)

_TABLE_SUFFIX = re.compile(r"\.((csv|tsv|txt)(\.(gz|bz2|xz))?|parquet|xlsx)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Channel:
    """One column of a benchmark, in its own units.

    Attributes:
        mean, deviation: Of its training rows. A column that is constant there has deviation 1.
        texts: For each row, the text that a window gets when that row is its last or, with `oldest_text`, its first.
    """

    name: str
    values: Float[np.ndarray, " rows"]
    season: int | None
    mean: float
    deviation: float
    texts: Sequence[str | None] = ()
    oldest_text: bool = False

    def history(self, cutoff: int, length: int | None) -> History:
        """The last `length` values before `cutoff`, with their text.

        The name holds the cutoff. That gives each window its own sampling noise, which then averages out of the scores.
        """
        start = max(cutoff - length, 0) if length else 0
        text = self.texts[start if self.oldest_text else cutoff - 1] if self.texts else None
        return History(self.values[start:cutoff], f"{self.name} at step {cutoff}", self.season, text)


@dataclass(frozen=True, eq=False)
class Benchmark:
    """A file's channels, of which the last `scored` are the targets. Any before them are EPF's covariates.

    Attributes:
        fingerprint: A SHA-256 of the values and the text that were read.
        is_published_file: Whether it has the length and the row order of the file behind the published figures.
    """

    channels: Sequence[Channel]
    scored: int
    rows: int
    fingerprint: str
    is_published_file: bool


def dataset_name(path: Path) -> str:
    """A file's name without its format."""
    return _TABLE_SUFFIX.sub("", path.name)


def matching_files(folder: Path, dataset: Dataset) -> list[Path]:
    """The files below `folder` that are named for the data set, and no deeper than any other."""
    found = [p for p in folder.rglob("*.*") if _TABLE_SUFFIX.search(p.name) and dataset.answers_to(dataset_name(p))]
    if dataset.name == "Traffic":  # Time-MMD and the other suites have different data sets of this name.
        has_reports = dataset in SUITES["timemmd"].datasets
        found = [path for path in found if ("end_date" in read_table(path).columns) == has_reports]
    depth = min((len(path.parts) for path in found), default=0)
    return sorted(path for path in found if len(path.parts) == depth)


def names_in(data: Path, suite: str, wanted: Sequence[str] = ()) -> list[str]:
    """The data sets to score: those `wanted`, or else the one that a file is named for, or the suite's in a folder."""
    listed = SUITES[suite].datasets
    if not data.exists():
        raise AuroraError(f"There is no file or folder {data}.")
    if wanted or not data.is_dir():
        chosen = list(dict.fromkeys(find_dataset(suite, name) for name in wanted or [dataset_name(data)]))
        if len(chosen) > 1 and not data.is_dir():
            raise AuroraError(f"{data} is one file, but {len(chosen)} data sets were named. Give their folder.")
        for dataset in chosen:
            if dataset not in listed:
                logger.warning(
                    "The %s suite has no settings for %r. Unless options say otherwise, it is split %s and the model "
                    "chooses its context. If it is a listed data set under another name, say which with --dataset.",
                    *(suite, dataset.name, "/".join(f"{100 * share:g}" for share in dataset.split)),
                )
        return [dataset.name for dataset in chosen]
    found = [dataset.name for dataset in listed if matching_files(data, dataset)]
    absent = ", ".join(dataset.name for dataset in listed if dataset.name not in found)
    if not found:
        raise AuroraError(f"No file below {data} is named for one of {absent}. Name others with --dataset.")
    if absent:
        logger.warning("Not found below %s, and left out: %s.", data, absent)
    return found


def find_file(data: Path, dataset: Dataset) -> Path:
    """`data` itself, or the data set's one file below it."""
    if not data.is_dir():
        return data
    found = matching_files(data, dataset)
    if not found:
        raise AuroraError(f"There is no file named {dataset.name}.csv below {data}.")
    if len(found) > 1:
        raise AuroraError(f"Both {found[0]} and {found[1]} could be {dataset.name}. Give the file itself.")
    return found[0]


def load_benchmark(path: Path, run: Run) -> Benchmark:
    """Read a file with a `date` column and a column for each channel, or TSFM-Bench's `date,data,cols`."""
    frame = read_table(path)
    try:
        return _benchmark(_filled_rows(frame), path, run)
    except AuroraError as error:
        raise AuroraError(f"{path}: {error}") from error


def _benchmark(frame: pd.DataFrame, path: Path, run: Run) -> Benchmark:
    dataset, target = find_dataset(run.suite, run.dataset), SUITES[run.suite].target
    if matching_columns(frame, "cols") and matching_columns(frame, "data"):
        frame = _widen(frame)
    date = find_column(frame, "date")
    ticks = _ticks(frame[date])
    # The order of a file that is out of order is part of the published protocol, but of no other.
    reordered = not run.as_published and bool((np.diff(ticks) < 0).any())
    if reordered:
        frame = frame.iloc[np.argsort(ticks, kind="stable")]

    names = [name for name in frame.columns if name != date]
    if target:
        price = find_column(frame, target)
        names = [*(name for name in names if name != price and run.suite == "epf"), price]
    if not names:
        raise AuroraError("There is no column of values.")
    season = run.season or _season(ticks)
    texts = _texts(frame, path, run, dataset)
    train, _, end = run.borders(len(frame))
    digest = hashlib.sha256(json.dumps(texts).encode())
    channels = []
    for name in names:
        values = read_numbers(frame, name)[:end]
        if (infinite := np.isinf(values)).any():
            raise AuroraError(f"Column {name!r} is infinite in row {frame.index[infinite.argmax()]}.")
        if np.isnan(values[:train]).all():
            raise AuroraError(f"Column {name!r} has no value in its {train} training rows.")
        known = values[:train][~np.isnan(values[:train])]
        deviation = float(known.std()) if np.ptp(known) else 1.0
        label = f"{run.dataset} {str(name).strip()}"
        channels.append(Channel(label, values, season, float(known.mean()), deviation, texts, run.text == "oldest"))
        digest.update(np.where(np.isnan(values), np.inf, values).astype("<f8").tobytes())
    rows = len(channels[0].values)
    published = rows == dataset.rows and not reordered
    return Benchmark(channels, 1 if target else len(channels), rows, digest.hexdigest(), published)


def _filled_rows(frame: pd.DataFrame) -> pd.DataFrame:
    frame = as_frame(frame)
    return frame[~blank_rows(frame)]


def _ticks(dates: pd.Series) -> np.ndarray:
    if (blank := is_blank(dates)).any():
        raise AuroraError(f"Row {dates.index[blank.argmax()]} has no {dates.name}.")
    return read_times(dates).utc


def _season(ticks: np.ndarray) -> int | None:
    distinct = np.unique(ticks)
    calendar = infer_calendar(distinct, distinct)
    return calendar.season if calendar else None


def _widen(frame: pd.DataFrame) -> pd.DataFrame:
    date, data, channel = (find_column(frame, name) for name in ("date", "data", "cols"))
    parts = dict(list(frame.groupby(channel, sort=False)))
    dates = next(iter(parts.values()))[date]
    for name, part in parts.items():
        if not np.array_equal(part[date], dates):
            raise AuroraError(f"The channel {name!r} does not have the same dates as the first.")
    columns = {name: read_numbers(part, data) for name, part in parts.items()}
    return pd.DataFrame({"date": dates, **columns})


def _texts(frame: pd.DataFrame, path: Path, run: Run, dataset: Dataset) -> list[str | None]:
    if run.text == "none":
        return []
    if not matching_columns(frame, "fact"):
        return _separate_texts(frame, path)
    facts = _facts(frame)
    if run.text == "latest":
        facts = facts.ffill().shift(dataset.text_delay)
    return [fact if isinstance(fact, str) else None for fact in facts]


def _separate_texts(frame: pd.DataFrame, path: Path) -> list[str | None]:
    """In Time-MMD's own layout, numerical/X/X.csv gets the latest fact in textual/X/ that ended by each row's end."""
    folder = path.resolve().parent
    textual = folder.parent.parent / "textual" / folder.name
    if not (files := sorted(file for file in textual.glob("*") if _TABLE_SUFFIX.search(file.name))):
        raise AuroraError(f"There is no column 'fact' and no folder textual/{folder.name}. --text none needs neither.")
    notes: list[tuple[int, str]] = []
    for file in files:
        table = _filled_rows(read_table(file))
        table = table[_facts(table).notna()]
        notes += zip(_ticks(table[find_column(table, "end_date")]).tolist(), _facts(table), strict=True)
    notes.sort()
    known = np.searchsorted([end for end, _ in notes], _ticks(frame[find_column(frame, "end_date")]), side="right")
    return [notes[count - 1][1] if count else None for count in known]


def _facts(frame: pd.DataFrame) -> pd.Series:
    facts = as_text(frame[find_column(frame, "fact")])
    return facts.mask(facts.isin(["", "NA"]))
