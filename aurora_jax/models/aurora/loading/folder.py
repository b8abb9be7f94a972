"""The model folder: `config.json`, `model.safetensors` and, if the model keeps a text tower, its tokenizer."""

import shutil
from pathlib import Path
from typing import Any

from aurora_jax.config import AuroraConfig
from aurora_jax.errors import AuroraError
from aurora_jax.files import new_folder, read_json, write_json
from aurora_jax.models.aurora.loading import torch_layout
from aurora_jax.nn import AuroraNetwork
from aurora_jax.weights.sources import CONFIG, WEIGHTS
from aurora_jax.weights.tensors import TensorFile, abstract, named_arrays, save_tensors

FORMAT = "aurora-jax"
FORMAT_VERSION = 1
TOWER = "text_tower"
MAX_LAYERS = 512
MAX_PUBLISHED_STEPS = 1000


def abstract_network(config: AuroraConfig) -> AuroraNetwork:
    """A network that holds shapes in place of arrays."""
    return abstract(lambda rngs: AuroraNetwork(config, rngs))


def read_config(settings: dict[str, Any]) -> AuroraConfig:
    """The config in a `config.json` of our layout or the PyTorch package's."""
    if settings.get("format") != FORMAT:
        config = torch_layout.read_config(settings)
    elif isinstance(settings.get("model"), dict):
        config = AuroraConfig.from_dict(settings["model"])
    else:
        raise AuroraError("The settings have no table 'model'.")
    _check_size(config)
    return config


def read_network(config: AuroraConfig, folder: Path) -> AuroraNetwork:
    """Load the weights of a folder in our layout or the PyTorch package's."""
    shapes, file = abstract_network(config), TensorFile(folder / WEIGHTS)
    ours = read_json(folder / CONFIG, "a model folder").get("format") == FORMAT
    return file.module(shapes) if ours else torch_layout.read_tensors(shapes, file)


def write_config(config: AuroraConfig) -> dict[str, Any]:
    """What `config.json` holds in our layout."""
    return {"format": FORMAT, "format_version": FORMAT_VERSION, "model": config.to_dict()}


def write_folder(
    network: AuroraNetwork, folder: str | Path, layout: str, extras: dict[str, Any], copies: dict[str, Path]
) -> None:
    """Write a new folder, whole or not at all, with `copies` of other files under the names given.

    `extras` are further settings, which the PyTorch package ignores.
    """
    if layout not in ("jax", "torch"):
        raise AuroraError(f"layout must be 'jax' or 'torch', not {layout!r}.")
    if layout == "torch":
        settings, tensors = torch_layout.write_config(network.config), torch_layout.write_tensors(network)
    else:
        settings, tensors = write_config(network.config), named_arrays(network)
    with new_folder(folder) as draft:
        write_json(draft / CONFIG, settings | {name: part for name, part in extras.items() if part})
        save_tensors(draft / WEIGHTS, tensors, {"format": "pt"} if layout == "torch" else None)
        for name, file in copies.items():
            (draft / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(file, draft / name)


def _check_size(config: AuroraConfig) -> None:
    """Layers are built before the weights are compared with them, and no tensor bounds the steps."""
    parts = [vars(part) for part in (config, config.vision, config.text) if part]
    layers = sum(value for part in parts for name, value in part.items() if name.endswith(("layers", "blocks")))
    check = (layers, MAX_LAYERS, "layers"), (config.published_steps, MAX_PUBLISHED_STEPS, "sampling steps")
    for count, limit, what in check:
        if count > limit:
            raise AuroraError(f"the model has {count:,} {what}; the limit is {limit:,}.")
