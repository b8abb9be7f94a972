"""The tables and the plot of docs/performance.md, from the figures that speed.py gathers."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pages import markdown, rewrite_page
from speed_cases import GROWTH, WORKLOADS

from aurora_jax.files import atomic_path

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"

Results = Mapping[str, Mapping[str, Any]]

# Each contender's title, the pattern of its figures' names, and its colour.
REFERENCE = "aurora-model 0.2.0", "reference/{}", "#999999"
CONTENDERS = [
    REFERENCE,
    ("aurora-model, `torch.compile`", "compiled/{}", "#555555"),
    ("aurora-jax, `as_published`", "ours/{} published", "#8fbbe0"),
    ("aurora-jax", "ours/{}", "#1f6fb4"),
    ("aurora-jax, bfloat16", "bfloat16/{}", "#0b3a63"),
]


def rewrite(page: Path, device: str, fresh: Results) -> str:
    """Store the figures beside the page, replace this kind of device's tables and plot, and return the tables."""
    store = page.with_suffix(".json")
    stored = json.loads(store.read_text()) if store.exists() else {}
    results = stored[device] = stored.get(device, {}) | dict(fresh)
    with atomic_path(store) as draft:
        draft.write_text(json.dumps(stored, indent=1) + "\n")

    picture = page.with_name(f"performance-{device}.png")
    sections = {
        "Warm forecasts at full size": forecasts(results) + f"\n\n![Seconds for each call]({picture.name})",
        "Start-up and memory": start_up(results),
        "Growth": growth(results),
        "A training step": training(results),
        "`mini`": mini(results),
    }
    measured = [f"### {title}\n\n{text}" for title, text in sections.items() if text.startswith("|")]
    text = "\n\n".join([hardware(results), *measured])
    if forecasts(results):
        plot(results, picture)
    rewrite_page(page, {device: text})
    return text


def hardware(results: Results) -> str:
    """Where the figures come from."""
    host, jax, torch = results["host"], results.get("jax"), results.get("reference")
    parts = [f"{host['processor']}, {host['cores']} core{'s' * (host['cores'] != 1)}"]
    parts += [f"JAX {jax['version']} on {jax['device']}"] if jax else []
    parts += [f"PyTorch {torch['version']} on {torch['device']}, threads: {torch['threads']}"] if torch else []
    return "; ".join(parts) + "."


def forecasts(results: Results) -> str:
    """Each contender's time on each workload, its multiple of the reference's speed, and its share of the peak."""
    rows, peak = [], results.get("ours/peak")
    for name in "ABCD":
        for title, pattern, _ in CONTENDERS:
            if found := results.get(pattern.format(name)):
                share = ""
                if peak and pattern.startswith("ours"):
                    share = f"{found['operations'] / found['warm'] / (peak['operations'] / peak['warm']):.0%}"
                rows.append([name, title, f"{found['warm']:.3g}", _multiple(results, name, found), share])
    note = f"\n\nThe matrix peak is {peak['operations'] / peak['warm'] / 1e9:,.0f} GFLOP/s." if peak else ""
    return markdown(["Workload", "Run by", "Seconds", "Speed", "Share of matrix peak"], rows, 2) + note


def start_up(results: Results) -> str:
    """From a new process to workload A's first result, and the most memory held by the end of A and of C."""
    rows = []
    for title, label in (
        (REFERENCE[0], "reference"),
        ("aurora-jax", "ours"),
        ("aurora-jax, compilation cached", "cached"),
    ):
        if first := results.get(f"{label}/A"):
            peaks = [results.get(f"{label}/{name}") for name in "AC"]
            rows.append(
                [title, f"{first['ready']:.1f}", f"{first['first']:.1f}", *(_gigabytes(peak) for peak in peaks)]
            )
    return markdown(
        ["Run by", "Start to first result, s", "Of it the call, s", "Peak after A, GB", "After C, GB"], rows
    )


def growth(results: Results) -> str:
    """The time of workload A made ten times larger in one way, as a multiple of A's."""
    rows = []
    for title, pattern, _ in CONTENDERS:
        base, *grown = (results.get(pattern.format(name)) for name in ("A", *GROWTH))
        if base and all(grown):
            rows.append([title, *(f"{one['warm']:.3g} s ({one['warm'] / base['warm']:.1f}x)" for one in grown)])
    return markdown(["Run by", *(f"10x the {name}" for name in GROWTH)], rows)


def training(results: Results) -> str:
    """One step of each."""
    found = {title: results.get(pattern.format("training")) for title, pattern, _ in CONTENDERS}
    rows = [
        [title, f"{one['warm']:.3g}", _multiple(results, "training", one), f"{one['first']:.1f}"]
        for title, one in found.items()
        if one
    ]
    return markdown(["Run by", "Seconds", "Speed", "First step, s"], rows)


def mini(results: Results) -> str:
    """Throughput beside Chronos-Bolt's, and the command's time."""
    found = {"`mini`": results.get("mini/mini"), "Chronos-Bolt tiny": results.get("chronos/mini")}
    rows = [
        [title, f"{WORKLOADS['mini'].series / one['warm']:,.0f}", f"{one['ready']:.1f}", _gigabytes(one)]
        for title, one in found.items()
        if one
    ]
    text = markdown(["Model", "Series a second", "Start to first result, s", "Peak, GB"], rows)
    if command := results.get("command"):
        text += (
            f"\n\n`aurora-jax forecast` with a plot takes {command['first']:.1f} s the first time and "
            f"{command['warm']:.1f} s after that."
        )
    return text


def plot(results: Results, path: Path) -> None:
    """A panel of bars for each workload."""
    from aurora_jax.plotting.canvas import new_figure, save_figure

    names = [name for name in "ABCD" if f"ours/{name}" in results]
    shown = [contender for contender in CONTENDERS if contender[1].format("A") in results]
    figure = new_figure(1.6 + 2.9 * len(names), 1.1 + 0.4 * len(shown))
    for name, axes in zip(names, figure.subplots(1, len(names), sharey=True, squeeze=False)[0], strict=True):
        for row, (_, pattern, colour) in enumerate(shown):
            if found := results.get(pattern.format(name)):
                label = f"{found['warm']:.3g} s" + f"  {_multiple(results, name, found)}" * (pattern != REFERENCE[1])
                axes.bar_label(axes.barh(row, found["warm"], color=colour), [label], padding=3, fontsize=9)
        work = WORKLOADS[name]
        axes.set_title(
            f"{name}: {work.series} series{', text' * work.text}, horizon {work.horizon}", loc="left", size=10
        )
        axes.set_yticks(range(len(shown)), [title.replace("`", "") for title, _, _ in shown])
        axes.set(xlabel="seconds (shorter is better)", ylim=(len(shown) - 0.4, -0.6), xmargin=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    save_figure(figure, path)


def _multiple(results: Results, name: str, found: Mapping[str, Any]) -> str:
    reference = results.get(f"reference/{name}")
    return f"{reference['warm'] / found['warm']:.2f}x" if reference else ""


def _gigabytes(found: Mapping[str, Any] | None) -> str:
    return f"{found['peak_bytes'] / 1e9:.2f}" if found else ""
