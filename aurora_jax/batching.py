"""Jobs gathered into batches of a few shapes and bounded size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from aurora_jax import series
from aurora_jax.config import AuroraConfig
from aurora_jax.jobs import Job
from aurora_jax.nn import Inputs
from aurora_jax.text import TextEncoder

_LEAST_TOKENS = 16


class Shape(NamedTuple):
    """What decides the compiled program, besides the number of samples and whether there is text.

    Attributes:
        parts: Rows for each series. When series are fewer than devices, each of these takes a part of the samples.
    """

    series: int
    tokens: int
    future: int
    parts: int = 1


class Batch(NamedTuple):
    """Some jobs' positions in the caller's list, and their prepared inputs."""

    indices: Sequence[int]
    contexts: Sequence[series.Context]
    inputs: Inputs
    shape: Shape


class Room(NamedTuple):
    """What bounds a batch.

    Attributes:
        capacity: Values in one device's widest activations.
        batch_size: The most series on all devices together, in place of what `capacity` allows.
    """

    devices: int
    capacity: int
    batch_size: int | None = None


def arrange(jobs: Sequence[Job], config: AuroraConfig, samples: int, room: Room) -> Iterator[tuple[list[int], Shape]]:
    """Group jobs by their rounded-up sizes, and cut each group into batches of one shape."""
    groups = defaultdict(list)
    for index, job in enumerate(jobs):
        future = _round_up(job.future, 2) if job.future <= 16 else -(-job.future // 8) * 8
        groups[max(_LEAST_TOKENS, _round_up(job.tokens, 2)), future, job.text is None].append(index)
    for (tokens, future, _), members in groups.items():
        most = room.batch_size or room.devices * _rows_that_fit(config, tokens, future, samples, room.capacity)
        size = _batch_size(len(members), most, room.devices)
        for first in range(0, len(members), size):
            yield members[first : first + size], Shape(size, tokens, future, max(1, room.devices // size))


def prepare(jobs: Sequence[Job], indices: Sequence[int], shape: Shape, text_encoder: TextEncoder | None) -> Batch:
    """The network's inputs for the jobs at `indices`."""
    jobs = [jobs[index] for index in indices]
    contexts = [job.context() for job in jobs]
    tokens = np.zeros((len(jobs), shape.tokens, contexts[0].tokens.shape[1]), np.float32)
    for row, context in zip(tokens, contexts, strict=True):
        row[-len(context.tokens) :] = context.tokens
    mask = np.arange(shape.tokens, 0, -1) <= np.array([[job.tokens] for job in jobs])
    images = [job.picture() if job.picture else one.image[..., None] for job, one in zip(jobs, contexts, strict=True)]
    texts = [job.text() for job in jobs if job.text]
    # Spare places repeat a job. No row sees another, so they change nothing.
    rows = np.repeat(np.arange(shape.series) % len(jobs), shape.parts)
    text = text_encoder.on_device([texts[row] for row in rows]) if text_encoder and texts else None
    return Batch(indices, contexts, Inputs(tokens[rows], mask[rows], np.stack(images)[rows], text), shape)


def noise(
    jobs: Sequence[Job], shape: Shape, samples: int, columns: int, *, antithetic: bool = True
) -> Float[np.ndarray, "rows share future columns"]:
    """One batch's noise, padded with zeros to its shape, with each series' samples cut into its parts."""
    whole = np.zeros((shape.series, samples + -samples % shape.parts, shape.future, columns), np.float32)
    for row, job in zip(whole, jobs, strict=False):
        row[:samples, : job.future] = job.draw(samples, columns, antithetic=antithetic)
    return whole.reshape(shape.series * shape.parts, -1, shape.future, columns)


def _batch_size(count: int, most: int, devices: int) -> int:
    """A multiple of the devices or, for fewer series than that, a divisor."""
    if min(count, most) >= devices:
        return devices * min(most // devices, _round_up(-(-count // devices), 4))
    divisors = [size for size in range(1, min(devices, most) + 1) if devices % size == 0]
    return next((size for size in divisors if size >= count), divisors[-1])


def _rows_that_fit(config: AuroraConfig, tokens: int, future: int, samples: int, capacity: int) -> int:
    vision = config.vision
    values = (
        (max(samples, 8 * config.flow_blocks) * future + tokens) * config.width  # the flow, or else its adaLN terms
        + ((vision.image_size // vision.patch_size) ** 2 * vision.mlp_width if vision else 0)
        + config.heads * (tokens + future) ** 2
    )
    return _round_up(capacity // values + 1, 2) // 2 or 1


def _round_up(count: int, base: int) -> int:
    """The least power of `base` that is at least `count`."""
    power = 1
    while power < count:
        power *= base
    return power
