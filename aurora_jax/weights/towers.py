"""BERT and ViT with their weights from the Hub."""

import re

from aurora_jax.config import TextConfig, VisionConfig
from aurora_jax.nn import AuroraNetwork
from aurora_jax.nn.bert import Bert
from aurora_jax.nn.vit import Vit
from aurora_jax.weights.names import Table, read_torch, torch_shapes
from aurora_jax.weights.sources import WEIGHT_FILES, WEIGHTS, fetch
from aurora_jax.weights.tensors import Module, TensorFile, abstract, named_arrays
from aurora_jax.weights.torch_names import BERT, VIT


def load_bert(config: TextConfig) -> Bert:
    """The text tower that `config` names."""
    return _load(abstract(lambda rngs: Bert(config, rngs)), config.source, BERT)


def load_vit(config: VisionConfig) -> Vit:
    """The vision tower that `config` names."""
    assert config.source is not None
    return _load(abstract(lambda rngs: Vit(config, rngs)), config.source, VIT)


def fill_towers(network: AuroraNetwork) -> None:
    """Give a new network the frozen towers that its config names."""
    config = network.config
    if config.vision and config.vision.source:
        network.vit = load_vit(config.vision)
    if config.text and config.text.stored:
        network.bert = load_bert(config.text)


def _load(shapes: Module, source: str, table: Table) -> Module:
    file = TensorFile(fetch(source, *WEIGHT_FILES, advice="It is one of this model's frozen towers.") / WEIGHTS)
    stored = {_plain(name): name for name in file.shapes}
    wanted = torch_shapes(named_arrays(shapes), table)
    # A tower's checkpoint also holds the heads that it was trained with.
    file.require({stored.get(name, name): shape for name, shape in wanted.items()}, others=True)
    return read_torch(shapes, table, lambda name: file.read(stored[name]))


def _plain(name: str) -> str:
    """Checkpoints saved with a head prefix their names, and the original BERT's norms have TensorFlow's."""
    return re.sub(r"^(bert|vit)\.", "", name).replace(".gamma", ".weight").replace(".beta", ".bias")
