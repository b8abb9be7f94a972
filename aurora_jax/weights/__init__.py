"""Models on disk and on the Hub: our versioned folder, and the PyTorch package's layout."""

from aurora_jax.weights.folder import read_network, read_seen, write_folder
from aurora_jax.weights.sources import find_tokenizer, locate
from aurora_jax.weights.tensors import fingerprint
from aurora_jax.weights.towers import fill_towers, load_bert, load_vit

__all__ = [
    "fill_towers",
    "find_tokenizer",
    "fingerprint",
    "load_bert",
    "load_vit",
    "locate",
    "read_network",
    "read_seen",
    "write_folder",
]
