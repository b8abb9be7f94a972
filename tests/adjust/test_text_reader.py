"""Announced changes act on the forecast, and other text changes nothing."""

import dataclasses
import json
import logging
import re
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from reader import cases
from seeded import seeded_network

from aurora_jax import AuroraError, AuroraPipeline, load_model
from aurora_jax.adjust.events import Events
from aurora_jax.adjust.protocol import warn_of
from aurora_jax.adjust.reader.accounting import unaccounted
from aurora_jax.adjust.reader.measures import is_other_measure
from aurora_jax.adjust.reader.notes import ReadNotes
from aurora_jax.adjust.reader.phrases import clauses
from aurora_jax.adjust.reader.sizes import UnreadableError, stated_factor
from aurora_jax.adjust.reader.statements import Statement
from aurora_jax.adjust.reader.wording import time_characters, time_words
from aurora_jax.cli import main
from aurora_jax.forecaster import Forecaster
from aurora_jax.hosts import AcrossHosts
from aurora_jax.models.aurora.model import Aurora
from aurora_jax.tables import from_arrays, to_series

VALUES = 100 + 20 * np.sin(2 * np.pi * np.arange(140) / 7) + np.random.default_rng(0).normal(0, 3, 140)


class MarkedReader:
    """Stands in for the networks: a text is "kind/size/time", and is always about the series."""

    def statements(self, texts):
        return {text: [self._statement(*part.split("/", 2)) for part in text.split(";")] for text in texts}

    def relations(self, pairs):
        return ["same"] * len(pairs)

    def _statement(self, kind, size, time):
        return Statement(size, kind, size=frozenset(range(len(size))), time=time_words(time, range(len(time))))


def read_effects(reader, histories, horizon):
    plain, effects, findings = Events(ReadNotes(reader)).take_out(histories, horizon)
    warn_of(findings, histories)
    return plain, effects


WEDNESDAY = "2025-03-12"


def effect(text, freq="D", end=cases.END, horizon=28, values=VALUES):
    frame = pd.DataFrame({"date": pd.date_range(end=end, periods=len(values), freq=freq), "sales": values})
    return read_effects(MarkedReader(), to_series(frame, text=text).histories(), horizon)[1].get(0)


def steps(found):
    return [] if found is None else (np.flatnonzero(found.factor != 1) + 1).tolist()


def notes(*dated):
    return pd.DataFrame([(cases.END - pd.Timedelta(days=age), text) for age, text in dated], columns=["date", "text"])


@pytest.mark.parametrize(
    ("words", "rising", "factor"),
    [
        ("by 5%", True, 1.05),
        ("by 12.5 per cent", False, 0.875),
        ("twenty-five percent", True, 1.25),
        ("by 10-20%", True, 1.15),
        ("by between 10 and 20 percent", False, 0.85),
        ("by two thirds", False, 1 / 3),
        ("by half", True, 1.5),
        ("to a quarter", False, 0.25),
        ("to 70% of normal", False, 0.7),
        ("half as many", False, 0.5),
        ("doubled", True, 2),
        ("threefold", True, 3),
        ("by a factor of four", False, 0.25),
        ("by 150%", False, 0),
        ("multiplied by 1.5", False, 1.5),
        ("x0.8", False, 0.8),
        ("one and a half times", True, 1.5),
        ("between 10% and 14%", True, 1.12),
        ("20% as the rain sets in", False, 0.8),
        ("20% the day after tomorrow", True, 1.2),
        ("a quarter of our customers stay away", False, 0.75),
        ("be 60% of last month's", False, 0.6),
        ("at 70% capacity", False, 0.7),
        ("by 20% a week from today", True, 1.2),
        ("20% for a week and a half", True, 1.2),
    ],
)
def test_sizes(words, rising, factor):
    assert stated_factor(words, set(range(len(words))), rising) == pytest.approx(factor)


@pytest.mark.parametrize(
    "words",
    ["by 200 units", "to 5%", "average 5%", "by 2 percentage points", "5% a month", "5% year on year"],
)
def test_amounts_levels_and_rates_are_not_guessed(words):
    with pytest.raises(UnreadableError):
        stated_factor(words, set(range(len(words))), True)


@pytest.mark.parametrize(("words", "rising"), [("-10%", True), ("+10%", False)])
def test_a_sign_is_never_overruled(words, rising):
    with pytest.raises(UnreadableError, match="sign"):
        stated_factor(words, set(range(len(words))), rising)
    assert stated_factor(words, set(range(len(words))), not rising) == pytest.approx(1 + float(words[:-1]) / 100)


@pytest.mark.parametrize(
    ("time", "first", "last"),
    [
        ("", 1, 28),
        ("tomorrow", 1, 1),
        ("the day after tomorrow", 2, 2),
        ("next week", 1, 7),
        ("the week after next", 8, 14),
        ("over the next two weeks", 1, 14),
        ("from tuesday for three days", 2, 4),
        ("for a fortnight starting in 3 days", 3, 16),
        ("after 10 days", 11, 28),
        ("until friday", 1, 5),
        ("friday to tuesday", 5, 9),
        ("between 12 and 15 march", 9, 12),
        ("march 12-15", 9, 12),
        ("on saturday and sunday", 6, 7),
        ("this weekend", 6, 7),
        ("from 2024-03-20 onwards", 17, 28),
        ("on the 10th", 7, 7),
        ("from step 4 for 2 steps", 4, 5),
        ("for the rest of the month", 1, 28),
        ("on days 5 to 9", 5, 9),
        ("for a week and a half", 1, 10),
        ("for two and a half weeks", 1, 18),
        ("in the first half of march", 1, 12),
        ("in the second week of march", 5, 11),
        ("for the last 7 days of march", 22, 28),
        ("from mid-march", 12, 28),
        ("from 10 march until the end of march", 7, 28),
        ("in the week of 11 march", 8, 14),
        ("from 03/15/2024 to 17.03.2024", 12, 14),
        ("on 15/3", 12, 12),
        ("permanently on 20 march", 17, 28),
    ],
)
def test_times_on_days_after_a_sunday(time, first, last):
    assert steps(effect(f"up/10%/{time}")) == list(range(first, last + 1))


@pytest.mark.parametrize(
    ("time", "freq", "end", "expected"),
    [
        ("tomorrow", "h", "2024-03-03 20:00", range(4, 28)),
        ("from 9 am to 5 pm tomorrow", "h", "2024-03-03 23:00", range(10, 18)),
        ("tomorrow morning", "h", "2024-03-03 23:00", range(7, 13)),
        ("for 3 hours", "30min", "2024-03-03 12:00", range(1, 7)),
        ("next week", "W", "2024-03-03", [1]),
        ("next month", "ME", "2024-02-29", [1]),
        ("from june for two months", "MS", "2024-03-01", [3, 4]),
        ("on saturday", "B", "2024-03-01", []),
        ("in 2031", "D", "2024-03-03", []),
        ("in 2024", "D", "2024-03-03", []),
        ("on 3/4", "D", "2024-03-03", []),
        ("in the long term", "D", "2024-03-03", []),
        ("every sunday", "D", "2024-03-03", [7, 14, 21, 28]),
        ("on mondays and fridays for two weeks", "D", "2024-03-03", [1, 5, 8, 12]),
        ("at weekends from 12 march", "D", "2024-03-03", [13, 14, 20, 21, 27, 28]),
    ],
)
def test_times_on_other_calendars(time, freq, end, expected):
    assert steps(effect(f"up/10%/{time}", freq, end)) == list(expected)


@pytest.mark.parametrize(
    ("time", "days"),
    [
        ("on the last friday of march", [28]),
        ("on the first monday of april", [31 + 7]),
        ("the last weekend of march", [29, 30]),
        ("on 17 and 24 march", [17, 24]),
        ("march 17 and 24", [17, 24]),
        ("on 15, 22 and 29 march", [15, 22, 29]),
        ("17-18 and 24-25 march", [17, 18, 24, 25]),
        ("a week from friday", [21]),
        ("two weeks from tomorrow", [27]),
        ("for two weeks from tomorrow", range(13, 27)),
        ("the day before 20 march", [19]),
        ("next week on tuesday", [18]),
        ("next week from tuesday to thursday", [18, 19, 20]),
        ("on the 5th of next month", [31 + 5]),
        ("on the last day of the month", [31]),
        ("this friday and next friday", [14, 21]),
        ("every monday, wednesday and friday until 19 march", [14, 17, 19]),
        ("from friday morning until sunday", [14, 15, 16]),
    ],
)
def test_closures_on_days_of_march(time, days):
    assert [12 + step for step in steps(effect(f"closed//{time}", end=WEDNESDAY))] == list(days)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("closed//tomorrow from 2 pm", range(14, 24)),
        ("closed//from 2 pm tomorrow", range(14, 24)),
        ("up/5%/from 2 pm tomorrow", range(14, 72)),
        ("closed//on friday until noon", range(24, 36)),
        ("closed//until noon on friday", range(36)),
        ("closed//after 2 pm on friday", range(38, 48)),
        ("down/50%/after 6 pm tomorrow", range(18, 24)),
        ("up/20%/at 9 am and 5 pm tomorrow", [9, 17]),
        ("closed//tomorrow between 5 and 8 pm", range(17, 20)),
        ("closed//tomorrow from 1 to 3 pm", [13, 14]),
        ("closed//tomorrow from 11 to 2 pm", [11, 12, 13]),
        ("closed//from 6 pm tomorrow until 8 am on saturday", range(18, 56)),
        ("closed//tomorrow morning and friday afternoon", [*range(6, 12), *range(36, 42)]),
        ("closed//every day from 12:00 to 13:00", [12, 36, 60]),
    ],
)
def test_hours_from_the_start_of_a_thursday(text, hours):
    assert [step - 1 for step in steps(effect(text, "h", f"{WEDNESDAY} 23:00", 72))] == list(hours)


@pytest.mark.parametrize(
    ("time", "months"),
    [
        ("in the third quarter", [7, 8, 9]),
        ("in the second half of the year", range(7, 13)),
        ("in the last two months of the year", [11, 12]),
        ("in june next year", [12 + 6]),
        ("between june and july 2026", [12 + 6, 12 + 7]),
        ("from december to january next year", [12, 13]),
    ],
)
def test_months(time, months):
    assert [3 + step for step in steps(effect(f"up/10%/{time}", "MS", "2025-03-01"))] == list(months)


@pytest.mark.parametrize(
    "time",
    [
        "on the friday after next",
        "every other sunday",
        "a week from tomorrow",
        "next week except wednesday",
        "on friday or saturday",
        "on friday week",
        "on good friday",
        "on monday 21 march",
        "on the fifth monday of april",
        "the sunday before 20 march",
        "the monday after 20 march",
        "for two days in april",
        "tomorrow and the next day",
        "every monday to wednesday",
        "tomorrow from 9 to 5",
        "tomorrow from 2:00 to 4:00",
        "at midnight on friday",
        "in week 20",
        "to friday",
    ],
)
def test_a_time_is_refused_rather_than_half_read(time, caplog):
    assert effect(f"up/10% {time}/{time}", end=WEDNESDAY) is None
    assert "changes nothing" in caplog.text


@pytest.mark.parametrize(
    ("clause", "marked", "words"),
    [
        ("closed every other sunday", "sunday", "every other sunday"),
        ("closed on alternate fridays", "fridays", "alternate fridays"),
        ("closed next week, except on friday", "next week", "next week except on friday"),
        ("closed every day from 1 pm", "from 1 pm", "every day from 1 pm"),
        ("down by a third monday", "monday", "monday"),
    ],
)
def test_words_that_the_tagger_missed_still_count(clause, marked, words):
    start = clause.index(marked)
    assert time_words(clause, time_characters(clause, set(range(start, start + len(marked))))) == words


def test_a_note_acts_whole_or_not_at_all():
    assert effect("up/10%/tomorrow;steady//at easter") is None
    assert effect("up/10%/tomorrow;none/make that 20%/") is None
    assert steps(effect(notes((0, "up/10%/tomorrow"), (0, "up/20%/at easter")))) == [1]


def marked(clause, kind="up", subject="sales", size="", time=""):
    size, timed = (frozenset(range(clause.index(one), clause.index(one) + len(one))) for one in (size, time))
    return Statement(clause, kind, subject=subject, size=size, time=time, timed=timed)


@pytest.mark.parametrize(
    ("rest", "left"),
    [
        ("", []),
        (" only", []),
        (", or 30%", ["30%"]),
        (" and monday", ["monday"]),
        (" after black friday", ["after black friday"]),
        (" outside York", ["york"]),
        (", leeds aside", ["leeds"]),
        (", not online", ["not"]),
        (". The canteen has new chairs.", []),
        (". That's been cancelled.", ["cancelled"]),
        (". Really?", ["really?"]),
        (". It was twelve last year.", ["twelve", "last year"]),
    ],
)
def test_each_number_time_place_and_negation_must_belong_to_an_event(rest, left):
    note = f"Sales will rise 20% on Friday{rest}"
    first, *others = clauses(note)
    event = marked(first, size="20%", time="on friday")
    assert unaccounted(note, [event, *map(Statement, others)], [event], frozenset({"Leeds", "Hull"})) == left


def test_a_closure_and_a_denial_may_use_negations():
    events = [marked("no sales on friday", "zero", time="on friday"), marked("sales won't fall after all", "steady")]
    events.append(marked("sales will be zero", "zero"))
    assert unaccounted("", events, events, frozenset()) == []
    doubted = [marked("no sales on friday, or maybe not", "zero", time="on friday")]
    assert unaccounted("", doubted, doubted, frozenset()) == ["maybe", "not"]


def effect_of(subject, verb, size, time, relation="same"):
    clause = f"{subject} will {verb} {size} {time}".strip()
    statement = marked(clause, "up", subject, size, time)
    reader = Mock(statements=lambda _: {clause: [statement]}, relations=lambda _: [relation])
    return read_effects(reader, to_series(**cases.table(cases.Case("y", clause, ""), VALUES)).histories(), 28)[1][0]


@pytest.mark.parametrize(
    ("subject", "verb", "time", "first", "last"),
    [
        ("price", "rise by", "on 10 march", 7, 28),
        ("rent", "go up", "next week", 1, 28),
        ("interest rate", "rise by", "on friday", 5, 28),
        ("conversion rate", "rise by", "on friday", 5, 5),
        ("price", "be up", "on friday", 5, 5),
        ("price", "rise by", "on friday only", 5, 5),
        ("price", "rise by", "on friday for 2 days", 5, 6),
        ("sales", "rise by", "on friday", 5, 5),
    ],
)
def test_a_new_price_stays(subject, verb, time, first, last):
    assert steps(effect_of(subject, verb, "10%", time)) == list(range(first, last + 1))


def test_a_small_change_in_a_driver_has_a_small_effect():
    factors = [effect_of("prices", "rise by", size, "", "opposes").factor[0] for size in ("1%", "50%", "2 dollars")]
    assert factors == pytest.approx([0.99, 0.85, 0.85])


@pytest.mark.parametrize(
    ("clause", "subject", "name", "other"),
    [
        ("the average order value", "order value", "orders", True),
        ("the average order value", "order value", "order_count", True),
        ("the value of bookings", "bookings", "bookings", True),
        ("the average sale value", "sale value", "sales", True),
        ("sales per customer", "sales", "sales", True),
        ("orders", "orders", "avg_order_value", True),
        ("the average order value", "order value", "avgOrderValue", False),
        ("the value of sales", "sales", "sales", False),
        ("average orders per day", "orders", "orders", False),
        ("the price of eggs", "price of eggs", "egg_price", False),
    ],
)
def test_a_measure_of_items_is_not_their_count(clause, subject, name, other):
    assert is_other_measure(f"{clause} will rise", subject, name) == other


@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_a_day_counts_for_its_share_of_a_month(freq):
    assert effect("zero//on 10 april", freq, "2024-02-29").factor[:3] == pytest.approx([1, 1 - 1 / 31, 1], abs=0.002)


def test_a_time_that_cannot_be_placed_changes_nothing_and_says_so(caplog):
    assert effect("up/11%/at easter") is None
    noise = np.random.default_rng(0).normal(50, 1, 100)
    for text, options in ("up/12%/tomorrow", {}), ("up/13%/on friday", {"freq": "D"}):
        assert not read_effects(MarkedReader(), from_arrays(noise, text, **options), 28)[1]
    assert re.search("(?s)easter.*give dates or freq.*has no dates", caplog.text)
    assert steps(read_effects(MarkedReader(), from_arrays(noise, "up/5%/tomorrow", freq="2h"), 28)[1][0])[-1] == 12


def test_notes_count_from_their_dates_and_expire():
    assert steps(effect(notes((3, "up/10%/in 5 days for 2 days")))) == [2, 3]
    assert effect(notes((730, "down//next week"), (30, "up/10%/"))) is None


def test_a_change_under_way_is_measured_in_the_history():
    values = VALUES * np.where(np.arange(140) >= 133, 0.9, 1)
    found = effect(notes((7, "down/50%/from tomorrow for 11 days")), values=values)
    assert steps(found) == [1, 2, 3, 4]
    assert found.factor[0] == pytest.approx(0.9, abs=0.03)


def test_a_note_says_nothing_of_the_days_before_it():
    assert effect(notes((0, "zero//in march"))).factor == pytest.approx(0)


def test_changes_do_not_compound_and_a_newer_note_corrects_an_older():
    assert effect("up/10%/;up/10%/;up//;zero//tomorrow").factor[:2] == pytest.approx([0, 1.1])
    assert effect(notes((1, "up/10%/on friday"), (0, "up/30%/on friday"))).factor[4] == pytest.approx(1.3)
    assert effect(notes((1, "up/10%/on friday"), (0, "steady//"))) is None


def test_a_time_can_count_from_the_statement_before():
    assert steps(effect("up/10%/from friday;steady//a week later")) == list(range(5, 12))
    assert effect("up/10%/for 2 days;down/10%/thereafter").factor[1:3] == pytest.approx([1.1, 0.9])
    assert effect("up/10%/at easter;down/10%/thereafter") is None


def test_a_vague_change_widens_quantiles_and_samples_alike():
    found, levels = effect("up//"), [0.1, 0.9, 0.5]
    samples = np.random.default_rng(0).normal(100, 5, (4000, 28))
    before = np.vstack([samples.mean(axis=0), np.quantile(samples, levels, axis=0)])
    after = found.apply(before, levels)
    np.testing.assert_allclose(after[[0, 3]], 1.15 * before[[0, 3]])
    assert (after[2] - after[1] > 1.5 * (before[2] - before[1])).all()
    np.testing.assert_allclose(np.quantile(found.apply(samples, None), levels, axis=0), after[1:], rtol=1e-3)


def test_a_vague_change_is_small_for_a_price_that_has_wandered_far():
    price = 2 * np.exp(np.random.default_rng(0).normal(0.002, 0.01, 500).cumsum())
    assert price.std() > 0.15 * price.mean()
    assert effect("up//", values=price).factor == pytest.approx(1.015)


def test_a_rise_raises_negative_values():
    found = effect("up/10%/", values=-VALUES)
    assert found.apply(np.full((3, 28), -100.0), None) == pytest.approx(-90, abs=0.1)


def test_clauses():
    assert clauses("Sales and rentals will rise, and costs will fall") == [
        "sales and rentals will rise",
        "costs will fall",
    ]
    assert clauses("Approx. 2.5% more. Costs will rise, but sales will fall 5% on Monday and rise 9% on Friday") == [
        "approx 2.5% more.",
        "costs will rise",
        "sales will fall 5% on monday",
        "sales will rise 9% on friday",
    ]
    assert clauses("Prices will rise in May, and then trend down")[1] == "prices will trend down thereafter"
    assert clauses("Sales will rise by 5% on Monday and by 9% on Friday") == [
        "sales will rise by 5% on monday",
        "sales will rise by 9% on friday",
    ]


def test_explanations_and_hosts_read_a_text_once(tiny_model):
    model = Aurora(seeded_network(dataclasses.replace(tiny_model.config, text=None)), text_reader=True)
    model.reader = Mock(wraps=MarkedReader())
    forecaster, noted = Forecaster(model, num_samples=4), from_arrays(VALUES[:28], "up/20%/")[0]
    found = forecaster.explain(noted, 7)
    np.testing.assert_allclose(found.with_text, 1.2 * found.without_text, rtol=1e-5)
    both = AcrossHosts(forecaster).quantiles([dataclasses.replace(noted, text=None), noted], 7, [0.1, 0.5, 0.9])
    np.testing.assert_allclose(both.quantiles, [found.without_text, found.with_text], rtol=1e-5)
    assert model.reader.statements.call_count == 2


@pytest.mark.parametrize("name", ["mini-2", "mini"])
def test_the_setting_survives_saving(name, tmp_path):
    load_model(name).save(tmp_path / "saved")
    assert load_model(tmp_path / "saved").reader
    config = tmp_path / "saved/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"text_reader": "yes"}))
    with pytest.raises(AuroraError, match="text_reader"):
        load_model(tmp_path / "saved")


def test_fine_tuning_keeps_the_reader_of_a_network_without_text_modules(tiny_model, caplog, monkeypatch):
    outcome = SimpleNamespace(kept_step=0, validation={0: {"loss": 1.0}})
    monkeypatch.setattr("aurora_jax.training.finetune.train", lambda *_, **__: outcome)
    model = Aurora(seeded_network(dataclasses.replace(tiny_model.config, text=None)), text_reader=True)
    settings = {"num_steps": 1, "batch_size": 8, "context_length": 28, "token_length": 14}
    assert AuroraPipeline(model).fit(VALUES, 7, text="Sales will rise.", **settings).model.reader
    assert "on the values alone" in caplog.text


@pytest.fixture(scope="module")
def pipe():
    return AuroraPipeline.from_pretrained()


@pytest.fixture(scope="module", params=["mini-2", "mini"])
def either(request, pipe):
    return pipe if request.param == "mini-2" else AuroraPipeline.from_pretrained("mini")


@pytest.mark.hub
@pytest.mark.parametrize("case", cases.HEADLINE, ids=lambda case: f"{case.name}: {case.text}")
def test_the_headline_cases(either, case):
    given = cases.table(case, VALUES)
    found, plain = (either.predict_df(**given | text, prediction_length=28) for text in ({}, {"text": None}))
    assert cases.verdict(case, (found["predictions"] / plain["predictions"]).to_numpy()) == "right"


@pytest.mark.hub
def test_the_validation_cases(pipe):
    chosen = cases.read_cases("validation")[::4]
    effects = read_effects(
        pipe.model.reader, [to_series(**cases.table(one, VALUES))[0].history() for one in chosen], 28
    )[1]
    ratios = [effects[row].factor if row in effects else np.ones(28) for row in range(len(chosen))]
    verdicts = list(map(cases.verdict, chosen, ratios))
    assert verdicts.count("right") >= 0.95 * len(chosen)
    assert verdicts.count("wrong") <= 0.01 * len(chosen)


@pytest.mark.hub
@pytest.mark.slow
def test_planners_notes_act_rightly_or_warn():
    verdicts = cases.planners_notes("validation", VALUES)["verdict"]
    assert verdicts.isin(["wrong", "guessed"]).mean() <= 0.01
    assert not (verdicts == "silent").any()
    assert (verdicts == "right").sum() >= 95


@pytest.mark.hub
@pytest.mark.parametrize(
    "note",
    [
        "York stops trading for good after close on 5 April. Zero from 6 April.",
        "Anniversary sale at York on Sat 5 April. We're expecting triple the usual sales.",
        "Sales will be up 6% at Leeds and 11% at York on 22-23 March.",
        "Leeds shut Sunday 16 March, York shut Sunday 23 March.",
        "Fcst adj: +3% all stores, 20-31 Mar. Reason: price match campaign.",
        "The pharmacy next to Leeds is closing on 28 March.",
        "The refit will cost us around 25% of sales while it's on.",
        "Take 3% off everything from tomorrow onwards.",
        "No closure on 18 March after all.",
        "The closure planned for 20 March is off. We trade as usual.",
    ],
)
def test_a_note_whose_place_time_or_subject_is_unclear_warns_and_does_not_act(pipe, note, caplog):
    frame = pd.DataFrame({"date": pd.date_range(end=WEDNESDAY, periods=len(VALUES)), "sales": VALUES})
    frame = pd.concat([frame.assign(store=store) for store in ("Leeds", "York")])
    assert not read_effects(pipe.model.reader, to_series(frame, text=note).histories(), 28)[1]
    assert "changes nothing" in caplog.text


@pytest.mark.hub
def test_a_sentence_about_one_id_leaves_the_others(pipe):
    frame = cases.table(cases.HEADLINE[0], VALUES)["df"]
    frame = pd.concat([frame.assign(shop=shop) for shop in ("Berlin", "Paris")])
    histories = to_series(frame, id_column="shop", text="Sales in Paris will rise by 20%.").histories()
    assert list(read_effects(pipe.model.reader, histories, 28)[1]) == [1]
    others = [dataclasses.replace(history, text="Berlin sales will double.") for history in histories]
    assert list(read_effects(pipe.model.reader, others, 28)[1]) == [0]
    others = [dataclasses.replace(one, text="Sales will fall by 30% in Berlin tomorrow.") for one in histories]
    assert list(read_effects(pipe.model.reader, others, 28)[1]) == [0]


@pytest.mark.hub
def test_generate_reads_strings_and_tokens_offline(pipe, tmp_path, monkeypatch):
    pipe.save_pretrained(tmp_path / "saved", text_tower=True)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("went to the Hub"))
    model, text = load_model(tmp_path / "saved"), "Sales will rise by 12.5%."
    plain = model.generate([VALUES], max_output_length=7, num_samples=4)
    for given in {"text_inputs": text}, {"text_input_ids": model.tokenizer([text])["input_ids"]}:
        np.testing.assert_allclose(model.generate([VALUES], **given, max_output_length=7, num_samples=4), 1.125 * plain)


@pytest.mark.hub
def test_the_command_reports_and_draws_the_change(tmp_path, monkeypatch, caplog, capsys):
    monkeypatch.chdir(tmp_path)
    cases.table(cases.HEADLINE[0], VALUES)["df"].to_csv("sales.csv", index=False)
    command = ["forecast", "sales.csv", "--horizon", "28", "--plot", "plot.svg", "--explain", "explain.svg", "--text"]
    with caplog.at_level(logging.INFO):
        main([*command, "Sales will rise by 20% from Tuesday for three days."])
    assert "+20% at steps 2 to 4" in caplog.text + capsys.readouterr().err
    assert all("without text" in (tmp_path / name).read_text() for name in ("plot.svg", "explain.svg"))
