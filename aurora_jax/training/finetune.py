"""Fine-tuning any model on a user's series, keeping as much of the change as their held-back ends support."""

import dataclasses
import functools
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx

from aurora_jax.errors import AuroraError
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import DECILES
from aurora_jax.inference.requests import MAX_HORIZON
from aurora_jax.models.aurora.model import Aurora
from aurora_jax.models.protocol import Model
from aurora_jax.nn import trainable
from aurora_jax.settings import check_count
from aurora_jax.sharding import MeshConfig
from aurora_jax.tables import Series
from aurora_jax.tables.covariates import Covariates
from aurora_jax.training.data import TextFeatures, collate
from aurora_jax.training.loop import Task, TrainResult, train
from aurora_jax.training.optimizer import OptimizerConfig
from aurora_jax.training.settings import FinetuneConfig, RunConfig
from aurora_jax.training.shrinkage import judge
from aurora_jax.training.split import WindowDataset, finetuning_windows

logger = logging.getLogger(__name__)

VALIDATIONS, PATIENCE = 10, 3
VALIDATION_ROWS, LEAST_VALIDATION_WINDOWS, VALIDATION_SAMPLES = 256, 64, 32
AURORA_RATE, OTHER_RATE = 1e-4, 1e-5
SMALL_MODEL, LORA_FACTOR = 10**7, 10

_MOST_ACTIVATIONS = 2**28  # values on a device, beyond which layers are recomputed in the backward pass


def finetune(
    forecaster: Forecaster, table: Sequence[Series], horizon: int, covariates: Covariates | None = None, **settings: Any
) -> tuple[Model, TrainResult]:
    """Train a copy of the forecaster's model, with its context length, token length and seed.

    `settings` are those of `FinetuneConfig`. The result lies between the given weights and those of the best step in
    validation, as `shrinkage.judge` decides. Without a clear gain it has the given weights.
    """
    plan, model = FinetuneConfig(**settings), forecaster.model
    if any(series.table.events for series in table[:1]):
        raise AuroraError("Events act on forecasts, and play no part in fine-tuning. Give them when you forecast.")
    check_count("The horizon", horizon, MAX_HORIZON)
    if covariates and "covariates" not in model.capabilities:
        raise AuroraError(f"Fine-tuning {model.source} takes no covariates. Give them when you forecast.")
    training, validation, bucket, seen = finetuning_windows(table, horizon, plan.holdout, forecaster, covariates)
    logger.info("fine-tuning %s: %d training and %d validation windows", model.source, len(training), len(validation))

    # A network with text modules learns from the table's own text, in the reader's place. Any other keeps its reader.
    aurora = model if isinstance(model, Aurora) else None
    encoder = aurora.text_encoder if aurora and bucket.text else None
    features = TextFeatures(encoder, encoder.config.max_tokens) if encoder else None
    if bucket.text and not encoder:
        logger.warning("%s is fine-tuned on the values alone. Text still acts on its forecasts.", model.source)
    options: Any = {"text_reader": bool(aurora.reader) and not encoder} if aurora else {}
    options |= {"source": f"{model.source} (fine-tuned)", "folder": model.folder, "compute": model.compute}

    learns, rows = trainable(aurora.config if aurora else None), training.rows
    weights = sum(array.size for array in jax.tree.leaves(nnx.state(model.network, learns)))
    run, optimizer = _schedule(plan, forecaster.seed, AURORA_RATE if aurora else OTHER_RATE, weights, rows)
    tokens = run.batch_size // jax.device_count() * rows * (bucket.context + bucket.future)
    run = dataclasses.replace(run, remat=tokens * weights / model.config.width > _MOST_ACTIVATIONS)
    scored = min(len(validation), max(VALIDATION_ROWS // rows, LEAST_VALIDATION_WINDOWS))

    def batch(windows: WindowDataset, indices: Iterable[int]) -> Any:
        design = aurora.config if aurora else model.batcher
        return collate([windows[index] for index in indices], design, bucket, features)

    def training_batches(start: int) -> Iterator[Any]:
        for step in itertools.count(start):
            yield batch(training, np.random.default_rng([run.seed, step]).integers(len(training), size=run.batch_size))

    def validation_batches() -> list[Any]:
        spread = validation.spread(scored + -scored % run.batch_size)
        return [batch(validation, indices) for indices in spread.reshape(run.batch_size, -1).T]

    network = nnx.clone(model.network)
    task = Task(network, learns, model.loss, training_batches, validation_batches)
    outcome = train(task, run, optimizer, MeshConfig(fsdp=plan.fsdp))

    def blended(share: float) -> Model:
        tuned = type(model)(_between(model.network, network, learns, share), seen=seen, **options)
        tuned.tuned_lengths = training.shared_lengths()
        return tuned

    chosen = validation.spread(scored)
    histories = [validation.history(index, with_text=bool(encoder)) for index in chosen]
    scorer = functools.partial(
        dataclasses.replace, forecaster, num_samples=VALIDATION_SAMPLES, batch_size=None, cross_learning=False
    )

    def deciles(share: float) -> np.ndarray:
        return scorer(model=blended(share)).run(histories, horizon, DECILES).forecast(len(DECILES)).quantiles

    verdict = judge(deciles, validation.held_back(chosen)) if outcome.kept_step else None
    if verdict and verdict.share:
        message = "kept step %d, and %.0f%% of its change: validation's loss fell by up to %.1f%% (error %.1f%%)"
        logger.info(message, outcome.kept_step, *(100 * number for number in verdict))
    else:
        logger.warning("no step beat %s clearly in validation, so its weights are kept", model.source)
    return blended(verdict.share if verdict else 0), outcome


def _schedule(
    plan: FinetuneConfig, seed: int, rate: float, weights: int, rows: int
) -> tuple[RunConfig, OptimizerConfig]:
    """The loop's settings, given a small model's learning rate, the trainable weights, and the series in a window."""
    windows, every = max(plan.batch_size // rows, 1), max(plan.steps // VALIDATIONS, 1)
    windows += -windows % jax.device_count()
    rate *= min(SMALL_MODEL / max(weights, 1), 1) * (LORA_FACTOR if plan.lora_rank else 1)
    rate = rate if plan.learning_rate is None else plan.learning_rate
    intervals: Any = {"log_every": every, "validate_every": every, "patience": PATIENCE}
    run = RunConfig(plan.steps, windows, seed, keep_best=True, lora_rank=plan.lora_rank, **intervals)
    return run, OptimizerConfig(learning_rate=rate, warmup_steps=plan.steps // 10)


def _between(start: nnx.Module, end: nnx.Module, learns: nnx.filterlib.Filter, share: float) -> nnx.Module:
    """A copy of `start` whose trainable weights have gone this share of the way to `end`'s."""

    def move(first: Any, last: Any) -> jax.Array:
        return jax.device_put(np.asarray(first) + share * (np.asarray(last) - np.asarray(first)))

    network = nnx.clone(start)
    if share:
        nnx.update(network, jax.tree.map(move, nnx.state(start, learns), nnx.state(end, learns)))
    return network
