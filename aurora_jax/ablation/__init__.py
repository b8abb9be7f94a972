"""Ablations: one recipe, trained in several variants with several seeds, and scored on the same windows."""

from aurora_jax.ablation.study import ablate
from aurora_jax.ablation.summary import summarise
from aurora_jax.ablation.variants import read_variants

__all__ = ["ablate", "read_variants", "summarise"]
