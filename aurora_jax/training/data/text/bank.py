"""The finite bank of training texts. It is finite so that the frozen tower reads each text only once."""

import functools
import re
import tomllib
from collections.abc import Mapping
from importlib import resources

from aurora_jax.training.data.rng import Rng
from aurora_jax.training.data.text.scenarios import Change

_SLOT = re.compile(r"<(\w+)>")
_WORDINGS = tomllib.loads(resources.files(__package__).joinpath("wordings.toml").read_text("utf-8"))
_REMARKS = _WORDINGS["remarks"]
_FORECASTS, _REPORTS = _REMARKS | _WORDINGS["forecasts"], _REMARKS | _WORDINGS["reports"]


def expand(rng: Rng, rules: Mapping[str, str], slot: str) -> str:
    """Pick one of a slot's |-separated phrases, and fill the <slots> within it in the same way."""
    phrase = rng.pick(rules[slot].split("|"))
    return _SLOT.sub(lambda found: expand(rng, rules, found[1]), phrase)


def sentences(rules: Mapping[str, str], slot: str, count: int) -> tuple[str, ...]:
    """At most `count` distinct expansions, the same ones in every run."""
    rng = Rng(*slot.encode(), *rules[slot].encode(), sum(map(len, rules.values())))
    texts = (" ".join(expand(rng, rules, slot).split()) for _ in range(count))
    texts = (re.sub(r" (?=[.,;:!])", "", re.sub(r"\ba (?=[aeio]|up)", "an ", text)) for text in texts)
    return tuple(dict.fromkeys(text[0].upper() + text[1:] for text in texts))


@functools.cache
def announcements(change: Change) -> tuple[str, ...]:
    """Texts that announce this change."""
    if not change.direction:
        return sentences(_FORECASTS, "steady", 300)
    direction, manner = "up" if change.direction > 0 else "down", "gradual" if change.gradual else change.size
    rules = _FORECASTS | _WORDINGS["directions"][direction] | _WORDINGS["manners"][manner]
    rules["verb"] = _WORDINGS["verbs"][direction][manner]
    return sentences(rules, "announcement", {"plain": 520, "sharp": 460, "slight": 220, "gradual": 140}[manner])


@functools.cache
def seasons(season: int) -> tuple[str, ...]:
    """Texts that state this season, or with 1 that nothing repeats."""
    if season == 1:
        return sentences(_FORECASTS, "acyclic", 220)
    return sentences(_FORECASTS | _WORDINGS["seasons"][str(season)], "cyclic", 110)


@functools.cache
def irrelevant() -> tuple[str, ...]:
    """Texts that say nothing of the series' future."""
    return sentences(_REMARKS, "remark", 3200)


@functools.cache
def paragraphs() -> tuple[str, ...]:
    """Long reports, which say nothing of the series' future either."""
    return sentences(_REPORTS, "paragraph", 4000)


@functools.cache
def buried(change: Change) -> tuple[str, ...]:
    """Announcements of this change beside a line of a report, so that length alone never decides what matters."""
    lines = sentences(_REPORTS, "line", 1000)
    rng = Rng(*repr(change).encode())
    pairs = ((f"{rng.pick(lines)}.", rng.pick(announcements(change)).rstrip(".") + ".") for _ in range(80))
    return tuple(" ".join(pair[:: rng.sign(0.7)]) for pair in pairs)
