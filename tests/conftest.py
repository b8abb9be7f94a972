import dataclasses
import gc
import os
import string
from pathlib import Path

import jax
import pytest
from seeded import seeded_network

from aurora_jax.config import PRESETS, TextConfig
from aurora_jax.models.aurora.model import Aurora

CHARACTERS = string.ascii_lowercase + string.digits
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CHARACTERS, *(f"##{c}" for c in CHARACTERS), ".", ","]


def pytest_configure(config):
    """The quick tests spend their time compiling, so they and their subprocesses go without XLA's optimisations."""
    if "not slow" in config.getoption("markexpr"):
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters")
        setting = os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
        jax.config.update("jax_disable_most_optimizations", setting == "1")


@pytest.fixture(scope="module")
def quick_compiler():
    """The same for a module's slow tests too."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture
def bfloat16_cpu(monkeypatch):
    """Multiply in bfloat16 when asked to, also on a CPU that has to emulate it."""
    monkeypatch.setattr("aurora_jax.inference.engine.cpu_has_bfloat16", lambda: True)


@pytest.fixture(autouse=True, scope="module")
def free_compiled_programs():
    """Each compiled kernel takes memory mappings, and XLA crashes when a process reaches Linux's limit of 65,530."""
    yield
    mappings = Path("/proc/self/maps")
    if mappings.exists() and mappings.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A small seeded model with a text tower, whose tokenizer spells words out and needs no download."""
    folder = tmp_path_factory.mktemp("vocabulary")
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    text = TextConfig(str(folder), width=16, layers=1, heads=2, mlp_width=32, vocabulary=len(VOCABULARY))
    return Aurora(seeded_network(dataclasses.replace(PRESETS["tiny"], text=text)), source="tiny", folder=folder)
