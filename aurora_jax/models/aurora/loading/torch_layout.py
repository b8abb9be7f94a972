"""The PyTorch package's config and tensors, strictly, in both directions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aurora_jax.config import SWITCHES, AuroraConfig, TextConfig, VisionConfig
from aurora_jax.errors import AuroraError
from aurora_jax.models.aurora.objective import CUTOFFS, PAPER
from aurora_jax.nn import AuroraNetwork
from aurora_jax.weights.names import read_torch, torch_shapes, torch_views
from aurora_jax.weights.tensors import Shape, TensorFile, named_arrays
from aurora_jax.weights.torch_names import aurora_table

_SETTINGS = {
    "token_len": "token_len",
    "width": "hidden_size",
    "mlp_width": "intermediate_size",
    "heads": "num_attention_heads",
    "encoder_layers": "num_enc_layers",
    "decoder_layers": "num_dec_layers",
    "norm": "norm_mode",
    "dropout": "dropout_rate",
    "distilled_tokens": "num_distill",
    "vision_distiller_layers": "num_vision_cross_layers",
    "text_distiller_layers": "num_text_cross_layers",
    "vision_connector_layers": "num_vision_connect_layers",
    "text_connector_layers": "num_text_connect_layers",
    "prototypes": "num_prototypes",
    "retriever_encoder_layers": "num_retriever_enc_layers",
    "retriever_decoder_layers": "num_retriever_dec_layers",
    "flow_blocks": "flow_loss_depth",
    "published_steps": "num_sampling_steps",
}


def read_config(settings: Mapping[str, Any]) -> AuroraConfig:
    """Our config from theirs, which always means the base BERT and ViT."""
    if missing := [name for name in _SETTINGS.values() if name not in settings]:
        raise AuroraError(f"The config lacks {', '.join(missing)}.")
    if settings.get("hidden_act", "silu") != "silu":
        raise AuroraError(f"hidden_act is {settings['hidden_act']!r}; only 'silu' is implemented.")
    return AuroraConfig(**{ours: settings[theirs] for ours, theirs in _SETTINGS.items()})


def write_config(config: AuroraConfig) -> dict[str, Any]:
    """Their config from ours."""
    if (config.vision, config.text) != (VisionConfig(), TextConfig()):
        raise AuroraError(
            "This model has no PyTorch layout: that package always builds bert-base-uncased and "
            "vit-base-patch16-224-in21k, and this model's towers are others."
        )
    for name in SWITCHES:
        if getattr(config, name) != getattr(AuroraConfig(), name):
            raise AuroraError(
                f"This model has no PyTorch layout: that package has no {name}={getattr(config, name)!r}."
            )
    return {
        "model_type": "aurora",
        "architectures": ["AuroraForPrediction"],
        "hidden_act": "silu",
        "threshold_ratio": CUTOFFS,
        "diffusion_batch_mul": PAPER.flow_draws,
        **{theirs: getattr(config, ours) for ours, theirs in _SETTINGS.items()},
    }


def tensor_shapes(network: AuroraNetwork) -> dict[str, Shape]:
    """Every tensor of the network's PyTorch checkpoint, those that no forecast reads included."""
    shapes = torch_shapes(named_arrays(network), aurora_table(network.config.norm))
    width, tower = network.config.width, VisionConfig().width
    for name in list(shapes):
        if name.endswith("running_mean"):
            shapes[name.replace("running_mean", "num_batches_tracked")] = ()
    for modality in ("Vision", "Text"):
        shapes[f"model.{modality}Encoder.model.pooler.dense.weight"] = (tower, tower)
        shapes[f"model.{modality}Encoder.model.pooler.dense.bias"] = (tower,)
        shapes[f"model.{modality}Guider.v_proj.weight"] = (width, width)
        shapes[f"model.{modality}Guider.v_proj.bias"] = (width,)
        shapes[f"model.{modality}Guider.o_proj.weight"] = (width, width)
    return shapes


def read_tensors(abstract: AuroraNetwork, file: TensorFile) -> AuroraNetwork:
    """Fill a network from their checkpoint."""
    file.require(tensor_shapes(abstract))
    return read_torch(abstract, aurora_table(abstract.config.norm), file.read)


def write_tensors(network: AuroraNetwork) -> dict[str, np.ndarray]:
    """Their checkpoint's tensors. Those that we do not keep are zero."""
    shapes = tensor_shapes(network)
    tensors = {name: np.zeros(shape, np.float32 if shape else np.int64) for name, shape in shapes.items()}
    for name, rows, view in torch_views(named_arrays(network), aurora_table(network.config.norm)):
        tensors[name][rows] = view
    return tensors
