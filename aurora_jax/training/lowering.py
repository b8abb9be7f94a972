"""A recipe's training step, lowered for devices that need not exist, and what it asks of each."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from aurora_jax import sharding
from aurora_jax.nn import Inputs, Text, trainable
from aurora_jax.objective import Batch
from aurora_jax.training.data import Bucket
from aurora_jax.training.loop import check_batch_size
from aurora_jax.training.pretrain import make_loss
from aurora_jax.training.recipe import Recipe
from aurora_jax.training.step import Parts, Stepper
from aurora_jax.weights.folder import abstract_network


class Footprint(NamedTuple):
    """One device's share of a step.

    Attributes:
        state: Bytes of trainable weights, optimiser state and moving average.
        frozen, batch: Bytes of the step's other arguments.
        activations: Bytes that the forward pass keeps for the backward pass, before the compiler fuses any away.
        flops: Floating-point operations.
    """

    state: int
    frozen: int
    batch: int
    activations: int
    flops: float


class AbstractStep:
    """The step for one bucket, built from shapes alone."""

    def __init__(self, recipe: Recipe, bucket: Bucket, devices: int) -> None:
        check_batch_size(recipe.run, devices)
        self._recipe, self._bucket, self._devices = recipe, bucket, devices
        self._mesh = mesh = sharding.abstract_mesh(recipe.mesh, devices)
        network = abstract_network(recipe.model)
        self.parts = parts = Parts(network, trainable(recipe.model, recipe.train_only))
        loss = make_loss(recipe.objective, recipe.run.dtype)
        self._stepper = Stepper(parts, loss, recipe.run, recipe.optimizer, mesh)
        self._one_device = Stepper(parts, loss, recipe.run, recipe.optimizer)
        held = jax.eval_shape(self._stepper.init, parts.weights), parts.frozen
        self._shardings = sharding.weight_shardings(held, mesh, recipe.mesh)
        self.state, self.frozen = jax.tree.map(_placed, held, self._shardings)
        self.batch = jax.tree.map(
            lambda x: _placed(x, sharding.batch_sharding(mesh)), self._rows(recipe.run.batch_size)
        )

    def export(self, platform: str) -> jax.export.Exported:
        """The step as StableHLO for "tpu", "cuda" or "cpu"."""
        step = self._stepper.jit(self._shardings[0], sharding.replicated(self._mesh))
        seed = jax.ShapeDtypeStruct((), jnp.uint32, sharding=sharding.replicated(self._mesh))
        return jax.export.export(step, platforms=[platform])(self.state, self.frozen, self.batch, seed)

    def footprint(self) -> Footprint:
        """Arguments by their shardings; activations and operations from one device's rows of one accumulated part."""
        run, weights = self._recipe.run, self.parts.weights
        arguments = weights, self.parts.frozen, self._rows(run.batch_size // (self._devices * run.accumulation))

        def gradients(*arguments: Any) -> Any:
            return self._one_device.pullback(*arguments)(jnp.float32(1))

        def local(x: Any) -> tuple[int, ...]:
            return x.sharding.shard_shape(x.shape)

        cost = jax.jit(gradients).lower(*arguments).cost_analysis()  # None where the backend offers none
        return Footprint(
            state=_bytes(self.state, local),
            frozen=_bytes(self.frozen, local),
            batch=_bytes(self.batch, local),
            activations=_bytes(jax.eval_shape(self._one_device.pullback, *arguments), lambda x: x.shape),
            flops=run.accumulation * cost["flops"] if cost else math.nan,
        )

    def _rows(self, rows: int) -> Batch:
        model, bucket, words = self._recipe.model, self._bucket, self._recipe.data.text_tokens

        def array(*shape: int, dtype: Any = jnp.float32) -> Any:
            return jax.ShapeDtypeStruct((rows, *shape), dtype)

        text = Text(array(words, model.text.width), array(words, dtype=bool)) if bucket.text and model.text else None
        image = array(model.image_size, model.image_size, 1)
        inputs = Inputs(array(bucket.context, model.token_len), array(bucket.context, dtype=bool), image, text)
        return Batch(inputs, array(bucket.future, model.token_len), array(bucket.future, model.token_len, dtype=bool))


def _placed(x: Any, where: jax.NamedSharding) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=where)


def _bytes(tree: Any, shape: Callable[[Any], tuple[int, ...]]) -> int:
    return sum(math.prod(shape(x)) * x.dtype.itemsize for x in jax.tree.leaves(tree))
