"""From each run's scores to one row for each variant, and whether its difference from the baseline is noise."""

import numpy as np
import pandas as pd
from scipy import stats

from aurora_jax.ablation.variants import BASELINE

CONFIDENCE = 0.95
SCORES = ("crps", "crps_missing_text", "crps_shuffled_text", "coverage")


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Compare each variant with the baseline. Each score gets its mean and standard deviation over seeds.

    `change` is the CRPS against the baseline's, in percent, and `change_low` and `change_high` its 95% interval:
    Student's, on the differences between runs of one seed, since those saw the same windows. A variant has "no effect"
    if each seed gives the baseline's very score, which means that nothing reads its setting.
    """
    diverged = ~np.isfinite(scores.crps).groupby(scores.variant).all()
    scores = scores.replace(np.inf, np.nan)
    groups = scores.groupby("variant", sort=False)
    table = groups.agg(parameters=("parameters", "first"), seeds=("seed", "size"))
    for name in SCORES:
        table[name], table[f"{name}_sd"] = groups[name].mean().mask(diverged), groups[name].std().mask(diverged)

    crps = scores.pivot(index="seed", columns="variant", values="crps")[table.index]
    changes = 100 * crps.sub(crps[BASELINE], axis=0) / table.crps[BASELINE]
    changes.loc[:, table.crps.isna()] = np.nan
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, changes.count() - 1) * changes.sem()
    table["change"] = changes.mean()
    table["change_low"], table["change_high"] = table.change - margin, table.change + margin
    verdicts = {
        "": table.index == BASELINE,
        "diverged": table.crps.isna(),
        "baseline diverged": table.change.isna(),
        "no effect": (changes == 0).all(),
        "needs more seeds": margin.isna(),
        "worse": table.change_low > 0,
        "better": table.change_high < 0,
    }
    table["verdict"] = np.select(list(verdicts.values()), list(verdicts), "within noise")
    return table.reset_index()


def as_markdown(summary: pd.DataFrame) -> str:
    """The summary as a table that also reads well in a terminal."""

    def spread(row: pd.Series, name: str) -> str:
        return f"{row[name]:.3f}" + (f" ± {row[f'{name}_sd']:.3f}" if row.seeds > 1 else "")

    def change(row: pd.Series) -> str:
        interval = f" ({row.change_low:+.1f} to {row.change_high:+.1f})" if row.seeds > 1 else ""
        return "" if row.variant == BASELINE else f"{row.change:+.1f}{interval}"

    header = "Variant", "Parameters", "CRPS", "Change, %", "Verdict", "Text missing", "Text shuffled", "80% covers"
    rows = [
        (
            "".join(f"\\{c}" if c in "\\`*_[]<>|&" else c for c in " ".join(row.variant.split())),
            f"{row.parameters:,}",
            spread(row, "crps"),
            change(row),
            row.verdict,
            spread(row, "crps_missing_text"),
            spread(row, "crps_shuffled_text"),
            f"{row.coverage:.0%}",
        )
        for _, row in summary.iterrows()
    ]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = header, ["-" * width for width in widths], *rows
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
