"""A table means what its owner sees."""

import io
import json
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from beacon_core.errors import BeaconError
from beacon_core.readers import sources
from beacon_core.readers.cdm import ccsds
from beacon_core.readers.notes import notes_table, tables_needing_choice
from beacon_core.readers.tables.description import Description, Descriptions, checked_description
from beacon_core.readers.tables.guessing import guess_description, guess_headings
from beacon_core.readers.tables.headings import heading_unit_factor
from beacon_core.readers.tables.zones import find_zone, heading_zone
from tests.support import beacon, cdm, load, queue_of, read, summary, utc

HEADER = "pc,created,tca,t_id,c_id,miss_distance\n"
RED = "3e-3,2025-03-01T00:00,2025-03-04T12:00,111,222,250\n"
OTHER = "1e-9,2025-03-01T00:00,2025-03-04T18:00,111,333,900\n"


def as_guessed(content, **more):
    """The messages, after confirming the form's guess."""
    try:
        notes = read(content).notes
    except BeaconError as error:
        notes = error.notes
    (sample,) = tables_needing_choice(notes)
    guess = dict(guess_description(sample).parts()) | more
    return read(content, descriptions=Descriptions(checked_description(guess.items()))).messages


def sheet(rows, formats=(), merged=()):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell, number_format in dict(formats).items():
        book.active[cell].number_format = number_format
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("standard", "factor", "headings"),
    [
        ("m", 1e3, ("Miss (km)", "miss_km", "MissKm", "MISSKM", "Miss distance (km) at TCA", "km miss", "Miss/km")),
        ("m", 1e3, ("Miss in kilometres", "Range [KM]", "Miss (total, km)", "Min range, km", "Miss (kms)")),
        ("m", 1, ("Miss", "Min range", "Miss (3D)", "Miss (m)", "Miss distance at TCA", "Miss 2", "Radial sigma (m)")),
        ("m", 0.3048, ("Miss (ft)", "MissFeet")),
        ("m/s", 1e3, ("V [km/s]", "speed_km_s", "SpeedKmps", "Speed in km per second", "Rel vel (km/sec) at TCA")),
        ("m/s", 1, ("Speed", "Speed (m/s)", "speed_mps")),
        ("", 0.01, ("Pc (%)", "% Pc", "Pc in percent", "pc_pct")),
        ("", 1, ("Pc", "Pc (Foster)", "PoC 2D")),
        ("d", 1 / 24, ("Hours to TCA", "lead_h")),
        ("m", None, ("Miss (NM)", "Miss (yd)", "Miss (km/s)", "Miss km (m)", "Miss (1000 m)", "Miss (sigma)")),
        ("m/s", None, ("Speed (km)", "Speed (knots)", "Speed kps")),
        (
            "",
            None,
            (
                "Pc (x1e-6)",
                "Pc per million",
                "-log10 Pc",
                "Pc [10^-4]",
                "Pc (1 in N)",
                "Pc (10\u207b\u2076)",
                "Pc per mille",
            ),
        ),
    ],
)
def test_a_unit_anywhere_in_a_heading_is_applied_or_refused(standard, factor, headings):
    for heading in headings:
        if factor is None:
            with pytest.raises(BeaconError, match="names a unit"):
                heading_unit_factor(heading, standard)
        else:
            assert (heading, heading_unit_factor(heading, standard)) == (heading, pytest.approx(factor))


@pytest.mark.parametrize(
    ("hours", "headings"),
    [
        (0, ("TCA", "TCA (UTC)", "Created at", "tca_utc", "TCA (dd/mm/yyyy hh:mm)", "TCA [yyyy-mm-dd]", "TCA (Z)")),
        (0, ("Creation Date (CSpOC)", "TCA (nominal)", "Last sent", "DATE SENT")),
        (2, ("TCA Europe/Paris",)),
        (9, ("TCA (JST)", "JST time of TCA", "tca_jst", "TcaJST", "TCA UTC+9", "TCA (local, UTC+09:00)")),
        (-3.5, ("TCA (UTC\u20133.5)", "TCA (GMT-3:30)", "TCA (-0330)")),
        (
            None,
            (
                "TCA (CET)",
                "tca_est",
                "Local TCA",
                "TCA (Tokyo)",
                "tca_sgt",
                "TCA (GPS)",
                "TCA Beijing time",
                "TCA New York",
                "TCA MYT",
                "TCA_IDT",
                "TCA UTC+x",
                "TCA JST UTC+1",
            ),
        ),
    ],
)
def test_a_zone_anywhere_in_a_heading_is_applied_or_must_be_confirmed(hours, headings):
    for heading in headings:
        if hours is None:
            assert not heading_zone(heading).is_sure, heading
        else:
            name, is_sure = heading_zone(heading) or ("UTC", True)
            assert is_sure, heading
            assert datetime(2025, 7, 1, tzinfo=find_zone(name)).utcoffset() == pd.Timedelta(hours=hours), heading


def test_a_cells_own_zone_or_unit_wins_over_its_headings():
    table = "Issued (JST),TCA (JST),Probability,Primary ID,Secondary ID,MissKm\n"
    table += (
        "2025-03-01 09:00,2025-03-04 21:00,3e-4,1,2,0.25\n2025-03-01T00:00Z,2025-03-04T21:00+09:00,3e-4,1,3,250 m\n"
    )
    read_as = as_guessed(table)[["created", "tca", "miss_distance"]].to_numpy().tolist()
    assert read_as == [[utc("2025-03-01"), utc("2025-03-04 12:00"), 250]] * 2


@pytest.mark.parametrize(
    ("heading", "value", "number_format"),
    [("Pc (%)", 3e-4, "0.000%"), ("Pc", 3e-4, "0%"), ("Pc (%)", 0.03, "0.00"), ("Pc", 0.03, '0.00"%"')],
)
def test_a_percentage_is_what_the_sheet_shows(heading, value, number_format):
    rows = [["Issued", "TCA", heading, "Primary ID", "Secondary ID", "Miss"]]
    rows += [["2025-03-01 00:00", "2025-03-04 12:00", value, 1, 2, 0.25]]
    messages = as_guessed(sheet(rows, {"C2": number_format, "F2": '0.00 "km"'}))
    assert messages[["stated_pc", "miss_distance"]].to_numpy().tolist() == [[pytest.approx(3e-4), 250]]


def test_a_sheets_scaled_number_zone_and_error_are_as_it_shows_them():
    rows = [HEADER.strip().split(","), [3e-4, datetime(2025, 3, 1), datetime(2025, 3, 4, 21), 1, 2, 2500]]
    rows += [["#VALUE!", datetime(2025, 3, 1), datetime(2025, 3, 4), 1, "#REF!", 9]]
    shown, broken = read(sheet(rows, {"C2": 'yyyy\\-mm\\-dd hh:mm "JST"', "F2": '0.0,"km"'})).messages.to_dict(
        "records"
    )
    assert (shown["tca"], shown["miss_distance"]) == (utc("2025-03-04 12:00"), 2500)
    assert (broken["pc_unread"], broken["c_id"]) == (1, "UNKNOWN")


def test_a_row_of_units_is_part_of_the_headings():
    row = "0.3,2025-03-01T00:00,2025-03-04T21:00,111,222,0.25\n"
    for units in ("(%),,(JST),,,(km)\n", "%,UTC,UTC+9,-,-,km\n"):
        pd.testing.assert_frame_equal(read(HEADER + units + row).messages, read(HEADER + RED).messages)


def test_a_first_row_without_a_number_is_named():
    assert "'A, soon, high' has no number" in read("event_id,time_to_tca,pc\nA,soon,high\nB,3,1e-9\n").notes[0].detail


def test_a_short_last_line_costs_no_other_row():
    assert read("event_id,time_to_tca,pc\nB,3,1e-9\nA,3,0.01\nC,0").messages["stated_pc"].tolist() == [0.01, 1e-9]


def test_a_json_message_is_not_taken_for_the_wrapper_of_its_history():
    earlier = {"event_id": "A", "created": "2025-03-01T00:00:00", "tca": "2025-03-04T12:00:00", "pc": 1e-9}
    (newest,) = json.loads(summary(1e-2, "2025-03-02T00:00:00"))
    assert read(json.dumps(newest | {"history": [earlier]})).messages["stated_pc"].max() == 1e-2


def test_a_choice_for_one_table_takes_nothing_from_another():
    dated = {"event_id": "event_id", "created": "Created", "tca": "TCA", "pc": "Prob"}
    undated = Description.of_pairs([("event_id", "event_id"), ("ignored", "Range to station"), ("applies", "always")])
    descriptions = Descriptions(remembered=(undated, checked_description(dated.items())))
    red = read("event_id,Created,TCA,Prob\nA,2025-03-01 00:00,2025-03-04 12:00,3e-4\n", descriptions=descriptions)
    assert red.messages["stated_pc"].item() == 3e-4
    assert (
        read("event_id,time_to_tca,risk,miss_distance\n1,3,-5,90\n", descriptions=descriptions)
        .messages["miss_distance"]
        .item()
        == 90
    )
    assert not tables_needing_choice(
        read("event_id,time_to_tca,risk,Range to station\n1,3,-5,90\n", descriptions=descriptions).notes
    )


def test_merged_cells_are_filled():
    rows = [["event_id", "time_to_tca", "risk"], ["A", 4, -3], [None, 3, -4], [None, 2, -5], ["B", 4, -9]]
    assert read(sheet(rows, merged=["A2:A4"])).messages["event_id"].tolist() == ["A", "A", "A", "B"]
    assert len(read(sheet(rows)).messages) == 2


@pytest.mark.parametrize(
    ("cell", "odd", "bands", "status"),
    [
        ("1e-9", "<1e-10", ["red", "green"], None),
        ("1e-9", "TBD", ["red", "unknown"], "flagged"),
        ("1e-9", "7", ["red", "unknown"], "flagged"),
        ("1e-9", ">1e-9", ["red", "unknown"], None),
        ("900", "far", ["red", "green"], "flagged"),
        ("2025-03-04T18:00", "soon", ["red"], "skipped"),
        ("2025-03-04T18:00", "", ["red"], "skipped"),
        ("111", "Total", ["red"], "flagged"),
    ],
)
def test_one_odd_cell_costs_at_most_its_row(esa_model, cell, odd, bands, status):
    loaded = read(HEADER + RED + OTHER.replace(cell, odd))
    queue = queue_of(loaded.messages, esa_model)
    assert queue["band"].tolist() == bands
    assert queue["must_see"][queue["band"] == "unknown"].all()
    assert notes_table(loaded.notes)["status"].tolist() == [status] * bool(status) + ["read"]


def test_an_odd_cell_neither_loses_a_red_nor_clears_one(esa_model):
    later = RED.replace("T00:00", "T08:00").replace("3e-3", "see mail")
    (event,) = queue_of(read(HEADER + RED.replace("250", "n.a.") + later).messages, esa_model).to_dict("records")
    assert event["band"] == "red"
    assert event["flags"].startswith("not cleared")


@pytest.mark.parametrize("grades", [("High", "Low"), ("3", "1")])
def test_an_owners_grades_of_risk_give_way_to_the_pc(grades):
    table = f"Risk,{HEADER}{grades[0]},{RED}{grades[1]},{OTHER}"
    pd.testing.assert_frame_equal(read(table).messages, read(HEADER + RED + OTHER).messages)


def test_one_date_settles_day_against_month_for_the_file_and_else_the_user_does():
    table = "Received,TCA time,PoC,Sat 1,Sat 2\n28/12/2026 19:00,02/01/2027 08:00,0.0003,1,2\n"
    assert as_guessed(table)["tca"].item() == utc("2027-01-02 08:00")
    with pytest.raises(BeaconError, match="is not month-first"):
        as_guessed(table, dates="month-first")
    table = table.replace("28/12/2026", "01/01/2027")
    with pytest.raises(BeaconError, match="could be two dates"):
        as_guessed(table)
    assert as_guessed(table, dates="day-first")["tca"].item() == utc("2027-01-02 08:00")
    assert as_guessed(table.replace("TCA time", "TCA (mm/dd/yyyy)"))["tca"].item() == utc("2027-02-01 08:00")
    ours = HEADER + "3e-3,01/03/2025 00:00,04/03/2025 12:00,1,2,250\n"
    assert read(ours, descriptions=Descriptions(Description(dates="day-first"))).messages["time_to_tca"].item() == 3.5


def test_the_form_is_asked_for_until_objects_and_miss_are_kept_or_declined():
    table = "Event ID,Created,TCA,Pc,Primary,Secondary,Miss (km)\nE1,2025-03-01 01:00,2025-03-04 02:00,3e-4,1,2,0.1\n"
    (sample,) = tables_needing_choice(read(table).notes)
    assert "were not read: Primary, Secondary, Miss (km)" in read(table).notes[0].detail

    def remembering(text, **changes):
        choice = Description.of_pairs((guess_headings(sample.headings) | changes | {"applies": "always"}).items())
        return read(text, descriptions=Descriptions(remembered=(choice,)))

    assert remembering(table).messages[["event_id", "c_id", "miss_distance"]].to_numpy().tolist() == [["E1", "2", 100]]
    without_miss = table.replace(",Miss (km)", "").replace(",0.1", "")
    for loaded in (remembering(table), remembering(table, miss_distance=""), remembering(without_miss)):
        assert (tables_needing_choice(loaded.notes), loaded.messages["t_id"].item()) == ([], "1")
    assert tables_needing_choice(remembering(table.replace("(km)", "(m)")).notes)


@pytest.mark.parametrize(
    "saved", [json.dumps, lambda rows: json.dumps({"data": rows}), lambda rows: json.dumps(rows[0])]
)
def test_flat_json_is_a_table(saved, tmp_path, capsys):
    record = {"tca": "2025-03-04T12:00:00Z", "createdAt": "2025-03-01T06:00:00Z", "satNo1": 7, "satNo2": 8}
    (path := tmp_path / "a.json").write_text(saved([record | {"collisionProb": 3e-4, "missDistance": 90.0}]))
    own = {"pc": "collisionProb", "created": "createdAt", "t_id": "satNo1", "c_id": "satNo2"}
    options = [part for pair in own.items() for part in ("--column", "=".join(pair))]
    assert ",0.0003,red,red,,7,,8," in beacon(capsys, "score", path, *options)[1]
    assert as_guessed(path.read_text())[["t_id", "miss_distance"]].to_numpy().tolist() == [["7", 90]]


@pytest.mark.parametrize("text", [HEADER.replace("\n", ",t_name\n") + RED.replace("\n", ",A\n") * 9, cdm() * 2])
def test_a_first_accent_far_into_a_large_file_is_read(text, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "SMALL_FILE_BYTES", 300)
    last = (
        OTHER.replace("\n", ",\u00c9toile\n") if "t_name" in text else cdm(pair=(5, 6), SAT1_OBJECT_NAME="\u00c9toile")
    )
    (tmp_path / "large").write_bytes((text + last).encode("cp1252"))
    assert "\u00c9toile" in load([tmp_path / "large"]).messages["t_name"].tolist()


def test_a_message_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(ccsds, "MAX_MESSAGE_CHARACTERS", len(cdm()) - 1)
    with pytest.raises(BeaconError, match="longer than the limit"):
        read(cdm())


def test_gcrs_is_an_inertial_frame():
    frames = dict.fromkeys(("SAT1_REF_FRAME", "SAT2_REF_FRAME"), "GCRS")
    assert read(cdm(None, **frames)).messages["risk"].item() == read(cdm(None)).messages["risk"].item() > -4
