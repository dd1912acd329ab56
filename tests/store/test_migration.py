"""The samples in tests/stored were written by the releases with formats 1 and 2, and are never regenerated."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.events.fleet import Satellite
from beacon_core.service.context import open_workspace
from beacon_core.store.migrations import m003_reading_again
from beacon_core.triage.handover import HandoverRecord
from tests.cases import CASES, at
from tests.events.test_identity import RIGHT, verdicts, without_ids
from tests.pages.driving import finished, visit, words
from tests.support import cdm, read, summary, utc

pytestmark = pytest.mark.slow
STORED = Path(__file__).parents[1] / "stored"


def install(name):
    paths.home().mkdir()
    return Path(shutil.copy(STORED / name, paths.workspace_file()))


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return [db.execute("PRAGMA user_version").fetchone(), *db.iterdump()]


def apart(name):
    """A case with objects and ids of its own, so that all the cases fit in one workspace."""
    number = list(CASES).index(name) + 10
    texts = [text.replace("HBR = 0.1", "HBR = 10") for text in CASES[name]]  # as they were when the sample was made
    for old in ("111", "222", "333", "777", "888", "1001", "E1", "Q11", "Q22"):
        texts = [text.replace(f" {old}", f" {number}{old}").replace(f'"{old}', f'"{number}{old}') for text in texts]
    return [text.replace("M-2025", f"M{number}-2025") for text in texts]


def test_a_workspace_of_format_1_still_opens_whole(analyst):
    path = install("workspace_1.sqlite")
    before, context = dump(path), analyst.context
    loaded = context.dataset().loaded
    assert loaded.messages[["event_id", "risk"]].to_numpy().tolist() == [["1", -9], ["111-222-20250304T120000", -5]]
    assert loaded.outcomes["final_risk"].tolist() == [-7]
    assert analyst.queue()[["status", "note"]].to_numpy().tolist() == [["watch", "A note."], ["undecided", ""]]
    assert context.settings.reviews_a_day == 7
    assert context.store.decisions.last_handover(context.now()) == HandoverRecord(utc("2025-03-01 06:00"), 2)
    assert dump(path.with_name("workspace.format-1.sqlite")) == before

    assert context.store.original(2).text is None
    again = analyst.receive(cdm(), "event_id,time_to_tca,risk\n1,3,-9\n").counts
    assert (again.new_messages, again.new_events, len(analyst.messages())) == (0, 0, 2)
    assert context.store.original(analyst.messages()["stored_as"][1]).text == cdm()


@pytest.mark.parametrize(
    ("dies_in", "has_moved_on"),
    [("migrations.m003_reading_again._settle_format_1", False), ("staging.regroup_all", True)],
)
def test_a_killed_upgrade_loses_nothing(analyst, dies_in, has_moved_on):
    path = install("workspace_1_cases.sqlite")
    before = dump(path)
    die_at_the_last_step = f"""
import os
from beacon_core.cli.main import main
from beacon_core.store import staging, migrations
{dies_in} = lambda db: db.execute("UPDATE contents SET numbers = zeroblob(200000)") and os._exit(9)
main(["import", "--list"])
"""
    assert subprocess.run([sys.executable, "-c", die_at_the_last_step]).returncode == 9
    assert path.stat().st_size > (STORED / "workspace_1_cases.sqlite").stat().st_size  # it had begun to write
    assert dump(path.with_name("workspace.format-1.sqlite")) == before
    assert (dump(path) != before) == has_moved_on
    assert (len(analyst.open_queue().decisions), analyst.context.store.count_outdated()) == (3, 0)
    assert analyst.messages()["stated_pc"].max() == 2e-2


@pytest.fixture
def migrated(analyst):
    """It was given `apart` of every case, one file at a time, and `cdm(None, pair=(5, 6))` with a radius of 20 m.

    At 20:00 on 1 March, three events were dismissed and the shift was handed over. So was the one event that the
    file of "unknown designator" then made, opened by itself.
    """
    install("workspace_1_cases.sqlite")
    analyst.time = "2025-03-01 21:00"
    return analyst


def test_migration_groups_by_todays_rules_and_decisions_follow_their_messages(migrated):
    queue = migrated.queue().set_index("event_id")
    assert queue.loc[["101001", "101001-2"], ["t_id", "band", "status"]].to_numpy().tolist() == [
        ["10111", "red", "undecided"],
        ["10777", "red", "dismiss"],
    ]
    assert queue.loc[["0", "0-2"], ["band", "status"]].to_numpy().tolist() == [
        ["red", "undecided"],
        ["unknown", "reopened"],  # its own geometry contradicts its stated green
    ]
    assert (migrated.context.store.find_event("S-9").event_id, queue.at["N-5", "status"]) == ("N-5", "reopened")
    messages = migrated.messages()
    for name in ("drifting TCA", "public, then operator", "cut in the Pc"):
        own = messages[messages["t_id"] == f"{list(CASES).index(name) + 10}111"].reset_index(drop=True)
        # Without BEACON's own Pc, which would contradict these made-up greens.
        found = verdicts(own.assign(computed_pc=float("nan")), migrated.model)[["band", "series", "messages"]]
        assert list(found.itertuples(index=False, name=None)) == RIGHT[name]
    assert {name: count for name, count in migrated.handover().figures().items() if count} == {
        "reopened": 2,
        "eased": 1,
    }


def test_an_upgrade_from_format_1_calms_nothing_in_silence(migrated):
    def case(name):
        return migrated.handover().rows.query(f"t_id == '{list(CASES).index(name) + 10}111'").iloc[0]

    # That release did not keep whose ephemeris each was, so each name stays a series, as it was there.
    assert case("ephemeris per upload")["band"] == "red"
    calmed = case("cut in the Pc")
    assert calmed["section"] == "action"
    assert "from red to unknown when an upgrade" in calmed["detail"]


def test_importing_the_originals_again_completes_the_rows_and_changes_no_decision(migrated):
    decided = migrated.queue().query("status != 'undecided'")[["event_id", "status"]]
    originals = [text for name in CASES for text in apart(name)]
    report = migrated.receive(*originals, cdm(None, pair=(5, 6)))
    assert report.counts.new_messages == 2  # those that the old reader skipped
    messages = migrated.messages()
    assert messages.query("t_id == '5'")["radius"].tolist() == [20]
    pd.testing.assert_frame_equal(without_ids(messages.query("t_id != '5'")), without_ids(read(*originals).messages))
    assert all(migrated.context.store.original(number).text for number in messages["stored_as"])
    pd.testing.assert_frame_equal(
        migrated.queue().query("status != 'undecided'")[list(decided)].reset_index(drop=True),
        decided.reset_index(drop=True),
    )


def decisions_on_files(context):
    log = context.store.decisions.whole_log()
    return log[log["scope"].str.startswith("files:")]


def test_decisions_on_files_stay_in_the_log_and_out_of_the_queue(migrated):
    assert decisions_on_files(migrated.context)["status"].tolist() == ["dismiss"]
    assert set(migrated.open_queue().decisions["scope"]) == {"workspace"}


@pytest.fixture
def upgraded(analyst):
    """On 1 March it had a fleet, four imports of which one was undone, alerts, decisions and a handover."""
    install("workspace_2.sqlite")
    analyst.time = "2025-03-01 15:00"
    return analyst


def test_a_workspace_of_format_2_still_opens_whole(upgraded):
    before, context = dump(paths.workspace_file()), upgraded.context
    assert dump(paths.home() / "workspace.format-2.sqlite") == before
    queue = upgraded.queue().set_index("event_id")
    assert queue.loc[["WATCHED", "DISMISSED", "COMMAS"], ["status", "note", "taken_by", "pc"]].to_numpy().tolist() == [
        ["watch", "Call at noon.", "A", 3e-4],
        ["dismiss", "", "", 2e-6],
        ["escalate", "Needs a burn.", "", 4e-4],
    ]
    assert queue.at["7", "risk"] == -6.5
    assert "UNDONE" not in queue.index
    assert len(upgraded.messages()) == 14
    assert upgraded.messages().query("event_id == 'RADIUS'")["radius"].item() == 1
    assert context.dataset().loaded.outcomes["final_risk"].tolist() == [-8]
    assert context.settings.fleet == (Satellite("111", "ONE", 4, True, 30, 5e-5), Satellite("100417", "LARK"))
    assert context.settings.reviews_a_day == 9
    assert [each.columns for each in context.settings.headings] == [(("pc", "Probability"),)]
    assert context.period().opened_by == HandoverRecord(utc("2025-03-01 14:00"), 4, "A", "Quiet shift.")
    assert [record.state for record in context.store.imports.records()] == ["done"] * 3 + ["undone"]
    assert context.store.alerts.latest(9)["sent_to"].tolist() == ["nobody", "", "", ""]
    assert decisions_on_files(context)["note"].tolist() == ["On a file."]


def test_an_upgrade_repeats_no_alert_and_remembers_how_each_red_stood(upgraded):
    told = upgraded.context.store.alerts.told("a destination")
    assert {key.event_id: each.urgency for key, each in told.items()} == {
        "SPELT": (4e-3, True, False),
        "COMMAS": (4e-4, True, False),
        "WATCHED": (3e-4, True, False),
    }


@pytest.mark.parametrize(("shipped", "stored"), [("esa", ("own", None)), ("public", (None, "own"))])
def test_an_upgrade_files_the_chosen_model_by_its_kind(analyst, shipped, stored):
    with closing(sqlite3.connect(install("workspace_2.sqlite"))) as db, db:
        db.execute("REPLACE INTO settings VALUES ('model', 'own')")
    shutil.copytree(paths.SHIPPED_MODELS / shipped, paths.saved_models() / "own")
    assert (analyst.context.settings.model, analyst.context.settings.public_model) == stored


def test_a_better_reader_mends_what_is_stored(upgraded):
    steps = []
    open_workspace(progress=lambda task, done, total: steps.append(done / total))
    assert len(steps) > 2
    assert steps == sorted(steps)
    assert steps[-1] == 1
    queue = upgraded.queue().set_index("event_id")
    assert queue.loc["LISTED", ["band", "pc", "status"]].tolist() == ["red", 3e-4, "reopened"]
    assert queue.loc[["PASS-A", "PASS-B"], "c_name"].tolist() == ["OBJ A", "OBJ B"]
    assert queue.at["PASS-A", "pc"] == 1e-2
    assert upgraded.context.store.find_event("207-A0417-20250304T120000").event_id == "SPELT"


def test_the_handover_says_what_an_upgrade_calmed_and_nothing_else(upgraded):
    upgraded.receive(cdm(1e-9, at(14), pair=(111, 201), **{"COMMENT HBR": 0.1, "SAT2_X": 7001, "MISS_DISTANCE": 1000}))
    rows = upgraded.handover().rows.set_index("event_id")
    assert rows.index[rows["detail"].str.contains("upgrade")].tolist() == ["SPELT"]
    assert rows.at["WATCHED", "detail"] == "band went from red to green"


def test_the_handover_says_that_a_summary_gave_way_to_what_was_once_a_candidate(analyst):
    analyst.receive(summary(3e-4, at(0)), cdm(1e-9, at(1), SAT2_EPHEMERIS_NAME="Special", ORIGINATOR="CSpOC"))
    with closing(sqlite3.connect(paths.workspace_file())) as db, db:
        m003_reading_again._keep_summaries_beside_candidates(db)
    assert "from red to green when an upgrade" in analyst.handover().rows["detail"].item()


def test_the_app_shows_an_upgrade_and_then_the_queue(upgraded):
    assert "Showing the workspace" in words(finished(visit("queue")))
    assert upgraded.context.store.count_outdated() == 0
