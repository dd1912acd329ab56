"""The fleet, notes, handovers between people, and who may do what."""

from dataclasses import replace

import pytest

from beacon_core.errors import BeaconError
from beacon_core.events.fleet import Satellite
from beacon_core.readers.tables.fleet import read_fleet
from beacon_core.reports.handover import to_html
from beacon_core.service import decisions
from beacon_core.service.access import Role, SignIn, check_host, display_name
from beacon_core.triage.decisions import RemarkKind, Status
from tests.support import SIGN_IN, as_files, beacon, cdm, hand_over, summary, utc

CLEAN = "number,name,radius_m,manoeuvrable,deadline_hours,red_pc\n222,Ours,2.5,yes,36,1e-5\n7,,,,,\n"


def fleet_in(text):
    return read_fleet(as_files(text)[0]).fleet


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Our fleet\n\nNORAD ID;Name;Radius (m);Can manoeuvre?;Deadline [h];Red threshold\n"
        "00222;Ours;2,5;Y;36;0,00001\n;;;;;\n7.0;;;;;\n",
    ],
)
def test_a_fleet_list_as_people_save_it(text):
    assert fleet_in(text) == (Satellite("222", "Ours", 2.5, True, 36, 1e-5), Satellite("7"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,radius_m\nA,2\n", "catalogue number"),
        ("number,radius_km\n1,2\n", "not between 0 and 1000"),
        ("number,name\n1,A\n01,B\n", "row 2, number '01' is there twice"),
        ("number,name\nISS,A\n", "not a catalogue number"),
        ("number,red_pc\n1,-4\n", "not between"),
        ("number,manoeuvrable\n1,perhaps\n", "not yes or no"),
    ],
)
def test_a_bad_fleet_list_names_its_fault(text, cause):
    with pytest.raises(BeaconError, match=cause):
        fleet_in(text)


def test_a_satellite_is_the_primary_and_has_its_own_limits_and_radius(analyst):
    analyst.receive(cdm(3e-5, **{"COMMENT HBR": None, "SAT1_HBR": 1, "SAT2_HBR": 9}), cdm(3e-5, pair=(5, 6)))
    analyst.decide("dismiss")
    analyst.context.save_fleet(fleet_in(CLEAN))
    ours, other = analyst.queue().to_dict("records")
    assert (ours["t_id"], ours["band"], ours["deadline"]) == ("222", "red", utc("2025-03-03"))
    assert ours["status"] == "reopened"
    assert "changed threshold" in ours["reason"]
    assert analyst.alarms() == ["REOPENED"]
    assert other["band"] == "yellow"
    assert other["of_others"]
    assert other["deadline"] == utc("2025-03-03 12:00")
    assert analyst.messages().query("t_id == '222'")["radius"].item() == 3.5


def test_turning_red_by_the_satellites_own_limit_reopens(in_memory):
    in_memory.change_settings(fleet=fleet_in(CLEAN))
    in_memory.receive(cdm(8e-6))
    in_memory.decide("dismiss")
    in_memory.receive(cdm(2e-5, "2025-03-01T01:00:00"))
    assert in_memory.event()["reason"] == "band went from yellow to red"


def test_a_red_limit_below_the_yellow_one_is_refused(analyst):
    with pytest.raises(BeaconError, match="above the yellow"):
        analyst.context.save_fleet((Satellite("1", red_pc=1e-8),))
    assert analyst.context.settings.fleet == ()


def test_with_a_fleet_others_full_messages_alarm_and_their_summaries_do_not(in_memory):
    in_memory.change_settings(fleet=(Satellite("7"),))
    in_memory.receive(summary(3e-4))
    assert in_memory.alarms() == []
    in_memory.receive(cdm(3e-4, pair=(5, 6)))
    assert in_memory.alarms() == ["UNDECIDED"]


def test_a_satellite_whose_messages_stop_is_named(analyst):
    analyst.context.save_fleet((Satellite("1", "Quiet"), Satellite("2"), Satellite("3")))
    analyst.time = "2025-03-02 09:00"
    analyst.receive(cdm(pair=(900, 1), tca="2025-03-01T05:00:00"), cdm(created="2025-03-01T20:00:00", pair=(2, 900)))
    assert analyst.open_queue().warnings() == []
    analyst.receive(cdm(created="2025-03-02T08:00:00", pair=(2, 900)))
    (warning,) = analyst.handover().warnings
    assert warning.startswith("No message about Quiet (1) since")
    analyst.open_queue().acknowledge_silences()
    assert analyst.open_queue().warnings() == []
    analyst.time = "2025-03-05 09:00"
    analyst.receive(cdm(created="2025-03-05T08:00:00", tca="2025-03-08T00:00:00", pair=(3, 900)))
    (warning,) = analyst.open_queue().warnings()
    assert warning.startswith("No message about 2 since")


def test_the_fleet_reaches_files_on_the_command_line(capsys, tmp_path):
    (tmp_path / "fleet.csv").write_text(CLEAN)
    (tmp_path / "a.kvn").write_text(cdm(3e-5))
    assert "222,Ours,2.5,yes,36.0,1e-05" in beacon(capsys, "fleet", tmp_path / "fleet.csv")[1]
    assert ",red,red,,222," in beacon(capsys, "score", tmp_path / "a.kvn")[1]


def remark(analyst, kind, note=""):
    screen = analyst.open_queue()
    decisions.remark(screen, decisions.on_screen(screen, screen.table()), kind, note)


def test_taking_an_event_or_noting_on_it_decides_nothing(analyst):
    analyst.receive(cdm(3e-4))
    remark(analyst, RemarkKind.TAKE)
    remark(analyst, RemarkKind.NOTE, "asked for tracking")
    event = analyst.event()
    assert (event["taken_by"], event["remark"], event["status"]) == ("A", "A: asked for tracking", "undecided")
    assert (analyst.alarms(), analyst.open_queue().reviews_used()) == (["UNDECIDED"], 0)
    assert "Taken by A; A: asked for tracking" in to_html(analyst.handover()).decode()
    remark(analyst, RemarkKind.RELEASE)
    assert analyst.event()["taken_by"] == ""


def test_a_handover_has_who_gave_it_a_note_and_who_accepted_it(analyst):
    analyst.receive(cdm())
    screen = analyst.open_queue()
    hand_over(screen, replace(analyst.handover(), given_by="A", note="<b>quiet</b> night"))
    for name in ("B", "C"):
        replace(analyst.context, user=name).accept_handover(analyst.handover().period.opened_by)
    report = to_html(analyst.handover()).decode()
    assert "by A, and is accepted by B. &lt;b&gt;quiet" in report


def test_every_change_asks_the_guard_first(analyst):
    def refuse():
        raise BeaconError("view only")

    analyst.receive(cdm(3e-4), "hello")
    screen, handover = analyst.open_queue(), analyst.handover(mark=True)
    context = replace(screen.context, guard=refuse)
    screen, seen, before = (
        replace(screen, context=context),
        decisions.on_screen(screen, screen.table()),
        context.store.revision(),
    )
    changes = [
        lambda: decisions.decide(screen, seen, Status.DISMISS, ""),
        lambda: decisions.remark(screen, seen, RemarkKind.TAKE, ""),
        lambda: hand_over(screen, handover),
        lambda: context.accept_handover(context.period().opened_by),
        lambda: context.import_files(as_files(cdm(pair=(5, 6)))),
        lambda: context.undo_import(1),
        context.acknowledge_imports,
        lambda: context.change_settings(red_pc=0.5),
        lambda: context.save_fleet((Satellite("1"),)),
    ]
    for change in changes:
        with pytest.raises(BeaconError, match="view only"):
            change()
    assert context.store.revision() == before


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        ({"email": "Kim@Example.org", "email_verified": True}, Role.ANALYST),
        ({"email": "kim@example.org", "email_verified": "true"}, Role.ANALYST),
        ({"email": "kim@example.org", "xms_edov": True}, Role.ANALYST),
        ({"email": "viewer@example.org", "xms_edov": "1"}, Role.VIEWER),
        ({"sub": "Ab-7"}, Role.ANALYST),
        ({"sub": "id@idp", "email": "x@example.org", "email_verified": False}, Role.ANALYST),
        ({"sub": "ab-7"}, Role.NOT_LISTED),
        ({"email": "kim@example.org"}, Role.NOT_LISTED),
        ({"email": "kim@example.org", "sub": "kim@example.org"}, Role.NOT_LISTED),
        ({"email": "kim@example.org", "email_verified": False}, Role.NOT_LISTED),
        ({"email": "kim@example.org", "email_verified": "false", "xms_edov": True}, Role.NOT_LISTED),
        ({"email": "kim@example.org", "xms_edov": False}, Role.NOT_LISTED),
        ({"email": "sub:id@idp", "email_verified": True}, Role.NOT_LISTED),
        ({"email": "\u212aim@example.org", "email_verified": True}, Role.NOT_LISTED),
        ({"email": "other@example.org", "email_verified": True}, Role.NOT_LISTED),
        ({}, Role.NOT_LISTED),
    ],
)
def test_roles(claims, role):
    analysts = {"BEACON_ANALYSTS": "KIM@example.org, Ab-7; sub:id@idp sub:"}
    assert SignIn.from_environment(SIGN_IN | analysts).role_of(claims) is role


def test_nobody_signs_with_an_address_that_is_not_verified():
    claims = {"email": "kim@example.org", "sub": "Ab-7"}
    assert display_name(claims) == "kim@example.org (Ab-7)"
    assert display_name(claims | {"xms_edov": True}) == "kim@example.org"


@pytest.mark.parametrize("missing", [name for name in SIGN_IN if name != "BEACON_VIEWERS"])
def test_a_part_of_sign_in_is_refused(missing):
    with pytest.raises(BeaconError, match=f"Also set {missing}"):
        SignIn.from_environment(SIGN_IN | {missing: ""})


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "beacon.example", "", "127.0.0.1.example"])
def test_another_host_is_refused_without_sign_in(host):
    with pytest.raises(BeaconError, match="needs sign-in"):
        check_host(host, None)
    check_host(host, SignIn.from_environment(SIGN_IN))


def test_the_command_refuses_before_it_serves(capsys, monkeypatch):
    served = []
    monkeypatch.setattr("beacon_core.ui.launcher.serve", lambda model, port, host: served.append(host))
    assert [beacon(capsys, "app", "--host", host)[0] for host in ("0.0.0.0", "127.0.0.1", "::1")] == [2, 0, 0]
    assert served == ["127.0.0.1", "::1"]


def test_a_fleet_list_names_the_columns_that_it_ignores_and_applies_its_units():
    (listed,) = as_files("number,COSPAR,Mass,Hard-body radius (cm),Deadline in days\n5,1998-067A,9,300,1.5\n6,,,,\n")
    assert read_fleet(listed) == ((Satellite("5", radius_m=3, deadline_hours=36), Satellite("6")), ["COSPAR", "Mass"])
    with pytest.raises(BeaconError, match="names a unit"):
        read_fleet(as_files("number,radius (yd)\n5,3\n")[0])
