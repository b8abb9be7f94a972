"""`cora-jax forecast`."""

from typing import Annotated

from tyro.conf import arg

from aurora_jax.cli.options import File
from aurora_jax.cli.outputs import check_outputs, report_written
from aurora_jax.tables import DECILES, read_table, write_table
from cora_jax.cli.options import AdapterOptions, InputOptions


def run(
    data: InputOptions,
    model: AdapterOptions,
    future_file: File = None,
    quantiles: Annotated[tuple[float, ...], arg(metavar="LEVEL [LEVEL ...]")] = DECILES,
    output: File = None,
) -> None:
    """Forecast the series in a table with an adapter.

    Args:
        future_file: The id, time and known-future covariates of the steps to forecast. Without it, they are taken from
            the rows after the last target.
        quantiles: Levels between 0 and 1.
        output: A .csv, .tsv, .xlsx or .parquet file. By default CSV goes to standard output.
    """
    check_outputs([data.file, *model.paths, *filter(None, [future_file])], [output])
    frame, reading = data.frame(), data.keywords()
    future = read_table(future_file, encoding=data.encoding) if future_file else None
    write_table(model.load().predict_df(frame, future, quantile_levels=quantiles, **reading), output)
    report_written(output)
