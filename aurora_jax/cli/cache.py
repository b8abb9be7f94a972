"""Spares the commands compilation: by a persistent cache, and for a small job by leaving out XLA's optimisations."""

import os
import sys
import warnings
from pathlib import Path

_MAX_BYTES = 2**30
_is_default = False


def cache_folder() -> Path:
    """Where the commands keep what can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aurora-jax")


def use_compilation_cache() -> None:
    """Keep compiled programs in the user's cache folder, by JAX's own environment variables.

    Those that are set already are respected. JAX reads them when it is imported, so a program that has imported it
    before calling a command keeps its own settings.
    """
    global _is_default
    if "jax" in sys.modules:
        return
    # A full disk or a damaged entry costs a compilation and nothing else.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    try:
        folder = cache_folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):  # the second means that there is no home folder
        return
    # The entries are machine code, so nobody else may be able to write them.
    if sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o022):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MAX_BYTES))
        _is_default = True


def compile_quickly() -> None:
    """Turn XLA's optimisations off. On a CPU, programs then compile four times as fast, and run half as fast.

    It does nothing if JAX has been imported, or if either variable is set already.
    """
    if "jax" not in sys.modules and not os.environ.keys() & {"JAX_DISABLE_MOST_OPTIMIZATIONS", "XLA_FLAGS"}:
        os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"
        # XLA passes over an extra option that it does not know, whereas an unknown flag would end the process.
        os.environ["XLA_FLAGS"] = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters"


def drop_default_cache() -> None:
    """For a job of several processes. Only process 0 writes the cache, so it needs a folder that they all share."""
    import jax

    if _is_default:
        jax.config.update("jax_enable_compilation_cache", False)
