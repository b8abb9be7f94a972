"""Compiling large programs for a GPU in seconds.

By default XLA builds and times dozens of kernels for each matrix product there, which takes minutes of CPU time for
each program. These options leave the products to cuBLAS. A flag that `XLA_FLAGS` names keeps its value.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax

_OPTIONS = {"xla_gpu_enable_triton_gemm": False, "xla_gpu_autotune_level": 0}


def compiler_options() -> dict[str, Any]:
    """For `jax.jit`. A CPU ignores them, and a TPU, whose compiler is another, is not given them."""
    flags = os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in _OPTIONS.items() if name not in flags and jax.default_backend() != "tpu"}


class Jitted:
    """`jax.jit` with `compiler_options`, for a function that no other program calls. No backend starts before use."""

    def __init__(self, function: Callable[..., Any], **options: Any):
        self._jit = functools.partial(jax.jit, function, **options)

    @functools.cached_property
    def jitted(self) -> Any:
        return self._jit(compiler_options=compiler_options())

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.jitted(*arguments, **keywords)
