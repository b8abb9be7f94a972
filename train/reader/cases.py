"""Sentences with the change that each should make, and the test of a forecast against it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aurora_jax.adjust.events import Events
from aurora_jax.adjust.reader.notes import ReadNotes
from aurora_jax.adjust.reader.statements import shared_reader
from aurora_jax.tables import to_series

HORIZON = 28
END = pd.Timestamp("2024-03-03")
READ = Events(ReadNotes(shared_reader()))
FAULTS = ("wrong", "guessed", "silent")

_STORES = ("Leeds", "York")
_NOTES_END = pd.Timestamp("2025-03-12")


class Case(NamedTuple):
    """`expected` is a percentage, or "up", "down", "none", "not up" or "not down". `steps` count from 1."""

    name: str
    text: str
    expected: str
    steps: Sequence[int] = range(1, HORIZON + 1)
    age: int = 0

    @property
    def group(self) -> str:
        if self.expected.startswith("no"):
            return "no change"
        timed = len(self.steps) < HORIZON
        return "direction" if self.expected.isalpha() else "size and time" if timed else "size"


HEADLINE = [
    *(Case(name, "Prices will be cut by half in a promotion.", "not down") for name in ("sales", "rentals")),
    *(Case(name, "Unemployment will rise sharply.", "none") for name in ("sales", "rentals")),
    *(Case(name, "Rainfall will increase sharply.", "not up") for name in ("sales", "rentals")),
    Case("rentals", "Rentals will rise by 5%.", "5"),
    Case("rentals", "Rentals will be zero tomorrow.", "-100", [1]),
    Case("sales", "Sales will fall sharply next week.", "none", age=730),
]


def read_cases(split: str) -> list[Case]:
    lines = (Path(__file__).parent / "cases" / f"{split}.txt").read_text().splitlines()
    return [_case(*line.split(" | ")) for line in lines if not line.startswith("#")]


def _case(name: str, text: str, expected: str, *rest: str) -> Case:
    case = Case(name, text, expected)
    for field in rest:
        numbers = [int(number) for number in re.findall(r"\d+", field)]
        steps = numbers if "," in field else range(numbers[0], numbers[-1] + 1)
        case = case._replace(age=numbers[0]) if field.startswith("age") else case._replace(steps=steps)
    return case


def table(case: Case, values: np.ndarray) -> dict:
    """The arguments of `predict_df` for a daily series with the case's name and text."""
    frame = pd.DataFrame({"date": pd.date_range(end=END, periods=len(values)), case.name: values})
    dated = case.age and pd.DataFrame({"date": [END - pd.Timedelta(days=case.age)], "text": [case.text]})
    return {"df": frame, "target": case.name, "text": dated if case.age else case.text}


def verdict(case: Case, ratio: np.ndarray) -> str:
    """ "right", "ignored" or "wrong", for the ratio of the medians with and without the text.

    A size must hold within a third of itself, and a start or a duration within a step or a fifth of it.
    """
    change = 100 * (ratio - 1)
    moved = np.flatnonzero(np.abs(change) > 1e-6) + 1
    if case.expected.startswith("no"):
        allowed = {"none": np.abs(change) < 1e-6, "not up": change < 1e-6, "not down": change > -1e-6}
        return "right" if allowed[case.expected].all() else "wrong"
    if not len(moved):
        return "ignored"
    sizes, first, length = change[moved - 1], case.steps[0], len(case.steps)
    if case.expected.isalpha():
        sized = (sizes > 0) == (case.expected == "up")
    else:
        sized = np.abs(sizes / float(case.expected) - 1) <= 1 / 3
    starts = abs(moved[0] - first) <= max(1, first / 5)
    return "right" if sized.all() and starts and abs(len(moved) - length) <= max(1, length / 5) else "wrong"


def planners_notes(split: str, values: np.ndarray) -> pd.DataFrame:
    """The verdict on each of a split's notes, which must hold to within 0.02 at each step of both stores.

    A note is "right" if it acts as labelled, and "wrong" if it acts in any other way, or "guessed" if it does so only
    by sizes that it reports as guesses. One that does not act is "warned" of, "silent", or mentions "no change".
    """
    lines = (Path(__file__).parent / f"cases/notes_{split}.txt").read_text().splitlines()
    days = pd.date_range(end=_NOTES_END, periods=len(values))
    frame = pd.concat(pd.DataFrame({"store": store, "date": days, "sales": values}) for store in _STORES)
    rows = []
    for note, label in (line.split(" | ") for line in lines if not line.startswith("#")):
        _, effects, findings = READ.take_out(to_series(frame, text=note).histories(), HORIZON)
        found = np.array([effects[row].factor if row in effects else np.ones(HORIZON) for row in range(len(_STORES))])
        if effects:
            guessed = all(one.spread[one.factor != 1].all() for one in effects.values())
            verdict = "right" if np.allclose(found, _labelled(label), atol=0.02) else "guessed" if guessed else "wrong"
        else:
            verdict = "no change" if label == "-" else "warned" if any(one.warning for one in findings) else "silent"
        readings = dict.fromkeys(one.details["reading"] for one in findings if one.details)
        rows.append((note, label, verdict, "; ".join(readings)))
    return pd.DataFrame(rows, columns=["note", "label", "verdict", "read as"])


def _labelled(label: str) -> np.ndarray:
    """The factor for each store and step."""
    days, factors = pd.date_range(_NOTES_END, periods=HORIZON + 1)[1:].strftime("%m-%d"), np.ones((2, HORIZON))
    for store, first, lasts, last, factor in re.findall(r"(?:(\w+) )?(\d\d-\d\d)(\.\.)?(\S*) ([\d.]+)", label):
        steps = (days >= first) & (days <= (last or ("12-31" if lasts else first)))
        factors[_STORES.index(store) if store else slice(None), steps] = float(factor)
    return factors
