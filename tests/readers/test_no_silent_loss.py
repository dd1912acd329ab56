"""Shapes in which a red could vanish, or turn calm, without a word."""

import io
import json

import openpyxl
import pytest

from beacon_core import api
from beacon_core.errors import BeaconError
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.readers.tables.description import Descriptions, parse_description
from tests.readers.test_dialects import nested
from tests.support import as_record, cdm, read, utc

HEADER, ROW = "t_id,c_id,created,tca,pc", "1,2,2025-03-01 06:00,2025-03-04 06:00,3e-4"
OLDER = cdm(1e-9, "2025-02-28T00:00:00")


def bands(content, **options):
    return api.score(read(content, **options).messages)["band"].tolist()


def skipped(content):
    return " ".join(note.detail for note in with_status(read(content).notes, FileStatus.SKIPPED))


@pytest.mark.parametrize("shape", [as_record, nested])
@pytest.mark.parametrize("holder", [lambda older: {"previous": older}, lambda older: {"history": [older]}])
def test_a_message_that_carries_its_history(shape, holder):
    text = json.dumps([shape(cdm(3e-4)) | holder(shape(OLDER))])
    messages = read(text).messages
    assert len(messages) == 2
    assert api.score(messages)["band"].tolist() == ["red"]


def test_a_message_without_a_tca_beside_a_good_one_is_named():
    assert "TCA is missing" in skipped(json.dumps({"a": as_record(OLDER), "b": nested(cdm(3e-4, tca=None))}))


@pytest.mark.parametrize(
    "pc", [{"pc": 3e-4}, {"risk": {"Pc": 3e-4}}, {"collision_probability": {"value": 3e-4, "method": "FOSTER"}}]
)
@pytest.mark.parametrize("shape", [as_record, nested])
def test_a_stated_pc_in_any_place(shape, pc):
    assert read(json.dumps(shape(cdm(None)) | pc)).messages["stated_pc"].tolist() == [3e-4]


@pytest.mark.parametrize("unit", ["km ** 2", "sq km", "km^{2}", "km**2.0"])
def test_spellings_of_square_kilometres(unit):
    assert read(cdm(SAT1_CR_R=f"9e-4 [{unit}]")).messages["t_sigma_r"][0] == pytest.approx(30)


@pytest.mark.parametrize(
    "changes",
    [
        {"SAT1_CR_R": "9e-4 [km squared]", "SAT2_CR_R": "1.6e-3 [km squared]"},
        {"SAT1_CR_R": "9e-4 [km]", "SAT2_CR_R": "1.6e-3 [km]"},
        {"SAT1_CR_R": "2.6e-4 [NM**2]", "SAT2_CR_R": "4.7e-4 [NM**2]"},
        {"COMMENT HBR": "0.0054 [NM]"},
        {"COMMENT HBR": "0.01 [km**2]"},
    ],
)
def test_a_unit_that_may_hide_a_factor_is_not_taken_for_the_standard_one(changes):
    red, unclear = cdm(None), cdm(None, "2025-03-02T00:00:00", **changes)
    assert bands(red) == ["red"]
    assert bands(unclear) == ["unknown"]
    assert f"'{next(iter(changes.values()))}' cannot be converted to m" in read(unclear).messages["faults"][0]
    assert bands(red + unclear) == ["red"]


@pytest.mark.parametrize("changes", [{"SAT1_CR_R": "900 [m]"}, {"SAT1_X": "7000 []"}, {"SAT1_WEIGHTED_RMS": "1 [n/a]"}])
def test_a_misprinted_unit_that_hides_no_factor_is_ignored(changes):
    assert read(cdm(None, **changes)).messages["faults"].isna().all()
    assert bands(cdm(None, **changes)) == ["red"]


@pytest.mark.parametrize("unit", ["[", "[]", "[%]"])
def test_a_percentage_with_an_empty_unit_is_not_taken_for_a_fraction(unit):
    assert read(cdm(SAT1_RESIDUALS_ACCEPTED=f"93 {unit}")).messages["t_residuals_accepted"].tolist() == [93]


def test_a_unit_under_a_key_of_its_own():
    flat = as_record(cdm(SAT1_CR_R=None)) | {"sat1CrR": 9e-4, "sat1CrRUnit": "km**2"}
    inner = json.dumps(nested(cdm(SAT1_CR_R=9e-4))).replace('"cr_r": "0.0009"', '"cr_r": 9e-4, "cr_r_unit": "km**2"')
    assert [read(text).messages["t_sigma_r"][0] for text in (json.dumps(flat), inner)] == pytest.approx([30, 30])


@pytest.mark.parametrize("failure", [{"error": {"code": 401, "text": "Expired"}}, {"success": False, "why": "Expired"}])
def test_a_providers_error_is_no_empty_list(failure):
    with pytest.raises(BeaconError, match="Expired"):
        read(json.dumps({"data": []} | failure))
    assert "Expired" in skipped(json.dumps({"data": [as_record(cdm())]} | failure))


def test_an_unclosed_quote_swallows_no_rows():
    with pytest.raises(BeaconError, match="quotation mark in line 2"):
        read(f'{HEADER},note\n{ROW},"called ops\n{ROW.replace("1,2", "1,3")},\n')
    assert bands(f'{HEADER},note\n{ROW},"called ops,\nno answer"\n') == ["red"]


def test_a_row_that_starts_with_a_hash_is_no_comment():
    skipped, taken = read(f"Ref,{HEADER}\n#1,{ROW}\n#2,{ROW},see note\n").notes
    assert skipped.status == "skipped"
    assert "has 7 cells" in skipped.detail
    assert taken.messages == 2  # one stands for the row that was skipped


def test_a_blank_risk_does_not_hide_the_pc():
    assert bands(f"{HEADER},Risk\n{ROW},\n") == ["red"]


def test_sheets_that_start_low_or_have_strange_headings():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [[]] * 60 + [HEADER.split(","), ROW.split(",")]:
        book.active.append(row)
    other = book.create_sheet("Other")
    other.append(["Sat", "Obj", "Date", "Conjunction time", "PoC"])
    other.append(ROW.split(","))
    book.save(content)
    assert bands(content.getvalue()) == ["red"]
    assert "it begins: Sat, Obj" in skipped(content.getvalue())


def test_time_zones():
    assert read(f"{HEADER}\n{ROW.replace(':00', ':00 UTC+9')}\n").messages["tca"][0] == utc("2025-03-03 21:00")
    descriptions = Descriptions(parse_description(["tca=TCA (UTC-8)"]))
    behind = read(f"{HEADER.replace('tca', 'TCA (UTC-8)')}\n{ROW}\n", descriptions=descriptions)
    assert behind.messages["tca"][0] == utc("2025-03-04 14:00")


def test_an_operators_table_is_not_taken_for_public_summaries():
    queue = api.score(read(f"Sat 1 ID,Sat 2 ID,Created,TCA,Pc\n{ROW}\n").messages)
    assert queue[["band", "model"]].to_numpy().tolist() == [["red", "esa"]]
