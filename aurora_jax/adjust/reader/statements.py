"""From texts to the changes that they announce for one series."""

import functools
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby, product
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from aurora_jax.adjust.reader.measures import is_other_measure
from aurora_jax.adjust.reader.phrases import clauses, stems, with_head, words
from aurora_jax.adjust.reader.tower import phrase_vectors, token_batches, tower_states
from aurora_jax.adjust.reader.wording import time_characters, time_words
from aurora_jax.config import MINILM
from aurora_jax.history import Background
from aurora_jax.nn.bert import Bert
from aurora_jax.nn.reader import KINDS, RELATIONS, STRENGTHS, TAGS, TOWER_DEPTH, Kind, Parse, ReaderNetwork, Relation
from aurora_jax.sharding.compilation import Jitted
from aurora_jax.text_encoder import TextEncoder, loaded_once
from aurora_jax.weights.sources import READER
from aurora_jax.weights.tensors import TensorFile, abstract

SURE = 0.8
"""The gate: a clause whose kind is less likely than this changes nothing."""
RELATED = 0.96
"""The same for the relation of its subject to the series."""

_REMEMBERED = 100_000
_PAIRS = 16
_PRONOUNS = ("it", "they", "this", "that", "these", "ours")
_BEFORE_VERB = re.compile(r"\b(?!there\b)(\w+) (?:will|should|(?:is|are) \w+ to) (?!\w+ (?:to |in )?an? )")
_PLACE = re.compile(r" (?:in|at) (?!the |an? |our |both |all |total|least|most)([^\W\d]+)\b")
SAME_TIME = re.compile(
    r"\b(?:(?:that|those|these|the same) (?:day|week|weekend|month|date)s?|during th\w+ (?:period|time)"
    r"|(?:on|for) the day(?! (?:after|before|of)))\b"
)
_OWN_WORDS = stems("""the a our my this all both and in at for of to store shop branch site region item location outlet
town city company firm chain business network centre center council management team""")


class Statement(NamedTuple):
    """What one clause says. `size` and `timed` hold the positions of the characters that give its size and time."""

    clause: str
    kind: Kind = "none"
    strength: str = "plain"
    subject: str = ""
    owner: str = ""
    size: frozenset[int] = frozenset()
    time: str = ""
    timed: frozenset[int] = frozenset()


class TextReader:
    """The shipped reader on a text tower. It reads each distinct clause once, in batches.

    Example:
        >>> load_model("mini-2").reader.statements(["Sales will rise by 5% next week."])
    """

    def __init__(self, encoder: TextEncoder):
        self.encoder = encoder
        self._lock = threading.Lock()
        self._parsed: dict[str, Statement] = {}
        self._related: dict[tuple[str, str], Relation] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.encoder,)

    @loaded_once
    def network(self) -> ReaderNetwork:
        """The weights, loaded on first use."""
        return TensorFile(READER).module(abstract(ReaderNetwork))

    def warm_up(self) -> None:
        """Load the tokenizer and the networks, and compile them for clauses of every length."""
        self._parse(["a", "a " * 40])
        self._relate([("a", "b")])

    def statements(self, texts: Iterable[str]) -> dict[str, list[Statement]]:
        """The statement of each of a text's clauses."""
        split = {text: clauses(text) for text in set(texts)}
        parsed = self._recall(self._parsed, self._parse, {clause for own in split.values() for clause in own})
        return {text: _in_context([parsed[clause] for clause in own]) for text, own in split.items()}

    def relations(self, pairs: Sequence[tuple[Statement, Background]]) -> list[Relation]:
        """What the subject of each statement is to a series. An owner, if it has one, must host the series."""
        asked = [(_subjects(one, about), _owners(one, about), _names(about)) for one, about in pairs]
        wanted = {pair for subjects, owners, names in asked for pair in product([*subjects, *owners], names)}
        related, found = self._recall(self._related, self._relate, wanted), []
        for (one, _), (subjects, owners, names) in zip(pairs, asked, strict=True):
            ours = all(owner and "hosts" in (related[owner, name] for name in names) for owner in owners)
            own = {related[pair] for pair in product(subjects, names) if ours}
            if all(is_other_measure(one.clause, one.subject, name) for name in names):
                own.discard("same")
            found.append(next((relation for relation in RELATIONS[1:] if relation in own), RELATIONS[0]))
        return found

    def _recall(self, memory: dict, work: Callable[[list], list], keys: set[Any]) -> dict[Hashable, Any]:
        with self._lock:
            if len(memory) > _REMEMBERED:
                memory.clear()
            if new := sorted(keys - memory.keys()):
                memory.update(zip(new, work(new), strict=True))
            return {key: memory[key] for key in keys}

    def _parse(self, texts: list[str]) -> list[Statement]:
        found = [Statement(text) for text in texts]
        for batch in token_batches(self.encoder, texts):
            parse = jax.device_get(_tag(self.encoder.tower, self.network, batch.ids))
            for row, offsets, *own in zip(batch.rows, batch.offsets, *parse, strict=False):
                found[row] = _statement(texts[row], offsets, Parse(*own))
        return found

    def _relate(self, pairs: list[tuple[str, str]]) -> list[Relation]:
        phrases, places = np.unique([[with_head(one) for one in pair] for pair in pairs], return_inverse=True)
        vectors, places = phrase_vectors(self.encoder, phrases.tolist()), places.reshape(-1, 2, 2)
        padded = np.resize(places, (-(-len(pairs) // _PAIRS), _PAIRS, 2, 2))
        chances = np.concatenate([_match(self.network, vectors[part]) for part in padded])
        return [
            "same" if stems(subject) in (set(), stems(name)) else RELATIONS[own.argmax() if own.max() >= RELATED else 0]
            for own, (subject, name) in zip(chances, phrases[places[:, :, 0]], strict=False)
        ]


@functools.cache
def shared_reader() -> TextReader:
    """The reader of the models that bring none. Its tower comes from the Hub at the first text."""
    return TextReader(TextEncoder(MINILM, None, None))


@Jitted
def _tag(tower: Bert, network: ReaderNetwork, ids: Int[Array, "rows tokens"]) -> Parse:
    with jax.default_matmul_precision("highest"):
        return jax.tree.map(jax.nn.softmax, network.tagger(*tower_states(tower, ids, TOWER_DEPTH)))


@jax.jit
def _match(network: ReaderNetwork, pairs: Float[Array, "pairs 2 2 width"]) -> Float[Array, "pairs relations"]:
    with jax.default_matmul_precision("highest"):
        return jax.nn.softmax(network.matcher(pairs[:, 0], pairs[:, 1]))


def _statement(clause: str, offsets: list[tuple[int, int]], chances: Parse) -> Statement:
    """Each word takes the tag that is likeliest over its tokens."""
    by_character = np.zeros((len(clause), len(TAGS)))
    for (start, stop), tags in zip(offsets, chances.tags, strict=False):
        by_character[start:stop] = tags
    spans: dict[str, list[tuple[int, int]]] = {tag: [] for tag in TAGS}
    for word in re.finditer(r"\w+|[%-]", clause):
        spans[TAGS[by_character[slice(*word.span())].sum(axis=0).argmax()]].append(word.span())
    size, time = ({index for span in spans[tag] for index in range(*span)} for tag in ("size", "time"))
    owner = " ".join(clause[start:stop] for start, stop in spans["owner"])
    # In "serve 5% more meals", either side of the size may name the series.
    sides = groupby(spans["subject"], lambda span: span[0] < min(size, default=0))
    subject = " and ".join(" ".join(clause[start:stop] for start, stop in side) for _, side in sides)
    if not subject and (missed := _BEFORE_VERB.search(clause)) and missed.start() not in time:
        subject = missed[1]  # No subject would mean the series itself.
    kind = KINDS[chances.kind.argmax() if chances.kind.max() >= SURE else 0]
    strength = STRENGTHS[chances.strength.argmax()]
    timed = time_characters(clause, time)
    place = _PLACE.search(clause)  # The tagger misses the owner in "by 30% in Leeds".
    if place and not owner and place.start() - 1 in size | timed and place.span(1) in spans["other"]:
        owner = "" if place.start(1) in timed else place[1]
    return Statement(clause, kind, strength, subject, owner, frozenset(size), time_words(clause, timed), timed)


def _in_context(statements: list[Statement]) -> list[Statement]:
    """A statement without a subject or a time of its own goes on from the clause before it."""
    found, details = statements[:1], []
    for one in statements[1:]:
        last = found[-1]
        if one.kind == "detail":
            found[-1] = last._replace(time=f"{last.time} {one.time}")
            details.append(one)
            continue
        bare = not one.subject and last.kind == "none" and one.kind in ("up", "down", "zero")
        if bare or (one.subject in _PRONOUNS and last.kind != "event"):
            clear = last.subject or (one.size if bare else one.kind == "steady") or len(found) == 1
            owner = "" if one.subject == "ours" else one.owner or last.owner
            one = one._replace(subject=last.subject, owner=owner, kind=one.kind if clear else "none")
        if last.time and (since := re.search(r"(from|after) (then|that)( on\b)?", one.time)):
            one = one._replace(time=one.time.replace(since[0], f"from {last.time}"))
        elif same := SAME_TIME.search(one.clause):
            one = one._replace(time=next((other.time for other in found[::-1] if other.time), same[0]))
        reopened = (last.kind, last.owner, one.kind) == ("closed", "", "up")
        if not (one.time or reopened or last.kind == "none" or "steady" in (last.kind, one.kind)):
            one = one._replace(time=last.time)
        found.append(one)
    return found + details


def _subjects(statement: Statement, about: Background) -> list[str]:
    """For the series with the id "umbrellas", "umbrella sales" are just "sales"."""
    if statement.kind == "promotion":
        return ["promotion"]
    if statement.kind == "closed" and statement.subject in ("", *_PRONOUNS):
        return ["we"]
    own = stems(about.id) - stems(about.target) if with_head(about.target)[0] and statement.kind != "closed" else set()
    kept = " ".join(word for word in statement.subject.split() if word.removesuffix("s") not in own)
    return [re.sub(r" (of|for)$", "", subject) for subject in kept.split(" and ")]


def _names(about: Background) -> list[str]:
    """Where a column is called "y" or "value", the id may say what is measured, or only tell series apart."""
    if with_head(about.target)[0]:
        return [about.target]
    return [re.sub(r"\d+", "", about.id)] + [""] * (len(about.ids) > 1)


def _owners(statement: Statement, about: Background) -> list[str]:
    """The words of its owner that need not be the series' own. An empty one stands for another series of the table."""
    if (named := named_ids(f"{statement.owner} {statement.subject}", about.ids)) and about.id not in named:
        return [""]
    own = _OWN_WORDS | stems(" ".join([about.target, about.id, *named]))
    return [word for word in words(statement.owner) if stems(word) - own]


@functools.lru_cache(maxsize=1024)
def named_ids(phrase: str, ids: frozenset[str]) -> set[str]:
    """The ids all of whose words are in a phrase."""
    said = {word.removesuffix("s") for word in words(phrase.removeprefix("a "))}
    return {name for name in ids if stems(name) and stems(name) <= said}
