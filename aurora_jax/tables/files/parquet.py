"""Reads a Parquet file, or a folder of them whose columns and types need not quite agree."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from aurora_jax.errors import AuroraError

_PLAIN_INTEGER = r"0|-?[1-9]\d{0,17}|__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path) -> pd.DataFrame:
    """One table of all the files. Folders named like `store=7` add a column. `_SUCCESS` and the like are ignored."""
    if not path.is_dir():
        return pd.read_parquet(path)
    files = ds.dataset(path, format="parquet", schema=pa.schema([])).files
    schemas: dict[pa.Schema, str] = {}
    for file in files:
        try:
            schemas.setdefault(pq.read_schema(file).remove_metadata(), file)
        except pa.ArrowException as error:
            raise AuroraError(f"{file} cannot be read as Parquet: {error}") from error
    if not schemas:
        raise AuroraError(f"The folder {path} holds no files.")
    # Arrow would take the first file's types for all, and so drop columns and time zones.
    schema = _common_schema(schemas) if len(schemas) > 1 else pq.read_schema(files[0])
    keys: dict[str, pa.DataType] = {}
    for folder in dict.fromkeys(part for file in files for part in Path(file).parent.parts):
        key, equals, value = folder.partition("=")
        if equals and folder not in path.parts and key not in schema.names and keys.get(key) != pa.string():
            keys[key] = pa.int64() if re.fullmatch(_PLAIN_INTEGER, value) else pa.string()  # 007 is not 7
    partitions = pa.schema(keys)
    whole = pa.unify_schemas([schema, partitions])
    return pd.read_parquet(path, schema=whole, partitioning=ds.partitioning(partitions, flavor="hive"))


def _common_schema(schemas: dict[pa.Schema, str]) -> pa.Schema:
    """Every file's columns, each with a type that holds all its values. `schemas` names a file that has each."""
    types: dict[str, pa.DataType] = {}
    for schema, file in schemas.items():
        for field in schema:
            if field.name.startswith("__index_level_") and pa.types.is_integer(field.type):
                continue  # pandas' row numbers
            own = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
            pair = types.get(field.name, own), own
            try:
                both = pa.unify_schemas([pa.schema({"": kind}) for kind in pair], promote_options="permissive")
                types[field.name] = both.types[0]
            except pa.ArrowException as error:
                if not {pa.string(), pa.large_string()} & set(pair):
                    raise AuroraError(
                        f"Column {field.name!r} is {own} in {file}, but {pair[0]} in other files. "
                        "Store it one way, or read those files apart."
                    ) from error
                types[field.name] = pa.large_string()
    return pa.schema(types)
