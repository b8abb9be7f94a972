"""The period image: a series folded at its period, with phase down the rows and cycles across."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from aurora_jax.nn.copula import column_of_step, step_of_column


class PeriodImage(NamedTuple):
    """What it takes to draw each row's image from its patches, on the device.

    Attributes:
        sizes: The period, the length of the series and the length of a patch, in steps.
        gain: By which the patches were multiplied.
        patches: To be drawn in place of the network's, where those have lost detail.
    """

    sizes: Int[ArrayLike, "batch 3"]
    gain: Float[ArrayLike, " batch"]
    patches: Float[ArrayLike, "batch patches steps"] | None = None

    def draw(self, tokens: Float[ArrayLike, "batch patches columns"], size: int) -> Float[Array, "batch size size 1"]:
        """The cycles end at the last step. Padding and missing values count as zero."""
        patches = jnp.asarray(tokens if self.patches is None else self.patches, jnp.float32)
        (batch, count, columns), column = patches.shape, jnp.arange(patches.shape[2])
        period, steps, length = jnp.asarray(self.sizes).T[..., None]
        step = step_of_column(column, length, columns)
        once = (column_of_step(step, length, columns) == column)[:, None]  # a short patch repeats its steps
        values = jnp.where(once & ~jnp.isnan(patches), patches, 0).reshape(batch, -1) / jnp.asarray(self.gain)[:, None]
        age = (jnp.arange(count, 0, -1)[:, None] * length[..., None] - 1 - step[:, None]).reshape(batch, -1)
        cycles, back = -(-steps // period), jax.lax.div(age, period)
        row, down = _resize((back + 1) * period - 1 - age, period, size)
        place, across = _resize(cycles - 1 - back, cycles, size)
        scatter, product = (functools.partial(spread, size) for spread in (_spread_by_scatter, _spread_by_product))
        grid = jax.lax.platform_dependent(values, row, place, cpu=scatter, default=product)
        return (down @ grid @ across.swapaxes(1, 2))[..., None]


def _resize(
    places: Int[Array, "batch steps"], source: Int[Array, "batch 1"], size: int
) -> tuple[Float[Array, "batch steps"], Float[Array, "batch size size"]]:
    """Bilinear resizing of `source` places, widened against aliasing when shrinking.

    Returns:
        Where each place lies on a grid of at most `size` points, and the matrix from that grid to the pixels.
    """
    points, pixel = jnp.minimum(source, size), jnp.arange(size)
    centres, reach = (pixel + 0.5) * (source / size) - 0.5, source / points

    def side(nearest: Array, available: Array) -> Array:
        count = jnp.minimum(jnp.ceil(reach - nearest), available)
        return count * (1 - (nearest + (count - 1) / 2) / reach)  # an arithmetic series

    below = jnp.floor(centres)
    total = side(centres - below, below + 1) + side(below + 1 - centres, source - 1 - below)
    matrix = _nearness((pixel + 0.5) * (points / size) - 0.5, size) / total[..., None]
    return (places + 0.5) / reach - 0.5, matrix


def _nearness(positions: Float[Array, "batch count"], size: int) -> Float[Array, "batch count size"]:
    """The share of each position that goes to each point of a grid."""
    return jnp.maximum(0, 1 - jnp.abs(positions[..., None] - jnp.arange(size)))


def _spread_by_product(size: int, values: Array, row: Array, column: Array) -> Float[Array, "batch size size"]:
    """Share each value among its four nearest points. An accelerator's scatter would add in no fixed order."""
    return jnp.einsum("bti,btj->bij", _nearness(row, size) * values[..., None], _nearness(column, size))


def _spread_by_scatter(size: int, values: Array, row: Array, column: Array) -> Float[Array, "batch size size"]:
    """The same in a fraction of a CPU's time."""

    def spread(values: Array, row: Array, column: Array) -> Array:
        rows, columns = (jnp.floor(x) + jnp.arange(2)[:, None] for x in (row, column))
        shares = (values * (1 - abs(rows - row)))[:, None] * (1 - abs(columns - column))
        points = jnp.zeros((size, size), shares.dtype).at[rows.astype(int)[:, None], columns.astype(int)]
        return points.add(shares, mode="drop", wrap_negative_indices=False)

    return jax.vmap(spread)(values, row, column)
