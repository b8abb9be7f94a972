"""What a way of joining the image and the text to the series receives, and what it must give."""

from typing import ClassVar, NamedTuple

from flax import nnx
from jaxtyping import Array, Bool, Float

from aurora_jax.config import AuroraConfig
from aurora_jax.errors import AuroraError
from aurora_jax.nn.layers import Mode
from aurora_jax.nn.shapes import FuturePatches, Mask, Samples, Tokens


class Context(NamedTuple):
    """The distilled image and then the distilled text. A modality that a series lacks is zero, and masked.

    Attributes:
        answers: What the connector's transformer layers found for each time token, if the fusion is `connected`.
    """

    tokens: Float[Array, "batch distilled width"]
    mask: Bool[Array, "batch distilled"]
    answers: Tokens | None = None

    @property
    def pooled(self) -> Float[Array, "batch twice_width"]:
        """The image's mean token and the text's, end to end."""
        rows, _, width = self.tokens.shape
        return self.tokens.reshape(rows, 2, -1, width).mean(axis=2).reshape(rows, -1)

    @property
    def present(self) -> Bool[Array, "batch 1 1"]:
        """Whether a series has either modality."""
        return self.mask.any(axis=1)[:, None, None]


class Blend(NamedTuple):
    """A second forecast, and its share of the result. The share must stay below 1."""

    forecast: FuturePatches
    weight: Float[Array, "batch 1 1"]

    def mix(self, own: Samples) -> Samples:
        """The weighted sum with the series' own forecasts."""
        return own + self.weight[:, None] * (self.forecast[:, None] - own)

    def unmix(self, mixed: FuturePatches) -> FuturePatches:
        """What the series' own forecast must be for the sum to come to `mixed`."""
        return (mixed - self.weight * self.forecast) / (1 - self.weight)


class Fusion(nnx.Module):
    """Subclass this and override `__call__`, `forecast` or both.

    Rows are separate series and must not see each other. Tokens that `mask` leaves out are padding.

    Attributes:
        connected: Whether the network builds Aurora's connector, and so fills `Context.answers`.
    """

    connected: ClassVar[bool] = False

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        pass

    def __call__(self, x: Tokens, mask: Mask, context: Context, mode: Mode) -> Tokens:
        """The encoded history, joined with the context."""
        return x

    def forecast(self, context: Context, future: int, mode: Mode) -> Blend | None:
        """A forecast of `future` tokens from the context alone, to be blended into the result."""
        return None


def check_result(config: AuroraConfig, what: str, result: object, shape: tuple[int, ...]) -> None:
    """Refuse a fusion's result of another shape, which might broadcast and so go unnoticed."""
    if (found := getattr(result, "shape", result)) != shape:
        raise AuroraError(f"The fusion {config.fusion!r} must give {what} of shape {shape}, not {found}.")
