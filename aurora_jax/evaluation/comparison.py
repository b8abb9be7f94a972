"""How much one model's loss differs from another's on the same windows, and how much of that may be chance."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import fft, special

from aurora_jax.metrics import ratio

CONFIDENCE = 0.95

Losses = Float[np.ndarray, " cutoffs"]


def differences(losses: Mapping[str, Losses], overlap: int = 1) -> pd.DataFrame:
    """The `relative_difference` of every `model` from every `reference`."""
    rows = [
        (model, reference, *relative_difference(losses[model], losses[reference], overlap))
        for model, reference in itertools.permutations(losses, 2)
    ]
    return pd.DataFrame(rows, columns=["model", "reference", "difference", "low", "high"])


def relative_difference(losses: Losses, reference: Losses, overlap: int = 1) -> tuple[float, float, float]:
    """By what share the total loss exceeds the reference's, and the ends of a confidence interval for that share.

    This is a Diebold-Mariano test of the paired losses, which are in time order. Windows that share steps err together,
    so the variance is estimated only from variation that is slower than `overlap` windows: the first terms of a cosine
    series (Lazarus et al. 2018). With an `overlap` of 1, it is the paired t-test.
    """
    count, total = len(losses), reference.sum()
    factor = float(ratio(losses.sum(), total))
    terms = (count - 1) // (2 * overlap - 1)
    if not terms:
        return factor - 1, np.nan, np.nan
    variance = np.mean(fft.dct(losses - factor * reference, norm="ortho")[1 : 1 + terms] ** 2)
    margin = special.stdtrit(terms, (1 + CONFIDENCE) / 2) * float(ratio(np.sqrt(count * variance), total))
    return factor - 1, np.maximum(factor - margin, 0) - 1, factor + margin - 1
