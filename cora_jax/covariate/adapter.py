"""The adapter: a gate over the covariates, and the two paths that it feeds."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from cora_jax.backbones import Geometry, Head
from cora_jax.covariate.inputs import Inputs, Slot
from cora_jax.covariate.modulation import Modulation
from cora_jax.covariate.stepwise import Stepwise
from cora_jax.layers import normal
from cora_jax.settings import AdapterConfig

GATE_PACE = 6.0


class CovariateAdapter(nnx.Module):
    """Every parameter that is fitted for one target.

    Attributes:
        size: The root mean square of the backbone's embeddings, which are divided by it so that one learning rate
            suits all backbones.
    """

    def __init__(
        self,
        config: AdapterConfig,
        slots: Sequence[Slot],
        geometry: Geometry,
        width: int,
        size: float,
        levels: Sequence[float],
        rng: np.random.Generator,
    ):
        self.slots, self.middle = tuple(slots), 1 + list(levels).index(0.5)
        self.size = nnx.Variable(jax.device_put(np.array([size], np.float32)))
        self.gate = normal(rng, 0.0, len(slots)) if config.gate == "learned" and len(slots) > 1 else None
        self.modulation = Modulation(config, slots, width, geometry.horizon, rng)
        self.stepwise = Stepwise(config, slots, geometry, rng) if config.stepwise else None

    def weights(self) -> Float[Array, " covariates"]:
        """The covariates' shares, which sum to 1."""
        if self.gate is None:
            return jnp.asarray(np.ones(len(self.slots)) / max(len(self.slots), 1))
        return jax.nn.softmax(GATE_PACE * self.gate[...])

    def __call__(self, head: Head, inputs: Inputs) -> Float[Array, "batch horizon outputs"]:
        """The mean and the quantiles, in normalised units."""
        embedding, extra, size = jnp.asarray(inputs.embedding), jnp.asarray(inputs.extra), self.size[...]
        gate = (self.weights() + inputs.jitter) * inputs.present
        pairs = zip(self.slots, map(jnp.asarray, inputs.pooled), strict=True)
        pooled = [vector / size if slot.modality == "series" else vector for slot, vector in pairs]
        changed, gain = self.modulation(embedding / size, pooled, gate)
        forecast = (1 + gain[..., None]) * (inputs.forecast + head(size * changed, extra) - head(embedding, extra))
        if self.stepwise is None or inputs.features is None:
            return forecast
        return self.stepwise(forecast, self.middle, inputs.features, gate)


class Adapted(nnx.Module):
    """An adapter with its backbone's frozen head."""

    def __init__(self, adapter: CovariateAdapter, head: Head):
        self.adapter, self.head = adapter, head

    def __call__(self, inputs: Inputs) -> Float[Array, "batch horizon outputs"]:
        return self.adapter(self.head, inputs)
