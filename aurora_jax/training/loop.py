"""The training loop, for any module and loss."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
from flax import nnx

from aurora_jax import sharding
from aurora_jax.errors import AuroraError
from aurora_jax.sharding import MeshConfig
from aurora_jax.sharding.cluster import stop_requests
from aurora_jax.sharding.compilation import Jitted
from aurora_jax.training.lora import LowRank
from aurora_jax.training.optimizer import OptimizerConfig
from aurora_jax.training.progress import TrainLog, mean_metrics
from aurora_jax.training.settings import RunConfig
from aurora_jax.training.step import Loss, SplitModule, TrainStep, Weights, matmul_flops, step_options

logger = logging.getLogger(__name__)

_LONG_RUN = 200  # steps. A shorter one may never meet some of its shapes.


@dataclass(frozen=True)
class Task:
    """A module, its loss function and its batches, for `train`.

    A batch is a tree of NumPy arrays that holds this process's rows.

    Attributes:
        module: Holds the initial weights, and the result afterwards.
        trainable: An NNX filter. The other parameters get no gradients and no optimiser state.
        loss: `loss(module, batch, key, train=...)` returns a scalar and a dictionary of metrics.
        batches: Gives the batches from a step on. For an exact resume, batch N must depend on N alone.
        validation: Gives the validation batches. Called once.
        examples: Gives a batch of each shape, so that a long run compiles them side by side before its first step.

    Example:
        >>> def loss(module, batch, key, *, train):
        ...     return jnp.mean((module(batch) - batch) ** 2), {}
        >>> batches = lambda step: itertools.repeat(np.ones((64, 4), np.float32))
        >>> task = Task(nnx.Linear(4, 4, rngs=nnx.Rngs(0)), nnx.Param, loss, batches)
        >>> train(task, RunConfig(steps=100), OptimizerConfig())
    """

    module: nnx.Module
    trainable: nnx.filterlib.Filter
    loss: Loss
    batches: Callable[[int], Iterator[Any]]
    validation: Callable[[], Sequence[Any]] = tuple
    examples: Callable[[], Sequence[Any]] = tuple


@dataclass
class TrainResult:
    """How a call of `train` ended.

    Attributes:
        step: The steps taken, earlier calls included.
        kept_step: The step whose weights the module now holds.
        preempted: Whether a signal stopped training before its end.
        validation: The metrics of this call's validations, by step.
    """

    step: int = 0
    kept_step: int = 0
    skipped: int = 0
    preempted: bool = False
    validation: dict[int, dict[str, float]] = field(default_factory=dict)


class BestWeights(NamedTuple):
    """The weights of the lowest validation loss, and the number of validations since."""

    weights: Weights
    loss: jax.Array
    step: jax.Array
    waited: jax.Array


def train(
    task: Task,
    run: RunConfig,
    optimizer: OptimizerConfig,
    mesh: MeshConfig | None = None,
    directory: epath.Path | None = None,
) -> TrainResult:
    """Train `task.module` in place, on all devices.

    With a `directory` (absolute, or in a bucket), write checkpoints and logs there, resume from the newest
    checkpoint, and save and stop on SIGTERM.
    """
    own = task
    if run.lora_rank:
        own = replace(
            task,
            module=(adapted := LowRank(task.module, task.trainable, run.lora_rank, run.seed)),
            trainable=nnx.LoRAParam,
            loss=lambda module, *args, **options: task.loss(module.merged(), *args, **options),
        )
    with contextlib.ExitStack() as stack:
        trainer = _Trainer(own, run, optimizer, mesh or MeshConfig(), directory, stack)
        trainer.run_to_end()
        outcome = trainer.finish()
    if run.lora_rank:
        nnx.update(task.module, nnx.state(adapted.merged()))
    return outcome


class _Trainer:
    """The state of one call of `train`. Whatever it opens is closed by `stack`."""

    def __init__(
        self,
        task: Task,
        run: RunConfig,
        optimizer: OptimizerConfig,
        layout: MeshConfig,
        directory: epath.Path | None,
        stack: contextlib.ExitStack,
    ) -> None:
        self.task, self.run, self.directory, self.stack = task, run, directory, stack
        self.mesh = sharding.make_mesh(layout)
        check_batch_size(run, self.mesh.size)
        self.parts = parts = SplitModule(task.module, task.trainable)
        stepper = TrainStep(parts, task.loss, run, optimizer, self.mesh)

        def start(weights: Weights) -> dict[str, Any]:
            best = BestWeights(weights, jnp.float32(jnp.inf), jnp.int32(0), jnp.int32(0)) if run.keep_best else None
            return {"state": stepper.init(weights), "best": best}

        def place(tree: Any) -> Any:
            return sharding.place(tree, sharding.weight_shardings(tree, self.mesh, layout))

        shardings = sharding.weight_shardings(jax.eval_shape(start, parts.weights), self.mesh, layout)
        saved = jax.jit(start, out_shardings=shardings)(place(parts.weights))
        self.checkpoints = None
        if directory is not None:
            from aurora_jax.training.checkpoints import Checkpoints

            self.checkpoints = stack.enter_context(contextlib.closing(Checkpoints(directory, run.keep_checkpoints)))
            if self.checkpoints.latest is not None:
                logger.info("resuming from step %d", self.checkpoints.latest)
                saved = self.checkpoints.restore(saved)
                parts.frozen = self.checkpoints.restore_frozen(parts.frozen)
                parts.update(task.module, parts.weights, parts.frozen)  # the batches may come through a frozen tower
        self.state, self.best, self.frozen = saved["state"], saved["best"], place(parts.frozen)
        self.outcome = TrainResult(step=int(self.state.step))

        whole = sharding.replicated(self.mesh)
        self.train_step = stepper.jit(shardings["state"], whole)
        self.programs: dict[Any, tuple[Any, int]] = {}
        self.validation_step = Jitted(stepper.validate, out_shardings=whole)
        self.better = jax.jit(_better, out_shardings=shardings["best"])

    def run_to_end(self) -> None:
        run, outcome = self.run, self.outcome
        if self.done():
            return
        self.validation = self.task.validation() if run.validate_every else ()
        if run.keep_best and not self.validation:
            raise AuroraError("keep_best needs validation data, and validate_every above 0.")
        batches = self.task.batches(outcome.step)
        if hasattr(batches, "close"):
            self.stack.callback(batches.close)
        if run.steps - outcome.step >= _LONG_RUN:
            self.compile([sharding.place_batch(rows, self.mesh) for rows in self.task.examples()])
        should_stop = self.stack.enter_context(stop_requests()) if self.checkpoints else lambda step: False
        self.progress = self.stack.enter_context(contextlib.closing(TrainLog(run, outcome.step, self.directory)))
        if run.keep_best and outcome.step == 0:
            self.validate()

        done = due = False
        while not (done or outcome.preempted):
            outcome.step += 1
            self.take_step(self.progress.next_batch(batches, outcome.step))
            done = outcome.step == run.steps
            if done or outcome.step % run.log_every == 0:
                self.progress.report(outcome.step, int(self.state.skipped))
                self.check_finite()
            if self.validation and (done or outcome.step % run.validate_every == 0):
                self.validate()
                done = self.done()
            outcome.preempted = should_stop(outcome.step) and not done
            due |= outcome.step % run.checkpoint_every == 0
            if self.checkpoints and (done or outcome.preempted or due):
                self.check_finite()
                # Weights that give no finite loss must not push good checkpoints out, so a save waits for a good step.
                if done or outcome.preempted or not self.state.bad_streak:
                    self.checkpoints.save(outcome.step, {"state": self.state, "best": self.best}, self.frozen)
                    due = False

    def compile(self, batches: Sequence[Any]) -> None:
        """Keep the compiled step and its operation count for each batch's shape. Only tracing holds the GIL."""
        options = step_options()
        with ThreadPoolExecutor() as pool:
            started = {}
            for shapes, batch in {_shapes(batch): batch for batch in batches}.items():
                traced = self.train_step.trace(*self.arguments(batch))
                started[shapes] = pool.submit(traced.lower().compile, options), matmul_flops(traced.jaxpr)
        self.programs |= {shapes: (future.result(), flops) for shapes, (future, flops) in started.items()}

    def arguments(self, batch: Any) -> tuple[Any, ...]:
        return self.state, self.frozen, batch, np.uint32(self.run.seed % 2**32)

    def take_step(self, rows: Any) -> None:
        batch = sharding.place_batch(rows, self.mesh)
        if (shapes := _shapes(batch)) not in self.programs:
            self.compile([batch])
        program, flops = self.programs[shapes]
        self.state, metrics = program(*self.arguments(batch))
        self.progress.add(metrics, shapes[0][0], flops)

    def done(self) -> bool:
        return self.outcome.step >= self.run.steps or (0 < self.run.patience <= int(self.best.waited))

    def validate(self) -> None:
        records = [
            self.validation_step(self.state.result, self.frozen, sharding.place_batch(rows, self.mesh), index)
            for index, rows in enumerate(self.validation)
        ]
        metrics = self.outcome.validation[self.outcome.step] = mean_metrics(jax.device_get(records))
        self.progress.write("validation", self.outcome.step, metrics)
        if self.best is not None:
            self.best = self.better(self.best, self.state.result, np.float32(metrics["loss"]), self.state.step)

    def check_finite(self) -> None:
        streak = int(self.state.bad_streak)
        if streak >= min(self.run.max_bad_steps, self.run.steps):
            latest = self.checkpoints.latest if self.checkpoints else None
            raise AuroraError(
                f"Training stopped: the loss or its gradient was not finite from step {self.outcome.step - streak + 1} "
                "on. Check the data, or lower the learning rate."
                + ("" if latest is None else f" The checkpoint of step {latest} is intact.")
            )

    def finish(self) -> TrainResult:
        best = self.best if self.best is not None and math.isfinite(self.best.loss) else None
        weights = self.state.result if best is None else best.weights
        self.parts.update(self.task.module, sharding.gather(weights, self.mesh), self.parts.frozen)
        self.outcome.kept_step = self.outcome.step if best is None else int(best.step)
        self.outcome.skipped = int(self.state.skipped)
        return self.outcome


def check_batch_size(run: RunConfig, devices: int) -> None:
    """Refuse a batch that the devices cannot share evenly."""
    if run.batch_size % (devices * run.accumulation):
        raise AuroraError(
            f"The batch size, {run.batch_size}, must be a multiple of {devices * run.accumulation}: the number of "
            f"devices, {devices}, times the accumulation, {run.accumulation}."
        )


def _shapes(batch: Any) -> tuple[Any, ...]:
    return *(leaf.shape for leaf in jax.tree.leaves(batch)), jax.tree.structure(batch)


def _better(best: BestWeights, weights: Weights, loss: jax.Array, step: jax.Array) -> BestWeights:
    new, old = BestWeights(weights, loss, step, jnp.int32(0)), best._replace(waited=best.waited + 1)
    return jax.tree.map(lambda a, b: jnp.where(loss < best.loss, a, b), new, old)
