"""Contexts as the network's padded arrays, for forecasting and training alike."""

from collections.abc import Sequence

from aurora_jax.config import AuroraConfig
from aurora_jax.models.aurora.preprocessing.robust import RobustBatch, fit_patch_length
from aurora_jax.models.aurora.preprocessing.standard import Series, StandardBatch


def collate(
    contexts: Series,
    lengths: Sequence[int],
    patches: int,
    config: AuroraConfig,
    *,
    exact: bool = False,
    training: bool = False,
) -> StandardBatch | RobustBatch:
    """Scale, cut and pad the latest `patches` patches of each context, with its own patch length.

    The result has the network's `inputs`, each row's `loc` and `scale`, and the `targets` of given futures.
    `StandardBatch` describes `exact`, and `RobustBatch` `training`.
    """
    if config.head == "quantiles":
        return RobustBatch(contexts, [fit_patch_length(one, config) for one in lengths], patches, config, training)
    return StandardBatch(contexts, lengths, patches, config, exact=exact)
