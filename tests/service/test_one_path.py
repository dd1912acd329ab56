"""Each job has one path, so all who ask for it get the same answer."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from beacon_core import api, paths
from beacon_core.errors import BeaconError
from beacon_core.events.fleet import Satellite
from beacon_core.model.bundle import available_bundles
from beacon_core.model.model_set import null_model
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import numbers, texts
from beacon_core.service import decisions, loading
from beacon_core.service.clock import Clock
from beacon_core.service.context import open_demo, open_preview, open_workspace
from beacon_core.service.decisions import StaleScreenError
from beacon_core.service.models import open_models
from beacon_core.service.past_events import open_past
from beacon_core.service.queue import open_queue
from beacon_core.service.training import TrainingOptions, compare, train_candidate
from beacon_core.simulation.traffic import simulate_messages
from beacon_core.store.alerts import Urgency
from beacon_core.triage.columns import MESSAGE_COLUMNS, PUBLIC_COLUMNS
from beacon_core.triage.decisions import RemarkKind, Status
from beacon_core.triage.flags import RESTS_ON_NO_BURN
from beacon_core.triage.handover import ChangeKind
from beacon_core.triage.settings import Settings
from beacon_core.watch.alerts import Alert, escalations, watched_queue
from tests.support import as_files, beacon, cdm, hand_over, utc


def queue_of(context):
    source = context.source()
    return open_queue(replace(context, user="A"), source, open_models(None, source, context.settings))


def decide_first(queue, status=Status.ESCALATE):
    seen = decisions.on_screen(queue, queue.table().head(1))
    return decisions.decide(queue, seen, status, "")


def scored(capsys, *arguments):
    code, out, err = beacon(capsys, "score", *arguments)
    assert code == 0, err
    return pd.read_csv(io.StringIO(out), keep_default_na=False), err


def test_the_page_the_command_and_the_watcher_all_flag_an_overdue_burn(analyst, capsys):
    analyst.receive(cdm(3e-4, SAT1_EPHEMERIS_NAME="before"))
    analyst.burn("2025-03-02 00:00", 0.02)
    analyst.time = "2025-03-01 12:00"
    analyst.receive(cdm(1e-9, "2025-03-01T11:00:00", SAT1_EPHEMERIS_NAME="with the burn"))
    analyst.time = "2025-03-02 06:00"

    on_the_page, watched = analyst.queue(), watched_queue(analyst.context).table()
    listed, _ = scored(capsys, "--workspace", "--as-of", "2025-03-02T06:00")
    assert RESTS_ON_NO_BURN in on_the_page["flags"].iloc[0]
    for name in ("event_id", "band", "flags", "status"):
        assert listed[name].tolist() == on_the_page[name].tolist() == watched[name].tolist()


def test_the_python_interface_lists_what_a_preview_shows():
    files = loading.load([paths.EXAMPLE_MESSAGES])
    as_of = files.messages["created"].median()
    shown = queue_of(open_preview(files, Settings(), Clock(as_of))).table()
    listed = api.score(api.read_messages(paths.EXAMPLE_MESSAGES), as_of=as_of)
    assert len(listed) > 0
    pd.testing.assert_frame_equal(listed, shown[PUBLIC_COLUMNS])


def test_commands_judge_files_by_the_teams_limits_and_name_them(analyst, capsys, tmp_path):
    path, brief = tmp_path / "day.kvn", tmp_path / "brief.json"
    path.write_text(cdm(5e-5))
    listed, said = scored(capsys, path)
    assert listed["band"].tolist() == ["yellow"]
    assert "Limits" not in said

    analyst.change_settings(red_pc=1e-5, deadline_hours=48.0)
    analyst.context.save_fleet((Satellite("999", "OTHER", red_pc=2e-6),))
    listed, said = scored(capsys, path)
    previewed = queue_of(open_preview(loading.load([path]), analyst.context.settings)).table()
    assert listed["band"].tolist() == previewed["band"].tolist() == ["red"]
    assert pd.to_datetime(listed["deadline"]).tolist() == previewed["deadline"].tolist() == [utc("2025-03-02 12:00")]
    assert "red from 1e-05 (default 1e-04); deadline 48 h (default 24 h); for OTHER (999), red from 2e-06." in said

    _, _, said = beacon(capsys, "brief", listed["event_id"][0], path, "--output", brief)
    assert json.loads(brief.read_text())["band"] == "red"
    assert "red from 1e-05" in said
    assert api.score(api.read_messages(path))["band"].tolist() == ["yellow"]


def two_passes(first_pc, second_pc, created="2025-03-01T00:00:00"):
    return cdm(first_pc, created, "2025-03-04T03:00:00"), cdm(second_pc, created, "2025-03-04T04:36:00")


def test_a_reopening_by_summed_passes_is_listed_and_counted(analyst):
    analyst.receive(*two_passes(7e-5, 2e-5))
    analyst.decide("dismiss")
    analyst.handover(mark=True)
    analyst.time = "2025-03-01 08:00"
    analyst.receive(two_passes(7e-5, 6e-5, "2025-03-01T07:00:00")[1])
    handover = analyst.handover()
    assert analyst.queue()["status"].tolist() == ["reopened", "dismiss"]
    assert handover.rows["status"].tolist().count("reopened") == handover.counts[ChangeKind.REOPENED] == 1


def test_a_dismissal_that_summed_passes_would_reopen_is_refused(analyst):
    analyst.receive(*two_passes(7e-5, 2e-5))
    screen = analyst.open_queue()
    seen = decisions.on_screen(screen, screen.table().head(1))
    analyst.receive(two_passes(7e-5, 6e-5, "2025-03-01T05:00:00")[1])
    with pytest.raises(StaleScreenError, match=r"passes now add up to 1\.3e-04"):
        decisions.decide(screen, seen, Status.DISMISS, "")
    assert analyst.decide("dismiss", "rank == 1") == 1
    assert analyst.queue()["status"].iloc[0] == "dismiss"


@pytest.mark.parametrize(("pc", "is_worse"), [(2.99e-3, False), (3e-3, True)])
def test_a_decision_reopens_and_an_alert_repeats_at_the_same_tenfold(analyst, pc, is_worse):
    analyst.model = null_model(PredictionTarget.FINAL_RISK)  # so that no rising chance reopens it
    analyst.receive(cdm(3e-4))
    analyst.decide("dismiss")
    analyst.receive(cdm(pc, "2025-03-01T05:00:00"))
    event = analyst.event()
    assert (event["status"] == "reopened") is is_worse
    assert bool(Alert("", "", event, Urgency(pc)).news_since(Urgency(3e-4))) is is_worse


def test_a_preview_can_neither_decide_nor_save(home):
    preview = open_preview(loading.load(as_files(cdm(3e-4))), Settings())
    queue = queue_of(preview)
    seen = decisions.on_screen(queue, queue.table())
    for change in (
        lambda: decide_first(queue),
        lambda: decisions.remark(queue, seen, RemarkKind.TAKE, ""),
        lambda: hand_over(queue, queue.handover(preview.period())),
        lambda: preview.change_settings(reviews_a_day=3),
    ):
        with pytest.raises(BeaconError, match="only a preview"):
            change()
    assert not home.exists()


def test_the_demo_keeps_its_own_work_never_alerts_and_can_be_reset(analyst):
    analyst.receive(cdm(3e-4))
    analyst.change_settings(deadline_hours=30.0)
    open_demo().change_settings(reviews_a_day=3)
    assert decide_first(queue_of(open_demo())) == 1

    demo, team = open_demo(), open_workspace()
    assert queue_of(demo).table()["status"].iloc[0] == "escalate"
    assert demo.settings.reviews_a_day == 3
    assert demo.settings.deadline_hours == Settings().deadline_hours
    assert team.settings.reviews_a_day == Settings().reviews_a_day
    assert team.store.decisions.whole_log().empty
    assert not escalations(analyst.open_queue()).alerts

    analyst.decide("escalate")
    assert len(escalations(analyst.open_queue()).alerts) == 1
    demo.reset_demo()
    assert set(queue_of(open_demo()).table()["status"]) == {"undecided"}
    assert open_demo().settings.reviews_a_day == Settings().reviews_a_day
    assert analyst.event()["status"] == "escalate"


@pytest.mark.parametrize("is_dated", [True, False])
def test_a_new_model_is_always_compared_on_events_that_it_did_not_learn_from(esa_model, is_dated):
    messages = simulate_messages(800, seed=7).drop(columns=[] if is_dated else ["tca", "created"])
    context = open_preview(loading.LoadedFiles(messages), Settings())
    past = open_past(context, context.dataset())
    candidate = train_candidate(past, esa_model, "new", -12.0, TrainingOptions(splits=0))
    present, new = compare(candidate, context.settings)
    assert (candidate.cut is not None) is is_dated
    assert len(new.rows) > 30
    assert new.rows["event"].equals(present.rows["event"])
    # Without dates, two unrelated events at the risk floor can have the same hash.
    assert new.rows["in_training"].mean() <= (0 if is_dated else 0.02)
    assert candidate.model.card.events + len(new.rows) <= len(candidate.test.label)
    assert "new" in available_bundles()


def test_a_training_that_cannot_be_done_saves_nothing(esa_model):
    context = open_preview(loading.load(as_files(cdm())), Settings())
    with pytest.raises(BeaconError):
        train_candidate(open_past(context, context.dataset()), esa_model, "new", -6.0, TrainingOptions(splits=0))
    assert "new" not in available_bundles()


@pytest.mark.parametrize(("read", "name"), [(numbers, "azimuth"), (texts, "t_operator")])
def test_a_column_that_was_not_loaded_raises_for_files_and_the_workspace_alike(analyst, read, name):
    analyst.receive(cdm())
    files = loading.load(as_files("event_id,time_to_tca,risk,azimuth\nA,3,-5,10\n"), columns=MESSAGE_COLUMNS)
    for data in (analyst.context.dataset(MESSAGE_COLUMNS), open_preview(files, Settings()).dataset()):
        with pytest.raises(KeyError, match=f"{name} was not loaded"):
            read(data.messages[:1], name)
        assert np.isnan(numbers(data.messages, "c_sedr")).all()  # it is loaded, but the data lacks it
    assert len(read(analyst.context.dataset().messages, name)) == 1
