"""From words to the frozen text tower's states."""

import functools
import logging
import threading
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from aurora_jax.config import TextConfig
from aurora_jax.errors import AuroraError
from aurora_jax.inference.arrays import blocks
from aurora_jax.nn import Text
from aurora_jax.nn.bert import Bert
from aurora_jax.sharding.compilation import Jitted
from aurora_jax.weights.sources import TOKENIZER, fetch
from aurora_jax.weights.towers import load_bert

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_LENGTH_STEP = 32
_BATCH = 8
_KEPT_TEXTS = 256
_CHARACTERS_PER_TOKEN = 200  # more than any token has, so cutting here first only spares the tokenizer a book
_LOADING = threading.RLock()


class loaded_once(functools.cached_property):
    """From Python 3.12 on, `cached_property` lets every thread that comes early load its own copy."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        with _LOADING:
            return super().__get__(instance, owner)


class Tokens(NamedTuple):
    """One text as the tokenizer gives it, padding included."""

    ids: tuple[int, ...]
    mask: tuple[int, ...]
    segments: tuple[int, ...]


class Tokenizer:
    """A text tower's vocabulary, loaded on first use."""

    def __init__(self, config: TextConfig, folder: Path | None):
        self.config, self._folder = config, folder

    @loaded_once
    def tokenizer_folder(self) -> Path:
        """The model's own folder if it holds a vocabulary, and otherwise its text tower's."""
        if self._folder and any((self._folder / name).exists() for name in TOKENIZER[:2]):
            return self._folder
        return fetch(self.config.source, *TOKENIZER, advice="Text needs its vocabulary.")

    @loaded_once
    def tokenizer(self) -> "PreTrainedTokenizerBase":
        """The class is named, not looked up, so that no code comes from the folder."""
        logging.getLogger("transformers").addFilter(lambda record: "PyTorch was not found" not in str(record.msg))
        from transformers import BertTokenizer

        return BertTokenizer.from_pretrained(self.tokenizer_folder)

    def tokenize(self, text: str, length: int | None = None) -> Tokens:
        """Cut or pad to `length` tokens, the opening and closing marks included."""
        length = length or self.config.max_tokens
        text = " ".join(text.split())[: length * _CHARACTERS_PER_TOKEN]
        text = text.encode(errors="ignore").decode()  # half an emoji, which JSON can hold, stops the tokenizer
        # Cut and padded here: the tokenizer keeps those options as state, which threads would share.
        words = self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        ids = (self.tokenizer.cls_token_id, *words[: length - 2], self.tokenizer.sep_token_id)
        padding = length - len(ids)
        return Tokens(ids + (self.tokenizer.pad_token_id,) * padding, (1,) * len(ids) + (0,) * padding, (0,) * length)


class TextEncoder(Tokenizer):
    """A model's tokenizer and text tower, each loaded on first use. The tower runs once for each distinct text."""

    def __init__(self, config: TextConfig, tower: Bert | None, folder: Path | None):
        super().__init__(config, folder)
        self._stored_tower = tower
        self._recent: OrderedDict[Tokens, Text] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config, self._stored_tower, self._folder)

    def __call__(self, texts: Sequence[str]) -> Text:
        """The states of plain strings."""
        return self.encode([self.tokenize(text) for text in texts])

    @loaded_once
    def tower(self) -> Bert:
        """The model's own tower, or the Hub's if it keeps none."""
        return self._stored_tower or load_bert(self.config)

    def words(self) -> Tokenizer:
        """The tokenizer alone, which can be sent to another process."""
        return Tokenizer(self.config, self.tokenizer_folder)

    def warm_up(self, max_texts: int = 1) -> None:
        """Load the tokenizer and the tower, and compile the tower for texts of every length."""
        for marks in *range(0, self.config.max_tokens, _LENGTH_STEP), self.config.max_tokens:
            self._encode([self.tokenize(". " * marks)] * (1 + _BATCH * (max_texts >= _BATCH)))

    def encode(self, texts: Sequence[Tokens]) -> Text:
        """The states of tokenized texts, as NumPy arrays of `max_tokens` positions."""
        with self._lock:
            found = {text: self._recent.get(text) for text in texts}
        new = [text for text, states in found.items() if states is None]
        found.update(zip(new, self._encode(new), strict=True))
        with self._lock:
            for text, states in found.items():
                self._recent[text] = cast(Text, states)
                self._recent.move_to_end(text)
            while len(self._recent) > _KEPT_TEXTS:
                self._recent.popitem(last=False)
        return jax.tree.map(lambda *rows: np.stack(rows), *(found[text] for text in texts))

    def _encode(self, texts: Sequence[Tokens]) -> list[Text]:
        """Texts of like length go through the tower in full batches, and those left over singly."""
        rows = [self._arrange(text) for text in texts]
        found: dict[int, Text] = {}
        for _, indices in blocks([len(row[0]) for row in rows]):
            while indices:
                size = _BATCH if len(indices) >= _BATCH else 1
                some, indices = indices[:size], indices[size:]
                ids, mask, segments, positions = map(np.stack, zip(*(rows[index] for index in some), strict=True))
                states = np.asarray(_run(self.tower, ids, mask > 0, segments, positions))
                for index, own, read in zip(some, states, positions >= 0, strict=True):
                    found[index] = Text(own.copy(), read | self.config.reads_padding)
        return [found[index] for index in range(len(texts))]

    def _arrange(self, text: Tokens) -> tuple[Int[np.ndarray, " _length"], ...]:
        """The tower's ids, mask and types; and the positions to read: all but the first and the last attended one."""
        config, rows = self.config, np.array(text)
        attended = np.flatnonzero(rows[1])
        self._check(rows, attended)
        readable = np.arange(rows.shape[1]) if config.reads_padding else attended
        kept = readable[(readable != 0) & (readable != attended[-1])][: config.max_tokens]

        # Nothing attends to padding, so the tower needs no position past the last one that is attended or kept.
        needed = max(attended[-1], kept.max(initial=0)) + 1
        length = min(-(-needed // _LENGTH_STEP) * _LENGTH_STEP, config.positions)
        positions = np.pad(kept, (0, config.max_tokens - len(kept)), constant_values=-1).astype(np.int32)
        return *np.pad(rows[:, :needed].astype(np.int32), [(0, 0), (0, length - needed)]), positions

    def _check(self, rows: Int[np.ndarray, "3 length"], attended: Int[np.ndarray, " attended"]) -> None:
        config = self.config
        if not len(attended):
            raise AuroraError("A row of text_attention_mask is all zeros.")
        if rows.shape[1] > config.positions:
            raise AuroraError(f"A text has {rows.shape[1]} token positions; the text tower has {config.positions}.")
        if rows.min() < 0 or rows[0].max() >= config.vocabulary or rows[1:].max() > 1:
            raise AuroraError(f"Token ids must be from 0 to {config.vocabulary - 1}, and masks and token types 0 or 1.")


@Jitted
def _run(
    tower: Bert, ids: Array, mask: Array, segments: Array, positions: Int[Array, "batch positions"]
) -> Float[Array, "batch positions width"]:
    """Each text's states at `positions`, and zeros where those are negative."""
    with jax.default_matmul_precision("highest"):
        states = jnp.take_along_axis(tower(ids, mask, segments), positions[..., None], axis=1)
    return jnp.where(positions[..., None] < 0, 0, states)
