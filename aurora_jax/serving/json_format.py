"""Requests and answers as JSON, in which a table is `{column: [values]}`."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pydantic_core

from aurora_jax.errors import AuroraError, TooLargeError
from aurora_jax.serving.queue import Answer
from aurora_jax.tables.files.delimited import MAX_COLUMNS
from aurora_jax.tables.frames import columns_of, frame_of


def decode(body: bytes) -> dict[str, Any]:
    """A request's arguments. Any that is an object of lists becomes a data frame."""
    try:
        arguments = pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings=False)
    except ValueError as error:
        raise AuroraError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise AuroraError('The body must be an object, such as {"df": {"sales": [3, 5]}, "prediction_length": 1}.')
    return {name: _frame(name, value) if _is_table(value) else value for name, value in arguments.items()}


def encode(answer: Answer) -> bytes:
    """The forecast and its warnings, and its `attrs` if it has any. Times are in ISO 8601."""
    forecast = {name: _values(column) for name, column in columns_of(answer.forecast).items()}
    attrs = {"attrs": answer.forecast.attrs} if answer.forecast.attrs else {}
    return dumps({"forecast": forecast, "warnings": answer.warnings, **attrs})


def dumps(value: Any) -> bytes:
    """JSON of plain values, times and NumPy's types."""
    return pydantic_core.to_json(
        value, inf_nan_mode="null", fallback=lambda one: one.tolist() if hasattr(one, "tolist") else str(one)
    )


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(isinstance(cells, list) for cells in value.values())


def _frame(name: str, columns: dict[str, list[Any]]) -> pd.DataFrame:
    if len(columns) > MAX_COLUMNS:
        raise TooLargeError(f"{name} has {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise AuroraError(f"The columns of {name} differ in length, from {min(lengths):,} to {max(lengths):,} values.")
    return frame_of({column: _cells(column, values) for column, values in columns.items()})


def _cells(name: str, values: list[Any]) -> Any:
    """A column as pandas would infer it, but more quickly."""
    kinds = set(map(type, values))
    if kinds & {list, dict}:
        raise AuroraError(f"The cells of column {name!r} must be numbers, text or null.")
    if kinds == {str}:
        return pd.arrays.ArrowStringArray(pa.array(values, pa.large_string()))
    if int in kinds and any(abs(value) >= 2**1023 for value in values if type(value) is int):
        raise AuroraError(f"Column {name!r} has a number that is too large.")
    return np.array(values, float) if kinds in ({float}, {float, int}) else pd.Series(values).array


def _values(column: Any) -> list[Any]:
    cells = np.asarray(column)
    return (cells.astype(f"{cells.dtype.kind}8[us]") if cells.dtype.kind in "mM" else cells).tolist()
