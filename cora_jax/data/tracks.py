"""Covariates of every kind as a few standardised numbers at each step."""

import dataclasses
import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import sparse

from aurora_jax.errors import AuroraError
from aurora_jax.tables.categories import target_means
from aurora_jax.tables.cells import listing
from aurora_jax.tables.covariates import CovariateColumn
from cora_jax.data.encoders import Encoders
from cora_jax.data.schema import Covariate
from cora_jax.data.windows import Index, TableWindows
from cora_jax.outliers import find_outliers, usual_bounds

logger = logging.getLogger(__name__)

MAX_CHANNELS = 16
MAX_CATEGORIES = 10_000
_SPARSE_SHARE = 0.1
_BASIS_ROWS = 4096

Basis = dict[str, np.ndarray]


class Track:
    """One covariate of one table, from which each window's inputs are cut.

    Texts and images are embedded once each, and only at the steps that are `read`. Image paths start at `folder`.

    Attributes:
        column: Its name as the table spells it.
        cells: Numbers, or codes into `labels` with -1 for none. The last is always missing, so that index -1 finds it.
        basis: `axes` takes a category or an encoder's vector to its channels. Vectors are first standardised by
            `centre` and `spread`. A number needs none. A fit starts with an empty one, and calls `learn`.
    """

    def __init__(
        self,
        covariate: Covariate,
        basis: Basis,
        column: CovariateColumn,
        read: Bool[np.ndarray, " steps"],
        encoders: Encoders,
        folder: Path,
    ):
        self.covariate, self.basis, self.cells, self._warned = covariate, basis, np.append(column.cells, np.nan), False
        self.column = str(column.name)
        if covariate.kind == "number":
            return
        self.cells[:-1][~read & (covariate.kind != "category")] = np.nan
        self.cells, used = pd.factorize(self.cells, sort=True)
        self.labels, self._encoded = np.array(column.labels, object)[used.astype(int)], np.empty(0, np.float32)
        if covariate.kind == "text" and len(self.labels):
            self._encoded = encoders.texts(list(self.labels))
        elif covariate.kind == "image" and len(self.labels):
            self._encoded = encoders.images(self._keep_existing_files(folder))

    def learn(self, training: Bool[np.ndarray, " steps"]) -> None:
        """Take the statistics, categories or principal axes from the training steps alone."""
        cells, kind = self.cells[:-1][training], self.covariate.kind
        known = cells[~np.isnan(cells) if kind == "number" else cells >= 0]
        if not len(known):
            raise AuroraError(f"The covariate {self.covariate.name!r} has no value in the rows that are trained on.")
        learned: dict[str, Any] = {"sparse": len(known) <= (1 - _SPARSE_SHARE) * len(cells)}
        if kind == "number":
            learned["bounds"] = low, high = usual_bounds(known)
            learned["clips"] = True
            known = known[(low <= known) & (known <= high)]
            learned["mean"] = float(known.mean())
            learned["deviation"] = float(known.std()) if np.ptp(known) else max(abs(float(known[0])), 1.0)
        else:
            seen = np.unique(known)
            basis = self._category_axes(len(seen)) if kind == "category" else _principal_axes(self._encoded[seen])
            self.basis = {name: np.ascontiguousarray(array, np.float32) for name, array in basis.items()}
            learned["channels"] = basis["axes"].shape[1]
            learned["categories"] = tuple(self.labels[seen]) if kind == "category" else ()
        self.covariate = dataclasses.replace(self.covariate, **learned)

    def numbers(self, windows: TableWindows) -> Float[np.ndarray, "windows time"]:
        """A number over each context and horizon, with NaN where it is unknown.

        Outliers are clipped to the range of the training rows and of the rest of their window.
        """
        values, bounds, clips = self.cells[self._index(windows)], self.covariate.bounds, self.covariate.clips
        if bounds is None:
            return values
        outliers = find_outliers(values, bounds)
        outliers[:, windows.geometry.context :] &= clips
        kept = np.where(outliers, np.nan, values)
        if clips:
            low, high = np.fmin.reduce(kept, axis=1, initial=bounds[0]), np.fmax.reduce(kept, axis=1, initial=bounds[1])
            kept = values.clip(low[:, None], high[:, None])
        if not self._warned and (changed := outliers & (kept != values)).any():
            name, example = self.covariate.name, values[changed][0]
            fate = "are clipped" if clips else "count as missing"
            logger.warning("%r has lone values far from the others, such as %g. They %s.", name, example, fate)
            self._warned = True
        return kept

    def channels(self, windows: TableWindows) -> Float[np.ndarray, "windows channels time"]:
        """Its standardised numbers over each context and horizon, with NaN where it is unknown."""
        if self.covariate.kind != "number":
            return self._label_channels[self.cells[self._index(windows)]].swapaxes(1, 2)
        return ((self.numbers(windows) - self.covariate.mean) / self.covariate.deviation)[:, None].astype(np.float32)

    def zero_shot(self, windows: TableWindows, target: int) -> Float[np.ndarray, "windows time"]:
        """A number or a category as a model that reads covariates takes it."""
        if self.covariate.kind == "number":
            return self.numbers(windows)
        index, contexts = self._index(windows), windows.values(target)[:, : windows.geometry.context]
        return np.where(index >= 0, [*map(target_means, self.cells[index], contexts)], np.nan)

    def average(self, windows: TableWindows) -> Float[np.ndarray, "windows width"]:
        """The mean of its vectors over each window, and NaN where it has none."""
        if self.covariate.kind == "number":
            return np.ma.masked_invalid(self.channels(windows)).mean(axis=-1).filled(np.nan)
        codes, vectors = self.cells[self._index(windows)], self._label_vectors
        known = ~np.isnan(vectors[codes, 0])
        rows = np.nonzero(known)[0]
        counts = sparse.csr_array((np.ones(len(rows), np.float32), (rows, codes[known])), (len(codes), len(vectors)))
        total = counts.sum(axis=1)[:, None]
        return counts @ vectors / np.where(total > 0, total, np.nan)

    def _index(self, windows: TableWindows) -> Index:
        return windows.index(future=self.covariate.timing != "past")

    @cached_property
    def _label_vectors(self) -> Float[np.ndarray, "labels+1 width"]:
        """NaN for a category that training did not see, and in the last row."""
        if self.covariate.kind != "category":
            centre = self.basis["centre"]
            return (np.vstack([*self._encoded, np.nan * centre]) - centre) / self.basis["spread"]
        rows = pd.Index(self.covariate.categories, dtype=object).get_indexer(pd.Index(self.labels, dtype=object))
        if unseen := listing(self.labels[rows < 0], 5):
            logger.warning("%r was not trained with %s, which count as missing.", self.covariate.name, unseen)
        return np.vstack([self.basis["axes"], np.nan * self.basis["axes"][0]])[np.append(rows, -1)]

    @cached_property
    def _label_channels(self) -> Float[np.ndarray, "labels+1 channels"]:
        return self._label_vectors if self.covariate.kind == "category" else self._label_vectors @ self.basis["axes"]

    def _category_axes(self, count: int) -> Basis:
        """One channel each or, if there are too many for that, random codes, which are nearly orthogonal."""
        if count > MAX_CATEGORIES:
            raise AuroraError(
                f"{self.covariate.name!r} has {count:,} categories; the limit is {MAX_CATEGORIES:,}. Is it a text?"
            )
        rng = np.random.default_rng(0)
        return {"axes": rng.choice([-0.5, 0.5], (count, MAX_CHANNELS)) if count > MAX_CHANNELS else 2 * np.eye(count)}

    def _keep_existing_files(self, folder: Path) -> list[Path]:
        paths = np.array([folder / Path(label).expanduser() for label in self.labels])
        found = np.array([path.is_file() for path in paths])
        if len(absent := paths[~found]):
            problem = f"{len(absent):,} of the files in {self.covariate.name!r} do not exist, such as {absent[0]}."
            if not found.any():
                raise AuroraError(f"{problem} Paths must be absolute, or relative to {folder.resolve()}.")
            logger.warning("%s They count as missing.", problem)
        self.cells = np.append(np.where(found, np.cumsum(found) - 1, -1), -1)[self.cells]
        self.labels = self.labels[found]
        return list(paths[found])


def _principal_axes(vectors: Float[np.ndarray, "labels width"]) -> Basis:
    vectors = vectors[np.random.default_rng(0).permutation(len(vectors))[:_BASIS_ROWS]].astype(float)
    centre = vectors.mean(axis=0)
    spread = (vectors - centre).std() or 1.0
    _, sizes, axes = np.linalg.svd((vectors - centre) / spread, full_matrices=False)
    kept = max(1, min(MAX_CHANNELS, np.count_nonzero(sizes > 1e-3 * sizes[0])))
    # Partial whitening, so that the minor axes count but do not drown the major ones.
    scales = np.sqrt(sizes[:kept] * sizes[0] / len(vectors))
    return {"axes": axes[:kept].T / np.maximum(scales, 1e-3), "centre": centre, "spread": np.array([spread])}
