"""The text reader's two networks, on the states of the frozen MiniLM tower."""

from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from aurora_jax.config import MINILM, TextConfig
from aurora_jax.nn.bert import BertLayer
from aurora_jax.nn.layers import layer_norm

Kind = Literal["none", "steady", "up", "down", "zero", "closed", "promotion", "detail", "event"]
"""What a clause says will happen. "steady" denies a change. A "detail" gives the time of the clause before it, and an
"event", such as a strike, that of the clause after it."""
Relation = Literal["unrelated", "same", "supports", "opposes", "hosts"]
"""What a clause's subject is to a series. Advertising supports sales, prices oppose them and a shop hosts them."""

KINDS, RELATIONS = get_args(Kind), get_args(Relation)
STRENGTHS = ("slight", "plain", "sharp")
TAGS = ("other", "subject", "owner", "size", "time")
TOWER_DEPTH = 3
"""The tagger reads the tower's middle, which keeps more of tense and negation than its end, at half the cost."""

_TAGGER = TextConfig(width=96, layers=3, heads=4, mlp_width=192)
_TOPICS = 64


class Parse(NamedTuple):
    """Logits over `KINDS` and `STRENGTHS` for each clause, and over `TAGS` for each of its tokens."""

    kind: Float[Array, "batch kinds"]
    strength: Float[Array, "batch strengths"]
    tags: Float[Array, "batch tokens tags"]


class Tagger(nnx.Module):
    """Says what a clause announces, and points to the words for its subject, size and time."""

    def __init__(self, rngs: nnx.Rngs):
        width = _TAGGER.width
        self.embedding = nnx.Linear(MINILM.width, width, rngs=rngs)
        self.norm = layer_norm(width, rngs)
        self.layers = nnx.List([BertLayer(_TAGGER, rngs) for _ in range(_TAGGER.layers)])
        for layer in self.layers:
            layer.attention.rotary = True
        self.clause = nnx.Linear(2 * width, len(KINDS) + len(STRENGTHS), rngs=rngs)
        self.token = nnx.Linear(width, len(TAGS), rngs=rngs)

    def __call__(self, states: Float[Array, "batch tokens width"], mask: Bool[Array, "batch tokens"]) -> Parse:
        x = self.norm(self.embedding(states))
        for layer in self.layers:
            x = layer(x, mask)
        clause = self.clause(jnp.concatenate([x[:, 0], x.mean(axis=1, where=mask[..., None])], axis=-1))
        return Parse(clause[:, : len(KINDS)], clause[:, len(KINDS) :], self.token(x))


class Matcher(nnx.Module):
    """Relates a subject to a series' name. Each comes as two unit vectors: the whole phrase's and its head noun's."""

    def __init__(self, rngs: nnx.Rngs):
        self.topics = nnx.Linear(MINILM.width, _TOPICS, rngs=rngs)
        self.hidden = nnx.Linear(6 * _TOPICS + 4, 2 * _TOPICS, rngs=rngs)
        self.output = nnx.Linear(2 * _TOPICS, len(RELATIONS), rngs=rngs)

    def __call__(
        self, subject: Float[Array, "batch 2 width"], name: Float[Array, "batch 2 width"]
    ) -> Float[Array, "batch relations"]:
        cosines = 8 * jnp.einsum("bid,bjd->bij", subject, name) - 4
        first, second = (jnp.tanh(self.topics(8 * vectors)) for vectors in (subject, name))
        features = [part.reshape(len(name), -1) for part in (first, second, first * second, cosines)]
        return self.output(jax.nn.relu(self.hidden(jnp.concatenate(features, axis=-1))))


class ReaderNetwork(nnx.Module):
    """What the reader's file holds."""

    def __init__(self, rngs: nnx.Rngs):
        self.tagger, self.matcher = Tagger(rngs), Matcher(rngs)
