"""Which class reads which model folder, and `load_model`."""

import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from aurora_jax import sampling
from aurora_jax.errors import AuroraError, strict_keywords
from aurora_jax.files import read_json
from aurora_jax.inference.engine import Compute, Dtype, Precision
from aurora_jax.models.aurora.model import Aurora
from aurora_jax.models.average import FORMAT as AVERAGE
from aurora_jax.models.average import MAX_MEMBERS, SEPARATOR, Average
from aurora_jax.models.foreign import ForeignModel
from aurora_jax.models.protocol import Model
from aurora_jax.weights.peft import LoraFolder
from aurora_jax.weights.sources import CONFIG, LORA_CONFIG, locate

Kind = TypeVar("Kind", bound=type[Model])

# By the "format", the "model_type" or an entry of "architectures" in config.json: the class, and a source to suggest.
_MODELS: dict[str, tuple[type[Model] | str, str]] = {
    "aurora-jax": (Aurora, "mini-2"),
    "aurora": (Aurora, "DecisionIntelligence/Aurora"),
    "ChronosBoltModelForForecasting": ("aurora_jax.models.bolt.model:ChronosBolt", "amazon/chronos-bolt-tiny"),
    "Chronos2Model": ("aurora_jax.models.chronos2.model:Chronos2", "amazon/chronos-2"),
    "timesfm": ("aurora_jax.models.timesfm.model:TimesFm", "google/timesfm-2.5-200m-pytorch"),
    "flowstate": ("aurora_jax.models.flowstate.model:FlowState", "ibm-granite/granite-timeseries-flowstate-r1"),
    "sundial": ("aurora_jax.models.sundial.model:Sundial", "thuml/sundial-base-128m"),
}
_USES = {"covariates": "embed covariates", "samples": "draw sample paths"}


def register_model(name: str) -> Callable[[Kind], Kind]:
    """A class decorator by which `load_model` reads folders whose `config.json` has this `model_type`.

    Example:
        >>> @register_model("my-model")
        ... class MyModel(Model): ...
    """

    def register(kind: Kind) -> Kind:
        if not (isinstance(name, str) and isinstance(kind, type) and issubclass(kind, Model)):
            raise AuroraError("Write @register_model(NAME) above a subclass of aurora_jax.Model.")
        _MODELS[name] = kind, name
        return kind

    return register


@strict_keywords
def load_model(
    source: str | Path | Sequence[str | Path] = "DecisionIntelligence/Aurora",
    *,
    revision: str | None = None,
    dtype: Dtype = "float32",
    precision: Precision | None = None,
    flow_steps: int = sampling.FLOW_STEPS,
    devices: Sequence[Any] | None = None,
    solver: sampling.SolverName = "predictor_corrector",
) -> Any:
    """Load a model without a pipeline. `source` is a Hub id, a folder, or the shipped `"mini-2"` or `"mini"`.

    The result is an `Aurora` or another `Model`, as its `config.json` says. A LoRA folder from Chronos's `fit` gives
    its base model with the adapter merged in. `revision` is a branch, tag or commit on the Hub. The other arguments
    say how forecasts are worked out; `Compute` describes them.

    A list of sources, or one string that joins them with "+", gives their `Average`.

    Example:
        >>> samples = load_model("mini-2").generate([[1.0, 2.0, 3.0, 4.0]], max_output_length=8)
    """
    compute, sources = Compute(dtype, precision, flow_steps, devices, solver), _sources(source)
    if revision and len(sources) > 1:
        raise AuroraError("A revision belongs to one model. Save that model to a folder, and average the folder.")
    models = [_load(one, revision, compute) for one in sources]
    return Average(models) if len(models) > 1 else models[0]


def _sources(source: Any) -> Sequence[str | Path]:
    if isinstance(source, str) and not Path(source).expanduser().exists():
        if not all(names := source.split(SEPARATOR)):
            raise AuroraError(f"{source!r} has an empty name. Write an average as mini-2+mini, with no spaces.")
        source = names
    sources = source if isinstance(source, list | tuple) else [source]
    if not 1 <= len(sources) <= MAX_MEMBERS:
        raise AuroraError(f"An average takes from 1 to {MAX_MEMBERS} models, not {len(sources)}.")
    return sources


def _load(source: str | Path, revision: str | None, compute: Compute) -> Model:
    folder = locate(source, revision, lambda folder: _adapter(folder) or _identify(folder))
    if adapter := _adapter(folder):
        try:
            folder = locate(adapter.base, adapter.revision, _identify)
        except AuroraError as error:
            raise AuroraError(f"{source} is a LoRA adapter, and its base model cannot be loaded. {error}") from error
    kind, settings = _identify(folder)
    model = kind.load(folder, settings, f"{source}@{revision}" if revision else str(source), compute)
    if adapter:
        if not isinstance(model, ForeignModel):
            raise AuroraError(f"{source} is a LoRA adapter of {adapter.base!r}, for which none can be read.")
        model.add_lora(adapter)
    return model


def _adapter(folder: Path) -> LoraFolder | None:
    return LoraFolder(folder) if (folder / LORA_CONFIG).exists() else None


def _identify(folder: Path) -> tuple[type[Model], dict[str, Any]]:
    """The class that reads a folder, and the settings, which that class has accepted."""
    settings = read_json(folder / CONFIG, "a model folder")
    kind = find_model(settings, folder / CONFIG)
    kind._checked_config(folder, settings)
    return kind, settings


def find_model(settings: dict[str, Any], path: Path) -> type[Model]:
    """The class for the settings that `path` holds. Nothing that the file names is imported."""
    if settings.get("format") == AVERAGE:
        return Average
    listed = settings.get("architectures")
    for name in (settings.get("format"), *(listed if isinstance(listed, list) else ()), settings.get("model_type")):
        if isinstance(name, str) and name in _MODELS:
            return _resolve(_MODELS[name][0])
    raise AuroraError(
        f"{path} does not describe an Aurora model, or any other that this package reads, such as "
        f"{', '.join(source for _, source in _MODELS.values())}. For your own, first import the module that "
        "registers it."
    )


def require(model: Model, capability: Literal["covariates", "samples"]) -> None:
    """Refuse what a model cannot do, and name the models that can."""
    if capability not in model.capabilities:
        able = ", ".join(source for kind, source in _MODELS.values() if capability in _resolve(kind).capabilities)
        others = f" These can: {able}." if able else ""
        advice = " For its quantiles, call predict_quantiles or predict_df." if capability == "samples" else ""
        raise AuroraError(f"The model {model.source!r} cannot {_USES[capability]}.{others}{advice}")


def require_aurora(model: Model, purpose: str) -> Aurora:
    """The model, unless it is another maker's."""
    if not isinstance(model, Aurora):
        raise AuroraError(f"{purpose} needs an Aurora model, such as mini-2, and {model.source!r} is not one.")
    return model


def load_aurora(source: str | Path, purpose: str) -> Aurora:
    """`load_model`, for a purpose that only an Aurora model serves."""
    return require_aurora(load_model(source), purpose)


def _resolve(kind: type[Model] | str) -> type[Model]:
    return pkgutil.resolve_name(kind) if isinstance(kind, str) else kind
