"""This package's side of speed.py, in a process of its own. Its forecasts use only calls that 0.2.0 has too."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from speed_cases import LEVELS, TEXT_TOKENS, WORKLOADS, Workload, record, settings

from aurora_jax import AuroraPipeline


def generate(pipeline: AuroraPipeline, workload: Workload) -> None:
    """Samples, from NumPy to NumPy."""
    sizes = {"max_output_length": workload.horizon, "num_samples": workload.samples}
    pipeline.model.generate(workload.values(), **sizes, **workload.tokens())


def quantiles(pipeline: AuroraPipeline, workload: Workload) -> None:
    """The deciles of many hourly series."""
    pipeline.predict_quantiles(workload.values(), workload.horizon, LEVELS, freq="h", context_length=workload.context)


def trainer(model: Any, workload: Workload) -> Callable[[], None]:
    """The training loop's step with the paper's loss, from raw values and a text for each series."""
    from aurora_jax.models.aurora import objective
    from aurora_jax.nn import trainable
    from aurora_jax.nn.modalities import TextIds
    from aurora_jax.training import data
    from aurora_jax.training.optimizer import OptimizerConfig
    from aurora_jax.training.settings import RunConfig
    from aurora_jax.training.step import SplitModule, TrainStep

    parts, bucket = SplitModule(model.network, trainable(model.config)), data.Bucket(11, 4)
    stepper = TrainStep(parts, objective.loss, RunConfig(), OptimizerConfig())
    state, train = jax.jit(stepper.init)(parts.weights), jax.jit(stepper.train, donate_argnums=0)
    frozen = jax.device_put(parts.frozen)

    def step() -> None:
        nonlocal state
        windows = [
            data.TrainingWindow(*np.split(row, [workload.context]), 48) for row in workload.values(workload.horizon)
        ]
        batch, ids = data.collate(windows, model.config, bucket), workload.tokens(workload.series)["text_input_ids"]
        text = TextIds(ids, (ids > 0).sum(axis=1), np.ones((len(ids), TEXT_TOKENS), bool))
        batch = batch._replace(inputs=batch.inputs._replace(text=text))
        state, _ = jax.block_until_ready(train(state, frozen, batch, np.uint32(0)))

    return step


if __name__ == "__main__":
    given = settings()
    pipeline = AuroraPipeline.from_pretrained(given["model"], devices=jax.local_devices()[:1], **given["options"])

    def call(name: str) -> Callable[[], None]:
        if name == "training":
            return trainer(pipeline.model, WORKLOADS[name])
        return functools.partial(generate if name.isupper() else quantiles, pipeline, WORKLOADS[name])

    record({name: call(name) for name in given["workloads"]})
