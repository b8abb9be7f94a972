"""Write docs/api.md from the code's docstrings: python tests/manual/api_page.py"""

import functools
import inspect
import pkgutil
import re
import textwrap
import types
from pathlib import Path

import aurora_jax
from aurora_jax.forecaster import Stages

PAGE = Path(__file__).parents[2] / "docs/api.md"
INTRODUCTION = """# API reference

`help()` describes every parameter; `aurora-jax --help` and `cora-jax --help` list the commands. What is not listed here
or shown in the other pages may change in any release.

<!-- Written by tests/manual/api_page.py. Edit the code or that script, and run it. -->"""
SECTIONS = {
    "[Forecasting](forecasting.md)": {"aurora_jax": "AuroraPipeline load_model Aurora AuroraError plot_forecast"},
    "[Your own model](models.md)": {"aurora_jax": "Model register_model"},
    "[Flax](flax.md)": {"aurora_jax": "make_batch loss sample_paths"},
    "[Adapters](adapters.md) and [correlations](correlation.md)": {
        "cora_jax": "CoraPipeline AdapterConfig CorrelationConfig FitConfig EncoderConfig load_backbone",
        "cora_jax.backbones": "Backbone Encoding",
    },
    "[Tables](tables.md)": {"aurora_jax.tables": "read_table to_series SeriesTable"},
    "[Backtests](evaluation.md)": {"aurora_jax.evaluation": "backtest Backtest evaluate plan"},
    "Pictures": {
        "aurora_jax.plotting.explanation": "plot_explanation",
        "aurora_jax.plotting.backtest": "plot_backtest",
        "aurora_jax.plotting.ablation": "plot_ablation",
    },
    "[Serving](serving.md)": {
        "aurora_jax.serving": "ForecastQueue ServingLimits",
        "aurora_jax.history": "History Forecast",
        "aurora_jax.forecaster": "Forecaster",
        "aurora_jax.hosts": "AcrossHosts",
        "aurora_jax.export": "export_forecaster ExportedForecaster",
    },
    "[Training](training.md)": {
        "aurora_jax": "AuroraConfig",
        "aurora_jax.training.recipe": "read_recipe",
        "aurora_jax.training.pretrain": "pretrain load_latest",
        "aurora_jax.training.data": "write_corpus Source",
        "aurora_jax.training.loop": "train Task",
    },
    "[Ablations](ablations.md)": {
        "aurora_jax.training.data": "register_windows",
        "aurora_jax.ablation": "ablate summarise read_variants",
        "aurora_jax.nn": "register_fusion Fusion",
    },
}
INTERNAL = {
    "Aurora": {"require_text", "forecasting_network"},
    "AuroraConfig": {"image_size"},
    "History": {"label"},
    "Forecaster": {"plan", "run"},
    "ExportedForecaster": {"run"},
    "SeriesTable": {"labels", "locate", "results", "texts", "timestamps"},
}
UNCALLED = {"Backbone", "Backtest", "CoraPipeline", "Encoding", "Forecast", "Fusion", "Model", "SeriesTable"}
"""Classes that users receive or subclass, and do not call."""


def names():
    return [f"{at}.{name}" for part in SECTIONS.values() for at, listed in part.items() for name in listed.split()]


def signature(thing):
    """The first two parameters, and all that are required."""
    if not callable(thing) or thing.__name__ in UNCALLED or thing.__name__.endswith(("Config", "Error")):
        return ""
    parameters = [one for name, one in inspect.signature(thing).parameters.items() if name != "self"]
    leading = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    required = sum(one.default is one.empty for one in leading)
    words = [one.name if one.default is one.empty else f"{one.name}={one.default!r}" for one in leading]
    words = words[: max(required, 2)]
    words += [f"{one.name}=..." for one in parameters if one.kind == one.KEYWORD_ONLY and one.default is one.empty]
    return f"({', '.join(words + ['...'] * (len(words) < len(parameters)))})"


def item(name, thing, end="", indent=""):
    first = re.split(r"(?<=\.)\s+(?=[A-Z`])|\n\n", thing.__doc__)[0]
    text = " ".join(f"`{name}{signature(thing)}`: {first} {end}".split())
    indents = {"initial_indent": f"{indent}- ", "subsequent_indent": f"{indent}  "}
    return textwrap.fill(text, 120, break_on_hyphens=False, break_long_words=False, **indents)


def entry(path):
    thing, name = pkgutil.resolve_name(path), path.rpartition(".")[2]
    kinds = property | functools.cached_property | classmethod | types.FunctionType
    bases = [
        base for base in getattr(thing, "__mro__", ())[::-1] if base in (thing, Stages) and base is not aurora_jax.Model
    ]
    members = {key: one for base in bases for key, one in vars(base).items()}.items()
    shown = [key for key, one in members if isinstance(one, kinds) and one.__doc__ and key[0] != "_"]
    methods = {f".{key}": getattr(thing, key) for key in shown if key not in INTERNAL.get(name, ())}
    if name.endswith("Pipeline"):
        return "\n".join([item(path, thing), *(item(*method, indent="  ") for method in methods.items())])
    return item(path, thing, ", ".join(f"`{key}`" for key in methods))


def page():
    parts = [INTRODUCTION]
    for title, modules in SECTIONS.items():
        paths = [f"{module}.{name}" for module, listed in modules.items() for name in listed.split()]
        parts += [f"## {title}", "\n".join(map(entry, paths))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
