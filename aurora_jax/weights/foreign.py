"""Other makers' checkpoints, read strictly into networks with stacked layers and fused projections, and written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from aurora_jax.errors import AuroraError
from aurora_jax.weights.names import Table, read_torch, torch_shapes, torch_views
from aurora_jax.weights.sources import WEIGHTS
from aurora_jax.weights.tensors import TensorFile, abstract, named_arrays, save_tensors

RESIDUAL_MLP: Table = {part: f"{part}_layer" for part in ("hidden", "output", "residual")}

_MAX_SIZE = 100_000


class ForeignSettings:
    """The settings in a model folder's `config.json`. A dot in a name leads into a nested object or list.

    Attributes:
        defaults: What the maker's code takes for a setting that is left out.
    """

    def __init__(self, settings: dict[str, Any], defaults: dict[str, Any] | None = None):
        self._settings, self.defaults = settings, defaults or {}

    def get(self, name: str, default: Any = None) -> Any:
        """A setting, unchecked."""
        value: Any = self._settings
        default = self.defaults.get(name, default)
        for key in name.split("."):
            value = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
            value = value.get(key, default) if isinstance(value, dict) else default
        return value

    def sizes(self, **names: str) -> dict[str, Any]:
        """Settings that are counts, each under the keyword that names it."""
        for name in names.values():
            if type(size := self.get(name)) is not int or not 0 < size <= _MAX_SIZE:
                raise AuroraError(f"{name} must be a whole number from 1 to {_MAX_SIZE:,}, not {size!r}.")
        return {ours: self.get(name) for ours, name in names.items()}

    def levels(self, name: str) -> tuple[float, ...]:
        """A setting that lists quantile levels."""
        levels = self.get(name)
        numbers = isinstance(levels, list) and all(type(level) is float and 0 < level < 1 for level in levels)
        if not numbers or 0.5 not in levels or levels != sorted(set(levels)):
            raise AuroraError(f"{name} must be ascending levels with 0.5 among them, not {levels!r}.")
        return tuple(levels)

    def require(self, implemented: Mapping[str, Any]) -> None:
        """Refuse a variant of the architecture. A setting that is left out, and is not in `defaults`, passes."""
        for name, value in implemented.items():
            if self.get(name, value) != value:
                raise AuroraError(f"{name} is {self.get(name)!r}, but only {value!r} is implemented.")


@dataclass(frozen=True)
class Layout:
    """Where a kind of network's arrays lie in its maker's checkpoint, which may also hold the `unused` tensors."""

    kind: Callable[[Any, nnx.Rngs], Any]
    table: Table
    unused: Sequence[str] = ()

    def read(self, config: Any, folder: Path) -> Any:
        """The network with the weights in a folder."""
        network, file = abstract(lambda rngs: self.kind(config, rngs)), TensorFile(folder / WEIGHTS)
        unused = {name: file.shapes[name] for name in self.unused if name in file.shapes}
        file.require(torch_shapes(named_arrays(network), self.table) | unused)
        return read_torch(network, self.table, file.read)

    def write(self, network: nnx.Module, folder: Path, original: Path) -> None:
        """Write a network's weights into a folder. The unused tensors are those in the `original` folder."""
        file = TensorFile(original / WEIGHTS)
        unused = {name: file.read(name) for name in self.unused if name in file.shapes}
        save_tensors(folder / WEIGHTS, self.tensors(named_arrays(network)) | unused, {"format": "pt"})

    def tensors(self, arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Views of a network's named arrays, with the names and shapes of the maker's tensors."""
        return {name: view for name, _, view in torch_views(arrays, self.table)}
