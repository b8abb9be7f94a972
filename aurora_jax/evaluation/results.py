"""A file of finished runs, so that an interrupted suite goes on where it stopped."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from aurora_jax.errors import AuroraError
from aurora_jax.files import atomic_path, check_version

FORMAT = "aurora-jax-results"
VERSION = 1


def read_results(path: Path) -> list[dict[str, Any]]:
    """The stored runs, oldest first. A file that holds anything else is refused, so it is never overwritten."""
    if not path.exists() or not path.stat().st_size:
        return []
    try:
        stored = json.loads(path.read_bytes())
    except ValueError:
        stored = None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT or not isinstance(stored.get("runs"), list):
        raise AuroraError(f"{path} exists and is not a results file. Choose another name.")
    check_version(path, stored.get("version"), VERSION)
    return stored["runs"]


def write_results(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    """Replace the file atomically. Each run takes one line, which keeps diffs short."""
    runs = ",\n".join(json.dumps(record, allow_nan=False) for record in records)
    with atomic_path(path) as draft:
        draft.write_text(f'{{"format": "{FORMAT}", "version": {VERSION}, "runs": [\n{runs}\n]}}\n')
