"""Concurrent requests share batches, and nothing else."""

import concurrent.futures
import contextlib
import dataclasses
import gc
import pickle
import threading
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from serving_cases import LIMITS, assert_same, pipeline, table

from aurora_jax import AuroraError, AuroraPipeline
from aurora_jax.errors import QueueFullError, TooLargeError
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import History
from aurora_jax.serving import ForecastQueue, programs, scheduler, warm_up
from aurora_jax.serving.warnings_log import outside_requests

BACKBONES = Path(__file__).parents[1] / "backbones"
PORTED = [*sorted(one.parent for one in BACKBONES.glob("tiny_*/config.json")), BACKBONES.parent / "cora/tiny_bolt"]


@pytest.fixture
def together(monkeypatch):
    """Submits calls so that all of them reach the scheduler before it runs a batch."""
    monkeypatch.setattr(scheduler, "_BATCH_WAIT", 60)
    monkeypatch.setattr(scheduler, "_TURN_WAIT", 60)

    def submit(queue, calls):
        with queue.scheduler.turn():
            futures = [queue.submit(df, **keywords) for df, keywords in calls]
            while len(queue.scheduler._line) <= len(calls):
                time.sleep(0.001)
        concurrent.futures.wait(futures)
        return futures

    return submit


@contextlib.contextmanager
def compilations():
    found = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            found.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield found
    jax.monitoring.unregister_event_duration_listener(listen)


def test_requests_with_their_own_options_share_a_batch_and_get_their_own_numbers(queue, together):
    options = [{}, {"prediction_length": 5}, {"quantile_levels": [0.001, 0.42]}, {"bounds": (0, 40.5)}, {"season": 12}]
    calls, before = [(table(seed), keywords) for seed, keywords in enumerate(options)], queue.scheduler.batches
    for (df, keywords), answer in zip(calls, together(queue, calls), strict=True):
        assert_same(answer.result().forecast, pipeline().predict_df(df, **keywords))
    assert queue.scheduler.batches == before + 1


def test_a_request_of_many_series_and_a_horizon_beyond_the_networks_reach(queue):
    df = table(length=100, freq="D", series=11)
    assert_same(queue.submit(df, 300, token_length=7).result().forecast, pipeline().predict_df(df, 300, token_length=7))


def test_each_request_gets_its_own_warnings_and_errors(queue, together):
    calls = [table(), table(length=5), table().assign(target=np.inf), table().drop(columns="target"), table(1)]
    quiet, short, infinite, empty, other = together(queue, [(df, {}) for df in calls])
    assert quiet.result().warnings == other.result().warnings == []
    assert ["the shortest of 5 steps" in warning for warning in short.result().warnings] == [True]
    for future, df in (infinite, calls[2]), (empty, calls[3]):
        with pytest.raises(AuroraError) as alone:
            pipeline().predict_df(df)
        assert str(future.exception()) == str(alone.value)


def test_a_row_that_breaks_its_batch_fails_alone(queue, together, monkeypatch):
    usual = pipeline().model.Batcher.prepare

    def prepare(self, requests, shape):
        if any(one.name == "poison" for one in requests):
            raise RuntimeError("broken")
        return usual(self, requests, shape)

    monkeypatch.setattr(pipeline().model.Batcher, "prepare", prepare)
    good, bad, other = together(queue, [(table(), {}), (table().assign(item_id="poison"), {}), (table(1), {})])
    assert str(bad.exception()) == "broken"
    assert_same(good.result().forecast, pipeline().predict_df(table()))
    assert_same(other.result().forecast, pipeline().predict_df(table(1)))


def test_a_slow_job_does_not_hold_up_a_forecast(queue):
    gate = threading.Event()
    slow = queue.start(gate.wait)
    try:
        assert_same(queue.submit(table()).result(timeout=60).forecast, pipeline().predict_df(table()))
        assert not slow.done()
    finally:
        gate.set()


def test_nothing_compiles_after_the_warm_up(queue):
    rng = np.random.default_rng(0)
    with compilations() as compiled:
        for freq in "15min", "h", "D", "B", "W", "MS", "QS":
            for length, series in (3, 1), (60, 13), (900, 2):
                df, levels = table(0, length, freq, series), rng.random(rng.integers(1, 30))
                df.loc[len(df) - length // 3 :, "target"] = np.nan
                queue.submit(df, int(rng.choice([1, 7, 100, 300])), quantile_levels=levels, freq=freq).result()
    assert compiled == []


def test_a_usual_request_is_padded_no_more_than_it_would_be_alone(queue):
    model = pipeline().model
    (request,) = Forecaster(model).plan([History(table(length=512)["target"].to_numpy(), season=24)], 24)
    shape = model.batcher.latency_bucket(request)
    assert queue.scheduler.programs.find(programs.Task(model, model.quantiles), shape).shape == shape


def test_the_warm_up_warns_only_of_text_that_cannot_be_had(queue, monkeypatch, caplog):
    def fail(*arguments):
        raise AuroraError("No tower.")

    monkeypatch.setattr(Forecaster, "warm_up", fail)
    monkeypatch.setattr(caplog.handler, "filters", [outside_requests])  # as the command has it
    queue.warm_up(effects=False)
    warnings = [one.message for one in caplog.records if one.levelname == "WARNING"]
    assert warnings == ["Text was not warmed up. No tower."]


@pytest.mark.slow
def test_covariates_holidays_and_events_are_warmed_up_too(queue):
    queue.warm_up(text=False)
    rng, calls = np.random.default_rng(0), []
    for length, freq, covariates in (60, "W", 1), (900, "D", 3), (3000, "h", 30):
        df = table(0, length, freq).assign(**{f"x{n}": rng.random(length) for n in range(covariates)})
        df["target"] += 5 * df["x0"]
        past, future, offers = df[:-7], df[-7:].drop(columns="target"), df["timestamp"].iloc[[-30, -3]]
        events = pd.DataFrame({"start": offers, "end": offers, "name": "offer"})
        calls += [(past, {"future_df": future}), (past, {"holidays": "DE-BY", "past_covariates": ["x0"]})]
        calls += [(past, {"events": events, "calendar": False})]
    with compilations() as compiled:
        answers = [queue.submit(df, 7, **keywords).result() for df, keywords in calls]
    assert compiled == []
    for (df, keywords), answer in zip(calls[:3], answers, strict=False):
        assert_same(answer.forecast, pipeline().predict_df(df, 7, **keywords))


@pytest.mark.parametrize(
    ("df", "keywords", "message"),
    [
        (table(length=9, series=41), {}, "41 series; the limit for this request is 40"),
        (table(length=9, series=21).assign(other=1.0), {"target": "all"}, "42 series"),
        (table(), {"prediction_length": 301}, "The horizon is 301; the limit is 300"),
        (table(), {"num_samples": 1001}, "the limit is 1,000"),
        (table(series=9), {"prediction_length": 300, "quantile_levels": np.arange(1, 100) / 100}, "9 series"),
        (pd.DataFrame({"timestamp": [1, 2, 3, 10**6], "y": 1.0}), {"freq": 1}, "Filling the gaps would add 999,996"),
        (table().assign(item_id="x" * 300), {}, "300 characters"),
    ],
)
def test_limits(queue, df, keywords, message):
    with pytest.raises(TooLargeError, match=message):
        queue.submit(df, **keywords).result()


def test_a_full_queue_refuses_at_once_and_closing_finishes_what_was_accepted():
    gate = threading.Event()
    with ForecastQueue(pipeline(), dataclasses.replace(LIMITS, max_requests=2)) as queue:
        accepted = [queue.start(gate.wait), queue.submit(table())]
        with pytest.raises(QueueFullError, match="with 2 requests"):
            for _ in range(2):  # The forecast may have finished.
                accepted.append(queue.start(gate.wait))
        gate.set()
    assert all(future.done() for future in accepted)
    assert_same(accepted[1].result().forecast, pipeline().predict_df(table()))


def test_groups_of_different_requests_stay_apart(together, monkeypatch):
    """Both tables have one id, the same times and two targets, so their groups have equal keys."""
    pipe = AuroraPipeline.from_pretrained(BACKBONES / "tiny_chronos2")
    keywords = {"target": "all", "prediction_length": 4}
    calls = [(table(seed, 30).assign(other=table(seed + 5, 30)["target"]), keywords) for seed in range(3)]
    with ForecastQueue(pipe) as queue:
        queue.submit(calls[0][0], **keywords).result()
        for (df, _), answer in zip(calls, together(queue, calls), strict=True):
            assert_same(answer.result().forecast, pipe.predict_df(df, **keywords))
        assert (queue.scheduler.batches, queue.scheduler.programs.late) == (2, 1)

        monkeypatch.setattr(programs, "MAX_LATE_PROGRAMS", 1)
        with pytest.raises(TooLargeError, match="new compiled program"):
            queue.submit(table(), 4).result()


def test_groups_of_any_size_within_the_limit_are_padded_to_a_warmed_program(together, monkeypatch):
    """The horizon takes two passes of this model, and one covariate is blank."""
    monkeypatch.setattr(warm_up, "_LENGTHS", (60,))
    monkeypatch.setattr(warm_up, "_GAP", 1)
    monkeypatch.setattr("aurora_jax.serving.queue.compile_regressions", lambda devices: None)
    pipe = AuroraPipeline.from_pretrained(BACKBONES / "tiny_chronos2")
    df = table(0, 60).assign(**{name: table(seed, 60)["target"] for seed, name in enumerate("abcd", 1)})
    df.loc[:45, "b"] = np.nan
    known = {"future_df": df[-20:][["item_id", "timestamp", "a"]], "past_covariates": ["b"], "prediction_length": 20}
    calls = [(df[:-20], known), (df, {"target": ["target", "a"], "past_covariates": [], "prediction_length": 3})]
    calls.append((df, {"target": ["a", "b", "c"], "past_covariates": ["d"], "prediction_length": 17}))
    with ForecastQueue(pipe, dataclasses.replace(LIMITS, max_horizon=20, max_group=4)) as queue:
        queue.warm_up(text=False)
        gc.collect()
        with compilations() as compiled:
            *answers, refused = together(queue, [*calls, (df, {"prediction_length": 3})])
        assert (compiled, queue.scheduler.batches) == ([], 1)
    assert str(refused.exception()) == "A group has 5 targets and covariates; the limit is 4."
    for (df, keywords), answer in zip(calls, answers, strict=True):
        assert_same(answer.result().forecast, pipe.predict_df(df, **keywords))


def test_groups_are_warmed_up_for_a_model_whose_context_is_shorter_than_the_warm_ups_gap(monkeypatch):
    seen = []
    monkeypatch.setattr(programs.Programs, "compile_for", lambda self, examples: seen.extend(examples))
    monkeypatch.setattr("aurora_jax.serving.queue.compile_regressions", lambda devices: None)
    pipe = AuroraPipeline.from_pretrained(BACKBONES / "tiny_chronos2")
    assert pipe.model.config.context < warm_up._GAP
    with ForecastQueue(pipe, dataclasses.replace(LIMITS, max_group=4)) as queue:
        queue.warm_up(text=False)
    assert max(request.steps.stop for _, request in seen if len(request.series) == 4) == LIMITS.max_horizon


@pytest.mark.slow
@pytest.mark.parametrize("source", ["mini", *PORTED], ids=lambda source: Path(source).name)
def test_every_model_gives_its_own_numbers_from_the_warmed_programs(source, monkeypatch):
    monkeypatch.setattr(warm_up, "_GAP", 8)  # Tiny models forecast few steps at a time, and so need long programs.
    monkeypatch.setattr(warm_up, "_LENGTHS", (512, 700))
    pipe = AuroraPipeline.from_pretrained(source)
    calls = [(table(length=40, series=3), 3), (table(length=700), 24), (table(length=60, freq="D"), 10)]
    with ForecastQueue(pipe, dataclasses.replace(LIMITS, max_horizon=24)) as queue:
        queue.warm_up(text=False, effects=False)
        with compilations() as compiled:
            answers = [queue.submit(*call).result() for call in calls]
    assert compiled == []
    for call, answer in zip(calls, answers, strict=True):
        assert_same(answer.forecast, pipe.predict_df(*call))


def test_a_pipeline_that_has_forecast_can_be_pickled():
    expected = pipeline().predict_df(table())
    assert pickle.loads(pickle.dumps(pipeline())).predict_df(table()).equals(expected)


@pytest.mark.parametrize("source", ["mini-2", "mini", *PORTED], ids=lambda source: Path(source).name)
def test_a_pickle_keeps_the_weights_and_settings_but_not_the_devices(source):
    model = AuroraPipeline.from_pretrained(source, dtype="bfloat16", devices=jax.local_devices()[:1]).model
    twin = pickle.loads(pickle.dumps(model))
    assert (type(twin), twin.fingerprint, twin.capabilities) == (type(model), model.fingerprint, model.capabilities)
    assert twin.compute == dataclasses.replace(model.compute, devices=None)
