"""Stored results, and the tables that they fill in a page of the manual."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from aurora_jax.files import atomic_path


def read_records(path: Path) -> list[dict]:
    """The results so far."""
    return json.loads(path.read_bytes()) if path.exists() else []


def write_records(path: Path, records: Iterable[dict]) -> None:
    """A JSON list, with a result on each line."""
    with atomic_path(path) as draft:
        draft.write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n")


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """A table with the columns after its `labels` aligned right, or nothing if there are no rows."""
    lines = [header, ["---"] * labels + ["---:"] * (len(header) - labels), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) if lines[2:] else ""


def rewrite_page(path: Path, tables: Mapping[str, str]) -> None:
    """Put each table between the markers `<!-- name -->` and `<!-- /name -->`."""
    page = re.sub(
        rf"(<!-- ({'|'.join(tables)}) -->\n).*?(<!-- /\2 -->)",
        lambda match: f"{match[1]}{tables[match[2]]}\n{match[3]}",
        path.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8")
