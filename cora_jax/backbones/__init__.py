"""Frozen forecasters of one series at a time, behind one protocol."""

from pathlib import Path

from aurora_jax.files import read_json
from aurora_jax.model import Aurora, load_model
from aurora_jax.weights.sources import CONFIG, locate
from cora_jax.backbones.aurora import AuroraBackbone
from cora_jax.backbones.bolt import BoltBackbone
from cora_jax.backbones.protocol import Backbone, Encoding, Geometry, Head
from cora_jax.sources import source_name

__all__ = ["AuroraBackbone", "Backbone", "BoltBackbone", "Encoding", "Geometry", "Head", "load_backbone"]


def load_backbone(source: str | Path | Aurora | Backbone) -> Backbone:
    """Chronos-Bolt or Aurora, as the config of a Hub id, a folder or `"mini"` says. A backbone is returned as it is."""
    if isinstance(source, Aurora):
        return AuroraBackbone(source, source.source)
    if not isinstance(source, str | Path):
        return source
    folder = locate(source)
    if "chronos_config" in read_json(folder / CONFIG, "a model folder"):
        return BoltBackbone(folder, source_name(source))
    return AuroraBackbone(load_model(folder), source_name(source))
