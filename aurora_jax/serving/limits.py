"""What one request may ask of a server."""

from dataclasses import dataclass

from aurora_jax.errors import TooLargeError
from aurora_jax.inference.requests import MAX_HORIZON
from aurora_jax.settings import PositiveInt, Settings, check_count
from aurora_jax.tables.limits import TableLimits

_NAME_LENGTH = 256  # Every row of a forecast repeats its id and its target's name.


@dataclass(frozen=True)
class ServingLimits(Settings):
    """The limits on requests."""

    max_series: PositiveInt = 1000
    """Series in one request."""
    max_horizon: PositiveInt = 1000
    """Steps to forecast."""
    max_samples: PositiveInt = 1000
    """Sample paths for each series."""
    max_group: PositiveInt = 64
    """Targets and covariates that a model such as Chronos-2 forecasts jointly."""
    max_cells: PositiveInt = 5_000_000
    """Cells in a table, in the gaps that are filled, and in the forecast."""
    max_bytes: PositiveInt = 8 * 2**20
    """The size of an HTTP body."""
    max_requests: PositiveInt = 128
    """Requests that are accepted and not yet answered."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("max_horizon", self.max_horizon, MAX_HORIZON)

    def for_table(self, rows: int, columns: int, horizon: int, levels: int, samples: int) -> TableLimits:
        """Refuse a request that is too large on its face. Returns the limits that only reading its table can check."""
        for name, size, limit in (
            ("The horizon", horizon, self.max_horizon),
            ("num_samples", samples, self.max_samples),
            ("The number of cells in the table", rows * columns, self.max_cells),
            ("The number of cells in each series' forecast", cells := horizon * (columns + levels), self.max_cells),
        ):
            if size > limit:
                raise TooLargeError(f"{name} is {size:,}; the limit is {limit:,}.")
        series = min(self.max_series, self.max_cells // max(cells, 1))
        return TableLimits(series, self.max_cells // max(columns, 1), _NAME_LENGTH, self.max_cells)
