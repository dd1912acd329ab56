"""Nothing that a person did is lost, and the team's model changes only on purpose."""

import shutil
from dataclasses import replace

import pytest

from beacon_core import paths
from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.events.fleet import Satellite, with_edits
from beacon_core.model.bundle import find_bundle
from beacon_core.service import decisions
from beacon_core.service.demo import demo_messages
from beacon_core.service.models import open_models
from beacon_core.service.queue import open_queue
from beacon_core.triage.decisions import RemarkKind, Status
from tests.support import as_models, beacon, cdm, hand_over, summary

A, B, C = ((f"{number}.kvn", cdm(3e-4, pair=(number, 9))) for number in (1, 2, 3))


def page_of(analyst, name):
    """What someone has on their page: a function that presses one of its buttons, for its first event."""
    context = replace(analyst.context, user=name)
    queue = open_queue(context, context.source(), as_models(analyst.model))
    seen = decisions.on_screen(queue, queue.table()[:1])

    def press(button, note=""):
        if isinstance(button, Status):
            return decisions.decide(queue, seen, button, note)
        return decisions.remark(queue, seen, button, note)

    return press


def test_an_undo_leaves_what_a_later_import_also_holds(analyst):
    analyst.receive(A, B)
    assert analyst.receive(A, C).counts.already_there == 1
    assert (analyst.context.undo_import(1).taken_out, sorted(analyst.queue()["t_id"])) == (1, ["1", "3"])
    assert (analyst.context.undo_import(2).taken_out, len(analyst.queue())) == (2, 0)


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


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [(Status.ESCALATE, Status.DISMISS, "A decided escalate on .* Burn"), (RemarkKind.TAKE, RemarkKind.TAKE, "A took")],
)
def test_the_second_of_two_colleagues_is_told_and_overwrites_nothing(analyst, first, second, told):
    analyst.receive(cdm(3e-4))
    one, other = page_of(analyst, "A"), page_of(analyst, "B")
    one(first, "Burn")
    with pytest.raises(WriteConflictError, match=told):
        other(second)
    assert "B" not in (analyst.event()["decided_by"], analyst.event()["taken_by"])
    page_of(analyst, "B")(second)
    assert "B" in (analyst.event()["decided_by"], analyst.event()["taken_by"])


def test_a_repeat_of_a_remark_is_one_write_and_notes_never_clash(analyst):
    analyst.receive(cdm(3e-4))
    one, other = page_of(analyst, "A"), page_of(analyst, "B")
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
        page_of(analyst, "A")(kind, note)
    page_of(analyst, "B")(RemarkKind.TAKE)
    page_of(analyst, "A")(RemarkKind.TAKE)
    assert analyst.context.store.decisions.remarks()["name"].tolist() == ["A", "A", "B", "A"]
    for note in ("Quiet.", "", "Not so quiet."):
        hand_over(analyst.open_queue(), replace(analyst.handover(), given_by="A", note=note))
    assert len(analyst.context.store.decisions.reports()) == 2


def test_a_taken_event_is_no_open_decision_once_it_is_dismissed(analyst):
    analyst.receive(cdm(2e-7))
    page_of(analyst, "A")(RemarkKind.TAKE)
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
    (kept,) = analyst.context.store.decisions.reports()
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
    analyst.change_settings(safe_pc=3e-6)
    analyst.context.save_fleet((Satellite("111", red_pc=1e-6),))
    analyst.receive(cdm(3e-4))
    assert analyst.trade_space().safe_pc == pytest.approx(3e-8)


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
    assert (in_use(analyst.context.dataset()), in_use(demo_messages())) == (["esa", "own-public"], ["own-simulated"])


@pytest.mark.slow
def test_evaluate_uses_the_saved_base_rate_and_says_so(analyst, traffic, capsys):
    analyst.receive(traffic.messages[["event_id", "time_to_tca", "risk"]].to_csv(index=False))
    usual, given = (
        beacon(capsys, "evaluate", "--workspace")[1],
        beacon(capsys, "evaluate", "--workspace", "--base-rate", 0.2)[1],
    )
    analyst.change_settings(base_rates=(("esa", 0.2), ("simulated", 0.2)))
    saved = beacon(capsys, "evaluate", "--workspace")[1]
    assert "base rate of 20.00%, saved in the workspace" in saved
    assert saved.splitlines()[2:] == given.splitlines()[2:] != usual.splitlines()[2:]
