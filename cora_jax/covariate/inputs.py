"""What the adapter is given."""

from dataclasses import dataclass
from typing import NamedTuple

from jaxtyping import ArrayLike, Float

from cora_jax.covariate.features import Features


@dataclass(frozen=True)
class Slot:
    """What the adapter must know of one covariate.

    Attributes:
        modality: Covariates of one modality may share an alignment map.
        width: Of its pooled embedding.
        channels: Its numbers at each step.
        future: Whether those vary over the horizon and are known there.
    """

    modality: str
    width: int
    channels: int
    future: bool


class Inputs(NamedTuple):
    """A batch of windows.

    Attributes:
        embedding, extra, forecast: As the backbone gave them.
        pooled: Each covariate's embedding.
        present: 0 for a covariate that is missing throughout a window, and otherwise 1.
        jitter: Added to the gate's weights in training.
        features: For the step-wise path, if there is one.
    """

    embedding: Float[ArrayLike, "batch tokens width"]
    extra: Float[ArrayLike, "batch tokens columns"]
    forecast: Float[ArrayLike, "batch horizon outputs"]
    pooled: tuple[Float[ArrayLike, "batch _"], ...]
    present: Float[ArrayLike, "batch covariates"]
    jitter: Float[ArrayLike, "batch covariates"]
    features: Features | None
