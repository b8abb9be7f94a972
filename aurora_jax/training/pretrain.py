"""Pretraining: Aurora's network, loss and data, handed to the loop."""

import contextlib
import functools
import logging
from pathlib import Path
from typing import Any

import jax

from aurora_jax import sharding
from aurora_jax.errors import AuroraError
from aurora_jax.models.aurora import objective
from aurora_jax.models.aurora.loading.folder import abstract_network
from aurora_jax.models.aurora.model import Aurora
from aurora_jax.models.registry import load_aurora
from aurora_jax.nn import AuroraNetwork, trainable
from aurora_jax.training import data
from aurora_jax.training.checkpoints import latest_step, read_result
from aurora_jax.training.first_weights import first_model, successor
from aurora_jax.training.folder import RunFolder
from aurora_jax.training.locks import exclusive
from aurora_jax.training.loop import Task, TrainResult, train
from aurora_jax.training.recipe import Recipe, check_recipe
from aurora_jax.training.step import Loss, SplitModule, cast_floats

logger = logging.getLogger(__name__)


def pretrain(recipe: Recipe, output: str | Path, text_encoder: data.TextEncoder | None = None) -> TrainResult:
    """Start or resume the run in the folder `output`. Unless it is preempted, the result is `output/model`.

    Runs with the same text tower can share a `text_encoder` that caches its results.

    Example:
        >>> pretrain(read_recipe("smoke", ["run.steps=500"]), "run")
    """
    check_recipe(recipe)
    folder = RunFolder(output)
    with contextlib.nullcontext() if folder.complete else exclusive(folder.path):
        recipe = folder.claim(recipe)
        if not folder.complete:
            return _train(recipe, folder, text_encoder)
    step = latest_step(folder.path) or recipe.run.steps
    logger.info("resuming from step %d: the run is complete", step)
    return TrainResult(step)


def _train(recipe: Recipe, folder: RunFolder, text_encoder: data.TextEncoder | None) -> TrainResult:
    run, mixture = recipe.run, data.with_corpus_text(recipe.data, recipe.model)
    model = first_model(recipe, resuming=folder.started)
    share: dict[str, Any] = {
        "batch_size": run.batch_size,
        "process_index": jax.process_index(),
        "process_count": jax.process_count(),
        "text_encoder": text_encoder or model.text_encoder,
    }
    place = functools.partial(sharding.place_batch, mesh=sharding.make_mesh(recipe.mesh))
    loading: dict[str, Any] = {"workers": run.workers, "place": place}
    task = Task(
        model.network,
        trainable(recipe.model, recipe.train_only),
        make_loss(recipe.objective, run.dtype),
        batches=lambda step: data.batches(mixture, recipe.model, seed=run.seed, start_step=step, **loading, **share),
        validation=lambda: data.validation_batches(mixture, recipe.model, **share),
        examples=lambda: data.validation_batches(
            mixture, recipe.model, count=len(mixture.buckets), held_back=False, **share
        ),
    )
    outcome = train(task, run, recipe.optimizer, recipe.mesh, folder.path)
    if not outcome.preempted:
        folder.write_model(model)
    return outcome


def load_latest(output: str | Path) -> Aurora:
    """A run's newest checkpoint as a model. It is what the run would give if it ended there."""
    folder = RunFolder(output)
    recipe = folder.read_recipe()
    parts = SplitModule(abstract_network(recipe.model), trainable(recipe.model, recipe.train_only))
    network, source = parts.merge(*jax.device_put(read_result(folder.path, parts))), None
    try:
        source = load_aurora(recipe.init, "model.init") if recipe.init else None
    except AuroraError as error:
        logger.warning("The model lacks any text reader and fine-tuning record of the run's model.init. %s", error)
    return successor(source, network)


def make_loss(settings: objective.Objective, dtype: str) -> Loss:
    """Aurora's loss, with the network's inputs in `dtype`. The targets stay float32."""

    def loss(network: AuroraNetwork, batch: objective.Batch, key: jax.Array, *, train: bool) -> Any:
        batch = batch._replace(inputs=cast_floats(batch.inputs, dtype)) if dtype == "bfloat16" else batch
        return objective.loss(network, batch, key, settings, train=train)

    return loss
