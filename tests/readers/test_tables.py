import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beacon_core.errors import BeaconError
from beacon_core.readers import sources
from beacon_core.readers.tables import formats
from beacon_core.readers.values import to_times
from tests.support import esa_archive, load, read, utc, zipped

CLEAN = "event_id,time_to_tca,risk,miss_distance,t_name\n"
CLEAN += "007,4.25,-7.5,1200.5,Étoile\n007,2.5,-6.25,,Étoile\n12,3.75,-30,31816,B\n"
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"event_id": str})
HEADER, BODY = CLEAN.split("\n", 1)


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2)
    return buffer.getvalue()


SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "headers in another case, padded": " Event_ID , Time to TCA,RISK ,Miss Distance,T_NAME\n" + BODY,
    "spaces after separators": CLEAN.replace(",", ", "),
    "title": "Conjunctions, week 12\n\nsep=,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n12", "\n\n,,,,\n  \n12") + "\n\n",
    "NULL": CLEAN.replace(",,", ",NULL,"),
    "N/A": CLEAN.replace(",,", ",N/A,"),
    "index column": FRAME.to_csv(),
    "separator after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "shuffled": FRAME.iloc[::-1, ::-1].to_csv(index=False),
    "outcome column": FRAME.assign(true_risk=-3).to_csv(index=False),
    "risk below the floor": CLEAN.replace("-30", "-inf"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"a/b.csv": CLEAN, "__MACOSX/._b.csv": "x"}),
    "parquet": FRAME.to_parquet(),
    "xlsx": workbook(notes=pd.DataFrame({"about": ["x"]}), data=FRAME),
}


@pytest.fixture(scope="module")
def clean_table():
    return read(CLEAN).messages


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_table_as_people_save_it(clean_table, how):
    loaded = read(SAVED_AS[how])
    pd.testing.assert_frame_equal(loaded.messages, clean_table)
    assert loaded.messages["event_id"].tolist() == ["12", "007", "007"]
    assert loaded.messages["risk"].tolist() == [-30, -7.5, -6.25]
    assert loaded.messages["t_name"].iloc[1] == "Étoile"


REFUSED = {
    "looks like a probability": CLEAN.replace("-7.5", "3e-8"),
    "must be days": CLEAN.replace("4.25", "102"),
    "negative throughout": "event_id,time_to_tca,risk\n1,-3,-5\n",
    "no column risk": CLEAN.replace("risk", "danger"),
    "a logarithm belongs under risk": CLEAN.replace("risk", "pc"),
    "two columns named risk": CLEAN.replace("miss_distance", "Risk"),
    "no rows": HEADER,
    "it is empty": "",
    "not a conjunction message": "Dear all,\nsee attached.\n",
    "1 outcome and no messages": "event_id,true_risk\n1,-5\n",
    "could not be opened": gzip.compress(CLEAN.encode())[:-12],
    "damaged": FRAME.to_parquet()[:-20],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_table_is_refused_with_its_cause(cause):
    with pytest.raises(BeaconError, match=cause):
        read(REFUSED[cause])


NAMED = {
    "data row 1, risk 'high' is not a plain number": (CLEAN.replace("-7.5", "high"), 3),
    "miss_distance '31,816' is not a plain number": (CLEAN.replace("31816", '"31,816"'), 3),
    "miss_distance '31.816' is not": (SAVED_AS["semicolons and decimal commas"].replace("31816", "31.816"), 3),
    "miss_distance '31816 [yd]' is not": (CLEAN.replace("31816", "31816 [yd]"), 3),
    "data row 3, event_id has no usable": (CLEAN.replace("\n12,", "\n,"), 2),
    "is a total": (CLEAN + "Total,10.5,-43.75,33016.5,\n", 3),
    "time_to_tca has no usable": (CLEAN.replace("3.75", ""), 2),
    "has 6 cells, not 5": (CLEAN.replace("4.25", "4,25"), 3),
}


@pytest.mark.parametrize("cause", NAMED)
def test_an_odd_row_is_named_and_the_others_are_read(cause):
    text, count = NAMED[cause]
    loaded = read(text)
    assert cause in loaded.notes[0].detail
    assert len(loaded.messages) == count


def test_a_blank_risk_keeps_its_row():
    assert read(CLEAN.replace("-30", "")).messages["risk"].isna().sum() == 1


def test_a_file_too_large_to_hold_is_streamed(clean_table, tmp_path, monkeypatch):
    for encoding in ("utf-8", "utf-16"):
        monkeypatch.setattr(sources, "SMALL_FILE_BYTES", len(CLEAN.encode(encoding)) - 9)
        (tmp_path / "big.csv").write_bytes(CLEAN.encode(encoding))
        pd.testing.assert_frame_equal(load([tmp_path / "big.csv"]).messages, clean_table)


def test_limits(monkeypatch):
    nested = CLEAN
    for _ in range(sources.MAX_NESTING + 1):
        nested = zipped({"inner": nested})
    with pytest.raises(BeaconError, match="nested more than"):
        read(nested)
    for bomb in (zipped({"zeros": bytes(2**25)}), gzip.compress(bytes(2**25))):
        with pytest.raises(BeaconError, match="unpacks to more than"):
            read(bomb)
    monkeypatch.setattr(formats, "MAX_ROWS", 2)
    for table in (CLEAN, SAVED_AS["parquet"], SAVED_AS["xlsx"]):
        with pytest.raises(BeaconError, match="limit of 2 rows"):
            read(table)


def test_an_id_in_two_files_is_one_event_and_a_repeat_counts_once():
    loaded = read(CLEAN, "event_id,time_to_tca,risk,c_h_per\n12,3.75,-30,700\n12,2,-29,700\n")
    rows = loaded.messages[loaded.messages["event_id"] == "12"]
    assert rows[["risk", "c_h_per"]].to_numpy().tolist() == [[-30, 700], [-29, 700]]
    assert rows["miss_distance"].iloc[0] == 31816
    assert loaded.warnings == ("Dropped 1 repeat of other messages.",)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("1,3,-20,5,9000", "different risks at the same time"),
        ("1,2,-5,6,9000", "different missions"),
        ("1,2,-5,5,300", "different relative speeds"),
        ("1,2.99,-25,5,9000", "very different risks within an hour"),
    ],
)
def test_contradictions_under_one_id_are_named(other, cause):
    header = "event_id,time_to_tca,risk,mission_id,relative_speed\n"
    assert cause in " ".join(read(header + "1,3,-5,5,9000", header + other).contradictions)


@pytest.mark.slow
def test_esas_archive_and_its_folder_keep_the_parts_apart(traffic, tmp_path):
    content = esa_archive(traffic.messages)
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path)
    loaded = read(content)
    pd.testing.assert_frame_equal(load([tmp_path]).messages, loaded.messages)
    ids = set(loaded.messages["event_id"])
    assert {"train-0", "test-0"} <= ids
    assert len(ids) == traffic.messages["event_id"].nunique()
    assert set(loaded.outcomes["event_id"]) == {name for name in ids if name.startswith("test-")}
    assert loaded.warnings == ()


def test_outcomes_find_ids_that_lost_their_zeros_and_must_agree():
    loaded = read(CLEAN, "event_id,high_risk\n7,Yes\n12.0,no\n99,0\n")
    assert loaded.outcomes[["event_id", "high_risk"]].to_numpy().tolist() == [["007", 1], ["12", 0], ["99", 0]]
    assert loaded.warnings == ("1 of 3 outcomes belong to no loaded event, such as 99; ids look like 12.",)
    disputed = read(CLEAN, "event_id,true_risk\n12,-5\n12,-9\n7,-3\n", "event_id,high_risk\n7,1\n")
    assert disputed.outcomes[["event_id", "final_risk", "high_risk"]].to_numpy().tolist() == [["007", -3, 1]]
    assert "event 12 has two different outcomes" in disputed.notes[-1].detail
    assert read(CLEAN, "event_id,true_risk\n7,-3\n", "event_id,high_risk\n7,0\n").outcomes.empty


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T05:06:07Z",
        "2024-074T05:06:07",
        "2024-03-14 06:06:07+01:00",
        "14.03.2024 05:06:07",
        "3/14/2024 05:06:07",
        "14/03/2024 05:06:07",
        "14 Mar 2024 05:06:07",
        "2024/03/14 05:06:07",
    ],
)
def test_spellings_of_a_time(text):
    assert to_times(pd.Series([text]))[0].iloc[0] == utc("2024-03-14 05:06:07")


@pytest.mark.parametrize("text", ["01/02/2024 05:06", "45365.2", "2023-366T00:00:00", "2024-04-31T00:00:00", "soon"])
def test_an_ambiguous_or_impossible_time_is_not_guessed(text):
    parsed, bad = to_times(pd.Series([text]))
    assert parsed.isna().all()
    assert bad.all()


@given(st.sampled_from(sorted(SAVED_AS)), st.integers(0, 10**6), st.integers(0, 30), st.binary(max_size=6))
def test_a_damaged_table_gives_a_result_or_our_error(how, at, length, junk):
    content = SAVED_AS[how] if isinstance(SAVED_AS[how], bytes) else SAVED_AS[how].encode()
    at %= len(content)
    try:
        assert np.isfinite(read(content[:at] + junk + content[at + length :]).messages["time_to_tca"]).all()
    except BeaconError as error:
        assert str(error)


def test_outcomes_that_repeat_an_early_message_are_called_stale():
    assert "stale labels" in read(CLEAN, "event_id,true_risk\n007,-6.25\n").warnings[0]
    assert not read(CLEAN, "event_id,true_risk,time_to_tca\n007,-6.25,2.5\n").warnings


def test_esas_outcomes_find_a_table_that_already_names_the_parts():
    loaded = read(CLEAN.replace("\n12,", "\ntest-12,"), ("test_data_private.csv", "event_id,true_risk\n12,-9\n"))
    assert loaded.outcomes["event_id"].tolist() == ["test-12"]


def test_any_table_keeps_none_as_a_word():
    table = formats.read_any_table(sources.Source("t", b"grade;x\nnone;1,5\nmild;none\n;2,5\n"))
    assert table.astype(object).fillna(-1).to_dict("list") == {"grade": ["none", "mild", -1], "x": [1.5, -1, 2.5]}


def test_an_audit_never_picks_one_of_two_sheets_in_silence():
    with pytest.raises(BeaconError, match="monday and tuesday each hold a table"):
        formats.read_any_table(sources.Source("t", workbook(monday=FRAME, tuesday=FRAME)))
