"""Aurora's network as Flax NNX modules: one file for each box of the paper's figure."""

from aurora_jax.nn.fusion import Blend, Context, Fusion, register_fusion
from aurora_jax.nn.layers import Mode
from aurora_jax.nn.modalities import Text
from aurora_jax.nn.model import AuroraNetwork, Inputs, trainable

__all__ = ["AuroraNetwork", "Blend", "Context", "Fusion", "Inputs", "Mode", "Text", "register_fusion", "trainable"]
