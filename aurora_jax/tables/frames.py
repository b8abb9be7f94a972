"""Builds and reads small data frames quickly. For one short series, pandas' own ways cost more than the network."""

import functools
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None

_MANY_COLUMNS = 50  # More are copied into one block, since pandas warns of a frame in over 100 pieces.


def frame_of(columns: Mapping[Hashable, Any]) -> pd.DataFrame:
    """`pd.DataFrame(columns, copy=False)`, for NumPy or pandas arrays of one length."""
    plain = all(type(name) is str and cells.dtype.type is not np.object_ for name, cells in columns.items())
    if not create_dataframe_from_blocks or len(columns) > _MANY_COLUMNS or not plain:
        return pd.DataFrame(columns, copy=len(columns) > _MANY_COLUMNS)
    blocks = [(_block(cells), np.array([place])) for place, cells in enumerate(columns.values())]
    rows = pd.RangeIndex(len(next(iter(columns.values()))))
    return create_dataframe_from_blocks(blocks, rows, index_of(*columns).view())


def columns_of(frame: pd.DataFrame) -> dict[Hashable, Any]:
    """The reverse of `frame_of`. Where pandas allows it, no `Series` is made."""
    own = getattr(frame, "_iter_column_arrays", lambda: (column.array for _, column in frame.items()))
    return dict(zip(frame.columns.tolist(), own(), strict=True))


@functools.lru_cache(maxsize=16, typed=True)
def index_of(*names: Hashable) -> pd.Index:
    """An index of names, which keeps its hash table from one call to the next."""
    return pd.Index(names, tupleize_cols=False)


def _block(cells: Any) -> Any:
    """NumPy's arrays and those of times are stored with two dimensions, and others as they are."""
    if type(cells) is pd.arrays.NumpyExtensionArray:
        cells = np.asarray(cells)
    two = np.ndarray, pd.arrays.DatetimeArray, pd.arrays.TimedeltaArray, pd.arrays.PeriodArray
    return cells.reshape(1, -1) if isinstance(cells, two) else cells
