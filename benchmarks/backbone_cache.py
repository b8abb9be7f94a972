"""A backbone whose results are kept on disk, so that experiments on the same windows compute them once."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from aurora_jax.files import atomic_path
from cora_jax.backbones import Backbone, Encoding, Geometry, Head
from cora_jax.backbones.sketch import Sketch, sketch


class CachedBackbone:
    """Each row's result is filed under a hash of the weights and the row. Empty the folder when the code changes."""

    def __init__(self, backbone: Backbone, folder: Path):
        self._backbone, self._folder = backbone, folder / backbone.fingerprint[:12]
        self.source, self.levels, self.fingerprint = backbone.source, backbone.levels, backbone.fingerprint
        self._known: dict[Path, dict[str, tuple[np.ndarray, ...]]] = {}

    def encode(self, histories: np.ndarray, geometry: Geometry) -> Encoding:
        return Encoding(*self._recall("encode", histories, geometry, self._backbone.encode))

    def sketch(self, histories: np.ndarray, geometry: Geometry) -> Sketch:
        return Sketch(*self._recall("sketch", histories, geometry, lambda *both: sketch(self._backbone, *both)))

    def embed(self, series: np.ndarray, geometry: Geometry) -> np.ndarray:
        return self._recall("embed", series, geometry, lambda *both: [self._backbone.embed(*both)])[0]

    def patches(self, histories: np.ndarray, geometry: Geometry) -> np.ndarray:
        return self._backbone.patches(histories, geometry)

    def head(self, geometry: Geometry) -> Head:
        return self._backbone.head(geometry)

    def _recall(
        self, method: str, rows: np.ndarray, geometry: Geometry, compute: Callable[..., Sequence[np.ndarray]]
    ) -> list[np.ndarray]:
        folder = self._folder / f"{method}-{geometry.context}-{geometry.horizon}-{geometry.season}"
        if folder not in self._known:
            self._known[folder] = {key: row for path in folder.glob("*.npz") for key, row in _read(path).items()}
        known, keys = self._known[folder], [hashlib.sha256(row.tobytes()).hexdigest()[:24] for row in rows]
        if new := [index for index, key in enumerate(keys) if key not in known]:
            path = folder / f"{keys[new[0]]}.npz"
            with atomic_path(path) as draft:
                np.savez(draft, np.array(keys)[new], *compute(rows[new], geometry))
            known |= _read(path)
        return [np.stack(column) for column in zip(*map(known.get, keys), strict=True)]


def _read(path: Path) -> dict[str, tuple[np.ndarray, ...]]:
    with np.load(path) as file:
        keys, *arrays = file.values()
    return dict(zip(keys.tolist(), zip(*arrays, strict=True), strict=True))
