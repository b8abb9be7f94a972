"""Running a jitted function over any number of rows, with few compilations and bounded memory."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np


def in_batches(function: Callable[..., Any], *arrays: Any, rows: int = 64) -> Any:
    """Apply `function` to `rows` rows of some trees of arrays at a time, and join the results on the host.

    No row may depend on another: the last batch is filled with repeats.
    """
    count = len(jax.tree.leaves(arrays)[0])
    rows = min(rows, 8) if count <= 8 else rows
    results = []
    for start in range(0, count, rows):
        chosen = np.minimum(np.arange(start, start + rows), count - 1)
        results.append(jax.device_get(function(*take(arrays, chosen))))
    return take(join(results), slice(count))


@jax.jit
def predict(model: Any, *inputs: Any) -> Any:
    """Call a module, at full precision on any device."""
    with jax.default_matmul_precision("highest"):
        return model(*inputs)


def take(tree: Any, rows: np.ndarray | slice) -> Any:
    """The same rows of every array in a tree."""
    return jax.tree.map(lambda array: array[rows], tree)


def join(trees: list[Any]) -> Any:
    """The rows of several trees of arrays, one after another."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *trees)
