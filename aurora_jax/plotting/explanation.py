"""The picture of what lies behind one forecast: the contributions, period image, attention and prototypes."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aurora_jax.forecaster import Explanation
from aurora_jax.plotting.canvas import BLUE, INK, new_figure, plain

SHOWN_PROTOTYPES = 5
SHOWN_CONTRIBUTIONS = 9


def plot_explanation(explanation: Explanation, title: str = "") -> Figure:
    """Draw what the model saw, above what it chose."""
    rows: list = [["contributions"] * 3] * bool(explanation.contributions)
    rows += [["image", "unguided", "guided"], ["prototypes", "weights", "start"]] * bool(explanation.attention.size)
    rows += [["text"] * 3] * (explanation.with_text is not None)
    figure = new_figure(12, 3.75 * len(rows))
    panels = figure.subplot_mosaic(rows)
    if "text" in panels:
        _draw_text(panels["text"], explanation)
    if "contributions" in panels:
        _draw_contributions(panels["contributions"], explanation)
    figure.suptitle(plain(title))
    if "image" not in panels:
        return figure
    if explanation.image is None:
        _say(panels["image"], "The model has no vision tower.")
    else:
        _draw_image(panels["image"], explanation.image, explanation.period)
    _draw_attention(panels["unguided"], panels["guided"], explanation)
    if explanation.prototypes.size:
        _draw_prototypes(panels["prototypes"], panels["weights"], explanation)
        _draw_start(panels["start"], explanation)
    else:
        _say(panels["weights"], "The model has no prototypes: sampling starts from noise alone.")
        panels["prototypes"].set_axis_off()
        panels["start"].set_axis_off()
    return figure


def _label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, loc="left", fontsize=10)
    axes.set(xlabel=x, ylabel=y)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, color=INK, ha="center", transform=axes.transAxes, in_layout=False)
    axes.set_axis_off()


def _draw_contributions(axes: Axes, explanation: Explanation) -> None:
    """Bars that lead from the baseline to the median: what raises it above, and what lowers it below."""
    parts = sorted(explanation.contributions.items(), key=lambda part: -np.abs(part[1]).sum())
    if rest := [own for _, own in parts[SHOWN_CONTRIBUTIONS:]]:
        parts[SHOWN_CONTRIBUTIONS:] = [("all others", np.sum(rest, axis=0))]
    baseline = explanation.median - np.sum([own for _, own in parts], axis=0)
    steps, top, bottom = np.arange(1, len(baseline) + 1), baseline, baseline
    drawn: list[Artist] = []
    for _, own in parts:
        start = np.where(own > 0, top, bottom)
        drawn.append(axes.stairs(start + own, np.r_[0, steps] + 0.5, baseline=start, fill=True, alpha=0.7))
        top, bottom = top + own.clip(min=0), bottom + own.clip(max=0)
    drawn += axes.plot(steps, baseline, color=INK, linestyle="--") + axes.plot(steps, explanation.median, color=INK)
    _label(axes, "What covariates and special days add", "steps ahead", "")
    axes.use_sticky_edges = False
    names = [*(plain(name, 40) for name, _ in parts), "baseline", "median"]
    axes.legend(drawn, names, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))


def _draw_text(axes: Axes, explanation: Explanation) -> None:
    for name, color in ("without_text", INK), ("with_text", BLUE):
        low, median, high = getattr(explanation, name).T
        steps = np.arange(1, len(median) + 1)
        axes.plot(steps, median, color=color, marker=".", label=name.replace("_", " "))
        axes.fill_between(steps, low, high, color=color, alpha=0.15, linewidth=0)
    title = "\n".join(["The median and the 80% interval", *(line[-140:] for line in explanation.readings[:3])])
    _label(axes, plain(title), "steps ahead", "")
    axes.legend(frameon=False)


def _draw_image(axes: Axes, image: np.ndarray, period: int) -> None:
    axes.imshow(image, cmap="gray", aspect="auto")
    _label(axes, f"History, folded at its period of {period} steps", "successive periods", "within a period")
    axes.set(xticks=[], yticks=[])


def _draw_attention(left: Axes, right: Axes, explanation: Explanation) -> None:
    guided, unguided = explanation.attention, explanation.unguided_attention
    same = " (the same)" if np.array_equal(guided, unguided) else ""
    for axes, weights, title in (left, unguided, "Attention, unguided"), (right, guided, f"Attention, guided{same}"):
        image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=max(guided.max(), unguided.max()), aspect="auto")
        _label(axes, title, f"token attended to ({explanation.token_length} steps each)", "token attending")
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    right.figure.colorbar(image, ax=right)


def _draw_prototypes(shapes: Axes, bars: Axes, explanation: Explanation) -> None:
    weights = explanation.prototype_weights
    tokens, bottom = np.arange(1, len(weights) + 1), np.zeros(len(weights))
    steps = np.linspace(0, explanation.token_length, explanation.prototypes.shape[1])
    for rank, index in enumerate(np.argsort(-weights.mean(axis=0))[:SHOWN_PROTOTYPES]):
        shapes.plot(steps, explanation.prototypes[index], color=f"C{rank}", linewidth=1.2)
        bars.bar(tokens, weights[:, index], bottom=bottom, color=f"C{rank}", label=f"no. {index}")
        bottom += weights[:, index]
    _label(shapes, f"The heaviest of {weights.shape[1]:,} prototypes", "step in a token", "")
    _label(bars, "Their weights", "future token", "share of the blend")
    bars.set_ylim(0, 1.3 * bottom.max())
    bars.legend(ncols=3, fontsize=8, frameon=False, loc="upper center")


def _draw_start(axes: Axes, explanation: Explanation) -> None:
    start = explanation.start
    steps = np.linspace(0, len(start) * explanation.token_length, start.size)
    axes.plot(steps, start.ravel(), color=INK, linewidth=1.2)
    _label(axes, "The blend, standardised, where sampling starts", "steps ahead", "deviations from the history's mean")
