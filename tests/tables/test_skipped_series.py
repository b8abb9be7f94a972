"""With `skip_invalid`, a faulty series costs only itself."""

import numpy as np
import pandas as pd
import pytest

from aurora_jax import AuroraError
from aurora_jax.evaluation import SeasonalNaive
from aurora_jax.tables import from_arrays, to_series

DAYS = pd.date_range("2024-01-01", periods=20)


def series(name, values=None, times=DAYS):
    values = np.arange(len(times), dtype=float) if values is None else values
    return pd.DataFrame({"item_id": name, "timestamp": times, "target": values})


FAULTY = {
    "empty": (series("empty", np.nan), "no values"),
    "infinite": (series("infinite", np.r_[np.ones(19), np.inf]), "infinite"),
    "twice": (series("twice", times=DAYS.append(DAYS[3:6])), "two values"),
    "slip": (series("slip", times=DAYS[:-1].append(pd.DatetimeIndex(["2042-01-20"]))), "gap"),
    "undated": (series("undated", times=DAYS.insert(4, pd.NaT)), "no time"),
    "worded": (series("worded", ["broken", *range(19)]), "'broken' in row"),
    "irregular": (series("irregular", times=pd.to_datetime([0, 7, 53, 61, 200, 211, 390], unit="s")), "no regular"),
    "": (series(None), "no id"),
}
GOOD = pd.concat([series("a"), series("b", np.arange(20.0) ** 2)])


def test_the_others_get_the_forecasts_that_they_would_get_alone(caplog):
    df = pd.concat([FAULTY["empty"][0], GOOD, *(frame for frame, _ in list(FAULTY.values())[1:])], ignore_index=True)
    result = to_series(df, skip_invalid=True, text={"empty": "Closed."}).forecast(SeasonalNaive(), 7)
    pd.testing.assert_frame_equal(result, to_series(GOOD).forecast(SeasonalNaive(), 7))
    assert result.attrs["skipped"].keys() == FAULTY.keys()
    assert all(cause in result.attrs["skipped"][name] for name, (_, cause) in FAULTY.items())
    assert "Skipped 8 series" in caplog.text


@pytest.mark.parametrize(("frame", "cause"), FAULTY.values(), ids=FAULTY)
def test_a_fault_is_an_error_by_default_and_if_no_series_is_left(frame, cause):
    with pytest.raises(AuroraError, match=cause):
        to_series(pd.concat([GOOD, frame]))
    with pytest.raises(AuroraError, match=cause):
        to_series(frame, id_column="item_id", skip_invalid=True)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
def test_an_unreadable_date_costs_only_its_series(spelling):
    wrong = {"leap": pd.Timestamp("2023-02-28").strftime(spelling).replace("28", "30"), "word": "soon"}
    df = pd.concat([series("leap"), GOOD, series("word")], ignore_index=True)
    df["timestamp"] = df["timestamp"].dt.strftime(spelling)
    df.loc[[3, 70], "timestamp"] = list(wrong.values())
    with pytest.raises(AuroraError, match=r"in row (3|70) "):
        to_series(df)
    result = to_series(df, skip_invalid=True).forecast(SeasonalNaive(), 7)
    assert result.values.tolist() == to_series(GOOD).forecast(SeasonalNaive(), 7).values.tolist()
    assert result.attrs["skipped"].keys() == wrong.keys()
    assert all(repr(cell) in result.attrs["skipped"][name] for name, cell in wrong.items())


def test_a_column_of_mostly_unreadable_dates_is_an_error_all_the_same():
    df = pd.concat([series("a", times=DAYS.strftime("%Y-%m-%d")), GOOD.assign(item_id="b", timestamp="soon")])
    with pytest.raises(AuroraError, match="'soon' in row 0"):
        to_series(df, skip_invalid=True)


def test_faults_cost_only_their_series_in_a_resampled_table():
    faulty = ["worded", "infinite", "undated", "empty"]
    df = pd.concat([*(FAULTY[name][0] for name in faulty), GOOD], ignore_index=True)
    table = to_series(df, freq="W", resample="sum", skip_invalid=True)
    assert table.skipped.keys() == set(faulty)
    assert [one.values.tolist() for one in table] == [[21, 70], [91, 728]]


def test_large_ids_that_a_missing_one_has_made_floats_are_not_merged():
    df = pd.concat([series(2**60 + 1), series(2**60 + 2, times=DAYS + pd.Timedelta(days=20)), series(np.nan)])
    with pytest.raises(AuroraError, match="too large to be told apart"):
        to_series(df, skip_invalid=True)


def test_a_history_far_too_short_for_its_horizon_gets_a_warning(caplog):
    to_series(GOOD).forecast(SeasonalNaive(), 40)
    assert not caplog.text
    to_series(GOOD).forecast(SeasonalNaive(), 41)
    from_arrays([np.ones(3), np.ones(30)], horizon=24)
    assert "of 2 series, the shortest of 20 steps" in caplog.text
    assert "of 1 series, the shortest of 3 steps" in caplog.text


def test_a_row_with_neither_id_nor_time_is_listed_as_one_without_an_id():
    df = pd.concat([GOOD, series(None)[:1].assign(timestamp=pd.NaT)], ignore_index=True)
    assert list(to_series(df, skip_invalid=True).forecast(SeasonalNaive(), 7).attrs["skipped"]) == [""]
