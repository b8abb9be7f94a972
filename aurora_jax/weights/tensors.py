"""A module's arrays by name, and safetensors files, which are read strictly."""

import hashlib
import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from flax import nnx
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from aurora_jax.errors import AuroraError
from aurora_jax.files import read_json
from aurora_jax.weights.sources import SHARDS

Module = TypeVar("Module", bound=nnx.Module)
Shape = tuple[int, ...]

_FLOATS = ("F16", "BF16", "F32", "F64")
_CHECKSUMS = "crc32"  # in the metadata: one for each tensor, in the order of their sorted names


class _OneKey(nnx.Rngs):
    """Gives the same key each time. Counting draws under a trace takes time that grows with their square."""

    def params(self) -> jax.Array:
        return self.default.key.get_value()


def abstract(build: Callable[[nnx.Rngs], Module]) -> Module:
    """The module that `build` makes, with shapes in place of arrays."""
    return jax.eval_shape(lambda: build(_OneKey(0)))


def named_arrays(module: nnx.Module) -> dict[str, Any]:
    """Each array of a module, or its shape and type if the module is abstract, under its dotted path."""
    return {".".join(map(str, path)): value.get_value() for path, value in nnx.to_flat_state(nnx.state(module))}


def filled(module: Module, read: Callable[[str], np.ndarray]) -> Module:
    """A copy of `module`, which may be abstract, that holds `read(name)` in float32 for each name."""
    graph, state = nnx.split(module)

    def fill(path: tuple, variable: nnx.Variable) -> nnx.Variable:
        return variable.replace(jax.device_put(np.asarray(read(".".join(map(str, path))), np.float32, order="C")))

    return nnx.merge(graph, nnx.map_state(fill, state))


def fingerprint(module: nnx.Module, without: tuple[str, ...] = ()) -> str:
    """A SHA-256 of the weights' names and values, from either layout, `without` those whose names start so."""
    digest = hashlib.sha256()
    for name, array in sorted(named_arrays(module).items()):
        if not name.startswith(without):
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def save_tensors(path: Path, tensors: Mapping[str, Any], metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file with a checksum of each tensor."""
    # The library copies each array's memory without regard to its strides, and makes the file private.
    arrays = {name: np.asarray(tensors[name], order="C") for name in sorted(tensors)}
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file(arrays, path, {**(metadata or {}), _CHECKSUMS: " ".join(map(_checksum, arrays.values()))})
    except SafetensorError as error:  # which a full disk raises too
        raise OSError(f"Could not write {path.name}: {error}") from error
    path.chmod(mode)


class TensorFile:
    """A safetensors file, or the shards that `NAME.index.json` lists in its place.

    It is read a tensor at a time, so that a model is never in memory twice.
    """

    def __init__(self, path: Path):
        self.path, index = path, path.with_name(f"{path.name}.index.json")
        self.shapes: dict[str, Shape] = {}
        self._shards: dict[str, Path] = {}
        self._checksums: dict[str, str] = {}
        for shard in _listed_shards(index) if index.is_file() and not path.is_file() else [path]:
            self._add(shard)

    def _add(self, path: Path) -> None:
        if not path.is_file():
            raise AuroraError(f"{path} is missing. Weights are read from safetensors only, never from pickles.")
        try:
            with safe_open(path, "numpy") as file:
                shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.offset_keys()}
                checksums = (file.metadata() or {}).get(_CHECKSUMS, "").split()
        except SafetensorError as error:
            raise AuroraError(f"{path} is truncated or is not a safetensors file ({error}).") from error
        if checksums and len(checksums) != len(shapes):
            raise AuroraError(f"{path} is damaged: it has {len(checksums)} checksums for {len(shapes)} tensors.")
        if repeated := shapes.keys() & self.shapes.keys():
            raise AuroraError(f"{path} repeats tensors of another shard: {_some(repeated)}.")
        self.shapes |= shapes
        self._shards |= dict.fromkeys(shapes, path)
        self._checksums |= dict(zip(sorted(shapes), checksums, strict=False))

    def read(self, name: str) -> np.ndarray:
        """One tensor. The file is mapped anew each time, since pages of a mapping count as memory until it closes."""
        with safe_open(path := self._shards[name], "numpy") as file:
            if (dtype := file.get_slice(name).get_dtype()) not in _FLOATS:
                raise AuroraError(f"{path}: tensor {name} holds {dtype} values. Quantised weights are not read.")
            tensor = file.get_tensor(name)
        if name in self._checksums and _checksum(tensor) != self._checksums[name]:
            raise AuroraError(f"{path} is damaged: tensor {name} does not match its checksum. Copy it again.")
        if not np.isfinite(tensor).all():
            raise AuroraError(f"{path}: tensor {name} holds NaN or infinite values.")
        return tensor

    def module(self, like: Module, prefix: str = "") -> Module:
        """A copy of `like` that holds all the file's tensors or, given a `prefix`, those whose names begin with it."""
        self.require({prefix + name: one.shape for name, one in named_arrays(like).items()}, others=bool(prefix))
        return filled(like, lambda name: self.read(prefix + name))

    def require(self, expected: Mapping[str, Shape], *, others: bool = False) -> None:
        """Refuse a missing or misshapen tensor and, unless `others` are allowed, an extra one."""
        misshapen = [
            f"{name} has shape {self.shapes[name]}, expected {shape}"
            for name, shape in expected.items()
            if self.shapes.get(name, shape) != shape
        ]
        faults = {
            "missing": expected.keys() - self.shapes.keys(),
            "extra": () if others else self.shapes.keys() - expected.keys(),
            "misshapen": misshapen,
        }
        if found := [f"{kind} tensors: {_some(names)}" for kind, names in faults.items() if names]:
            raise AuroraError(f"{self.path} does not match its config; {'; '.join(found)}.")


def _listed_shards(index: Path) -> list[Path]:
    places = read_json(index, "a model folder").get("weight_map")
    names = set(map(str, places.values())) if isinstance(places, dict) else set()
    if not names or not all(Path(name).name == name and Path(name).match(SHARDS) for name in names):
        raise AuroraError(f"{index} must have a weight_map that names files beside it, of the form {SHARDS}.")
    return [index.with_name(name) for name in sorted(names)]


def _checksum(array: np.ndarray) -> str:
    return f"{zlib.crc32(array.reshape(-1).view(np.uint8).data):08x}"


def _some(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
