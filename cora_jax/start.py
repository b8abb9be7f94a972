"""The forecast from which an adapter starts, and which it learns to correct."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from aurora_jax.tables.covariates import Covariates
from cora_jax.backbones import Backbone, Encoding, Geometry, Head
from cora_jax.backbones.model import OutputHead, output_encoding
from cora_jax.batching import CHUNK, in_chunks
from cora_jax.data.schema import Schema
from cora_jax.data.tracks import Track
from cora_jax.data.windows import TableWindows
from cora_jax.intervals import in_units, ordered

Contributions = dict[str, Float[np.ndarray, "windows horizon"]]
"""What each covariate adds to a forecast, in normalised units."""

_CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class PlainStart:
    """The backbone's own forecast, as in the papers. A model that reads covariates is given those of the `tracks`."""

    backbone: Backbone
    schema: Schema
    tracks: Sequence[Track] = ()

    def encode(self, windows: TableWindows, target: int) -> tuple[Encoding, Contributions]:
        """The embeddings and forecasts of one target."""
        size = int(np.clip(_CELLS_AT_ONCE // (windows.cutoffs.max() * (len(self.schema.covariates) + 1)), 1, CHUNK))
        name = str(windows.table.columns.targets[target])
        return in_chunks(lambda part: self._encode(part, target), windows, size, name)

    def head(self, geometry: Geometry) -> Head:
        """How the forecast depends on the embedding."""
        return self.backbone.head(geometry)

    def predict(self, windows: TableWindows) -> Float[np.ndarray, "windows targets horizon outputs"]:
        """The forecasts of all targets."""
        return np.stack([self.predict_target(windows, one) for one in range(len(windows.table.values))], axis=1)

    def predict_target(self, windows: TableWindows, target: int) -> Float[np.ndarray, "windows horizon outputs"]:
        """One target's mean and ordered quantiles, in the data's units."""
        encoding = self.encode(windows, target)[0]
        return in_units(ordered(encoding.forecast), encoding.loc, encoding.scale)

    def _encode(self, windows: TableWindows, target: int) -> tuple[Encoding, Contributions]:
        whole, given = windows.for_backbone(), self.schema.inputs(target) if self.backbone.reads_covariates else []
        rows = [self.tracks[one].zero_shot(whole, target) for one in given if self.tracks[one].covariate.is_zero_shot]
        covariates = [np.stack(rows, axis=1)] if rows else []
        return self.backbone.encode(whole.contexts(target), windows.geometry, *covariates), {}


@dataclass(frozen=True)
class NoFitStart(PlainStart):
    """The forecast that `AuroraPipeline` gives with no fit: with covariate effects, recurring days and bounds."""

    covariates: Covariates | None = None

    def head(self, geometry: Geometry) -> Head:
        return OutputHead()

    def _encode(self, windows: TableWindows, target: int) -> tuple[Encoding, Contributions]:
        table, contexts = windows.table, windows.for_backbone().contexts(target)
        numbers = windows.groups * len(table.values) + target
        places = list(zip(numbers.tolist(), windows.cutoffs.tolist(), strict=True))
        histories = [table[series].history(cutoff) for series, cutoff in places]
        for row, history in enumerate(histories):  # A target may be missing in a window that was drawn for another.
            if np.isnan(history.values[-contexts.shape[1] :]).all():
                histories[row] = dataclasses.replace(history, values=np.zeros(len(history.values)))
        if self.covariates:
            histories = self.covariates.add_to(histories, places)
        outputs = self.backbone.forecast(histories, windows.geometry)
        encoding = output_encoding(outputs.values.swapaxes(1, 2), contexts, windows.geometry, self.backbone.levels)
        names = [str(column.name) for column in self.covariates.columns] if self.covariates else []
        added = {name: np.zeros(encoding.forecast.shape[:2], np.float32) for name in names}
        for finding in outputs.findings:
            for name, steps in (finding.contributions or {}).items():
                if name in added:
                    added[name][finding.series] = steps / (encoding.scale[finding.series] or 1)
        return encoding, added
