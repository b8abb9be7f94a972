"""One training step and one validation step, as pure functions of flat dictionaries of arrays."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax.sharding import AbstractMesh, Mesh

from aurora_jax import sharding
from aurora_jax.nn.linear import TransposedLinear, cpu_training_product
from aurora_jax.nn.stacks import training_step
from aurora_jax.sharding.compilation import compiler_options
from aurora_jax.training.optimizer import OptimizerConfig, make_optimizer, make_schedule
from aurora_jax.training.settings import RunConfig

Arrays = dict[str, Any]
Tree = TypeVar("Tree")

Loss = Callable[..., tuple[jax.Array, Arrays]]
"""`loss(module, batch, key, train=...)` gives a scalar and further named scalars. All randomness comes from `key`."""

# The optimiser's state is updated in place, and the scratch memory, whose pages fault at every step, is kept small.
_CPU_OPTIONS = {
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


class Weights(NamedTuple):
    """What training changes: parameters by their gradients, and BatchNorm statistics by the forward pass."""

    params: Arrays
    stats: Arrays


class TrainState(NamedTuple):
    """Weights, their moving average, the optimiser's state, and counts of steps: all, skipped, and skipped in a row."""

    weights: Weights
    average: Weights | None
    optimizer: optax.OptState
    step: jax.Array
    skipped: jax.Array
    bad_streak: jax.Array

    @property
    def result(self) -> Weights:
        """The weights to validate and to keep."""
        return self.weights if self.average is None else self.average


def named_leaves(tree: Any) -> Arrays:
    """The leaves of a tree in order, by dotted path."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def cast_floats(tree: Tree, dtype: Any) -> Tree:
    """Cast the floating-point leaves, and leave masks and indices alone."""
    return jax.tree.map(lambda x: x.astype(dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x, tree)


def matmul_flops(program: Any) -> int:
    """The floating-point operations in the matrix products of a jaxpr, over all devices.

    XLA's own count differs between platforms, and takes the body of a loop once.
    """
    total = 0
    for equation in program.eqns:
        if equation.primitive.name == "dot_general":
            (contracted, _), _ = equation.params["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted)
            total += 2 * depth * equation.outvars[0].aval.size
        inner = sum(matmul_flops(value) for value in equation.params.values() if hasattr(value, "eqns"))
        total += inner * equation.params.get("length", 1)  # of a scan
    return total


class SplitModule:
    """A module split once into trainable parameters, statistics and the frozen rest.

    Flat dictionaries cross `jax.jit` much faster than a module does, and name the arrays in a checkpoint.
    """

    def __init__(self, module: nnx.Module, trainable: nnx.filterlib.Filter) -> None:
        self._graph, *states = nnx.split(module, nnx.All(nnx.Param, trainable), nnx.BatchStat, ...)
        params, stats, self.frozen = arrays = [self._flatten(state) for state in states]
        self.weights = Weights(params, stats)
        self._layouts = [(jax.tree.structure(state), list(flat)) for state, flat in zip(states, arrays, strict=True)]

    def merge(self, weights: Weights, frozen: Arrays) -> Any:
        """A new module that holds these arrays."""
        return nnx.merge(self._graph, *self._states(weights, frozen))

    def update(self, module: nnx.Module, weights: Weights, frozen: Arrays) -> None:
        """Put these arrays into the module that was split."""
        nnx.update(module, *self._states(*jax.tree.map(jnp.asarray, (weights, frozen))))

    def stats(self, module: nnx.Module) -> Arrays:
        """The statistics of a merged module."""
        return self._flatten(nnx.state(module, nnx.BatchStat))

    def _states(self, weights: Weights, frozen: Arrays) -> list[nnx.State]:
        groups = zip(self._layouts, (*weights, frozen), strict=True)
        return [
            jax.tree.unflatten(structure, [arrays[name] for name in names]) for (structure, names), arrays in groups
        ]

    @staticmethod
    def _flatten(state: Any) -> Arrays:
        return {name.removesuffix(".value"): leaf for name, leaf in named_leaves(state).items()}


class TrainStep:
    """The training and validation steps that the loop compiles. The `mesh` is that of the weights."""

    def __init__(
        self,
        parts: SplitModule,
        loss: Loss,
        run: RunConfig,
        optimizer: OptimizerConfig,
        mesh: Mesh | AbstractMesh | None = None,
    ) -> None:
        self._mesh, self._on_cpu = mesh, isinstance(mesh, Mesh) and mesh.devices.flat[0].platform == "cpu"
        self._parts, self._loss, self._run, self._ema_decay = parts, loss, run, optimizer.ema_decay
        self._optimizer = make_optimizer(optimizer, run.steps)
        self._schedule = make_schedule(optimizer, run.steps)

    def init(self, weights: Weights) -> TrainState:
        """The state at step 0."""
        zero = jnp.zeros((), jnp.int32)
        average = weights if self._ema_decay else None
        return TrainState(weights, average, self._optimizer.init(weights.params), zero, zero, zero)

    def jit(self, state_shardings: TrainState, whole: jax.NamedSharding) -> Any:
        """`train`, compiled to update the state in place and leave it where it lies."""
        return jax.jit(self.train, donate_argnums=0, out_shardings=(state_shardings, whole))

    def train(self, state: TrainState, frozen: Arrays, batch: Any, seed: jax.Array) -> tuple[TrainState, Arrays]:
        """Take one step. If it is not finite, only the counters change.

        The run's seed is an argument, so that runs which differ in nothing else share a compiled program.
        """
        key = jax.random.fold_in(jax.random.key(seed), state.step)
        grads, stats, metrics = self._gradients(state.weights, frozen, batch, key)
        updates, optimizer = self._optimizer.update(grads, state.optimizer, state.weights.params)
        weights = Weights(optax.apply_updates(state.weights.params, updates), stats)  # type: ignore[arg-type]

        made = state.step - state.skipped
        average = state.average
        if average is not None:
            decay = jnp.minimum(self._ema_decay, (1 + made) / (10 + made))  # forgets the initial weights quickly
            average = jax.tree.map(lambda old, new: old + (1 - decay) * (new - old), average, weights)

        norm = optax.tree.norm(grads)
        # A streak that reaches the limit never ends, so the host cannot miss it between two looks.
        good = jnp.isfinite(metrics["loss"] + norm + optax.tree.sum(stats))
        good &= state.bad_streak < self._run.max_bad_steps
        new, old = (weights, average, optimizer), (state.weights, state.average, state.optimizer)
        weights, average, optimizer = optax.tree.where(good, new, old)
        streak = jnp.where(good, 0, state.bad_streak + 1)
        state = TrainState(weights, average, optimizer, state.step + 1, state.skipped + ~good, streak)
        return state, {**metrics, "grad_norm": norm, "learning_rate": self._schedule(made)}

    def validate(self, weights: Weights, frozen: Arrays, batch: Any, index: jax.Array) -> Arrays:
        """The metrics of validation batch `index`, with the same noise every time."""
        key = jax.random.fold_in(jax.random.key(self._run.seed + 1), index)
        return self._forward(weights.params, weights.stats, frozen, batch, key, train=False)[1][1]

    def _forward(
        self, params: Arrays, stats: Arrays, frozen: Arrays, batch: Any, key: jax.Array, train: bool = True
    ) -> tuple[jax.Array, tuple[Arrays, Arrays]]:
        if self._run.dtype == "bfloat16":
            params, frozen = cast_floats((params, frozen), self._run.dtype)
        if self._mesh is not None:
            params, frozen = sharding.whole_for_use((params, frozen), self._mesh)
        module = self._parts.merge(Weights(params, stats), frozen)
        _choose_products(module, self._run.dtype, self._on_cpu)
        with jax.default_matmul_precision(self._run.matmul_precision), training_step(remat=self._run.remat):
            loss, metrics = self._loss(module, batch, key, train=train)
        return loss, cast_floats((self._parts.stats(module), {**metrics, "loss": loss}), jnp.float32)

    def _gradients(self, weights: Weights, frozen: Arrays, batch: Any, key: jax.Array) -> tuple[Arrays, Arrays, Arrays]:
        gradient = jax.grad(self._forward, has_aux=True)
        count = self._run.accumulation
        if count == 1:
            grads, (stats, metrics) = gradient(*weights, frozen, batch, key)
            return grads, stats, metrics

        def add(carry: tuple[Arrays, Arrays], part: tuple[Any, jax.Array]) -> tuple[tuple[Arrays, Arrays], Arrays]:
            total, stats = carry
            grads, (stats, metrics) = gradient(weights.params, stats, frozen, *part)
            return (optax.tree.add_scale(total, 1 / count, grads), stats), metrics

        # Part k takes every `count`-th row, so each row stays on its device.
        parts = jax.tree.map(lambda x: x.reshape(-1, count, *x.shape[1:]).swapaxes(0, 1), batch)
        start = optax.tree.zeros_like(weights.params), weights.stats
        (grads, stats), metrics = jax.lax.scan(add, start, (parts, jax.random.split(key, count)))
        return grads, stats, jax.tree.map(jnp.mean, metrics)


def step_options() -> dict[str, Any]:
    """The compiler's options for a training step."""
    return compiler_options() | (_CPU_OPTIONS if jax.default_backend() == "cpu" else {})


def _choose_products(module: nnx.Module, dtype: str, on_cpu: bool) -> None:
    """Give the linear maps the matrix product that suits the run's type and the platform."""
    for _, layer in list(nnx.iter_modules(module)):
        if dtype == "mixed" and isinstance(layer, nnx.Linear):
            layer.dot_general = _bfloat16_product
        elif dtype == "mixed" and isinstance(layer, TransposedLinear):
            layer.weight = nnx.Param(layer.weight[...].astype(jnp.bfloat16))
        elif dtype == "float32" and on_cpu:
            if isinstance(layer, nnx.Linear):
                layer.dot_general = lambda x, kernel, *_, **__: cpu_training_product(x, kernel, 0)
            elif isinstance(layer, TransposedLinear):
                layer.product = cpu_training_product


def _bfloat16_product(x: jax.Array, kernel: jax.Array, *axes: Any, **options: Any) -> jax.Array:
    return jax.lax.dot_general(*cast_floats((x, kernel), jnp.bfloat16), *axes, **options).astype(x.dtype)
