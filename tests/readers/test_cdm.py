import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beacon_core.errors import BeaconError
from beacon_core.readers.notes import notes_table
from tests.support import SLOW, as_record, cdm, load, queue_of, read, utc, zipped


def as_xml(*kvns):
    def tagged(line):
        key, value = line.split(" = ")
        if key.startswith("COMMENT"):
            return f"<COMMENT>{line[8:]}</COMMENT>"
        value, _, unit = value.removesuffix("]").partition(" [")
        return "</segment><segment>" * (key == "OBJECT") + f'<{key} units="{unit}">{value}</{key}>'

    bodies = ("".join(map(tagged, kvn.splitlines()[1:])).replace("</segment>", "", 1) for kvn in kvns)
    messages = "".join(f'<cdm><empty/><TCA nil="true"/>{body}</segment></cdm>' for body in bodies)
    return f'<?xml version="1.0" encoding="ISO-8859-1"?><ndm xmlns="urn:ccsds">{messages}</ndm>'


FIRST, SECOND = cdm(SAT1_OBJECT_NAME="ÉCHO"), cdm(2e-5, "2025-03-02T00:00:00", SAT1_OBJECT_NAME="ÉCHO")
RECORDS = [as_record(FIRST), as_record(SECOND)]
DIALECTS = {
    "one file": FIRST + SECOND,
    "padding, CRLF and a title": ("Exported today\n" + FIRST + "\n" + SECOND)
    .replace(" = ", "   =")
    .replace("\n", " \r\n"),
    "lower-case keys": re.sub(r"(?m)^[^=]+", lambda key: key[0].lower(), FIRST + SECOND),
    "sloppy units": (FIRST + SECOND).replace("[m]", "[m").replace("[m/s]", ""),
    "day of year": (FIRST + SECOND).replace("2025-03-04T12:00:00", "2025-063T12:00:00Z"),
    "padded ids": (FIRST + SECOND).replace("DESIGNATOR = ", "DESIGNATOR = 000"),
    "unknown keyword": (FIRST + SECOND).replace("\nTCA", "\nNOVELTY = 1\nTCA"),
    "lower-case ephemeris": (FIRST + SECOND).replace("= NONE", "= none"),
    "UTF-16": (FIRST + SECOND).encode("utf-16"),
    "XML": as_xml(FIRST, SECOND).encode("latin-1"),
    "JSON": json.dumps(RECORDS),
    "JSON lines": "\n".join(map(json.dumps, RECORDS)),
    "CSV": pd.DataFrame(RECORDS).to_csv(index=False),
    "CSV with semicolons": re.sub(r"(\d)\.(\d)", r"\1,\2", pd.DataFrame(RECORDS).to_csv(index=False, sep=";")),
    "mixed in a zip, with a repeat": zipped({"a": FIRST, "b": json.dumps(RECORDS), "c": as_xml(SECOND)}),
}


@pytest.fixture(scope="module")
def plain_table():
    return read(FIRST, SECOND).messages


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_table(plain_table, dialect):
    pd.testing.assert_frame_equal(read(DIALECTS[dialect]).messages, plain_table)


def test_the_columns_of_a_message_worked_by_hand():
    row = read(FIRST).messages.iloc[0]
    assert (row["event_id"], row["t_name"], row["c_id"], row["provider"]) == (
        "111-222-20250304T120000",
        "ÉCHO",
        "222",
        "ALPHA",
    )
    assert (row["time_to_tca"], row["risk"], row["tca"]) == (3.5, -5, utc("2025-03-04 12:00"))
    # The chaser's along-track axis is the target's cross-track one, and both are at 45 degrees to the plane.
    sideways = np.sqrt((1e4 + 400 + 9e4 + 400) / 2)
    expected = {
        "plane_sigma_minor": 50,
        "plane_sigma_major": sideways,
        "mahalanobis_distance": 2,
        "max_risk_scaling": 2,
    }
    expected |= {"relative_position_r": 100, "azimuth": 45, "c_sigma_t": 300, "c_j2k_inc": 90, "t_time_lastob_start": 1}
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert row["computed_pc"] == pytest.approx(100 / (2 * 50 * sideways) * np.exp(-2), rel=0.02)
    assert row["t_h_per"] == pytest.approx(7000 - 6378.137)


def test_which_radius_and_which_pc():
    own = {"SAT1_HBR": 4, "SAT2_HBR": 2}
    excluded = {f"SAT{n}_COMMENT Exclusion Volume Radius": f"{n}.0 [m]" for n in (1, 2)}
    no_combined = {"COMMENT HBR": None}
    cases = [(own | excluded, 10), (no_combined | own | excluded, 6), (no_combined | excluded, 3)]
    assert [read(cdm(**changes)).messages["radius"][0] for changes, _ in cases] == [radius for _, radius in cases]
    stated, ours = (read(cdm(pc), radius_m=20).messages.iloc[0] for pc in (1e-5, None))
    assert (stated["radius"], stated["risk"], ours["risk"]) == (20, -5, np.log10(ours["computed_pc"]))
    assert read(cdm(0.0)).messages["risk"][0] == -30
    assert read(cdm(0.0, COLLISION_PROBABILITY_METHOD=None)).messages["risk"][0] > -4


@pytest.mark.parametrize(
    ("changes", "flag"),
    [
        ({"SAT2_X": 0}, "SAT2 state vector is zeroed"),
        ({"SAT2_Y_DOT": 7.55, "SAT2_Z_DOT": 0}, "the relative speed is zero"),
        ({"SAT2_CR_R": -5000}, "SAT2 covariance is not positive definite"),
        ({"SAT1_CT_T": None}, "SAT1_CT_T is missing"),
        ({"SAT1_CT_T": "lots"}, "SAT1_CT_T 'lots' is not a number"),
        ({"SAT2_REF_FRAME": "ITRF"}, "different reference frames"),
        ({"SAT2_X": 7090}, "contradict MISS_DISTANCE"),
        ({"COMMENT HBR": None}, "no radius"),
    ],
)
def test_an_unusable_geometry_is_flagged_and_never_safe(changes, flag, esa_model):
    messages = read(cdm(None, **changes), cdm(3e-4, pair=(5, 6), **changes)).messages
    queue = queue_of(messages, esa_model).set_index("t_id")
    unstated, stated = queue.loc["111"], queue.loc["5"]
    assert flag in unstated["flags"]
    assert (unstated["rule"], unstated["band"]) == ("unscored", "unknown")
    assert stated["band"] == "red"


def test_one_bad_message_does_not_stop_the_others():
    two_in_one = cdm(pair=(5, 6)) + cdm(pair=(7, 8), CCSDS_CDM_VERS=None)
    loaded = read(("day.kvn", FIRST + cdm(tca="2025-02-30T00:00:00") + SECOND + two_in_one), ("x.json", "[{"))
    assert len(loaded.messages) == 2
    causes = " | ".join(f"{note.file} {note.detail}" for note in loaded.notes)
    assert "day.kvn message 2: TCA '2025-02-30T00:00:00' is not a valid" in causes
    assert "appears twice" in causes
    assert "x.json the JSON is damaged" in causes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE cdm [<!ENTITY a "aaaa">]><cdm><TCA>&a;</TCA></cdm>', "entities is refused"),
        ("<a>" * 2000 + "</a>" * 2000, "nested more than"),
        ("[" * 100_000, "nested too deeply"),
        ("<html/>", "no cdm element"),
    ],
    ids=range(4),
)
def test_documents_that_are_refused(text, cause):
    with pytest.raises(BeaconError, match=cause):
        read(text)


def test_grouping():
    def events(*messages):
        return read(*messages).messages["event_id"].nunique()

    later = {"created": "2025-03-02T00:00:00"}
    assert events(cdm(), cdm(tca="2025-03-04T12:14:00", **later)) == 1
    assert events(cdm(), cdm(tca="2025-03-04T12:16:00", **later)) == 2
    assert events(cdm(**SLOW), cdm(tca="2025-03-04T12:03:00", **SLOW)) == 2
    assert events(cdm(), cdm(pair=(111, 333))) == 2
    assert events(cdm(CONJUNCTION_ID="A"), cdm(CONJUNCTION_ID="B", **later)) == 1
    in_comment = cdm(**later).replace("\nTCA", "\nCOMMENT Event ID: E-7\nTCA")
    assert read(cdm(), in_comment).messages["event_id"].tolist() == ["E-7", "E-7"]


def test_the_other_direction_is_turned_to_face_the_same_way():
    messages = read(cdm(), cdm(created="2025-03-02T00:00:00", pair=(222, 111))).messages
    same = messages.drop(columns=["message_id", "created", "time_to_tca"])
    # Without states, the other frame assumes a circular orbit.
    pd.testing.assert_frame_equal(same[:1], same[1:].reset_index(drop=True), rtol=2e-3, atol=1e-6)
    assert len(read(cdm(), cdm(pair=(222, 111), MESSAGE_ID="other")).messages) == 1


@pytest.mark.slow
@settings(max_examples=60)
@given(
    st.sampled_from(["one file", "XML", "JSON", "CSV"]),
    st.integers(0, 10**6),
    st.integers(0, 60),
    st.sampled_from(
        [b"", b"\n", b"=", b"-", b"e308", b"1e59", b"inf", b"\x00", b"\xff", b"<", b'"', b"[", b"OBJECT = 2\n"]
    ),
)
def test_a_damaged_message_gives_a_queue_or_our_error(esa_model, dialect, at, length, junk):
    content = DIALECTS[dialect] if isinstance(DIALECTS[dialect], bytes) else DIALECTS[dialect].encode()
    at %= len(content)
    try:
        queue = queue_of(read(content[:at] + junk + content[at + length :]).messages, esa_model)
    except BeaconError as error:
        assert str(error)
    else:
        assert len(queue)
        assert (queue["pc"].notna() | (queue["rule"] == "unscored")).all()


@pytest.mark.parametrize("folder", ["nasa_real", "nasa_samples", "standard", "spacetrack"])
def test_every_reference_file_loads(reference, folder):
    files = notes_table(load([reference / "cdm" / folder]).notes)
    assert "skipped" not in set(files["status"])
    assert files["file"].nunique() == len(list((reference / "cdm" / folder).iterdir()))


@pytest.fixture(scope="module")
def broken_files(reference):
    return notes_table(load([reference / "cdm" / "broken"]).notes)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("CDM-covariance-wrong-entry-format.txt", "CRDOT_T .* is not a number"),
        ("CDM-missing-TCA.txt", "TCA is missing"),
        ("CDM-missing-object1-covariance-block.xml", "SAT1 covariance is missing"),
        ("CDM-missing-object2-state-vector.txt", "SAT2_X is missing"),
        ("CDMExample1InvalidTca.txt", "TCA .* is not a valid"),
        ("CDMExample_issue1319_mandatory_empty_value.xml", "SAT1_X is missing"),
        ("CDM-wrong-key-word.txt", "^1 message"),
    ],
)
def test_each_broken_reference_file_has_its_cause(broken_files, name, cause):
    assert broken_files["detail"][broken_files["file"].str.endswith(name)].str.contains(cause).any()


def test_space_track(reference, esa_model):
    folder = reference / "cdm" / "spacetrack"
    yam = load([folder / "yam2.kvn", folder / "yam2.json"]).messages
    assert (len(yam), yam["event_id"].nunique(), yam["series"].nunique()) == (2, 1, 1)
    ion = load([folder / "ion_starlink.txt"]).messages.iloc[0]
    assert 1.2 < ion["stated_pc"] / ion["computed_pc"] < 1.7

    public = load([folder / "cdm_public.json"]).messages
    as_csv = pd.DataFrame(json.loads((folder / "cdm_public.json").read_text())).to_csv(index=False)
    pd.testing.assert_frame_equal(read(as_csv).messages, public)
    queue = queue_of(public, esa_model)
    assert len(queue) == 457
    assert queue["probability"].isna().all()
    assert queue["flags"].str.contains("public summary|no Pc").all()


def test_nasas_real_messages_put_the_reds_first(reference, esa_model):
    queue = queue_of(load([reference / "cdm" / "nasa_real"]).messages, esa_model)
    reds = (queue["band"] == "red").sum()
    assert (len(queue), reds) == (35, 15)
    assert (queue["band"][:reds] == "red").all()
    assert queue["probability"][queue["flags"].str.contains("slow encounter")].isna().all()


def test_the_first_keyword_opens_a_message_anywhere_but_in_a_comment():
    commented = cdm().replace("\nTCA", "\nCOMMENT Converted from CCSDS_CDM_VERS = 1.0\nTCA")
    assert len(read(commented + "OBJE" + cdm(pair=(5, 6))).messages) == 2


@pytest.mark.parametrize(
    ("changes", "radius", "source"),
    [
        ({"COMMENT HBR": 10, "SAT1_HBR": 2, "SAT2_HBR": 1}, 10, "the message's combined radius"),
        ({"SAT1_HBR": 2, "SAT2_COMMENT Exclusion Volume Radius": 1}, 3, "the sum over both objects"),
        ({"SAT1_HBR": 2, "SAT1_AREA_PC": 99, "SAT2_AREA_PC": 36 * np.pi}, 8, "the sum over both objects"),
        ({"SAT1_AREA_PC": 0.4, "SAT2_AREA_PC": 0.01, "SAT2_OBJECT_TYPE": "DEBRIS"}, 6, "the sum over both objects"),
        ({"SAT1_HBR": 2, "SAT2_AREA_PC": 0.01, "SAT2_OBJECT_TYPE": "Rocket_Body"}, 5, "the sum over both objects"),
    ],
)
def test_each_object_gives_the_first_radius_that_it_has(changes, radius, source):
    text = cdm(**{"COMMENT HBR": None} | changes)
    assert read(text).messages.loc[0, ["radius", "radius_source"]].tolist() == [pytest.approx(radius), source]
    assert read(text, radius_m=7).messages.loc[0, ["radius", "radius_source"]].tolist() == [7, "given by the user"]
