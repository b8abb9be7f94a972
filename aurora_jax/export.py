"""A forecaster as StableHLO, by `jax.export`: it runs without tracing the network, on the platforms chosen."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import jax
import numpy as np
from jaxtyping import Array, Float

from aurora_jax.config import AuroraConfig
from aurora_jax.errors import AuroraError
from aurora_jax.files import check_new_folder, check_version, new_folder, read_json, write_json
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import Forecast, History
from aurora_jax.inference.batching import RequestBatch, Shape
from aurora_jax.inference.engine import ACCELERATOR_VALUES, Engine, Program
from aurora_jax.inference.requests import ForecastRequest
from aurora_jax.inference.streaming import Sampler, device_call
from aurora_jax.models.aurora.loading import folder as aurora_folder
from aurora_jax.models.protocol import Model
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
_KEPT = ("context_length", "token_length", "seed", "allow_negative")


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
    if not (
        forecaster.context_length and (forecaster.token_length or season or not isinstance(model.config, AuroraConfig))
    ):
        raise AuroraError("An exported program has one shape, so set context_length and token_length (or season).")
    if not platforms or not set(platforms) <= set(PLATFORMS):
        raise AuroraError(f"platforms must be a list of some of {', '.join(PLATFORMS)}, not {platforms!r}.")
    if season is not None:
        check_count("season", season)
    check_new_folder(folder)

    request = _longest(forecaster, horizon, season)
    shape = _tight_shape(model.shape(request), request)
    batch = RequestBatch([request], shape, forecaster.batch_size or 1)
    prepared = model.prepare(batch.padded, shape)
    functions: dict[str, Any] = {}
    if model.levels:
        functions[_QUANTILES] = model.quantiles
    if "samples" in model.capabilities:
        functions[_SAMPLER] = Sampler(forecaster.num_samples, compute.solver, compute.flow_steps)
    arrays, structure = jax.tree.flatten(model.forecasting_network(portable=True))
    weights = [np.asarray(array).astype(jax.numpy.dtype(compute.dtype)) for array in arrays]

    stored = model.settings()
    settings: dict[str, Any] = {"format": FORMAT, "format_version": FORMAT_VERSION, "horizon": int(horizon)}
    settings |= {"model": stored["model"]} if stored.get("format") == aurora_folder.FORMAT else {"config": stored}
    settings |= {"context_length": int(forecaster.context_length), "token_length": int(request.patch_length)}
    settings |= {"seed": int(forecaster.seed), "allow_negative": bool(forecaster.allow_negative)}
    settings |= {"season": season and int(season), "crc32": {}}
    with new_folder(folder) as draft:
        save_tensors(draft / _WEIGHTS, {str(index): array for index, array in enumerate(weights)})
        for name, chosen in functions.items():
            function, inputs, constant = device_call(model, batch, prepared, chosen, cast(Engine, _ExportedEngine))
            leaves, tree = jax.tree.flatten(inputs)
            flat = functools.partial(_flat, Program(structure, compute.matmul_precision, function, (constant,)), tree)
            shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), (weights, *leaves))
            content = jax.export.export(jax.jit(flat), platforms=tuple(platforms))(*shapes).serialize()
            (draft / name).write_bytes(content)
            settings["crc32"][name] = zlib.crc32(content)
        write_json(draft / _SETTINGS, settings)


class ExportedForecaster:
    """Runs what `export_forecaster` wrote. The folder holds a program, so load only one that you trust.

    Example:
        >>> mean, quantiles = ExportedForecaster("exported").quantiles([History(values)], 24, [0.1, 0.9])
    """

    def __init__(self, folder: str | Path):
        folder = Path(folder).expanduser()
        self.settings = settings = read_json(folder / _SETTINGS, "an exported forecaster")
        if not (first := settings.get("format_version") == 1):
            check_version(folder / _SETTINGS, settings.get("format_version"), FORMAT_VERSION)
        for name in "horizon", *_KEPT:
            if not isinstance(settings.get(name), int):
                raise AuroraError(f"{folder / _SETTINGS} has no valid {name!r}.")
        stored = settings.get("config") or {"format": aurora_folder.FORMAT, "model": settings.get("model")}
        kind = find_model(stored, folder / _SETTINGS)
        config = kind.read_config(stored)
        config = dataclasses.replace(config, text=None) if isinstance(config, AuroraConfig) else config

        # The model's own class prepares the inputs and restores the outputs, around these programs.
        exported = type(kind.__name__, (_FixedModel, kind), {})(SimpleNamespace(config=config), source=str(folder))
        names = [_SAMPLER] * ("samples" in exported.capabilities) + [_QUANTILES] * bool(exported.levels)
        programs = {name: _read_program(folder / name, None if first else settings.get("crc32", {})) for name in names}
        self.exported = programs[names[0]]
        rows, outputs = self.exported.out_avals[0].shape[:2]
        self.num_samples = outputs if _SAMPLER in programs else 1
        self._forecaster = Forecaster(exported, self.num_samples, batch_size=rows, **{k: settings[k] for k in _KEPT})
        request = _longest(self._forecaster, settings["horizon"], settings.get("season"))
        exported.numpy_noise = first
        exported.fixed = _tight_shape(kind.shape(exported, request), request)
        exported.engine = _ExportedEngine(programs, TensorFile(folder / _WEIGHTS), rows)

    def samples(self, histories: Sequence[History], horizon: int) -> Float[np.ndarray, "series samples horizon"]:
        """The same as `Forecaster.samples`, up to the exported horizon."""
        return self._checked(histories, horizon).samples(histories, horizon)

    def quantiles(self, histories: Sequence[History], horizon: int, levels: Sequence[float]) -> Forecast:
        """The same as `Forecaster.quantiles`, up to the exported horizon."""
        return self._checked(histories, horizon).quantiles(histories, horizon, levels)

    def _checked(self, histories: Sequence[History], horizon: int) -> Forecaster:
        check_count("The horizon", horizon, self.settings["horizon"])
        for index, history in enumerate(histories):
            if history.text and history.text.strip():
                raise AuroraError(
                    f"Series {history.name or index!r} has text, which an exported forecaster cannot use."
                )
        return self._forecaster


class _FixedModel(Model):
    """Pads every request to the one exported shape."""

    engine: Any = None
    fixed: Shape
    numpy_noise = False

    def requests(self, history: History, horizon: int, context_length: int, patch_length: int) -> list[ForecastRequest]:
        requests = super().requests(history, horizon, context_length, patch_length)
        for request in requests:
            request.numpy_noise = self.numpy_noise
        return requests

    def roomy_shape(self, request: ForecastRequest) -> Shape:
        return self.fixed

    snug_shape = roomy_shape

    def shape(self, request: ForecastRequest) -> Shape:
        own, name = super().shape(request), request.name or request.series
        if own.variant != self.fixed.variant:
            raise AuroraError(f"Series {name!r} has other channels, covariates or season than the exported program.")
        if min(own.future, request.future) > self.fixed.future:
            raise AuroraError(f"Series {name!r} ends in missing values; with them, the exported horizon is too short.")
        return self.fixed


class _ExportedEngine:
    """Stands in for an `Engine` on one device. A batch of fewer rows than were exported is filled with repeats."""

    devices, capacity = [None], ACCELERATOR_VALUES

    def __init__(self, programs: dict[str, jax.export.Exported], file: TensorFile, rows: int):
        program: Any = next(iter(programs.values()))
        (weights, *_), _ = program.in_tree.unflatten(program.in_avals)
        file.require({str(index): array.shape for index, array in enumerate(weights)})
        self._weights, self._rows = jax.device_put([file.read(str(index)) for index in range(len(weights))]), rows
        self._calls = {name: Jitted(program.call) for name, program in programs.items()}

    @staticmethod
    def split(rows: Any) -> Any:
        return rows

    def run(self, function: Callable[..., Any], inputs: Any, constant: Hashable) -> Any:
        leaves = jax.tree.leaves(inputs)
        call = self._calls[_QUANTILES if isinstance(constant, Shape) else _SAMPLER]
        if (count := len(leaves[0])) == self._rows:
            return call(self._weights, *leaves)
        return np.asarray(call(self._weights, *(np.resize(x, (self._rows, *x.shape[1:])) for x in leaves)))[:count]


def _longest(forecaster: Forecaster, horizon: int, season: int | None) -> ForecastRequest:
    return forecaster.plan([History(np.zeros(forecaster.context_length or 1), season=season)], horizon)[0]


def _tight_shape(shape: Shape, request: ForecastRequest) -> Shape:
    """With one program, rounding up would only cost time. A model may count its future in longer units than patches."""
    return shape._replace(patches=min(shape.patches, request.patches), future=min(shape.future, request.future))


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
