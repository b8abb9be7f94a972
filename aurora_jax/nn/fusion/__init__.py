"""Interchangeable ways to join the image and the text to the series, by the names that `AuroraConfig.fusion` takes."""

import inspect
from collections.abc import Callable
from typing import TypeVar

from aurora_jax.errors import AuroraError
from aurora_jax.nn.fusion.features import Addition, AuroraFusion, Concatenation, CrossAttention, Gate
from aurora_jax.nn.fusion.interface import Blend, Context, Fusion, check_result
from aurora_jax.nn.fusion.output import OutputSum

__all__ = ["Blend", "Context", "Fusion", "check_result", "find_fusion", "register_fusion"]

Kind = TypeVar("Kind", bound=type[Fusion])

BUILT_IN: dict[str, type[Fusion]] = {
    "aurora": AuroraFusion,
    "add": Addition,
    "concat": Concatenation,
    "gate": Gate,
    "cross_attention": CrossAttention,
    "output": OutputSum,
}
_registered: dict[str, type[Fusion]] = {}


def register_fusion(name: str) -> Callable[[Kind], Kind]:
    """A class decorator that names a `Fusion` of your own. Using the name again replaces the class.

    A model folder holds only the name, so register the class before loading such a model too.
    """
    if not isinstance(name, str) or name in BUILT_IN:
        raise AuroraError(f"Write @register_fusion(NAME), with a name other than {', '.join(BUILT_IN)}.")

    def register(kind: Kind) -> Kind:
        _check_class(name, kind)
        _registered[name] = kind
        return kind

    return register


def find_fusion(name: str) -> type[Fusion]:
    """The class with this name. Nothing is imported to find it."""
    known = BUILT_IN | _registered
    if name not in known:
        raise AuroraError(
            f"There is no fusion {name!r}; there are {', '.join(known)}. If it is your own, first import the module "
            "that registers it, or give that file to `pretrain` or `ablate` with --plugin."
        )
    return known[name]


def _check_class(name: str, kind: object) -> None:
    if not (isinstance(kind, type) and issubclass(kind, Fusion)):
        raise AuroraError(f"The fusion {name!r} must be a subclass of aurora_jax.nn.Fusion.")
    if kind.__call__ is Fusion.__call__ and kind.forecast is Fusion.forecast:
        raise AuroraError(f"The fusion {name!r} defines neither __call__ nor forecast, so it would join nothing.")
    for method in "__init__", "__call__", "forecast":
        arguments = list(inspect.signature(getattr(Fusion, method)).parameters)
        try:
            inspect.signature(getattr(kind, method)).bind(*arguments)
        except TypeError:
            raise AuroraError(f"The fusion {name!r} must define {method}({', '.join(arguments)}).") from None
