"""Covariates of every kind as a few standardised numbers at each step."""

import dataclasses
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import sparse

from aurora_jax.errors import AuroraError
from aurora_jax.tables.cells import listing
from cora_jax.data.encoders import Encoders
from cora_jax.data.schema import Covariate
from cora_jax.data.windows import Index

logger = logging.getLogger(__name__)

MAX_CHANNELS = 16
MAX_CATEGORIES = 10_000
_SPARSE_SHARE = 0.1
_BASIS_ROWS = 4096

Basis = dict[str, np.ndarray]
"""`axes` takes a category or an encoder's vector to its channels. Vectors are first standardised by `centre` and
`spread`. A number needs no basis."""


class Column(NamedTuple):
    """Numbers, or codes into distinct values with -1 for none. The last step is always missing: index -1 finds it."""

    cells: np.ndarray
    labels: np.ndarray | None = None
    vectors: Float[np.ndarray, "labels width"] | None = None


def encode(covariate: Covariate, cells: np.ndarray, encoders: Encoders, folder: Path) -> Column:
    """Embed each distinct text or image once. Relative paths start at `folder`."""
    if covariate.kind == "number":
        return Column(np.append(cells, np.nan))
    codes, labels = pd.factorize(cells, sort=True)
    codes = np.append(codes, -1)
    if covariate.kind == "category":
        return Column(codes, labels)
    if covariate.kind == "text":
        return Column(codes, labels, encoders.texts(list(labels)))

    paths = [folder / Path(label).expanduser() for label in labels]
    found = np.array([path.is_file() for path in paths], bool)
    if not found.all():
        problem = (
            f"{np.sum(~found):,} of the files in {covariate.name!r} do not exist, such as {paths[found.argmin()]}."
        )
        if not found.any():
            raise AuroraError(f"{problem} Paths must be absolute, or relative to {folder.resolve()}.")
        logger.warning("%s They count as missing.", problem)
    renumbered = np.append(np.where(found, np.cumsum(found) - 1, -1), -1)
    return Column(renumbered[codes], labels[found], encoders.images([paths[row] for row in np.flatnonzero(found)]))


def learn(covariate: Covariate, column: Column, training: Bool[np.ndarray, " steps"]) -> tuple[Covariate, Basis]:
    """A covariate's statistics, categories or principal axes, from the training steps alone."""
    cells = column.cells[:-1][training]
    known = cells[~np.isnan(cells) if column.labels is None else cells >= 0]
    if not len(known):
        raise AuroraError(f"The covariate {covariate.name!r} has no value in the rows that are trained on.")
    covariate = dataclasses.replace(covariate, sparse=len(known) <= (1 - _SPARSE_SHARE) * len(cells))
    if column.labels is None:
        deviation = float(known.std()) if np.ptp(known) else max(abs(float(known[0])), 1.0)
        return dataclasses.replace(covariate, mean=float(known.mean()), deviation=deviation), {}

    seen, rng = np.unique(known), np.random.default_rng(0)
    if column.vectors is None:
        if len(seen) > MAX_CATEGORIES:
            raise AuroraError(
                f"{covariate.name!r} has {len(seen):,} categories; the limit is {MAX_CATEGORIES:,}. Is it a text?"
            )
        # Too many categories for a channel each get random codes, which are nearly orthogonal.
        many = len(seen) > MAX_CHANNELS
        basis = {"axes": rng.choice([-0.5, 0.5], (len(seen), MAX_CHANNELS)) if many else 2 * np.eye(len(seen))}
        covariate = dataclasses.replace(covariate, categories=tuple(column.labels[seen]))
    else:
        vectors = column.vectors[rng.permutation(seen)[:_BASIS_ROWS]].astype(float)
        centre = vectors.mean(axis=0)
        spread = (vectors - centre).std() or 1.0
        _, sizes, axes = np.linalg.svd((vectors - centre) / spread, full_matrices=False)
        kept = max(1, min(MAX_CHANNELS, np.count_nonzero(sizes > 1e-3 * sizes[0])))
        # Halfway to whitening: the small axes count, without drowning the large ones.
        scales = np.sqrt(sizes[:kept] * sizes[0] / len(vectors))
        basis = {"axes": axes[:kept].T / np.maximum(scales, 1e-3), "centre": centre, "spread": np.array([spread])}
    basis = {name: np.ascontiguousarray(array, np.float32) for name, array in basis.items()}
    return dataclasses.replace(covariate, channels=basis["axes"].shape[1]), basis


class Track:
    """One covariate of one table."""

    def __init__(self, covariate: Covariate, basis: Basis, column: Column):
        self.covariate, self.cells = covariate, column.cells
        if column.labels is None:
            return
        if column.vectors is None:
            rows = pd.Index(covariate.categories, dtype=object).get_indexer(pd.Index(column.labels, dtype=object))
            if len(unseen := column.labels[rows < 0]):
                logger.warning(
                    "%r was not trained with %s, which count as missing.", covariate.name, listing(unseen, 5)
                )
            self.cells = np.append(rows, -1)[column.cells]
            self._vectors = channels = basis["axes"]
        else:
            self._vectors = (column.vectors - basis["centre"]) / basis["spread"]
            channels = self._vectors @ basis["axes"]
        self._channels = np.vstack([channels, np.full((1, covariate.channels), np.nan, np.float32)])

    def channels(self, index: Index) -> Float[np.ndarray, "windows channels time"]:
        """Its numbers at some steps, with NaN where it is missing."""
        if self.covariate.kind != "number":
            return self._channels[self.cells[index]].swapaxes(1, 2)
        return ((self.cells[index] - self.covariate.mean) / self.covariate.deviation)[:, None].astype(np.float32)

    def average(self, index: Index) -> Float[np.ndarray, "windows width"]:
        """The mean of its vectors over each window, and NaN where it has none."""
        if self.covariate.kind == "number":
            return np.ma.masked_invalid(self.channels(index)).mean(axis=-1).filled(np.nan)
        codes = self.cells[index]
        rows, known = np.nonzero(codes >= 0)[0], codes[codes >= 0]
        counts = sparse.csr_array((np.ones(len(rows), np.float32), (rows, known)), (len(index), len(self._vectors)))
        total = counts.sum(axis=1)[:, None]
        return counts @ self._vectors / np.where(total > 0, total, np.nan)
