"""A quick reading of histories, for training on many channels at once."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from cora_jax.backbones.protocol import Backbone, Geometry, Rows

STRETCHES = 4


class Sketch(NamedTuple):
    """What a backbone can say of some histories without working out their quantiles.

    Attributes:
        features: Its patch features, as `pool` leaves them.
        forecast: Nearly its mean, in normalised units.
        loc, scale: As in its `Encoding`.
    """

    features: Float[np.ndarray, "batch stretches width"]
    forecast: Float[np.ndarray, "batch horizon"]
    loc: Float[np.ndarray, " batch"]
    scale: Float[np.ndarray, " batch"]


@runtime_checkable
class Sketcher(Protocol):
    """A backbone that has a faster way to a sketch than `patches` and `encode`."""

    def sketch(self, histories: Rows, geometry: Geometry) -> Sketch: ...


def sketch(backbone: Backbone, histories: Rows, geometry: Geometry) -> Sketch:
    """Read histories, each of which has a known value."""
    if isinstance(backbone, Sketcher):
        return backbone.sketch(histories, geometry)
    encoding = backbone.encode(histories, geometry)
    return Sketch(pool(backbone.patches(histories, geometry)), encoding.forecast[..., 0], encoding.loc, encoding.scale)


def pool(patches: Float[np.ndarray, "batch patches width"]) -> Float[np.ndarray, "batch stretches width"]:
    """Means over the last patch, ever longer stretches that end with it, and all patches."""
    lengths = np.geomspace(1, patches.shape[1], STRETCHES).round().astype(int)
    return np.stack([patches[:, -length:].mean(axis=1) for length in lengths], axis=1)
