"""Reading a corpus: a manifest of sources, an index of their shards, and the shards themselves.

A shard is a few whole series, about a megabyte, and is the unit in which a corpus is fetched. docs/corpus.md has the
format.
"""

import functools
import json
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jaxtyping import Int

from aurora_jax.errors import AuroraError
from aurora_jax.files import check_version
from aurora_jax.history import TEXT_LIMIT, History, latest_notes
from aurora_jax.training.data.storage import Span, Storage

VERSION = 2
MANIFEST = "corpus.json"
INDEX = "shards.parquet"
OPEN_SHARDS = 4096  # Each is one or two memory maps, and Linux allows a process 65,530.
NO_STEPS, NO_TEXTS = np.empty(0, np.int64), pa.array([], pa.large_string())


@dataclass(frozen=True, eq=False)
class NotedHistory(History):
    """A series with dated notes, oldest first. Note `i` is known once `note_steps[i]` of its values are."""

    note_steps: Int[np.ndarray, " notes"] = field(default_factory=lambda: NO_STEPS)
    note_texts: pa.Array = field(default_factory=lambda: NO_TEXTS)

    def text_at(self, cutoff: int) -> str | None:
        """What a forecast after `cutoff` values reads: the distinct notes so far, newest first, or else `text`."""
        end = int(self.note_steps.searchsorted(cutoff, "right"))
        known = self.note_texts[max(end - TEXT_LIMIT, 0) : end][::-1].unique() if end else ()
        return " ".join(latest_notes(known)) or self.text


class Shard:
    """Series as views of an Arrow file's bytes and, if they were left in place, of the bytes of their values."""

    def __init__(self, arrow: pa.Buffer, values: pa.Buffer | None = None) -> None:
        batch = pa.ipc.open_file(arrow).get_batch(0)
        self.names, self.texts, self.seasons = batch["name"], batch["text"], batch["season"].to_numpy()
        self.offsets = batch["values"].offsets.to_numpy()
        self.points = int(self.offsets[-1])
        if values is None:
            self.values = batch["values"].values.to_numpy()
        else:
            self.values = np.frombuffer(values, f"<f{values.size // self.points}")
        self.notes = (batch["note_steps"], batch["note_texts"]) if "note_steps" in batch.schema.names else None

    def series(self, row: int) -> NotedHistory:
        values = self.values[self.offsets[row] : self.offsets[row + 1]]
        known = values, self.names[row].as_py(), int(self.seasons[row]), self.texts[row].as_py()
        if self.notes is None:
            return NotedHistory(*known)
        steps, texts = (column[row].values for column in self.notes)
        return NotedHistory(*known, note_steps=steps.to_numpy(), note_texts=texts)

    def holding(self, point: int) -> NotedHistory:
        """The series that holds the shard's `point`-th value."""
        return self.series(int(self.offsets.searchsorted(point, "right")) - 1)


class StoredSource:
    """A source within a corpus. `shards` are the numbers of its shards in the corpus's index."""

    def __init__(self, corpus: "Corpus", name: str, entry: dict[str, Any], first_shard: int) -> None:
        self.name, self._corpus = name, corpus
        self.weight: float = entry["weight"]
        self.season: int = entry["season"]
        self.count: int = entry["series"]
        self.points: int = entry["points"]
        self.shards = range(first_shard, first_shard + entry["shards"])
        self._has_text: bool | None = entry.get("text")

    @property
    def has_text(self) -> bool:
        """Whether any of its series has a description or a note."""
        if self._has_text is not None:
            return self._has_text
        shards = map(self._corpus.shard, self.shards)
        return any(shard.notes or shard.texts.null_count < len(shard.texts) for shard in shards)

    def __iter__(self) -> Iterator[NotedHistory]:
        for shard in map(self._corpus.shard, self.shards):
            yield from map(shard.series, range(len(shard.names)))

    def locate(self, point: int) -> tuple[int, int]:
        """The shard that holds the source's `point`-th value, and the value's place in it."""
        starts = self._corpus.starts
        point += int(starts[self.shards.start])
        number = int(starts.searchsorted(point, "right")) - 1
        return number, point - int(starts[number])

    def holding(self, point: int) -> NotedHistory:
        """The series that holds the source's `point`-th value."""
        number, point = self.locate(point)
        return self._corpus.recent_shard(number).holding(point)


class Corpus:
    """An open corpus, in a folder or at an fsspec address. Opening it reads only the manifest.

    Attributes:
        sources: The series, by the name of their source.
        rotation_steps: For how many steps a row of the batch stays with one shard. With 0, every draw may be of any.
    """

    def __init__(self, path: str | Path, cache: Path | None = None) -> None:
        self.storage = Storage(path, cache)
        self.recent_shard = functools.lru_cache(OPEN_SHARDS)(self.shard)
        self._in_use: weakref.WeakValueDictionary[int, Shard] = weakref.WeakValueDictionary()
        self.sources: dict[str, StoredSource] = {}
        self._listed: list[dict[str, Any]] = []
        try:
            record = json.loads(self.storage.read(Span(MANIFEST)).to_pybytes())
            version = record.get("version")
        except (OSError, ValueError, AttributeError) as error:
            cause = f"it has no {MANIFEST}" if isinstance(error, FileNotFoundError) else error
            raise AuroraError(f"{path} is not a corpus: {cause}. `aurora-jax corpus` makes one from data.") from error
        if version != 1:
            check_version(f"{path}/{MANIFEST}", version, VERSION)
        self.rotation_steps: int = record.get("rotation_steps", 0)
        first_shard = 0
        for name, entry in record["sources"].items():
            if version == 1:  # Its shards are whole files, and the manifest is their index.
                self._listed += (shards := entry["shards"])
                entry |= {key: sum(shard[key] for shard in shards) for key in ("series", "points")}
                entry["shards"] = len(shards)
            self.sources[name] = StoredSource(self, name, entry, first_shard)
            first_shard += entry["shards"]

    @functools.cached_property
    def _index(self) -> pa.Table:
        if self._listed:
            return pa.Table.from_pylist(self._listed)
        try:
            return pq.ParquetFile(self.storage.read(Span(INDEX))).read()
        except (OSError, pa.ArrowInvalid) as error:
            raise self.damaged(error) from error

    @functools.cached_property
    def starts(self) -> Int[np.ndarray, " shards+1"]:
        """How many values of the corpus come before each shard."""
        return np.r_[0, self._index["points"].to_numpy().cumsum()]

    def spans(self, number: int) -> list[Span]:
        """Where a shard's Arrow bytes are, and then its values if they were left in place."""
        (row,) = self._index.slice(number, 1).to_pylist()
        prefixes = [prefix for prefix in ("", "values_") if row.get(f"{prefix}file")]
        return [Span(*(row[prefix + key] for key in Span._fields if prefix + key in row)) for prefix in prefixes]

    def indexed_files(self) -> list[str]:
        """The files outside the corpus whose values it reads in place."""
        return [] if self._listed else self._index["values_file"].unique().drop_null().to_pylist()

    def shard(self, number: int) -> Shard:
        """Open a shard, unless it is open already. It closes when nothing refers to it."""
        if (shard := self._in_use.get(number)) is None:
            try:
                shard = self._in_use[number] = Shard(*map(self.storage.read, self.spans(number)))
            except (OSError, pa.ArrowInvalid) as error:
                raise self.damaged(error) from error
        return shard

    def damaged(self, error: Exception) -> AuroraError:
        """The error for a file that is absent or unreadable."""
        return AuroraError(
            f"The corpus {self.storage.address} is damaged, or files that it indexes have moved: {error}"
        )
