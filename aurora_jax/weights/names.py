"""Name tables: where each of a module's arrays lies in a PyTorch checkpoint, to read it or to write it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from aurora_jax.weights.tensors import Module, Shape, filled, named_arrays

Table = Mapping[str, tuple[str, "Table"] | str]
"""Maps the start of a path to its PyTorch spelling, and to the table for the rest of the path.

`#` stands for a layer's number. In a spelling, `*` runs over a stack's layers, and `(a|b)` over tensors whose outputs
we fuse. `in_proj` is the reverse: PyTorch packs our query, key and value into that one tensor.
"""

_LEAVES = {
    "kernel": "weight",
    "weight": "weight",
    "scale": "weight",
    "embedding": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "var": "running_var",
}
PACKED = ("query", "key", "value")


def torch_shapes(arrays: Mapping[str, Any], table: Table) -> dict[str, Shape]:
    """The shape of each PyTorch tensor that holds some of these named arrays, which may be abstract."""
    blanks = {path: np.broadcast_to(np.float32(0), array.shape) for path, array in arrays.items()}
    return {
        name: (len(view) * (len(PACKED) if rows.stop else 1), *view.shape[1:])
        for name, rows, view in torch_views(blanks, table)
    }


def read_torch(module: Module, table: Table, read: Callable[[str], np.ndarray]) -> Module:
    """A copy of `module`, which may be abstract, filled from the PyTorch tensors that `read` gives by name."""
    arrays = named_arrays(module)

    def assemble(path: str) -> np.ndarray:
        array = np.empty(arrays[path].shape, np.float32)
        for name, rows, view in torch_views({path: array}, table):
            view[...] = read(name)[rows]
        return array

    return filled(module, assemble)


def torch_views(arrays: Mapping[str, Any], table: Table) -> Iterator[tuple[str, slice, np.ndarray]]:
    """For each piece of some named arrays: a PyTorch tensor's name, its rows there, and the piece, in that layout."""
    for path, array in arrays.items():
        pattern, parts = _spell(path, table).replace(".in_proj.", ".in_proj_"), path.split(".")
        before, *choices = re.split(r"[(|)]", pattern)
        names = [before + choice + choices[-1] for choice in choices[:-1]] or [pattern]
        third = PACKED.index(parts[-2]) if ".in_proj_" in pattern else None
        for number, layer in enumerate(np.asarray(array) if "*" in pattern else [np.asarray(array)]):
            pieces = np.split(layer.T if parts[-1] == "kernel" else layer, len(names))
            for name, view in zip(names, pieces, strict=True):
                rows = slice(None) if third is None else slice(third * len(view), (third + 1) * len(view))
                yield name.replace("*", str(number)), rows, view


def _spell(path: str, table: Table) -> str:
    for ours, entry in table.items():
        if match := re.fullmatch(ours.replace("#", r"(?P<number>\d+)") + r"(\.(?P<rest>.+))?", path):
            theirs, inner = (entry, _LEAVES) if isinstance(entry, str) else entry
            theirs = theirs.replace("#", match.groupdict().get("number", ""))
            return f"{theirs}.{_spell(match['rest'], inner)}" if match["rest"] else theirs
    raise KeyError(path)
