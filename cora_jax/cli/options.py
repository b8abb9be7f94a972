"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from tyro.conf import arg

from aurora_jax.cli.options import FileOptions

if TYPE_CHECKING:
    from cora_jax.pipeline import CoraPipeline


@dataclass(frozen=True)
class InputOptions(FileOptions):
    """The input. Whatever is not given is inferred, or taken from the adapter. Image paths start at its folder."""

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {"image_folder": Path(self.file).parent}


@dataclass(frozen=True)
class AdapterOptions:
    """The adapter."""

    adapter: Annotated[Path, arg(metavar="DIR")]
    """A folder that `cora-jax fit` wrote."""
    backbone: Annotated[str | None, arg(metavar="SOURCE")] = None
    """Where its backbone is, if that has moved."""

    @property
    def paths(self) -> list[Path]:
        """The adapter's files, for `check_outputs`."""
        return [path for pattern in ("adapter.*", "backbone/*", "stand_in/*") for path in self.adapter.glob(pattern)]

    def load(self) -> "CoraPipeline":
        """JAX is imported only here, so that mistakes in a file are reported without waiting for it."""
        from cora_jax.pipeline import CoraPipeline

        return CoraPipeline.from_pretrained(self.adapter, self.backbone)
