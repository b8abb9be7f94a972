"""The `cora-jax` command."""

import sys
from collections.abc import Sequence

from aurora_jax.cli import dispatch

COMMANDS = {
    "fit": ("cora_jax.cli.fit", "Fit an adapter to a table with covariates, or with related channels."),
    "forecast": ("cora_jax.cli.forecast", "Forecast a table with an adapter."),
    "backtest": ("cora_jax.cli.backtest", "Score an adapter beside its backbone."),
    "explain": ("cora_jax.cli.explain", "Show which covariates or correlations an adapter relies on."),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `cora-jax` and return its exit status."""
    return dispatch("cora-jax", COMMANDS, sys.argv[1:] if arguments is None else arguments)
