"""The size of a change, from the words that the tagger points to."""

import re
from collections.abc import Set
from statistics import mean

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = dict(zip(f"{_SMALL} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True))
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10, "twentieth": 20}
_MULTIPLES = {"twice": 2, "doubl": 2, "tripl": 3, "trebl": 3, "quadrupl": 4, "halv": 0.5}

NUMBER = rf"(?:\d+(?:[.,]\d\d?)?|(?:a|one|two) hundred|(?:\w+ty[- ])?(?:{'|'.join(_NUMBERS)})(?: and a half)?)"
_PERCENT = r" ?(?:%|per ?cent\b(?!age)|pct\b)"
_SIZE = re.compile(
    rf"(?<![\w.,$])(?:(?:(?P<low>{NUMBER})(?:{_PERCENT})?(?:(?<![a-z]) ?- ?| to | and | or ))?"
    rf"(?P<percent>{NUMBER}){_PERCENT}|(?P<parts>a|an|one|two|three|four)?[- ]?\b(?P<part>{'|'.join(_PARTS)})s?\b"
    rf"|(?P<times>{NUMBER})(?:[- ]?fold| times| ?[x\u00d7])(?!\w)|factor of (?P<factor>{NUMBER})"
    rf"|(?:multipl\w+ (?:\w+ ){{0,3}}by |[x\u00d7] ?)(?P<exact>{NUMBER})(?!\w|\.\d|{_PERCENT})"
    rf"|(?P<multiple>{'|'.join(_MULTIPLES)})\w*\b(?!.digit))"
)
_OF_NORMAL = re.compile(
    r" (?:as (?:many|much|high|big|large|busy)|(?:of )?(?:(?:the|its|their|our|a) )?"
    r"(?:what|normal|usual|typical|current|average|baseline|forecast|plan|capacity|level|today's|last week's))\b"
)
_LEVEL = re.compile(r"\b(?:(?<!close )(?<!(?:by|be|of) up )to|reach|hit|average) (?:about |around |just |only )?$")
_TAKEN = re.compile(r"\b(?:by|los\w+|costs?|gain|win|shed|add|out|away|remove) (?:\w+ ){0,2}$")
_OTHER_BASE = re.compile(
    r"year[- ]o(?:n|ver)[- ]year|\byoy\b|(?:than|with|to|on|from|versus|vs|over|above|below) (?:last year|a year)"
    r"|(?:%|cent) (?:a|per|each|every) (?:day|week|month|quarter|year)(?! from| later)"
    r"|(?:%|cent) (?:annually|monthly|weekly)"
)


class UnreadableError(ValueError):
    """A change is announced, but its size or time cannot be worked out. The message says why."""


def number(text: str) -> float:
    """The value of a match of `NUMBER`. An article is 1."""
    if text[0].isdigit():
        return float(text.replace(",", "."))
    first, *rest = re.split("[- ]", text)
    whole = _NUMBERS.get(first, 1) * (100 if rest == ["hundred"] else 1)
    return whole + sum(_NUMBERS.get(word, 0) for word in rest) + 0.5 * ("half" in rest)


def size_characters(clause: str, marked: Set[int], any_size: bool) -> set[int]:
    """The characters of the one size that `stated_factor` reads. With `any_size`, it need not be marked."""
    match = _marked_size(clause, set(range(len(clause))) if any_size else marked)
    return set(range(*match.span()) if match else marked)


def _marked_size(clause: str, marked: Set[int]) -> re.Match | None:
    overlaps = {match: len(marked & set(range(*match.span()))) for match in _SIZE.finditer(clause)}
    return max(filter(overlaps.get, overlaps), key=lambda one: (bool(one["percent"]), overlaps[one]), default=None)


def stated_factor(clause: str, marked: Set[int], rising: bool) -> float | None:
    """What the series is multiplied by, or None if no size is stated. `marked` holds the size's characters."""
    if not marked:
        return None
    if not (match := _marked_size(clause, marked)):
        raise UnreadableError("its size is no percentage or multiple")
    if _OTHER_BASE.search(clause):
        raise UnreadableError("it gives a rate of growth, or compares with another year")
    if match["exact"]:
        return number(match["exact"])
    if match["multiple"]:
        return _MULTIPLES[match["multiple"]]
    if times := match["times"] or match["factor"]:
        return number(times) if rising or number(times) < 1 else 1 / number(times)
    if match["part"]:
        share = number(match["parts"] or "a") / _PARTS[match["part"]]
    else:
        share = mean(number(one) for one in (match["low"], match["percent"]) if one) / 100
    before, after = clause[: match.start()], clause[match.end() :]
    if before.endswith("-" if rising else "+"):
        raise UnreadableError("the sign of its size was not understood")
    if _OF_NORMAL.match(after) and not _TAKEN.search(before) and rising == (share > 1):
        return share
    if _LEVEL.search(before) or (after.startswith(" of ") and re.search(r"\b(?:be|at|only) $", before)):
        if (match["part"] or after.startswith(" of ")) and rising == (share > 1):
            return share
        raise UnreadableError("it gives a level, not a change")
    return 1 + share if rising else max(1 - share, 0)
