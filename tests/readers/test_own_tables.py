"""Tables that operators keep, under their own headings."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beacon_core import api
from beacon_core.errors import BeaconError
from beacon_core.readers.notes import NothingReadError, notes_table
from beacon_core.readers.tables.description import Descriptions, checked_description, parse_description
from beacon_core.readers.tables.guessing import guess_headings
from beacon_core.service.context import open_workspace
from tests.support import beacon, cdm, queue_of, read

OURS = pd.DataFrame(
    [
        ("2025-03-01 00:00", "2025-03-04 12:00:00", "111", "222", 1e-6, 900.0),
        ("2025-03-01 08:00", "2025-03-04 12:00:03", "222", "111", 3e-4, 120.0),
        ("2025-03-01 00:00", "2025-03-04 13:40:00", "111", "222", 0.0, 5000.0),
        ("2025-03-01 00:00", "2025-03-04 12:00:00", "111", "333", np.nan, 300.0),
    ],
    columns=["created", "tca", "t_id", "c_id", "pc", "miss_distance"],
)
HEADINGS = {"created": "Issued", "tca": "Closest approach", "t_id": "Primary NORAD", "c_id": "Secondary NORAD"}
HEADINGS |= {"pc": "Probability", "miss_distance": "Miss (km)"}
THEIRS = OURS.assign(miss_distance=OURS["miss_distance"] / 1000, Risk="HIGH").rename(columns=HEADINGS)
GIVEN = Descriptions(checked_description(HEADINGS.items()))
OPTIONS = [part for name, own in HEADINGS.items() for part in ("--column", f"{name}={own}")]


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False)
    return buffer.getvalue()


SAVED = {
    "CSV": THEIRS.to_csv(index=False),
    "a title, semicolons and commas": "Weekly export\n\n"
    + THEIRS.to_csv(index=False, sep=";", decimal=",")
    + ";;;;;;\n",
    "another case": THEIRS.rename(columns=str.upper).to_csv(index=False),
    "padded ids": THEIRS.to_csv(index=False).replace(",111,", ",00111,"),
    "percentages": THEIRS.to_csv(index=False).replace("0.0003", "0.03%"),
    "workbook": workbook(log=THEIRS.astype({"Issued": "datetime64[s]", "Primary NORAD": int})),
    "Parquet": THEIRS.to_parquet(),
}


@pytest.fixture(scope="module")
def our_table():
    return read(OURS.to_csv(index=False)).messages


def test_rows_are_grouped_as_messages_are(our_table, esa_model):
    queue = queue_of(our_table, esa_model)
    assert queue[["event_id", "band"]].to_numpy().tolist() == [
        ["111-222-20250304T120000", "red"],
        ["111-333-20250304T120000", "unknown"],
        ["111-222-20250304T134000", "green"],
    ]
    np.testing.assert_array_equal(queue["pc"], [3e-4, np.nan, 0])
    assert api.score(OURS)["band"].tolist() == queue["band"].tolist()
    assert read(OURS.to_csv(index=False), cdm()).messages["event_id"].nunique() == 3


@pytest.mark.parametrize("saved", SAVED)
def test_own_headings_give_the_same_table(our_table, saved):
    pd.testing.assert_frame_equal(read(SAVED[saved], descriptions=GIVEN).messages, our_table)


@pytest.mark.parametrize("saved", SAVED)
def test_an_unknown_table_brings_what_the_form_needs(saved):
    with pytest.raises(NothingReadError) as refused:
        read(SAVED[saved])
    sample = refused.value.notes[0].sample
    assert {name: own.upper() for name, own in guess_headings(sample.headings).items()} == {
        name: own.upper() for name, own in HEADINGS.items()
    }
    assert len(sample.rows) == len(OURS)


def test_guesses_pass_over_what_only_sounds_alike():
    offered = ["Max Pc", "Time to TCA", "Sat 1 Name", "Sat 1 ID", "Sat 2 ID", "PoC", "TCA (UTC)", "CreationDate"]
    assert guess_headings(offered) == {
        **{"pc": "PoC", "tca": "TCA (UTC)", "created": "CreationDate"},
        **{"t_id": "Sat 1 ID", "c_id": "Sat 2 ID", "t_name": "Sat 1 Name", "time_to_tca": "Time to TCA"},
    }


def test_blank_secondaries_are_not_taken_for_one_object():
    table = OURS[:2].assign(t_id="111", c_id=None, tca=["2025-03-04 12:00", "2025-03-04 12:05"])
    assert read(table.to_csv(index=False)).messages["event_id"].nunique() == 2


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (OURS.assign(pc=-4), "row 1 .* pc '-4' is not a probability"),
        (OURS.assign(pc="tiny"), "pc 'tiny' is not a plain number"),
        (OURS.assign(tca=None), "row 1 .* tca has no usable value"),
        (OURS.assign(created="01/03/2025 00:00"), "could be two"),
        (OURS.rename(columns={"tca": "created", "created": "tca"}), "swapped"),
        (OURS.drop(columns="c_id"), "no column c_id"),
        (OURS.rename(columns={"t_id": "Sat 1 ID", "c_id": "Sat 2 ID", "pc": "Chance"}), "no column t_id or c_id or pc"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_names_its_cause(table, cause):
    with pytest.raises(BeaconError, match=cause):
        read(table.to_csv(index=False))


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["pc"], "NAME=HEADING"),
        (["odds=P"], "no column 'odds'"),
        (["pc=P", "tca=p"], "two columns"),
        (["pc=P", "pc=Q"], "two headings"),
    ],
)
def test_a_bad_choice_is_refused(texts, cause):
    with pytest.raises(BeaconError, match=cause):
        parse_description(texts)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(0, 30), st.sampled_from(["", "\n", ",", '"', "-", "%", "e999", " km", "0"]))
def test_a_damaged_table_gives_a_queue_or_our_error(esa_model, at, length, junk):
    at %= len(text := SAVED["CSV"])
    try:
        queue = queue_of(read(text[:at] + junk + text[at + length :], descriptions=GIVEN).messages, esa_model)
    except NothingReadError as error:
        assert "fault of its own" not in str(error)
    else:
        assert (queue["pc"].notna() | (queue["rule"] == "unscored")).all()


def test_the_commands_take_columns(tmp_path, capsys):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "log.csv").write_text(SAVED["CSV"])
    code, _, said = beacon(capsys, "score", inbox)
    assert code == 2
    assert "--column 'tca=Closest approach'" in said
    assert ",0.0003,red," in beacon(capsys, "score", inbox, *OPTIONS)[1]
    assert "no heading 'Probabilty'" in beacon(capsys, "score", inbox, "--column", "pc=Probabilty", *OPTIONS[:8])[2]

    assert beacon(capsys, "import", inbox)[0] == 2
    assert "Added 4 messages" in beacon(capsys, "import", inbox, *OPTIONS)[2]
    assert "not read again" in beacon(capsys, "import", inbox, *OPTIONS)[2]
    assert beacon(capsys, "score", "--workspace")[1] == beacon(capsys, "score", inbox, *OPTIONS)[1]


def test_a_remembered_choice_serves_every_command_until_it_is_forgotten(tmp_path, capsys):
    (path := tmp_path / "log.csv").write_text(SAVED["CSV"])
    older_view = open_workspace()
    open_workspace().set_headings(GIVEN.given, remembered=True)
    older_view.change_settings(reviews_a_day=3)
    assert ",0.0003,red," in beacon(capsys, "score", path)[1]
    assert open_workspace().import_files([path]).counts.new_messages == 4
    open_workspace().set_headings(GIVEN.given, remembered=False)
    assert beacon(capsys, "score", path)[0] == 2


def test_a_workbooks_outcomes_are_read_and_its_other_sheets_are_named():
    messages = pd.DataFrame({"event_id": [1, 2], "time_to_tca": 3.0, "risk": [-5, -9]})
    outcomes = pd.DataFrame({"event_id": [1, 2], "time_to_tca": 0.3, "true_risk": [-4, -30]})
    book = workbook(notes=pd.DataFrame({"Read me": ["soon"]}), results=outcomes, log=messages, theirs=THEIRS)
    loaded = read(("book.xlsx", book))
    assert loaded.outcomes["final_risk"].tolist() == [-4, -30]
    assert dict(notes_table(loaded.notes)[["file", "status"]].to_numpy()) == {
        "book.xlsx, sheet theirs": "skipped",
        "book.xlsx, sheet notes": "ignored",
        "book.xlsx, sheet results": "read",
        "book.xlsx, sheet log": "read",
    }
