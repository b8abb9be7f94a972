"""Atomic writes and versioned JSON, shared by every stored format."""

import contextlib
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aurora_jax.errors import AuroraError


@contextlib.contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same name, and move what was written there to `path` on success.

    A file replaces a file, and a folder only an empty folder; either keeps the old one's permissions. Missing parent
    folders are made, and what a killed write to this path left behind is removed.
    """
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent, f".partial-{zlib.crc32(os.fsencode(path.name)):08x}-") as scratch:
        draft = scratch / path.name
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextlib.contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Yield an empty temporary folder, and remove those with this prefix that killed processes left in `parent`."""
    for earlier in parent.glob(f"{prefix}*/draft"):
        with _try_lock(earlier.parent) as abandoned:
            if abandoned:
                shutil.rmtree(earlier.parent, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=prefix) as scratch, _try_lock(Path(scratch)):
        (draft := Path(scratch, "draft")).mkdir()  # after the lock, so that nobody takes this folder for abandoned
        yield draft


@contextlib.contextmanager
def _try_lock(folder: Path) -> Iterator[bool]:
    """Yield whether the folder's lock was had. It is not if a live process holds it, or the disk has no locks."""
    import filelock  # slow to import

    lock = filelock.FileLock(folder / "lock", timeout=0)
    with contextlib.suppress(OSError, NotImplementedError):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextlib.contextmanager
def new_folder(folder: str | Path) -> Iterator[Path]:
    """Yield an empty scratch folder, which on success becomes `folder`."""
    with atomic_path(check_new_folder(folder)) as draft:
        draft.mkdir()
        yield draft


def check_new_folder(folder: str | Path) -> Path:
    """The path with `~` expanded, unless `new_folder` could not write it. Call this before any long work."""
    folder = Path(folder).expanduser()
    place = folder.resolve()
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise AuroraError(f"{folder} already exists and is not empty. Remove it, or choose another folder.")
    parent = next(parent for parent in place.parents if parent.exists())
    writable = parent.is_dir() and os.access(parent, os.W_OK)
    if place.exists() and (os.path.ismount(place) or place == Path.cwd() or not writable):
        raise AuroraError(f"{place} cannot be replaced. Name a new folder inside it, such as {folder / 'new'}.")
    if not writable:
        raise AuroraError(f"Cannot write {folder}: {parent} is not a folder that can be written to.")
    return folder


def read_json(path: Path, kind: str) -> dict[str, Any]:
    """The JSON object that makes a folder `kind` of thing, such as "a model folder"."""
    if not path.is_file():
        raise AuroraError(f"{path.parent} is not {kind}: it has no {path.name}.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise AuroraError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(content, dict):
        raise AuroraError(f"{path} must hold a JSON object.")
    return content


def read_record(path: Path, kind: str, format: str, version: int) -> dict[str, Any]:
    """A JSON object that must have this "format" and "version"."""
    record = read_json(path, kind)
    if record.get("format") != format:
        raise AuroraError(f"{path} is not {kind} written by aurora-jax. Choose another place for the output.")
    check_version(path, record.get("version"), version)
    return record


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write an object for people to read too."""
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def check_version(path: str | Path, version: Any, current: int) -> None:
    """Refuse a file unless its format version is from 1 to the `current` one."""
    if type(version) is int and version > current:
        raise AuroraError(
            f"{path}: format version {version} is newer than this release's ({current}). Upgrade aurora-jax."
        )
    if version not in range(1, current + 1):
        raise AuroraError(f"{path}: expected format version {current}, not {version!r}.")
