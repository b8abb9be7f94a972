"""Which column plays which part, and what is done with the values."""

import logging

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aurora_jax import AuroraError
from aurora_jax.tables import DECILES, as_levels, from_arrays, read_table, to_series

DAYS = pd.date_range("2024-01-01", periods=4)


def long(ids=("a", "b"), id_name="item_id", **columns):
    frame = pd.DataFrame({id_name: pd.Series(ids).repeat(4).array, "timestamp": np.tile(DAYS, len(ids))})
    return frame.assign(**({"target": np.arange(len(frame), dtype=float)} | columns))


def test_what_was_inferred_and_left_unused_is_said_once(caplog):
    frame = long(id_name="Shop", sky="clear").rename(columns={"timestamp": "Day", "target": "Sales"})
    with caplog.at_level(logging.INFO):
        to_series(frame)
    assert caplog.messages == [
        "Read 2 series from 8 rows: time 'Day'; id 'Shop'; target 'Sales'; frequency D.",
        "Not used: 'sky'. To use them, give their future (--future-file, future_df=) or name them as past (--past).",
    ]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (long(price=1.5).rename(columns={"target": "sales"}), {}, "target could be any of 'sales', 'price'"),
        (pd.DataFrame({"ordered": DAYS, "sent": DAYS.shift(2), "n": 1}), {}, "time could be any of 'ordered', 'sent'"),
        (long(), {"target": "sales"}, "no column 'sales'. The columns are 'item_id'"),
        (long(), {"id_column": "store"}, "no column 'store'"),
        (long(), {"target": "item_id", "id_column": "item_id"}, "only one of"),
        (long(ids=("a", None)), {}, "Row 4 has no id"),
        (long(target=[1.0] * 4 + [np.nan] * 4), {}, "series 'b' has no values"),
        (long(target=[1.0] * 7 + [np.inf]), {}, "series 'b' is infinite at 2024-01-04"),
        (long()[:0], {}, "no rows"),
        (np.ones(3), {}, "For arrays, use `predict`"),
    ],
)
def test_what_cannot_be_settled_is_named(frame, options, message):
    with pytest.raises(AuroraError, match=message):
        to_series(frame, **options)


@pytest.mark.parametrize("ids", [["010", "10"], [2**62 + 1, 2**62], pd.Categorical(["y", "x"], ["x", "unused", "y"])])
def test_ids_keep_their_type_and_order(ids):
    frame = long(ids)
    pd.testing.assert_series_equal(to_series(frame).future(4)["item_id"], frame["item_id"])


@pytest.mark.parametrize("kind", [pd.Index, pd.Categorical])
def test_ids_that_are_dates_are_named_as_dates(kind):
    table = to_series(long(kind(DAYS[:2].as_unit("ns"))))
    assert [series.name for series in table] == ["2024-01-01 00:00:00", "2024-01-02 00:00:00"]


def test_several_columns_can_make_the_id():
    frame = long(("north", "north", "south", "south"), "region", purpose=np.repeat(["work", "rest"] * 2, 4))
    assert [series.id for series in to_series(frame)][1:3] == [("north", "rest"), ("south", "work")]


def test_spaces_do_not_split_an_id_and_letter_case_is_pointed_out(caplog):
    frame = long(("New York", "new york"))
    frame.loc[0, "item_id"] = " New\N{NO-BREAK SPACE}York\0"
    assert list(map(len, to_series(frame))) == [4, 4]
    assert "'New York', 'new york' are spelled differently" in caplog.text


def test_an_id_typed_in_two_ways_is_not_cut_in_two():
    frame = long(("York", "Leeds"))
    frame.loc[2, "item_id"] = "york"
    with pytest.raises(AuroraError, match="'York', 'york' seem to be one id"):
        to_series(frame)
    assert to_series(frame, skip_invalid=True).names == ["Leeds"]


def test_a_wide_table_with_its_time_in_the_index():
    table = to_series(pd.DataFrame({"x": [1, 2, 3, 4], "y": pd.array([5, None, 7, 8], "Int64")}, DAYS), target="all")
    np.testing.assert_array_equal([series.values for series in table], [[1, 2, 3, 4], [5, np.nan, 7, 8]])
    assert table.future(1).to_numpy().tolist() == [[pd.Timestamp("2024-01-05"), name] for name in "xy"]
    assert table.only("y").number == 1


def test_an_hour_column_completes_dates_and_nothing_else():
    dates = pd.DataFrame({"date": DAYS.repeat(24), "hour": np.tile(np.arange(24), 4), "target": 1.0})
    assert to_series(dates)[0].freq == "h"
    assert to_series(long(HR=70))[0].freq == "D"
    hours = pd.date_range("2024", periods=3600, freq="h")
    hourly = pd.concat(pd.DataFrame({"id": name, "timestamp": hours, "hour": hours.hour, "y": 1.0}) for name in "ab")
    assert to_series(hourly).columns.time_parts == ("timestamp",)


def test_repeated_times_merge_if_they_agree_and_name_the_first_conflict_if_not():
    frame = pd.concat([long(), long()], ignore_index=True)
    frame.loc[8, "target"] = np.nan
    assert to_series(frame)[0].values.tolist() == [0, 1, 2, 3]
    frame.loc[[13, 15], "target"] = 9.0
    with pytest.raises(AuroraError, match=r"series 'b' has two values at 2024-01-02: 5\.0 in row 5 and 9\.0 in row 13"):
        to_series(frame)
    assert to_series(frame, repeats="mean")[1].values.tolist() == [4, 7, 6, 8]
    assert to_series(frame, repeats="sum")[1].values.tolist() == [8, 14, 12, 16]


def test_a_frame_is_taken_as_given():
    for values in [3] * 10 + [30], [410, -999, 420, 415]:
        assert to_series(pd.Series(values))[0].values.tolist() == values
    years = pd.DataFrame({"2021": [1, 2], "2022": [3, 4], "2023": [5, 6]})
    assert to_series(years, target="all").columns.targets == ("2021", "2022", "2023")
    with pytest.raises(AuroraError, match=r"'Total' in row 4 .* is not a date"):
        to_series(pd.DataFrame({"date": [*DAYS.astype(str), "Total"], "n": [1, 2, 3, 4, 10]}))


def test_a_missing_value_code_in_a_file_counts_only_far_from_the_other_values(tmp_path, caplog):
    long(target=[410, -9999, 420, 415, -9000, -9999, 300, -12000]).to_csv(tmp_path / "a.csv", index=False)
    far, near = to_series(read_table(tmp_path / "a.csv"))
    np.testing.assert_array_equal(far.values, [410, np.nan, 420, 415])
    assert near.values[1] == -9999
    assert "Reading -9999" in caplog.text


def test_another_table_aligns_with_the_steps():
    table = to_series(long(price=np.arange(8.0)))
    assert table.align("price")[1].tolist() == [4, 5, 6, 7]
    times = ["2024-01-06 00:00", "2024-01-05 09:00", "2024-01-05 00:00", "2024-01-05 00:00"]
    ahead = pd.DataFrame({"item_id": list("aabc"), "timestamp": times, "price": [1, 2, 3, 4]})
    aligned = np.array(table.align("price", ahead, horizon=2))
    np.testing.assert_array_equal(aligned[:, 4:], [[np.nan, 1], [3, np.nan]])


@pytest.mark.parametrize(
    ("inputs", "rows"),
    [
        ([1, 2], [[1, 2]]),
        (pd.Series([1, None, 2], dtype="Int64"), [[1, np.nan, 2]]),
        (np.array([[np.nan, 1], [2, 3]]), [[1], [2, 3]]),
        ([[1], np.arange(3), (4, None)], [[1], [0, 1, 2], [4, np.nan]]),
        (np.ma.masked_equal([1, -1, 2], -1), [[1, np.nan, 2]]),
    ],
)
def test_arrays_and_ragged_lists(inputs, rows):
    np.testing.assert_equal([history.values.tolist() for history in from_arrays(inputs)], rows)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([[1], []], "Series 1 has no values"),
        ([[1], [2, np.inf]], "Series 1 is infinite"),
        (np.ones((2, 2, 2, 2)), "has the shape"),
        ([], "no series"),
        ([{"target": [1], "covariates": {}}], "has the keys"),
        ([{"target": [1, 2], "past_covariates": {"a": [1]}}], r"past covariate 'a' is \(1,\), not \(2,\)"),
        ([{"target": [1], "future_covariates": {"a": [1]}}], "needs its past"),
        (["a", "b"], "real numbers"),
        (DAYS, "real numbers"),
        (long(), "use `predict_df`"),
    ],
)
def test_faulty_arrays(inputs, message):
    with pytest.raises(AuroraError, match=message):
        from_arrays(inputs)


def test_the_channels_of_a_series_share_a_group_and_their_padding():
    cube = np.array([[[np.nan, np.nan, 1], [np.nan, 2, 3]], [[4, 5, 6], [7, 8, 9]]])
    for inputs in cube, list(cube), [{"target": item} for item in cube]:
        histories = from_arrays(inputs, text=["A", None])
        np.testing.assert_equal([one.values for one in histories], [[np.nan, 1], [2, 3], [4, 5, 6], [7, 8, 9]])
        assert [(one.group, one.text) for one in histories] == [(0, "A"), (0, "A"), (1, None), (1, None)]
    assert from_arrays(cube[1])[0].group is None


def test_covariates_run_on_through_the_horizon():
    past = {"price": [0, 1, 2, 3], "rain": [0, 5, None, 7], "sky": ["a", "b", "a", "a"]}
    item = {"target": [np.nan, 10, 20, 30], "past_covariates": past}
    item["future_covariates"] = {"price": [4, 5], "sky": ["b", "new"]}
    expected = [[1, 2, 3, 4, 5], [5, np.nan, 7, np.nan, np.nan], [15, 70 / 3, 70 / 3, 15, 20]]
    np.testing.assert_allclose(from_arrays([item], horizon=2)[0].covariates, expected)
    ranks = from_arrays([item | {"target": np.ones((2, 4))}])[1].covariates[2]
    np.testing.assert_array_equal(ranks, [0, 1, 0, 0, 1, np.nan])
    with pytest.raises(AuroraError, match=r"future covariate 'price' is \(2,\), not \(3,\)"):
        from_arrays([item], horizon=3)


def test_an_arrow_table_is_read_as_the_frame_is():
    arrow, notes = pa.table(long()), pa.table({"item_id": ["b"], "text": ["Closed."]})
    table = to_series(arrow, text=notes)
    pd.testing.assert_frame_equal(table.future(2), to_series(long()).future(2))
    assert [(one.values.tolist(), one.text) for one in table.histories()][1] == ([4, 5, 6, 7], "Closed.")
    with pytest.raises(AuroraError, match="use `predict_df`"):
        from_arrays(arrow)


def test_a_lazy_frame_is_collected():
    class LazyFrame:  # What polars' class has, and it has no `to_pandas`.
        schema = collect_schema = None

        def collect(self):
            return pa.table(long())

    assert to_series(LazyFrame())[1].values.tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_computed_levels_name_their_columns_plainly(dtype):
    assert as_levels(np.linspace(0.1, 0.9, 9, dtype=dtype)) == list(DECILES)
