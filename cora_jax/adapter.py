"""What the covariate adapter and the correlation adapter both provide, and the folder that holds either."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.files import check_version, new_folder, read_json, write_json
from aurora_jax.settings import convert
from aurora_jax.tables import SeriesTable
from aurora_jax.tables.training_spans import for_every_series
from aurora_jax.weights.tensors import TensorFile, save_tensors
from cora_jax.backbones import Backbone, load_backbone
from cora_jax.data.columns import TableCovariates
from cora_jax.data.schema import Schema
from cora_jax.data.windows import TableWindows
from cora_jax.forecasting import AdaptedForecaster
from cora_jax.training import FitRequest

CAVEAT = "These figures say what helps to predict. They do not show that it is a cause."

FORMAT_VERSION = 3
METADATA = "adapter.json"
TENSORS = "adapter.safetensors"
BACKBONE, STAND_IN = "backbone", "stand_in"

_RELEASED_MINI = (  # the fingerprints of all its weights in 0.1.0 and 0.2.0, which differ only in the text modules
    "26ee066127849df8eeec77d048716a7490d9b0deba305b727f759c7aca2b9469",
    "2c2f787764b062e9e907c7e88cd785ed419287d747c5c200ed1c1a4a4c60b3fc",
)
_READ_OF_MINI = "b62fc49e9f7a9bbd2df799ef512bf239c3686a8b0235c849ddc27c4a0ac65318"


@dataclass(frozen=True)
class BackboneIdentity:
    """A backbone's source, the SHA-256 of the weights that are read, its embedding's width and its levels."""

    source: str
    fingerprint: str
    width: int
    levels: tuple[float, ...]

    @classmethod
    def of(cls, backbone: Backbone, width: int) -> Self:
        return cls(backbone.source, backbone.fingerprint, width, tuple(backbone.levels))

    def check(self, backbone: Backbone) -> None:
        """Refuse a backbone with other weights."""
        if not backbone.has_weights(_READ_OF_MINI if self.fingerprint in _RELEASED_MINI else self.fingerprint):
            raise AuroraError(
                f"The adapter was fitted on the backbone {self.source!r} with the fingerprint {self.fingerprint[:12]}, "
                f"but {backbone.source!r} has other weights ({backbone.fingerprint[:12]}). Use the first, or fit again."
            )


@dataclass(frozen=True)
class AdapterMetadata:
    """What `adapter.json` holds for every kind of adapter."""

    backbone: BackboneIdentity
    schema: Schema


Metadata = TypeVar("Metadata", bound=AdapterMetadata)


class AdapterFolder:
    """Reads a folder that has one of `formats`, strictly."""

    def __init__(self, folder: str | Path, formats: Sequence[str]):
        self._path = Path(folder).expanduser() / METADATA
        self._content = read_json(self._path, "an adapter folder")
        self.format, version = self._content.pop("format", None), self._content.pop("format_version", None)
        if self.format not in formats:
            raise AuroraError(f"{self._path}: expected format {' or '.join(map(repr, formats))}, not {self.format!r}.")
        check_version(self._path, version, FORMAT_VERSION)
        if version == 1 and isinstance(schema := self._content.get("schema"), dict):
            self._content.pop("slots", None)  # shapes, which follow from the covariates
            schema["spans"] = for_every_series(schema.pop("trained_until", None), schema.pop("validated_until", None))
        self.file = TensorFile(self._path.with_name(TENSORS))

    def metadata(self, kind: type[Metadata]) -> Metadata:
        try:
            return convert(kind, self._content)
        except AuroraError as error:
            raise AuroraError(f"{self._path}: {error}") from error

    def model(self, name: str, identity: BackboneIdentity, source: Any = None) -> Backbone:
        """A model with these weights: from `source` if given, or else the folder's copy, or else its first source."""
        copy = self._path.with_name(name)
        if source is None and copy.is_dir():
            model = load_backbone(copy)
            model.source = identity.source
        else:
            model = load_backbone(identity.source if source is None else source)
        identity.check(model)
        return model

    def arrays(self, group: str, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
        """The tensors of one group, which must have these shapes."""
        self.file.require({f"{group}.{name}": shape for name, shape in shapes.items()}, others=True)
        return {name: self.file.read(f"{group}.{name}") for name in shapes}


class Adapter(Protocol):
    """A fitted adapter, without its backbone.

    Attributes:
        FORMAT: The name of its folder's format.
        SKIPS_EMPTY: Whether a series with an empty context is left out of a forecast, and not an error.
        stand_in: The cheaper model on which an adapter of version 2 may have been trained.
    """

    FORMAT: ClassVar[str]
    SKIPS_EMPTY: ClassVar[bool] = False
    metadata: AdapterMetadata
    stand_in: Backbone | None = None

    @classmethod
    def fit(cls, request: FitRequest) -> Self: ...

    @classmethod
    def load(cls, folder: AdapterFolder) -> Self: ...

    def tensors(self) -> dict[str, dict[str, Any]]:
        """The arrays to store, by group and name."""

    def save(self, folder: str | Path, backbone: Backbone) -> None:
        """Write a new folder, whole or not at all. A tensor is named by its group and its name in that group."""
        record = {"format": self.FORMAT, "format_version": FORMAT_VERSION} | dataclasses.asdict(self.metadata)
        tensors = {f"{group}.{name}": one for group, arrays in self.tensors().items() for name, one in arrays.items()}
        with new_folder(folder) as draft:
            write_json(draft / METADATA, record)
            save_tensors(draft / TENSORS, tensors)
            backbone.keep_copy(draft / BACKBONE)
            if self.stand_in:
                self.stand_in.keep_copy(draft / STAND_IN)

    def read(self, df: pd.DataFrame, **reading: Any) -> tuple[SeriesTable, Schema]:
        """A table to forecast, and the schema of the targets that it has."""

    def forecasters(
        self, backbone: Backbone, windows: TableWindows, schema: Schema, covariates: TableCovariates, images: Path
    ) -> dict[str, AdaptedForecaster]:
        """For some windows, the adapter ("cora") and the forecast from which it starts ("backbone")."""

    def summary(self) -> str:
        """The validation gain over the backbone, in words."""

    def explain(self) -> pd.DataFrame: ...

    def covariate_weights(self) -> dict[str, float]:
        raise AuroraError("A correlation adapter has no covariates. See its correlations, or explain().")

    def correlations(self) -> pd.DataFrame:
        raise AuroraError('Only an adapter that was fitted with adapter="correlation" has correlations.')
