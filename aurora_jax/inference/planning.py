"""How a model's histories become requests, and its requests padded arrays. All of this runs on the host."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from flax import struct
from jaxtyping import Float

from aurora_jax.errors import AuroraError
from aurora_jax.history import History
from aurora_jax.inference.arrays import Prepared, left_pad, round_up, round_up_finely, standardise
from aurora_jax.inference.requests import ForecastRequest, Shape, count_patches, cut_context

_LARGEST = 1e6  # of a scaled target, whose square must stay within float32's range


class TrainingBatch(struct.PyTreeNode):
    """A model's inputs, and the values that followed them: scaled as its outputs are, and NaN where missing."""

    inputs: Any
    target: Float[Any, "rows *channels horizon"]
    shape: Shape = struct.field(pytree_node=False)


class Batcher:
    """A model's preprocessing and padding. It needs the config, but no weights, so an export uses it too.

    The defaults suit a network that reads one standardised series, padded on the left with NaN, and whose config has
    `patch` (the patch length), `context` (the most steps), `width` and `levels`.

    Attributes:
        extra_states: States that the model's `embed` gives after those of the patches.
        joint_samples: Whether a series' samples depend on each other, so that devices cannot share them out.
    """

    extra_states: ClassVar[int] = 0
    joint_samples: ClassVar[bool] = False

    def __init__(self, config: Any):
        self.config = config

    @property
    def levels(self) -> Sequence[float]:
        """The levels of the network's quantiles, ascending. One that only draws samples has none."""
        return self.config.levels

    @property
    def noise_columns(self) -> int:
        """How many values of noise the model's `sample` takes for each future patch."""
        return self.config.patch

    def with_seasons(self, histories: Sequence[History]) -> Sequence[History]:
        """The histories with the seasons that the model should take. An export or an adapter keeps its own season."""
        return histories

    def plan(
        self, histories: Sequence[History], horizon: int, context_length: int | None, patch_length: int | None
    ) -> list[ForecastRequest]:
        """The requests for checked histories. None leaves a length to the model."""
        requests, lengths = [], self.lengths(histories, horizon, context_length, patch_length)
        for index, (history, own) in enumerate(zip(histories, lengths, strict=True)):
            for request in self.requests(history, horizon, *own):
                request.series, request.name = index, history.name or None
                requests.append(request)
        return requests

    def lengths(
        self, histories: Sequence[History], horizon: int, context_length: int | None, patch_length: int | None
    ) -> list[tuple[int, int]]:
        """Each history's context length and patch length, given the caller's wishes."""
        if patch_length not in (None, self.config.patch):
            raise AuroraError(f"This model has patches of {self.config.patch} steps, so leave token_length out.")
        return [(min(context_length or self.config.context, self.config.context), self.config.patch)] * len(histories)

    def requests(self, history: History, horizon: int, context_length: int, patch_length: int) -> list[ForecastRequest]:
        """The requests for one history: nearly always one."""
        return [
            cut_context(history.values, horizon, patch_length, context_length, skip_gap=False, season=history.season)
        ]

    def join(self, requests: Sequence[ForecastRequest], size: int) -> list[ForecastRequest]:
        """For a model that takes "channels": merge neighbouring requests until each has `size` rows or more."""
        raise NotImplementedError

    def shape(self, request: ForecastRequest) -> Shape:
        """The size to which a request is padded. Few sizes mean few compilations."""
        return Shape(max(round_up_finely(request.patches), 4), round_up_finely(request.future))

    def latency_bucket(self, request: ForecastRequest) -> Shape:
        """The shape in a batch of a few requests. A generous one spares a server's next request a compilation."""
        return self.shape(request)

    def throughput_bucket(self, request: ForecastRequest) -> Shape:
        """The shape for very many requests, where padding costs more than compiling: at most an eighth is added."""
        shape, step = self.shape(request), max(round_up(request.patches) // 16, 2)
        return shape._replace(patches=min(shape.patches, request.patches + -request.patches % step))

    def takes(self, variant: Any, own: Any) -> bool:
        """Whether a request whose shape has the variant `own` may run in a server's program for `variant`."""
        return variant == own

    def row_size(self, shape: Shape, samples: int) -> int:
        """About how many values one request has in the network's widest activation. This sets the batch size."""
        return (4 * shape.patches + max(samples, 4) * shape.future) * self.config.width

    def prepare(self, requests: Sequence[ForecastRequest], shape: Shape) -> Prepared:
        """The inputs of the model's pure functions, with a row for each request."""
        return standardise(left_pad([one.values for one in requests], shape.patches * requests[0].patch_length))

    def training_batch(
        self, histories: Sequence[History], futures: Sequence[np.ndarray], context_length: int, horizon: int
    ) -> TrainingBatch:
        """A batch for the model's `loss`, prepared as for a forecast. Its shape depends only on the two lengths."""
        requests = self.plan(histories, horizon, context_length, None)
        first = dataclasses.replace(requests[0], steps=slice(0, horizon))
        shape, patches = self.shape(first), count_patches(context_length, first.patch_length)
        shape = Shape(patches, min(shape.future, first.future), self._training_variant(shape.variant, futures[0]))
        inputs, loc, scale, *_ = self.prepare(requests, shape)
        target = np.full((*loc.shape, horizon), np.nan)
        for row, request, future in zip(target, requests, futures, strict=True):
            ahead = row[..., request.steps.start :]  # The forecast may start before a gap at the end of the context.
            ahead[..., : future.shape[-1]] = future[..., : ahead.shape[-1]]
        target = (target - loc[..., None]) / np.where(scale > 0, scale, np.nan)[..., None]
        return TrainingBatch(inputs, target.clip(-_LARGEST, _LARGEST).astype(np.float32), shape)

    def _training_variant(self, variant: Any, future: np.ndarray) -> Any:
        return variant

    def complete(self, inputs: Any) -> Any:
        """Add to a batch's inputs, on the devices, what is too large to send there."""
        return inputs
