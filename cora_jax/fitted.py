"""A fitted adapter of either kind."""

from pathlib import Path

from aurora_jax.weights.tensors import TensorFile
from cora_jax.correlation import fitted as correlation
from cora_jax.covariate import fitted as covariate
from cora_jax.folder import TENSORS, read_description

Fitted = covariate.CovariateFit | correlation.CorrelationFit
_KINDS: list[type[covariate.Description | correlation.Description]] = [covariate.Description, correlation.Description]


def read_folder(folder: str | Path) -> Fitted:
    """Load a folder strictly, without its backbone."""
    folder = Path(folder).expanduser()
    description = read_description(folder, _KINDS)
    if isinstance(description, covariate.Description):
        return covariate.CovariateFit.load(description, TensorFile(folder / TENSORS))
    return correlation.CorrelationFit.load(description, TensorFile(folder / TENSORS))
