"""The files that a command writes: checked before the work starts, and named after it."""

import logging
from collections.abc import Sequence
from pathlib import Path

from aurora_jax.tables import check_format, check_output

logger = logging.getLogger(__name__)


def check_outputs(
    inputs: Sequence[str | Path], tables: Sequence[Path | None] = (), pictures: Sequence[Path | None] = ()
) -> None:
    """Refuse outputs that could not be written, or would replace an input or one another."""
    outputs = [path for path in (*tables, *pictures) if path]
    for count, path in enumerate(outputs):
        check_output(path, [*inputs, *outputs[:count]])
    for path in filter(None, tables):
        check_format(path)
    for path in filter(None, pictures):
        from aurora_jax.plotting.canvas import check_picture  # matplotlib is slow to import.

        check_picture(path)


def report_written(*paths: Path | None) -> None:
    """Name those of the outputs that are files."""
    if written := [str(path) for path in paths if path and str(path) != "-"]:
        logger.info("Wrote %s.", ", ".join(written))
