"""One description says how a table is written. It is guessed, can be changed, and is remembered."""

import io
import json
import shlex
from datetime import date, time

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beacon_core.errors import BeaconError
from beacon_core.readers import reader
from beacon_core.readers.notes import NothingReadError, notes_table, tables_needing_choice
from beacon_core.readers.tables.description import Descriptions, checked_description, parse_description
from beacon_core.readers.tables.fleet import read_fleet
from beacon_core.service.context import open_workspace
from tests.readers.test_as_seen import HEADER, OTHER, RED, as_guessed, sheet
from tests.support import as_files, beacon, cdm, queue_of, read, utc


@pytest.fixture
def files(reference):
    return reference.parent / "cases" / "files"


def described(content, *texts):
    return read(content, descriptions=Descriptions(parse_description(texts))).messages


def advised(capsys, path):
    """The options that the refusal of a table suggests."""
    code, _, said = beacon(capsys, "score", path)
    assert code == 2
    return shlex.split(said.partition("to be checked:")[2])


@pytest.mark.parametrize(
    ("name", "pc", "miss", "tca"),
    [
        ("percent_comma", 3.1e-4, 250, "2027-01-02 21:45"),
        ("german", 3e-4, 250, "2027-01-02 10:00"),
        ("date_and_time_apart", 4e-4, 150, "2027-01-02 21:45:10"),
        ("two_digit_year", 3e-4, 125, "2027-01-02 21:45"),
        ("words_in_time_heading", 3e-4, 125, "2027-01-02 21:45"),
        ("cet", 5e-4, 150, "2027-01-02 20:45"),
    ],
)
def test_a_case_is_read_as_the_command_suggests(files, capsys, name, pc, miss, tca):
    path = files / f"{name}.csv"
    options = [] if name == "percent_comma" else advised(capsys, path)
    first = pd.read_csv(io.StringIO(beacon(capsys, "score", path, *options)[1])).iloc[0]
    assert first["band"] == "red"
    assert (first["pc"], first["miss_distance"]) == pytest.approx((pc, miss))
    assert pd.Timestamp(first["tca"]) == utc(tca)


def test_a_table_of_no_known_column_is_offered_the_option(files, capsys):
    assert "created=seen" in advised(capsys, files / "no_known_column.csv")


def test_the_order_of_dates_that_one_file_shows_is_remembered_for_the_next(files, capsys):
    first, second = sorted((files / "day_first").iterdir())
    options = advised(capsys, first)
    assert "dates = day-first" in beacon(capsys, "import", first, *options[: options.index("dates=day-first") - 1])[2]
    assert beacon(capsys, "import", second)[0] == 0
    assert open_workspace().dataset().messages["tca"].max() == utc("2027-01-03 21:45")


def test_nested_json_is_a_table_with_dotted_headings(files, esa_model):
    contents = [path.read_text() for path in sorted((files / "nested_objects").iterdir())]
    (event,) = queue_of(read(*contents).messages, esa_model).to_dict("records")
    assert (event["t_id"], event["c_id"], event["band"], event["miss_distance"]) == ("70001", "70002", "green", 4200)
    assert described(contents[0], "t_id=secondary.norad_id", "c_id=primary.norad_id")["t_id"].item() == "70002"
    with pytest.raises(BeaconError, match=r"no heading 'primary\.id'"):
        described(contents[0], "pc=collision_probability", "t_id=primary.id")


@pytest.mark.parametrize(
    ("name", "key"), [("covariance_as_pairs.json", "covariance"), ("object_as_suffix.kvn", "X_DOT_OBJECT1")]
)
def test_keys_that_look_like_an_orbit_are_named(files, capsys, name, key):
    said = beacon(capsys, "score", files / name, "--radius", "10")[2]
    assert key in said.partition("were not understood")[2]


def test_an_option_that_applies_to_nothing_is_named():
    notes = read(cdm(), descriptions=Descriptions(parse_description(["zone=Asia/Tokyo"]))).notes
    assert "the columns that were given are for tables" in notes_table(notes)["detail"][0]


@pytest.mark.parametrize("written", ["31.12.26", "31-Dec-26", "12/31/26", "31 Dec 26", "31/12/26"])
def test_a_two_digit_year_needs_no_form(written):
    messages = read(f"{HEADER}3e-4,{written} 04:10,{written} 21:45,1,2,9\n").messages
    assert messages["tca"].item() == utc("2026-12-31 21:45")


def test_a_year_that_comes_first_is_not_taken_for_a_day():
    table = f"{HEADER}3e-4,26/12/30 04:10,27/01/02 21:45,1,2,9\n"
    with pytest.raises(BeaconError, match="in which order"):
        read(table)
    assert described(table, "dates=year-first")["tca"].item() == utc("2027-01-02 21:45")


def test_a_zone_has_its_summer_time_and_the_hour_of_the_change_is_flagged():
    rows = ["2026-01-10 12:00", "2026-07-10 12:00", "2026-10-25 02:30"]
    table = HEADER + "".join(f"1e-5,{tca[:8]}09 12:00,{tca},1,{number},9\n" for number, tca in enumerate(rows, 2))
    loaded = read(table, descriptions=Descriptions(parse_description(["zone=europe/berlin"])))
    assert sorted(loaded.messages["tca"]) == [utc("2026-01-10 11:00"), utc("2026-07-10 10:00"), utc("2026-10-25 00:30")]
    assert "clocks change" in loaded.notes[0].detail


def test_a_tca_without_a_time_of_day_is_never_midnight():
    with pytest.raises(BeaconError, match="no time of day"):
        read(HEADER + RED.replace("04T12:00", "04"))
    rows = [[*HEADER.strip().split(","), "clock"], [3e-4, "2025-03-01 08:00", date(2025, 3, 4), 1, 2, 9, time(21, 45)]]
    with pytest.raises(BeaconError, match="no time of day"):
        read(sheet(rows))
    assert as_guessed(sheet(rows))["tca"].item() == utc("2025-03-04 21:45")
    assert read(HEADER + RED.replace("04T12", "04T00")).messages["tca"].item() == utc("2025-03-04")


def test_the_decimal_mark_is_guessed_from_all_the_rows_and_can_be_stated():
    rows = "".join(f"0;2025-03-01T00:00;2025-03-04T12:00;1;{number};9\n" for number in range(2, 400))
    table = HEADER.replace(",", ";") + rows + "0,0003;2025-03-01T00:00;2025-03-04T12:00;1;400;9\n"
    assert read(table).messages["stated_pc"].max() == 3e-4
    unclear = HEADER.replace(",", ";") + "3e-4;2025-03-01T00:00;2025-03-04T12:00;1;2;1,250\n"
    assert described(unclear, "decimal=comma", "miss_distance_unit=km")["miss_distance"].item() == 1250
    with pytest.raises(BeaconError, match="its cells have a comma"):
        described(table, "decimal=point")


def test_ccsds_keywords_are_headings():
    theirs = "COLLISION_PROBABILITY,CREATION_DATE,TCA (UTC),Primary NORAD ID,Secondary NORAD ID,MISS_DISTANCE [km]\n"
    pd.testing.assert_frame_equal(read(theirs + RED.replace("250", "0.25")).messages, read(HEADER + RED).messages)


def test_the_fleet_grids_own_headings_are_understood():
    grid = (
        'Number,Name,"Radius, m",Can move,"Deadline, h",Red from,"Lead, h","Least burn, m/s"\n7,A,2,no,12,1e-5,4,0.01\n'
    )
    found = read_fleet(*as_files(grid))
    assert not found.warnings
    assert tuple(vars(found.fleet[0]).values()) == ("7", "A", 2, False, 12, 1e-5, 4, 0.01)


@pytest.mark.parametrize("command", ["score", "convert"])
def test_a_file_that_beacon_wrote_needs_no_form(tmp_path, capsys, command):
    (path := tmp_path / "a.kvn").write_text(cdm(3e-4))
    loaded = read(beacon(capsys, command, path)[1])
    assert [note.status for note in loaded.notes] == ["read"]
    assert not tables_needing_choice(loaded.notes)


@pytest.mark.parametrize("row", [OTHER.replace("1e-9", "0,0004"), OTHER.replace("900", "1,900")])
def test_a_row_with_too_many_cells_flags_its_event(esa_model, row):
    queue = queue_of(read(HEADER + RED + OTHER + row.replace("T00:00", "T08:00")).messages, esa_model)
    assert queue[["c_id", "band", "must_see"]].to_numpy().tolist() == [["222", "red", True], ["333", "unknown", True]]


def test_an_error_inside_beacon_is_reported_as_its_own(monkeypatch):
    monkeypatch.setattr(reader.TableReader, "read", lambda *_: [][0])
    with pytest.raises(BeaconError, match=r"fault of its own \(IndexError") as refused:
        read(HEADER + RED)
    assert "damaged" not in str(refused.value)


TRUTH = pd.DataFrame(
    {
        "pc": [3.1e-4, 2e-9, 0.0],
        "created": pd.to_datetime(["2026-03-01 04:10", "2026-03-02 05:00", "2026-07-03 06:00"], utc=True),
        "tca": pd.to_datetime(["2026-03-04 21:45", "2026-03-05 00:30", "2026-07-06 10:00"], utc=True),
        "t_id": ["1", "1", "2"],
        "c_id": ["7", "8", "9"],
        "miss_distance": [250.5, 1250.0, 12500.0],
    }
)
ORDERS = {"%Y-%m-%d": "", "%d/%m/%Y": "day-first", "%m/%d/%y": "month-first", "%d.%m.%y": "day-first", "%d-%b-%y": ""}
OWN = {"pc": "Wahrscheinlichkeit", "created": "Erstellt", "tca": "Termin", "t_id": "Satellit", "c_id": "Objekt"}


@settings(max_examples=80)
@given(
    st.sampled_from([";", "\t", "|", ",", "json"]),
    st.sampled_from(["point", "comma"]),
    st.sampled_from(list(ORDERS)),
    st.sampled_from(["UTC", "Europe/Berlin", "Asia/Tokyo"]),
    st.sampled_from(["m", "km"]),
    *[st.booleans()] * 3,
)
def test_any_dialect_is_read_back_equal_or_gets_the_form(
    separator, decimal, day, zone, unit, is_split, in_percent, is_own
):
    names = {name: OWN[name] if is_own else name for name in OWN} | {"miss_distance": f"Miss distance ({unit})"}
    names["pc"] += " (%)" * in_percent
    numbers = {"pc": 100 if in_percent else 1, "miss_distance": 1e-3 if unit == "km" else 1}
    cells = TRUTH.copy()
    for name, factor in numbers.items():
        cells[name] = (TRUTH[name] * factor).map("{:.10g}".format).str.replace(".", "," if decimal == "comma" else ".")
    for name in ("created", "tca"):
        local = TRUTH[name].dt.tz_convert(zone)
        names[name] += f" ({local[0].tzname()})"
        cells[name] = local.dt.strftime(day if is_split and name == "tca" else f"{day} %H:%M")
    if is_split:
        cells["Uhrzeit"] = local.dt.strftime("%H:%M")
    cells = cells.rename(columns=names)
    content = json.dumps(cells.to_dict("records")) if separator == "json" else cells.to_csv(sep=separator, index=False)

    try:
        messages = read(content).messages
    except NothingReadError as refused:
        assert tables_needing_choice(refused.notes)
        stated = names | {"tca": names["tca"] + "+Uhrzeit" * is_split, "zone": zone, "dates": ORDERS[day]}
        messages = read(content, descriptions=Descriptions(checked_description(stated.items()))).messages
    found = messages.assign(pc=messages["stated_pc"]).sort_values("c_id", ignore_index=True)[list(TRUTH)]
    pd.testing.assert_frame_equal(found, TRUTH, check_dtype=False, rtol=1e-9, atol=0)


def record(pc, hour, **others):
    return {"creation_date": f"2025-03-01T0{hour}:00", "tca": "2025-03-04T12:00", "collision_probability": pc} | others


OBJECTS = {"primary": {"norad_id": 1}, "secondary": {"norad_id": 2}}
GREEN_RECORD, RED_RECORD = record(1e-9, 0, **OBJECTS), record(3e-3, 4, **OBJECTS)


@pytest.mark.parametrize(
    "document",
    [
        {"data": {"items": [GREEN_RECORD, RED_RECORD]}},
        {"warnings": ["x"], "created": "2025-03-02T00:00", "data": [GREEN_RECORD, RED_RECORD]},
        {"a": GREEN_RECORD, "b": RED_RECORD},
        {"previous": GREEN_RECORD, "current": RED_RECORD},
        [OBJECTS | {"conjunctions": [record(1e-9, 0), record(3e-3, 4)]}],
        [GREEN_RECORD | {"updates": [{"creation_date": "2025-03-01T04:00", "pc": 3e-3}]}],
        [GREEN_RECORD | {"previous": {"collision_probability": 0.1}}, RED_RECORD],
    ],
)
def test_each_message_in_json_is_a_row_wherever_it_lies(document):
    messages = read(json.dumps(document)).messages
    assert messages[["c_id", "stated_pc"]].to_numpy().tolist() == [["2", 1e-9], ["2", 3e-3]]
    assert messages["created"].dt.hour.tolist() == [0, 4]


def test_rows_under_unknown_keys_are_found_in_their_wrapper():
    rows = [
        dict(zip(OWN.values(), [pc, "2025-03-01 04:00", "2025-03-04 12:00", 1, c], strict=True))
        for pc, c in [(1e-9, 2), (3e-3, 3)]
    ]
    assert as_guessed(json.dumps({"daten": {"liste": rows}}))["stated_pc"].tolist() == [1e-9, 3e-3]


def test_a_number_in_json_has_no_decimal_mark():
    messages = read(json.dumps([RED_RECORD | {"miss_distance": "12,5"}])).messages
    assert messages[["stated_pc", "miss_distance"]].to_numpy().tolist() == [[3e-3, 12.5]]


def test_a_sheet_under_unknown_headings_gets_the_form_beside_one_that_is_read():
    book = openpyxl.Workbook()
    for page, header in ((book.active, OWN), (book.create_sheet("B"), OWN.values())):
        page.append(list(header))
        page.append([3e-3, "2025-03-01 04:00", "2025-03-04 12:00", 1, 2])
    book.save(saved := io.BytesIO())
    assert len(tables_needing_choice(read(saved.getvalue()).notes)) == 1


def test_a_date_that_is_near_today_if_its_year_comes_first_is_asked_about():
    days = pd.date_range(pd.Timestamp.now(), periods=2)
    day = next(each for each in days if each.day != each.year % 100)
    table = f"{HEADER}3e-4,{day:%y-%m-%d} 04:00,{day:%y-%m-%d} 23:00,1,2,9\n"
    with pytest.raises(BeaconError, match="in which order"):
        read(table)
    assert described(table, "dates=year-first")["tca"].item().date() == day.date()


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (HEADER.replace(",", ";") + "3E-04;2025-03-01T00:00;2025-03-04T12:00;1;2;1.250\n", [], "could be 1250"),
        (HEADER + RED.replace("04T12", "04T00") + RED.replace("04T12", "05T00"), [], "no time of day"),
        (HEADER + RED, ["zone="], "needs a value"),
        (
            HEADER.replace("created,tca", "Made (UTC),TCA (JST)") + RED,
            ["created=Made (UTC)", "tca=TCA (JST)", "zone=UTC+1"],
            "cannot apply",
        ),
    ],
)
def test_what_is_unclear_or_cannot_apply_is_refused(table, options, cause):
    with pytest.raises(BeaconError, match=cause):
        described(table, *options)


@pytest.mark.parametrize(
    ("headings", "cells", "options"),
    [
        ("Date,Made,Time", "2025-03-04,01:00,12:00", ["created=Date+Made", "tca=Date+Time"]),
        ("created,tca", "2025-03-04 02:00 CET,2025-03-04 13:00 CET", ["zone=Europe/Berlin"]),
        ("created,tca,Shift start", "2025-03-04,2025-03-04 12:00,06:00", ["created=created"]),
    ],
)
def test_other_ways_to_write_the_two_times(headings, cells, options):
    assert described(f"pc,t_id,c_id,{headings}\n3e-4,1,2,{cells}\n", *options)["tca"].item() == utc("2025-03-04 12:00")


def test_a_repeated_heading_is_no_fault_of_beacons(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(
        "Own ID,Other ID,Made,When,Note,Note,Prob\n1,2,2025-03-01 04:00,2025-03-04 12:00,a,b,3e-4\n"
    )
    assert beacon(capsys, "score", path, *advised(capsys, path))[0] == 0
