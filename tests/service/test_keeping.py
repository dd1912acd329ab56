"""Nothing that a person did is lost, and the team's model changes only on purpose."""

import shutil
from dataclasses import replace

import pytest
from beacon_core.service.carrying import carry_work

from beacon_core import paths
from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.events.fleet import Satellite, with_edits
from beacon_core.model.bundle import find_bundle
from beacon_core.service import decisions
from beacon_core.service.models import open_models
from beacon_core.service.queue import open_queue
from beacon_core.service.sources import demo_dataset
from beacon_core.triage.decisions import RemarkKind, Status
from tests.support import as_models, beacon, cdm, hand_over, read, summary

A, B, C = ((f"{number}.kvn", cdm(3e-4, pair=(number, 9))) for number in (1, 2, 3))


def screen(analyst, name, data=None):
    """What someone has on their page: a function that presses one of its buttons, for its first event."""
    context = replace(analyst.context, user=name)
    screen = open_queue(context, data or context.dataset(), as_models(analyst.model))
    seen = decisions.on_screen(screen, screen.table()[:1])
    return lambda what, note="": (decisions.decide if what in tuple(Status) else decisions.remark)(
        screen, seen, what, note
    )


def test_an_undo_leaves_what_a_later_import_also_holds(analyst):
    analyst.receive(A, B)
    assert analyst.receive(A, C).counts.already_there == 1
    assert (analyst.context.undo_import(1), sorted(analyst.queue()["t_id"])) == (1, ["1", "3"])
    assert (analyst.context.undo_import(2), len(analyst.queue())) == (2, 0)


@pytest.mark.parametrize(("second_folder", "left"), [("tuesday", ["1", "3"]), ("monday", ["3"])])
def test_so_it_is_with_another_folder_but_a_file_that_lies_in_an_inbox_can_be_undone(
    analyst, tmp_path, second_folder, left
):
    for folder, files in (("monday", (A, B)), (second_folder, (A, C))):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, text in files:
            (tmp_path / folder / name).write_text(text)
        analyst.context.import_files([tmp_path / folder])
    analyst.context.undo_import(1)
    assert sorted(analyst.queue()["t_id"]) == left


@pytest.mark.parametrize(("text", "prefix"), [(cdm(3e-4), ""), ("event_id,time_to_tca,risk\n7,3,-3\n17,3,-9\n", "w2-")])
def test_work_on_files_goes_with_them_into_the_workspace_once(analyst, text, prefix):
    files = analyst.context.files(read(text))
    screen(analyst, "A", files)(Status.WATCH, "Call at noon.")
    screen(analyst, "A", files)(RemarkKind.TAKE)
    analyst.receive(B, text, prefix=prefix)
    assert [carry_work(analyst.context, files, analyst.context.dataset()) for _ in range(2)] == [2, 0]
    decided = analyst.queue().query("status != 'undecided'")
    assert decided[["status", "note", "taken_by", "band"]].to_numpy().tolist() == [
        ["watch", "Call at noon.", "A", "red"]
    ]


def test_a_decision_on_files_hides_neither_a_worse_message_nor_a_colleagues_decision(analyst):
    files = analyst.context.files(read(cdm(2e-6, "2025-03-01T02:00:00")))
    screen(analyst, "A", files)(Status.DISMISS, "Fine.")
    analyst.receive(cdm(3e-4, ORIGINATOR="BETA"), cdm(2e-6, "2025-03-01T02:00:00"))
    carry_work(analyst.context, files, analyst.context.dataset())
    assert analyst.event()["status"] == "reopened"

    screen(analyst, "B")(Status.ESCALATE)
    analyst.time = "2025-03-01 07:00"
    screen(analyst, "A", files)(Status.WATCH, "Later.")
    carry_work(analyst.context, files, analyst.context.dataset())
    assert (analyst.event()["status"], analyst.event()["remark"]) == (
        "escalate",
        "A: Decided watch on an upload. Later.",
    )


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [(Status.ESCALATE, Status.DISMISS, "A decided escalate on .* Burn"), (RemarkKind.TAKE, RemarkKind.TAKE, "A took")],
)
def test_the_second_of_two_colleagues_is_told_and_overwrites_nothing(analyst, first, second, told):
    analyst.receive(cdm(3e-4))
    one, other = screen(analyst, "A"), screen(analyst, "B")
    one(first, "Burn")
    with pytest.raises(WriteConflictError, match=told):
        other(second)
    assert "B" not in (analyst.event()["decided_by"], analyst.event()["taken_by"])
    screen(analyst, "B")(second)
    assert "B" in (analyst.event()["decided_by"], analyst.event()["taken_by"])


def test_a_repeat_of_a_remark_is_one_write_and_notes_never_clash(analyst):
    analyst.receive(cdm(3e-4))
    one, other = screen(analyst, "A"), screen(analyst, "B")
    for _ in range(2):
        one(RemarkKind.TAKE)
        one(RemarkKind.NOTE, "Called.")
    other(RemarkKind.NOTE, "Mailed.")
    assert analyst.context.store.decisions.remarks()["kind"].tolist() == ["take", "note", "note"]


def test_a_second_click_is_no_second_write_even_after_the_page_was_redrawn(analyst):
    analyst.receive(cdm(3e-4))
    for kind, note in (
        (RemarkKind.NOTE, "Called."),
        (RemarkKind.NOTE, "Called."),
        (RemarkKind.TAKE, "Mine."),
        (RemarkKind.TAKE, ""),
    ):
        screen(analyst, "A")(kind, note)
    screen(analyst, "B")(RemarkKind.TAKE)
    screen(analyst, "A")(RemarkKind.TAKE)
    assert analyst.context.store.decisions.remarks()["name"].tolist() == ["A", "A", "B", "A"]
    for note in ("Quiet.", "", "Not so quiet."):
        hand_over(analyst.open_queue(), replace(analyst.handover(), given_by="A", note=note))
    assert len(analyst.context.reports(analyst.open_queue().data)) == 2


def test_a_taken_event_is_no_open_decision_once_it_is_dismissed(analyst):
    analyst.receive(cdm(2e-7))
    screen(analyst, "A")(RemarkKind.TAKE)
    assert analyst.handover().rows["section"].tolist() == ["action"]
    analyst.decide("dismiss")
    assert analyst.handover().rows["section"].tolist() == ["appendix"]


def test_a_handover_is_kept_once_and_what_came_after_it_is_in_the_next(analyst):
    analyst.receive(cdm(2e-6))
    screen, handover = analyst.open_queue(), replace(analyst.handover(), given_by="A", note="Quiet so far.")
    analyst.time = "2025-03-01 07:00"
    analyst.receive(cdm(3e-4, "2025-03-01T05:00:00"))
    for _ in range(2):
        hand_over(screen, handover)
    with pytest.raises(WriteConflictError, match="Meanwhile A"):
        hand_over(screen, replace(handover, given_by="B"))
    (kept,) = analyst.context.reports(screen.data)
    assert b"Quiet so far." in analyst.context.store.decisions.report_files(kept.number).html
    assert analyst.handover().figures()["worsened"] == 1


def test_a_fleet_or_a_setting_that_a_colleague_changed_is_not_overwritten(analyst):
    context, before = analyst.context, (Satellite("1"), Satellite("2"))
    theirs, mine = (Satellite("1", "ONE"), *before[1:], Satellite("3")), (Satellite("1", radius_m=4), Satellite("4"))
    context.save_fleet(before)
    for _ in range(2):
        context.save_fleet(theirs, before)
    with pytest.raises(WriteConflictError, match="added 3 and changed 1"):
        context.save_fleet(mine, before)
    assert with_edits(theirs, before, mine) == (Satellite("1", "ONE", 4), Satellite("3"), Satellite("4"))

    context.change_settings({"alarm_hours": 6}, alarm_hours=8)
    with pytest.raises(WriteConflictError, match="alarm hours to 8"):
        context.change_settings({"alarm_hours": 6}, alarm_hours=4)
    assert (analyst.context.settings.fleet, analyst.context.settings.alarm_hours) == (theirs, 8)


def test_the_safe_pc_is_below_the_red_limit(analyst):
    with pytest.raises(BeaconError, match="below the red limit"):
        analyst.change_settings(safe_pc=2e-4)
    analyst.context.save_fleet((Satellite("111", red_pc=1e-6),))
    analyst.receive(cdm(3e-4))
    assert analyst.context.settings.for_event(analyst.queue().iloc[0]).safe_pc == pytest.approx(1e-7)


def test_each_kind_of_message_keeps_its_model_and_a_simulated_one_ranks_nothing_real(analyst):
    def in_use(data):
        return [model.name for model in open_models(None, data, analyst.context.settings)]

    for shipped in ("esa", "public", "simulated"):
        shutil.copytree(find_bundle(shipped), paths.saved_models() / f"own-{shipped}")
    analyst.receive(cdm(3e-4), summary(3e-4, pair=(5, 6)))
    analyst.change_settings(model="own-esa")
    analyst.change_settings(public_model="own-public")
    assert in_use(analyst.context.dataset()) == ["own-esa", "own-public"]
    analyst.change_settings(model="own-simulated")
    assert (in_use(analyst.context.dataset()), in_use(demo_dataset())) == (["esa", "own-public"], ["own-simulated"])


@pytest.mark.slow
def test_evaluate_uses_the_saved_base_rate_and_says_so(analyst, traffic, capsys):
    analyst.receive(traffic.messages[["event_id", "time_to_tca", "risk"]].to_csv(index=False))
    usual, given = (
        beacon(capsys, "evaluate", "--workspace")[1],
        beacon(capsys, "evaluate", "--workspace", "--base-rate", 0.2)[1],
    )
    analyst.change_settings(base_rate=0.2)
    saved = beacon(capsys, "evaluate", "--workspace")[1]
    assert "base rate of 20.00%, saved in the workspace" in saved
    assert saved.splitlines()[2:] == given.splitlines()[2:] != usual.splitlines()[2:]
