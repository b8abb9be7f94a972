"""Pretrain for a fixed time on one accelerator: python train/timed.py OUTPUT --minutes 15 --set data.corpus=CORPUS.

This has the step and the batches of `aurora-jax pretrain`. But the learning rate decays by the clock, and a recent
batch is used again whenever the workers have no new one. So a run wastes no time, and cannot be resumed or repeated.
"""

import collections
import dataclasses
import queue
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro
from ship import ship

from aurora_jax import sharding
from aurora_jax.nn import trainable
from aurora_jax.training import data
from aurora_jax.training.first_weights import first_model
from aurora_jax.training.pretrain import make_loss
from aurora_jax.training.progress import mean_metrics
from aurora_jax.training.recipe import Recipe, read_recipe
from aurora_jax.training.step import Arrays, SplitModule, TrainState, TrainStep

USES = 3  # of a batch, at most
NEAREST, KEPT = 200, 1500  # batches that come between two uses of one, and that wait on the device for each use
SAVES = (0.4, 0.7, 0.9, 1.0)  # shares of the time


class TimedStep(TrainStep):
    """A step whose learning rate is scaled from outside. Like arrays are updated as one, in far fewer kernels."""

    def __init__(self, parts: SplitModule, recipe: Recipe):
        steady = dataclasses.replace(recipe.optimizer, schedule="wsd", decay_fraction=0)
        super().__init__(parts, make_loss(recipe.objective, recipe.run.dtype), recipe.run, steady)
        self._seed, self._groups, inner = np.uint32(recipe.run.seed), collections.defaultdict(list), self._optimizer
        for name, array in parts.weights.params.items():
            rules = name.endswith(".kernel"), any(part in name for part in steady.adam_only)
            self._groups[array.shape, rules].append(name)

        def update(grads: Arrays, state: Any, params: Arrays) -> tuple[Arrays, Any]:
            updates, state = inner.update(self._stack(grads), state, self._stack(params))
            rows = (zip(names, self._rate * updates[names[0]], strict=True) for names in self._groups.values())
            return {name: row for group in rows for name, row in group}, state

        self._optimizer = optax.GradientTransformation(lambda params: inner.init(self._stack(params)), update)

    def __call__(self, state: TrainState, batch: Any, rate: jax.Array) -> tuple[TrainState, Arrays]:
        self._rate = rate
        return self.train(state, self._parts.frozen, batch, self._seed)

    def _stack(self, arrays: Arrays) -> Arrays:
        return {names[0]: jnp.stack([arrays[name] for name in names]) for names in self._groups.values()}


def with_repeats(fresh: queue.Queue) -> Iterator[tuple[int, Any]]:
    """The least used batch that is at hand, with the number of its earlier uses."""
    used = [collections.deque(maxlen=KEPT) for _ in range(USES - 1)]
    while True:
        uses = next((n for n, batches in enumerate(used, 1) if len(batches) > NEAREST), 0) if fresh.empty() else 0
        batch = used[uses - 1].popleft() if uses else fresh.get(timeout=120)
        if uses < len(used):
            used[uses].append(batch)
        yield uses, batch


def _keep(batch: Any) -> Any:
    """A copy on the device. A view would hold a worker's shared memory, and its file, open."""
    return jax.device_put(jax.tree.map(np.array, batch))


def _shape(batch: Any) -> tuple[int, ...]:
    return *batch.inputs.mask.shape, *batch.target.shape


def main(
    output: Path, /, minutes: float, recipe: str = "mini-2", set: tyro.conf.UseAppendAction[tuple[str, ...]] = ()
) -> None:
    """Write the averaged weights to `output/40`, `70`, `90` and `100`. Compilation counts toward the minutes."""
    end, plan = time.monotonic() + 60 * minutes, read_recipe(recipe, set)
    share: dict[str, Any] = {"batch_size": plan.run.batch_size, "seed": plan.run.seed}
    fresh: queue.Queue = queue.Queue(KEPT)
    batches = data.batches(plan.data, plan.model, workers=plan.run.workers, place=_keep, **share)
    threading.Thread(target=lambda: collections.deque(map(fresh.put, batches), 0), daemon=True).start()

    with jax.default_device(jax.devices("cpu")[0]):
        model = first_model(plan, resuming=False)
        parts = SplitModule(model.network, trainable(plan.model, plan.train_only))
        stepper = TimedStep(parts, plan)
        state = jax.device_get(jax.jit(stepper.init)(parts.weights))
    state, options = jax.device_put(state), sharding.compiler_options(jax.devices()[0])
    count, step = len(plan.data.buckets), jax.jit(stepper, donate_argnums=0, compiler_options=options)
    with ThreadPoolExecutor() as pool:
        programs = {
            _shape(batch): pool.submit(step.lower(state, batch, np.float32(1)).compile)
            for batch in data.validation_batches(plan.data, plan.model, count=count, held_back=False, **share)
        }

    start, saves, records, windows = time.monotonic(), list(SAVES), [], np.zeros(USES, int)
    print(f"{end - start:.0f} s left after compiling", flush=True)
    for number, (uses, batch) in enumerate(with_repeats(fresh), 1):
        done = (time.monotonic() - start) / (end - start)
        rate = np.float32(np.clip((1 - done) / plan.optimizer.decay_fraction, 0, 1))
        state, metrics = programs[_shape(batch)].result()(state, batch, rate)
        records.append(metrics)
        jax.block_until_ready(records[-3:][0])  # so that the clock and the queue are those of the device's step
        windows[uses] += len(batch.target)
        if number % plan.run.log_every == 0 or done >= 1:
            figures = "  ".join(f"{name} {x:.4g}" for name, x in mean_metrics(jax.device_get(records[-50:])).items())
            print(
                f"step {number}  {done:.1%}  windows by use {windows}  skipped {state.skipped}  {figures}", flush=True
            )
            records.clear()
        if done >= saves[0]:
            parts.update(model.network, state.result, parts.frozen)
            ship(model, output / f"{100 * saves.pop(0):.0f}")
            if not saves:
                return


if __name__ == "__main__":
    tyro.cli(main)
