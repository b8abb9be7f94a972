"""A forecaster as StableHLO, by `jax.export`: it runs without tracing the network, on the platforms chosen."""

import functools
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from aurora_jax.adjust.bounds import Bounds
from aurora_jax.adjust.events import Events
from aurora_jax.adjust.protocol import Adjustment, Outputs
from aurora_jax.config import AuroraConfig
from aurora_jax.errors import AuroraError
from aurora_jax.files import check_new_folder, check_version, new_folder, read_json, write_json
from aurora_jax.forecaster import Forecaster, Stages
from aurora_jax.history import History
from aurora_jax.inference.batching import RequestBatch
from aurora_jax.inference.engine import ACCELERATOR_VALUES, Program
from aurora_jax.inference.long_paths import draw_paths
from aurora_jax.inference.planning import Batcher
from aurora_jax.inference.requests import MAX_HORIZON, ForecastRequest, Shape
from aurora_jax.inference.results import Result
from aurora_jax.inference.streaming import Finished, Sampler, device_inputs, without_padding
from aurora_jax.models.aurora.loading import folder as aurora_folder
from aurora_jax.models.aurora.model import design
from aurora_jax.models.registry import find_model
from aurora_jax.settings import check_count
from aurora_jax.sharding.compilation import Jitted
from aurora_jax.weights.tensors import TensorFile, save_tensors

FORMAT = "aurora-jax-export"
FORMAT_VERSION = 2
"""Version 1 has no checksums, and draws its noise with NumPy."""
PLATFORMS = ("cpu", "cuda", "tpu")

_SETTINGS, _WEIGHTS = "export.json", "weights.safetensors"
_SAMPLER, _QUANTILES = "sampler.jaxexport", "quantiles.jaxexport"


def export_forecaster(
    forecaster: Forecaster,
    horizon: int,
    folder: str | Path,
    platforms: Sequence[str] = PLATFORMS,
    season: int | None = None,
) -> None:
    """Write a new folder with the model's programs for one shape, without text. The platforms need not be present.

    Set the forecaster's `context_length`; its `batch_size` defaults to 1. An Aurora model needs its `token_length` too,
    or the `season` of the series to come. FlowState's program serves that one season.

    Example:
        >>> export_forecaster(Forecaster(load_model("mini-2"), context_length=512, token_length=24), 48, "exported")
    """
    model, compute = forecaster.model, forecaster.model.compute
    needs_patch_length = isinstance(model.config, AuroraConfig) and not (forecaster.token_length or season)
    if not forecaster.context_length or needs_patch_length:
        raise AuroraError("An exported program has one shape, so set context_length and token_length (or season).")
    if not platforms or not set(platforms) <= set(PLATFORMS):
        raise AuroraError(f"platforms must be a list of some of {', '.join(PLATFORMS)}, not {platforms!r}.")
    if season is not None:
        check_count("season", season)
    check_count("The horizon", horizon, MAX_HORIZON)
    check_new_folder(folder)

    batcher = model.batcher
    request, shape = _longest(batcher, horizon, forecaster.context_length, forecaster.token_length, season)
    batch = RequestBatch([request], shape, forecaster.batch_size or 1)
    prepared = batcher.prepare(batch.padded, shape)
    calls: dict[str, tuple[Any, Any, int]] = {}  # each program's function, constant argument and number of samples
    if model.levels:
        calls[_QUANTILES] = model.quantiles, shape, 0
    if "samples" in model.capabilities:
        sampler = Sampler(model.sample, forecaster.num_samples, compute.solver, compute.flow_steps)
        calls[_SAMPLER] = sampler, ACCELERATOR_VALUES, sampler.samples
    arrays, structure = jax.tree.flatten(model.forecasting_network(portable=True))
    weights = [np.asarray(array).astype(jax.numpy.dtype(compute.dtype)) for array in arrays]

    stored = model.settings()
    settings: dict[str, Any] = {"format": FORMAT, "format_version": FORMAT_VERSION, "horizon": int(horizon)}
    settings |= {"model": stored["model"]} if stored.get("format") == aurora_folder.FORMAT else {"config": stored}
    settings |= {"context_length": int(forecaster.context_length), "token_length": int(request.patch_length)}
    settings |= {"seed": int(forecaster.seed), "allow_negative": bool(forecaster.allow_negative)}
    settings |= {"season": season and int(season), "crc32": {}}
    settings |= {"bounds": forecaster.bounds and [None if one is None else float(one) for one in forecaster.bounds]}
    with new_folder(folder) as draft:
        save_tensors(draft / _WEIGHTS, {str(index): array for index, array in enumerate(weights)})
        for name, (function, constant, samples) in calls.items():
            leaves, tree = jax.tree.flatten(device_inputs(batcher, batch, prepared, samples))
            flat = functools.partial(_flat, Program(structure, compute.matmul_precision, function, (constant,)), tree)
            shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), (weights, *leaves))
            content = jax.export.export(jax.jit(flat), platforms=tuple(platforms))(*shapes).serialize()
            (draft / name).write_bytes(content)
            settings["crc32"][name] = zlib.crc32(content)
        write_json(draft / _SETTINGS, settings)


class ExportedForecaster(Stages):
    """Runs what `export_forecaster` wrote. The folder holds a program, so load only one that you trust.

    Example:
        >>> mean, quantiles = ExportedForecaster("exported").quantiles([History(values)], 24, [0.1, 0.9])
    """

    def __init__(self, folder: str | Path):
        folder = Path(folder).expanduser()
        self.settings = settings = read_json(folder / _SETTINGS, "an exported forecaster")
        self._version = settings.get("format_version")
        check_version(folder / _SETTINGS, self._version, FORMAT_VERSION)
        for name in "horizon", "context_length", "token_length", "seed", "allow_negative":
            if not isinstance(settings.get(name), int):
                raise AuroraError(f"{folder / _SETTINGS} has no valid {name!r}.")
        stored = settings.get("config") or {"format": aurora_folder.FORMAT, "model": settings.get("model")}
        kind = find_model(stored, folder / _SETTINGS)
        config = kind.read_config(stored)
        self._batcher = (design(config) if isinstance(config, AuroraConfig) else kind).Batcher(config)
        self._lengths = settings["context_length"], settings["token_length"]
        self._shape = _longest(self._batcher, settings["horizon"], *self._lengths, settings.get("season"))[1]
        # An export from before there were bounds had no ceiling, and a floor only if it was Aurora or TimesFM.
        floored = "bounds" in settings or "model" in settings or stored.get("model_type") == "timesfm"
        self._bounds = Bounds(settings.get("bounds"), settings["allow_negative"] or not floored, "bounds" in settings)

        names = [_SAMPLER] * ("samples" in kind.capabilities) + [_QUANTILES] * bool(self._batcher.levels)
        checksums = None if self._version == 1 else settings.get("crc32", {})
        programs = {name: _read_program(folder / name, checksums) for name in names}
        self.exported, self._calls = programs[names[0]], {name: Jitted(one.call) for name, one in programs.items()}
        self._rows, outputs = self.exported.out_avals[0].shape[:2]
        self.num_samples = outputs if _SAMPLER in programs else 1
        (weights, *_), _ = jax.tree.unflatten(self.exported.in_tree, self.exported.in_avals)
        file = TensorFile(folder / _WEIGHTS)
        file.require({str(index): array.shape for index, array in enumerate(weights)})
        self._weights = jax.device_put([file.read(str(index)) for index in range(len(weights))])

    def adjustments(self) -> list[Adjustment]:
        return [self._bounds, Events()]

    @property
    def _samples_for_quantiles(self) -> int:
        return 0 if self._batcher.levels else self.num_samples

    def _predict(self, histories: Sequence[History], horizon: int, levels: Sequence[float] | None) -> Outputs:
        check_count("The horizon", horizon, self.settings["horizon"])
        if levels is None and _SAMPLER not in self._calls:
            raise AuroraError("The exported model cannot draw sample paths. Call quantiles.")
        for index, one in enumerate(histories):
            if (one.text and one.text.strip()) or one.covariates is not None or (one.dates and one.dates.region):
                raise AuroraError(
                    f"Series {one.label(index)} has text, covariates or holidays, which an export cannot use."
                )
        requests = self._batcher.plan(histories, horizon, *self._lengths)
        for request in requests:
            request.seed, request.numpy_noise = self.settings["seed"], self._version == 1
            self._check_fit(request)
        forecast = functools.partial(self._forecast, len(histories), horizon)
        values = forecast(requests, levels) if levels else draw_paths(requests, self._batcher.levels, forecast)
        return Outputs(values, levels)

    def _forecast(
        self, series: int, horizon: int, requests: Sequence[ForecastRequest], levels: Sequence[float] | None
    ) -> np.ndarray:
        samples, call = (self.num_samples, self._calls[_SAMPLER]) if levels is None else (0, self._calls[_QUANTILES])
        result = Result(series, horizon, samples or levels or (), self._batcher.levels)

        def batches() -> Iterator[Finished]:
            for first in range(0, len(requests), self._rows):
                batch = RequestBatch(requests[first : first + self._rows], self._shape, self._rows)
                prepared = self._batcher.prepare(batch.padded, batch.shape)
                outputs = call(self._weights, *jax.tree.leaves(device_inputs(self._batcher, batch, prepared, samples)))
                yield without_padding(batch, prepared, result.finish(batch, prepared, outputs))

        return result.gather(batches())

    def _check_fit(self, request: ForecastRequest) -> None:
        own, name = self._batcher.shape(request), request.name or request.series
        if own.variant != self._shape.variant:
            raise AuroraError(f"Series {name!r} has other channels, covariates or season than the exported program.")
        if min(own.future, request.future) > self._shape.future:
            raise AuroraError(f"Series {name!r} ends in missing values; with them, the exported horizon is too short.")


def _longest(
    batcher: Batcher, horizon: int, context_length: int, patch_length: int | None, season: int | None
) -> tuple[ForecastRequest, Shape]:
    """The largest request and its shape, which is not rounded up: with one program, that would only cost time."""
    request = batcher.plan([History(np.zeros(context_length), season=season)], horizon, context_length, patch_length)[0]
    shape = batcher.shape(request)
    return request, Shape(min(shape.patches, request.patches), min(shape.future, request.future), *shape[2:])


def _flat(program: Program, tree: Any, weights: list[Array], *leaves: Array) -> Array:
    return program(weights, tree.unflatten(leaves))


def _read_program(path: Path, checksums: dict[str, int] | None) -> jax.export.Exported:
    try:
        content = bytearray(path.read_bytes())
        if checksums is not None and zlib.crc32(content) != checksums[path.name]:
            raise ValueError("it does not match its checksum")
        exported = jax.export.deserialize(content)
    except Exception as error:  # flatbuffers checks nothing, so damage raises whatever it happens to
        raise AuroraError(f"{path} is damaged, or JAX {jax.__version__} cannot read it ({error}).") from error
    if (platform := jax.export.default_export_platform()) not in exported.platforms:
        raise AuroraError(f"{path} was exported for {', '.join(exported.platforms)}, and JAX runs on {platform} here.")
    return exported
