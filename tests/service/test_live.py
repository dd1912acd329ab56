"""The live queue is the queue that a full rescore gives, and one message costs one event."""

import random
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import pytest

from beacon_core.errors import BeaconError
from beacon_core.events.fleet import Satellite
from beacon_core.manoeuvres.effect import pcs_with_plan
from beacon_core.manoeuvres.plan import bearing
from beacon_core.schema import SIMULATED_PROVIDER
from beacon_core.service import past_events
from beacon_core.service.clock import Clock
from beacon_core.service.models import open_models
from beacon_core.service.queue import open_queue
from beacon_core.service.sources import StoredMessages
from beacon_core.store.workspace import Workspace
from beacon_core.triage.decisions import apply_decisions, decision_states
from beacon_core.triage.forecast import forecast_events
from beacon_core.triage.queue import rank_events, renumber
from beacon_core.triage.timelines import build_timelines
from beacon_core.triage.worsening import EventHistory
from tests.support import Analyst, cdm, summary, utc

PAIRS = [(111, 222), (222, 111), (111, 333), (5, 6), (7, 8)]
PCS = [None, 0, 1e-9, 2e-6, 4e-5, 3e-4, 2e-2]


def iso(time):
    return f"{time:%Y-%m-%dT%H:%M:%S}"


class Shift(Analyst):
    """Does at random whatever can change a queue."""

    def __init__(self, seed, folder):
        super().__init__(None, "2025-03-01 18:00")
        self.random, self.set_back, self.backup = random.Random(seed), None, folder / "backup.sqlite"

    def open_queue(self):
        context = self.context
        context = replace(context, clock=Clock(self.set_back, context.clock.real))
        data = context.source(context.now())
        return open_queue(context, data, open_models(self.model, data, context.settings))

    def message(self, build, pcs, **changes):
        pick = self.random.choice
        created = utc(self.time) + pd.Timedelta(hours=pick([-30, -14, -5, -1, 0, 0, 3, 20]))
        # The outer two of the first three are separate events, until the middle one joins them.
        tca = pick(["2025-03-06T12:00:00", "2025-03-06T12:12:00", "2025-03-06T12:24:00", "2025-03-03T01:00:00"])
        return build(pick(pcs), iso(created), tca, pick(PAIRS), **changes)

    def import_full(self):
        kinds = [{}, {}, {"ORIGINATOR": "CSPOC"}, {"ORIGINATOR": SIMULATED_PROVIDER}, {"COMMENT HBR": None}]
        kinds.append({"SAT1_EPHEMERIS_NAME": "a_special_burn"})
        self.last = [self.message(cdm, PCS, **self.random.choice(kinds)) for _ in range(self.random.randint(1, 4))]
        self.receive(*self.last)

    def import_summary(self):
        self.last = [self.message(summary, [2e-4, 5e-3]) for _ in range(2)]
        self.receive(*self.last, is_refresh=self.random.random() < 0.4)

    def import_rows(self):
        pick = self.random.choice
        rows = f"{pick('9A')},{pick([5, 4, 3])},{pick([-3, -8])}\n10,{pick([2.5, 2.2])},-6\n"
        self.last = [f"event_id,time_to_tca,risk\n{rows}"]
        self.receive(*self.last)

    def import_again(self):
        self.receive(*self.last, again=True, radius_m=self.random.choice([None, 2.0, 30.0]))

    def undo(self):
        self.context.undo_import(self.random.choice(self.context.store.imports.records()[-4:]).number)

    def wait(self):
        self.time = str(utc(self.time).tz_localize(None) + pd.Timedelta(hours=self.random.choice([1, 4, 9])))

    def set_the_clock(self):
        self.set_back = None if self.set_back else utc(self.time) - pd.Timedelta(hours=self.random.choice([3, 20]))

    def change_the_fleet(self):
        choices = [(), (Satellite("222", "OURS", 20.0),), (Satellite("111", red_pc=2e-5, deadline_hours=90.0),)]
        self.context.save_fleet(self.random.choice(choices))

    def change_the_model(self):
        self.model = self.random.choice([None, "esa", "simulated"])

    def change_a_setting(self):
        choices = {
            "red_pc": [1e-4, 1e-3],
            "base_rates": [(), (("esa", 0.2), ("simulated", 0.2))],
            "default_radius_m": [None, 15.0],
        }
        name = self.random.choice(list(choices))
        self.change_settings(**{name: self.random.choice(choices[name])})

    def decide_on_some(self):
        self.decide(self.random.choice(["watch", "dismiss", "manoeuvred"]), f"rank % 3 == {self.random.randint(0, 2)}")

    def plan_a_burn(self):
        screen, pick = self.open_queue(), self.random.choice
        if len(table := screen.table().query("c_id != ''").drop_duplicates("c_id", keep=False)):
            at = str(utc(self.time).tz_localize(None) + pd.Timedelta(hours=9))
            burn = pick([(at, 0.005), (at, -0.02), (None, None, "flown"), (None, None, "dropped")])
            self.burn(*burn, secondary=pick(table["c_id"].tolist()), screen=screen)

    def back_up_or_restore(self):
        if self.backup.exists():
            self.context.store.restore(self.backup, utc(self.time))
            self.backup.unlink()
        else:
            self.context.store.back_up(self.backup)

    def step(self):
        often = [self.import_full, self.import_summary, self.wait, self.decide_on_some, self.undo, self.import_again]
        often.append(self.plan_a_burn)
        seldom = [self.set_the_clock, self.change_the_fleet, self.change_the_model, self.change_a_setting]
        action = self.random.choice([self.import_full, *often * 2, *seldom, self.import_rows, self.back_up_or_restore])
        with suppress(BeaconError):  # such as a second undo, or a decision while the clock is set back
            action()
        return action.__name__


def rescored(screen, horizon):
    """All the messages, read and scored together at the exact time, with nothing kept."""
    data = screen.source.reader.read(open_at=screen.now.floor("D"))
    timelines = build_timelines(data.messages, replace(screen.moment(horizon), as_of=screen.now), data.feed)
    ranked_at = screen.now.ceil("min") if screen.live else screen.now
    ranking = rank_events(forecast_events(timelines, screen.models), screen.settings, now=ranked_at)
    history = EventHistory(timelines, ranking)
    with_plan = pcs_with_plan(timelines, screen.burns, screen.now)
    with_plan = with_plan.loc[bearing(screen.burns, timelines.events)["event_id"].unique()]
    states = decision_states(history, screen.decisions, with_plan)
    queue = apply_decisions(
        ranking, with_plan, states.by_id(), screen.remarks, screen.context.store.withdrawn_rows(), screen.now
    )
    return renumber(queue.sort_values("past", kind="stable")), ranking.forecast.absent


def assert_equal_to_a_rescore(screen, horizon="latest", about=""):
    queue, absent = rescored(screen, horizon)
    kept = screen.table(horizon, with_past=True)
    trends = [[str(trend) for trend in each["trend"]] for each in (kept, queue)]
    assert trends[0] == trends[1], about
    tables = (each.drop(columns="trend") for each in (kept, queue))
    pd.testing.assert_frame_equal(*tables, check_exact=True, check_dtype=False, obj=about)
    assert screen.forecast(horizon).absent.to_dict() == absent.to_dict(), about


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 5))])
def test_whatever_is_done_the_live_queue_equals_a_full_rescore(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(StoredMessages, "events_a_batch", 7)
    shift, done = Shift(seed, tmp_path), []
    shift.import_full()
    for _ in range(30):
        done.append(shift.step())
        assert_equal_to_a_rescore(shift.open_queue(), "2" if len(done) % 6 == 0 else "latest", " ".join(done))


@pytest.fixture
def read_ids(monkeypatch):
    """The events whose messages are read from the workspace."""
    ids, load = [], Workspace.load

    def noting(*arguments, **options):
        held = load(*arguments, **options)
        ids.extend(held.messages["event_id"].unique())
        return held

    monkeypatch.setattr(Workspace, "load", noting)
    return ids


def test_one_message_reads_one_event_and_a_tick_of_the_clock_none(analyst, read_ids):
    analyst.receive(*(cdm(2e-6, pair=(1, number)) for number in range(2, 12)))
    analyst.decide("dismiss", "c_id < '5'")
    analyst.queue()
    read_ids.clear()
    version = past_events.past_version(analyst.context, analyst.open_queue().source)

    analyst.receive(cdm(3e-4, "2025-03-01T05:00:00", pair=(1, 7)))
    assert analyst.queue()[["c_id", "band"]].iloc[0].tolist() == ["7", "red"]
    analyst.time = "2025-03-02 09:00"
    analyst.change_settings(reviews_a_day=3)
    analyst.queue()
    assert read_ids == ["1-7-20250304T120000"]
    assert past_events.past_version(analyst.context, analyst.open_queue().source) == version
    analyst.time = "2025-03-04 13:00"
    assert past_events.past_version(analyst.context, analyst.open_queue().source) != version


def test_a_message_dated_ahead_counts_when_its_time_comes(analyst):
    analyst.receive(cdm(3e-4), cdm(1e-9, "2025-03-01T09:00:00"))
    assert analyst.event()["band"] == "red"
    analyst.time = "2025-03-01 09:00"
    assert analyst.event()["band"] == "green"


@pytest.mark.parametrize("cause", ["another's summary", "a refresh that the feed repeats", "the clock"])
def test_a_summary_lapses_through_what_happens_to_other_events(analyst, cause):
    analyst.receive(summary(3e-4), summary(3e-4, "2025-03-01T06:00:00", pair=(5, 6)))
    analyst.time, last = "2025-03-01 14:00", summary(3e-4, "2025-03-01T13:00:00", pair=(5, 6))
    if cause == "the clock":
        analyst.time = "2025-03-01 12:00"
    if cause != "another's summary":
        analyst.receive(last, is_refresh=cause != "the clock")
    assert not analyst.queue()["lapsed"].any()
    analyst.time = "2025-03-01 14:00"
    if cause != "the clock":
        analyst.receive(last, again=True)
    assert analyst.queue().query("lapsed")["t_id"].tolist() == ["111"]


def test_a_real_message_does_not_change_the_model_of_simulated_events(tmp_path):
    shift = Shift(0, tmp_path)
    shift.receive(cdm(2e-6, ORIGINATOR=SIMULATED_PROVIDER))
    alone = shift.event()
    shift.receive(cdm(2e-6, pair=(5, 6)))
    mixed = shift.queue().set_index("t_id")
    assert mixed["model"].to_dict() == {"111": "simulated", "5": "esa"}
    assert mixed.at["111", "probability"] == alone["probability"]


def test_simulated_events_stay_out_of_a_real_models_record(analyst):
    analyst.receive(cdm(2e-6, ORIGINATOR=SIMULATED_PROVIDER), cdm(2e-6, pair=(5, 6)))
    analyst.time = "2025-03-05"
    assert past_events.open_past(analyst.context, analyst.context.source()).data.messages["t_id"].tolist() == ["5"]
