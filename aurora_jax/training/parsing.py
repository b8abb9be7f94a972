"""Tables from TOML or JSON as checked settings classes, and the differences between two settings."""

import dataclasses
import difflib
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from aurora_jax.errors import AuroraError


def build(kind: Any, value: Any, where: str = "") -> Any:
    """Convert a parsed value to the annotated type `kind`. `where` is its dotted name, for errors.

    TOML has no null, so `false` stands for None.
    """
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _build_union(options, value, where)
    if dataclasses.is_dataclass(kind) and isinstance(value, Mapping):
        return _build_dataclass(kind, value, where)
    if origin in (dict, Mapping) and isinstance(value, Mapping):
        keys = [int(key) if options[0] is int and str(key).isdecimal() else key for key in value]  # keys are text
        return {
            build(options[0], key, f"A key of {where}"): build(options[1], item, f"{where}.{key}")
            for key, item in zip(keys, value.values(), strict=True)
        }
    if origin is tuple and isinstance(value, list | tuple):
        kinds = [options[0]] * len(value) if options[-1] is ... else options
        if len(kinds) != len(value):
            raise AuroraError(f"{where} must have {len(kinds)} items, not {len(value)}.")
        return tuple(build(kinds[i], item, f"{where}[{i}]") for i, item in enumerate(value))
    if kind is float and type(value) is int:
        return float(value)
    if kind is int and type(value) is float and value.is_integer():
        return int(value)
    if type(value) is kind or (origin is Literal and value in options):
        return value
    raise AuroraError(f"{where} must be {_describe(kind)}, not {value!r}.")


def differences(old: Any, new: Any, where: str = "") -> Iterator[str]:
    """One line for each compared field in which two settings differ."""
    if dataclasses.is_dataclass(old) and type(old) is type(new):
        for item in dataclasses.fields(old):
            if item.compare:
                yield from differences(getattr(old, item.name), getattr(new, item.name), _join(where, item.name))
    elif old != new:
        yield f"{where}: was {old!r}, now {new!r}"


def _build_union(options: tuple[Any, ...], value: Any, where: str) -> Any:
    if type(None) in options and (value is None or (value is False and bool not in options)):
        return None
    errors = []
    for option in options:
        try:
            return build(option, value, where)
        except AuroraError as error:
            errors.append(error)
    raise errors[0]


def _build_dataclass(kind: Any, table: Mapping[str, Any], where: str) -> Any:
    hints = typing.get_type_hints(kind)
    fields = {item.name: item for item in dataclasses.fields(kind)}
    for key in table:
        if key not in fields:
            close = difflib.get_close_matches(key.lower(), fields, n=1)
            hint = f"Did you mean {_join(where, close[0])}?" if close else f"Known: {', '.join(fields)}."
            raise AuroraError(f"Unknown setting {_join(where, key)}. {hint}")
    for name, item in fields.items():
        if name not in table and item.default is item.default_factory is dataclasses.MISSING:
            raise AuroraError(f"{_join(where, name)} is missing.")
    values = {key: build(hints[key], item, _join(where, key)) for key, item in table.items()}
    try:
        return kind(**values)
    except AuroraError as error:
        raise AuroraError(f"In [{where}]: {error}" if where and where not in str(error) else str(error)) from error


def _describe(kind: Any) -> str:
    if typing.get_origin(kind) is Literal:
        return "one of " + ", ".join(map(repr, typing.get_args(kind)))
    names = {int: "a whole number", float: "a number", str: "a string", bool: "true or false", tuple: "a list"}
    return names.get(typing.get_origin(kind) or kind, "a table")


def _join(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key
