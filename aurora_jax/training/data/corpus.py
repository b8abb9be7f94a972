"""The corpus on disk: a manifest, and for each source shards of Arrow that are read by memory map."""

import bisect
import collections
import functools
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Int

from aurora_jax.errors import AuroraError
from aurora_jax.files import check_version, new_folder, read_json
from aurora_jax.history import TEXT_LIMIT, History, latest_notes

VERSION = 1
MANIFEST = "corpus.json"
SHARD_POINTS = 1 << 24
OPEN_SHARDS = 4096  # Each is one memory map, and Linux allows a process 65,530.
_NO_STEPS, _NO_TEXTS = np.empty(0, np.int64), pa.array([], pa.large_string())


@dataclass(frozen=True, eq=False)
class NotedHistory(History):
    """A series with dated notes, oldest first. Note `i` is known once `note_steps[i]` of its values are."""

    note_steps: Int[np.ndarray, " notes"] = field(default_factory=lambda: _NO_STEPS)
    note_texts: pa.Array = field(default_factory=lambda: _NO_TEXTS)

    def text_at(self, cutoff: int) -> str | None:
        """What a forecast after `cutoff` values reads: the distinct notes so far, newest first, or else `text`."""
        end = int(self.note_steps.searchsorted(cutoff, "right"))
        known = self.note_texts[max(end - TEXT_LIMIT, 0) : end][::-1].unique() if end else ()
        return " ".join(latest_notes(known)) or self.text


@dataclass(frozen=True)
class Source:
    """Series that are sampled as one group. `series` is read once, so it may be a generator."""

    name: str
    series: Iterable[History]
    weight: float = 1.0


def write_corpus(path: str | Path, sources: Iterable[Source], shard_points: int = SHARD_POINTS) -> "Corpus":
    """Write a new corpus, holding one shard in memory at a time. It appears whole or not at all."""
    with new_folder(path) as draft:
        entries: dict[str, Any] = {}
        for source in sources:
            if source.name in entries:
                raise AuroraError(f"Two sources are named {source.name!r}.")
            entries[source.name] = _write_source(draft, len(entries), source, shard_points)
        if not entries:
            raise AuroraError("A corpus needs at least one source.")
        # A run knows its corpus by these bytes, so one that is written again must give the same.
        (draft / MANIFEST).write_text(json.dumps({"version": VERSION, "sources": entries}, indent=1))
    return Corpus(path)


def _write_source(folder: Path, number: int, source: Source, shard_points: int) -> dict[str, Any]:
    shards: list[dict[str, Any]] = []
    seasons: collections.Counter[int] = collections.Counter()
    for group in _groups(source.series, shard_points):
        offsets = np.cumsum([0, *(len(series.values) for series in group)])
        values = np.concatenate([series.values for series in group], dtype=np.float64)
        columns = {
            "name": pa.array([series.name for series in group], pa.large_string()),
            "season": pa.array([series.season or 1 for series in group], pa.int64()),
            "text": pa.array([series.text for series in group], pa.large_string()),
            "values": pa.LargeListArray.from_arrays(offsets, np.where(np.isfinite(values), values, np.nan)),
        }
        columns |= (notes := _note_columns(group))
        batch = pa.record_batch(columns)
        file = f"{number:05}-{len(shards):05}.arrow"
        with pa.ipc.new_file(str(folder / file), batch.schema) as writer:
            writer.write_batch(batch)
        shards.append({"file": file, "series": len(group), "points": len(values)})
        shards[-1] |= {"notes": len(notes["note_steps"].values)} if notes else {}
        seasons.update(series.season or 1 for series in group)
    if not shards:
        raise AuroraError(f"{source.name} holds no series with values.")
    return {"weight": source.weight, "season": seasons.most_common(1)[0][0], "shards": shards}


def _note_columns(group: list[History]) -> dict[str, pa.Array]:
    """Nothing for series without dated notes. A text that several series share is stored once."""
    steps = [getattr(series, "note_steps", _NO_STEPS) for series in group]
    offsets = np.cumsum([0, *map(len, steps)])
    if not offsets[-1]:
        return {}
    texts = pa.concat_arrays([getattr(series, "note_texts", _NO_TEXTS).cast(_NO_TEXTS.type) for series in group])
    return {
        "note_steps": pa.LargeListArray.from_arrays(offsets, np.concatenate(steps, dtype=np.int64)),
        "note_texts": pa.LargeListArray.from_arrays(offsets, texts.dictionary_encode()),
    }


def _groups(histories: Iterable[History], shard_points: int) -> Iterator[list[History]]:
    group, points = [], 0
    for history in histories:
        if np.isfinite(history.values).any():
            group.append(history)
            points += len(history.values) + getattr(history, "note_texts", _NO_TEXTS).nbytes // 8
        if points >= shard_points:
            yield group
            group, points = [], 0
    if group:
        yield group


class _Shard:
    def __init__(self, file: Path) -> None:
        try:
            with pa.memory_map(str(file)) as mapped:
                batch = pa.ipc.open_file(mapped).get_batch(0)
        except (OSError, pa.ArrowInvalid) as error:
            raise AuroraError(f"The corpus is damaged: {file} cannot be read ({error}).") from error
        self.names, self.texts, self.seasons = batch["name"], batch["text"], batch["season"].to_numpy()
        self.offsets, self.values = batch["values"].offsets.to_numpy(), batch["values"].values.to_numpy()
        self.notes = (batch["note_steps"], batch["note_texts"]) if "note_steps" in batch.schema.names else None

    def series(self, row: int) -> NotedHistory:
        values = self.values[self.offsets[row] : self.offsets[row + 1]]
        known = values, self.names[row].as_py(), int(self.seasons[row]), self.texts[row].as_py()
        if self.notes is None:
            return NotedHistory(*known)
        steps, texts = (column[row].values for column in self.notes)
        return NotedHistory(*known, note_steps=steps.to_numpy(), note_texts=texts)


class StoredSource:
    """A source within a corpus. Its series are views of the files, so only the pages touched are read."""

    def __init__(self, corpus: "Corpus", name: str, entry: dict[str, Any]) -> None:
        self.name = name
        self.weight: float = entry["weight"]
        self.season: int = entry["season"]
        self._open = corpus._open
        self._shards = entry["shards"]
        self._starts = [0, *itertools.accumulate(shard["points"] for shard in self._shards)]
        self.points: int = self._starts[-1]
        self.count: int = sum(shard["series"] for shard in self._shards)

    @property
    def has_text(self) -> bool:
        """Whether any of its series has a description or a note."""
        shards = (self._open(entry["file"]) for entry in self._shards)
        return any(shard.notes or shard.texts.null_count < len(shard.texts) for shard in shards)

    def __iter__(self) -> Iterator[NotedHistory]:
        for entry in self._shards:
            yield from map(self._open(entry["file"]).series, range(entry["series"]))

    def holding(self, point: int) -> NotedHistory:
        """The series that holds the source's `point`-th value."""
        number = bisect.bisect_right(self._starts, point) - 1
        shard = self._open(self._shards[number]["file"])
        return shard.series(int(shard.offsets.searchsorted(point - self._starts[number], "right")) - 1)


class Corpus:
    """An open corpus. `sources` maps names to their series."""

    def __init__(self, path: str | Path) -> None:
        folder = Path(path).expanduser()
        manifest = read_json(folder / MANIFEST, "a corpus, as `aurora-jax corpus` writes one")
        check_version(folder / MANIFEST, manifest.get("version"), VERSION)
        self._open = functools.lru_cache(OPEN_SHARDS)(lambda file: _Shard(folder / file))
        self.sources = {name: StoredSource(self, name, entry) for name, entry in manifest["sources"].items()}
