"""The rule by which a note acts: every number, time, place and negation in it must belong to one of its events.

The reader's network can miss a word, and knows nothing of corrections or doubts. So whatever could change a note's
meaning is looked for again here, by plain patterns, in the words that no event has used.
"""

import functools
import re
from collections.abc import Sequence

from aurora_jax.adjust.reader.days import UNIT
from aurora_jax.adjust.reader.phrases import stems, words
from aurora_jax.adjust.reader.sizes import NUMBER, size_characters
from aurora_jax.adjust.reader.statements import SAME_TIME, Statement, named_ids
from aurora_jax.adjust.reader.wording import TIME

_NUMBER = (
    rf"\S*[\d%]\S*|(?!one\b){NUMBER}|hundreds?|thousands?|dozens?|half|halv\w+|thirds?|quarters?|fifths?|tenths?|twice"
    r"|(?:doub|trip|treb|quadrup)l\w+"
)
_TIME = (
    rf"{TIME}|yesterday|tmrw|(?:last|next|every|each) (?:{UNIT}|wk|time)s?|until|till|later|thereafter"
    r"|long(?:er)?[- ](?:term|run)|in the future|(?:on|at|in|from|by|during|over|after|before|this|next) (?:the )?"
    r"(?:\w+ )?(?:christmas|easter|spring|summer|autumn|winter|h[12]|\w+days?)"
)
_NO = r"no|not|\w+n't|cannot|never|none|nobody|nothing|neither|nor"
_NEGATION = (
    rf"{_NO}|without|except\w*|exclud\w+|apart from|other than|only|instead"
    # Words that take a statement back, or end its change.
    r"|cancel\w*|call(?:ed|ing)? off|(?:is|are|it's|that's) off(?=\W*$)|scrap\w*|scratch|abandon\w*|dropped|pulled"
    r"|withdrawn|postpon\w+|delay\w*|pushed|moved|reschedul\w+|brought forward|ignore|disregard|forget|correction"
    r"|typo|sorry|meant|actually|wrong|mistake\w*|false|untrue|nonsense|kidding|joking|reopen\w*|resum\w+|recover\w*"
    r"|again|(?:back|returns?) to|(?:stays?|remains?|still) open"
    # Words that leave it in doubt.
    r"|if|unless|whether|either|may|might|could|maybe|perhaps|possibl[ey]|doubt\w*|unlikely|unsure|uncertain"
    r"|rumou?r\w*|tb[cd]|unconfirmed|provisional\w*|tentative\w*|pending|await\w*|subject to|depend\w*"
    r"|hard to (?:say|tell|know)"
)
_MARK = re.compile(rf"(?<!\w)(?:{_TIME}|{_NUMBER}|{_NEGATION})(?!\w)|\w+\?")
_PLACE = re.compile(r"\b(?:[Ii]n|[Aa]t|near|outside|across) (?:the |our )?([A-Z][a-z]+)|\b[a-z]+ ([A-HJ-Z])\b")
_ALL_BUT = re.compile(r"\b(?:every|any|all\b|none)\w* (?:\w+ )?but\b", re.IGNORECASE)  # Clauses are cut at "but".
_UNDATED = re.compile(r"\b(?:when|once|while|during)\b")  # Without a time, the change would begin now and never end.
_TAKE_OFF = re.compile(r"^(?:take|knock|shave)\b")  # "Take 5% off" may be said of prices or of the forecast.
_USED = "\0"
_ONLY = re.compile(rf"only (?=(?:be |on |a )*{_USED})|(?<={_USED}) only")


def unaccounted(
    note: str, statements: Sequence[Statement], events: Sequence[Statement], ids: frozenset[str]
) -> list[str]:
    """The numbers, times, places and negations among a note's `statements` that belong to none of its `events`.

    A place is one of the table's `ids`, or a name with a capital, as in "in Leeds" and "store B".
    """
    places = {word.lower() for found in _PLACE.findall(note) for word in found if word}
    found = _ALL_BUT.findall(note)
    for one in statements:
        acts = one in events
        timed = bool(one.time) and any(one.time in event.time for event in events)
        marks, rest = _left_over(one, acts, acts or timed)
        named = stems(f"{one.subject} {one.owner}") if acts else set()
        found += [mark for mark in marks if not (mark.isdigit() and mark in named)]
        found += [word for word in rest if word in places and not stems(word) <= named]
        found += sorted(name for name in named_ids(" ".join(rest), ids) if len(ids) > 1 and not stems(name) <= named)
    return list(dict.fromkeys(map(str.lower, found)))


def lacking(events: Sequence[Statement], ids: frozenset[str]) -> str | None:
    """What is unclear if one of a note's events lacks a time or a place, and might share another's."""
    changes = [one for one in events if one.kind != "steady"]
    timed = any(one.time for one in changes if one.kind not in ("zero", "closed"))  # Nothing else happens in a closure.
    placed = [one for one in changes if named_ids(f"{one.owner} {one.subject}", ids)]
    for one in changes:
        if timed and not one.time:
            return f"when {one.clause!r} holds"
        if placed and one not in placed:
            return f"where {one.clause!r} holds"
        # As in "Leeds shuts on Monday, York on Friday"
        between = "".join(_USED if index in one.timed | one.size else letter for index, letter in enumerate(one.clause))
        if len({frozenset(named) for part in between.split(_USED) if (named := named_ids(part, ids))}) > 1:
            return f"which part of {one.clause!r} belongs to which place"
    return None


@functools.lru_cache(maxsize=4096)
def _left_over(statement: Statement, acts: bool, timed: bool) -> tuple[list[str], list[str]]:
    """The numbers, times and negations that a statement does not use, and all of its unused words."""
    clause, kind = statement.clause, statement.kind if acts else "none"
    used = set(statement.timed) if timed else set()
    if acts:
        used |= size_characters(clause, statement.size, kind in ("promotion", "steady"))
    rest = "".join(_USED if index in used else character for index, character in enumerate(clause))
    if acts:
        rest = _ONLY.sub("", SAME_TIME.sub("", rest))
    if kind == "steady":  # A denial is made of negations.
        rest = re.sub(rf"\b(?:{_NEGATION})\b", "", rest)
    elif kind in ("zero", "closed") and not re.search("clos|shut", clause):  # "We won't open", but not "no closure"
        rest = re.sub(rf"\b(?:{_NO}|zero|0)\b", "", rest, count=1)
    marks = _MARK.findall(rest)
    if acts and not statement.time:
        marks += _UNDATED.findall(rest)
    if kind == "promotion":
        marks += _TAKE_OFF.findall(rest)
    return [mark.strip(f".,:;()!{_USED}") for mark in marks], words(re.sub(r"\ba (?=\w)", "", rest))
