"""CoRA: small adapters that let a frozen forecaster use covariates, or forecast many channels jointly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cora_jax.backbones import load_backbone
    from cora_jax.pipeline import CoraPipeline
    from cora_jax.settings import AdapterConfig, CorrelationConfig, EncoderConfig, FitConfig

__all__ = ["AdapterConfig", "CoraPipeline", "CorrelationConfig", "EncoderConfig", "FitConfig", "load_backbone"]

# Imported on first use, so that the command's help need not wait for JAX.
_MODULES = {
    "AdapterConfig": "settings",
    "CoraPipeline": "pipeline",
    "CorrelationConfig": "settings",
    "EncoderConfig": "settings",
    "FitConfig": "settings",
    "load_backbone": "backbones",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
