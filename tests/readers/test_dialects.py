"""Messages as providers and their tools really send them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beacon_core import api
from beacon_core.errors import BeaconError
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.readers.values import conversion_factor
from tests.readers.test_cdm import as_xml
from tests.support import as_record, beacon, cdm, queue_of, read

RED, OTHER = cdm(3e-4), cdm(2e-6, pair=(333, 444))
IN_KM = {"MISS_DISTANCE": "0.1 [km]", "RELATIVE_SPEED": "10.677 [km/s]", "COMMENT HBR": "0.01 km"}
IN_KM |= {"SAT1_CR_R": "9e-4 [km**2]", "SAT2_CT_T": "0.09 [KM^2", "SAT1_X": "7000000 [m]", "SAT2_Z_DOT": "7550 [m/s]"}


def prefixed(kvn, word):
    lines = (f"{key.replace('SAT', word)} = {value}" for key, value in as_record(kvn).items())
    return "\n".join(line for line in lines if "_OBJECT =" not in line) + "\n"


def nested(kvn, spell=str.lower):
    record = as_record(kvn)
    first, second = ({spell(key[5:]): v for key, v in record.items() if key[:4] == side} for side in ("SAT1", "SAT2"))
    rest = {spell(key): value for key, value in record.items() if not key.startswith("SAT")}
    header = {key: rest.pop(key) for key in map(spell, ("CREATION_DATE", "ORIGINATOR"))}
    return {"header": header, "body": {"relative": rest, "segment": [{"metadata": second}, {"metadata": first}]}}


def camel(key):
    return re.sub(r"_(.)", lambda found: found[1].upper(), key.lower())


def wrapped(wrap):
    return json.dumps({"page": {"total": 2, "links": []}, "anyName": [wrap(RED), wrap(OTHER)]})


SHAPES = {
    "other units": cdm(3e-4, **IN_KM) + OTHER,
    "units in XML": as_xml(RED, OTHER).replace('<MISS_DISTANCE units="m">100', '<MISS_DISTANCE units="km">0.1'),
    "units beside JSON's values": json.dumps(
        [as_record(RED) | {"SAT1_CR_R": 9e-4, "SAT1_CR_R_UNIT": "km**2"}, as_record(OTHER) | {"SAT1_CR_R_UNIT": "m**2"}]
    ),
    "units beside a table's values": pd.DataFrame(
        [as_record(RED) | {"SAT1_CR_R": 9e-4, "SAT1_CR_R_UNIT": "km**2"}, as_record(OTHER)]
    ).to_csv(index=False),
    "units with JSON's values": wrapped(lambda kvn: as_record(kvn) | {"MISS_DISTANCE": {"value": 0.1, "units": "km"}}),
    "units of the wrong kind": (RED + OTHER).replace("[m/s]", "[m**2]").replace("[m]", "[m/s]"),
    "OBJECT1_ before keywords": prefixed(RED, "OBJECT") + prefixed(OTHER, "OBJECT"),
    "SAT1_ before keywords": prefixed(RED, "SAT") + prefixed(OTHER, "SAT"),
    "blanks for underscores": re.sub(r"(?m)^[^=]+", lambda key: key[0].replace("_", " "), RED + OTHER),
    "another first keyword": (RED + OTHER).replace("CCSDS_CDM_VERS", "TRACSS_CDM_VERS"),
    "an OEM between": RED + "CCSDS_OEM_VERS = 2.0\nCREATION_DATE = 2025-02-01T00:00:00\n" + OTHER,
    "an OEM in the XML": as_xml(RED, OTHER).replace("</ndm>", "<oem><CREATION_DATE>2020</CREATION_DATE></oem></ndm>"),
    "REFERENCE_FRAME": (RED + OTHER).replace("REF_FRAME", "REFERENCE_FRAME"),
    "percentiles": cdm("1e-5 3e-4 9e-4", COLLISION_PERCENTILE="5 50 95") + OTHER,
    "percentiles in JSON": json.dumps(
        [as_record(RED) | {"COLLISION_PROBABILITY": [3e-4, 9e-4], "COLLISION_PERCENTILE": [50, 95]}, as_record(OTHER)]
    ),
    "wrapped records": wrapped(as_record),
    "wrapped KVN": wrapped(lambda kvn: {"event_id": "e", "tca": "2025-03-04", "file": kvn.strip()}),
    "wrapped XML": wrapped(lambda kvn: {"cdmAsXml": as_xml(kvn)}),
    "wrapped JSON text": wrapped(lambda kvn: {"cdm": json.dumps(as_record(kvn))}),
    "by id": json.dumps({"a": nested(RED), "b": nested(OTHER)}),
    "nested": wrapped(nested),
    "nested in camel case": wrapped(lambda kvn: nested(kvn, camel)),
}


@pytest.fixture(scope="module")
def plain_table():
    return read(RED, OTHER).messages


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_table(plain_table, shape):
    loaded = read(SHAPES[shape])
    pd.testing.assert_frame_equal(loaded.messages, plain_table, atol=1e-9)
    assert {note.status for note in loaded.notes} == {FileStatus.READ}


@pytest.mark.slow
@settings(max_examples=150)
@given(
    st.sampled_from(sorted(SHAPES)),
    st.integers(0, 10**6),
    st.integers(0, 40),
    st.sampled_from(["", "\n", "=", "[", "]", "{", '"', "null", "[km]", " 5 ", "\\", "\\ud800", "[[]]", '"tca":1,']),
)
def test_a_damaged_shape_gives_a_queue_or_our_error(esa_model, shape, at, length, junk):
    at %= len(text := SHAPES[shape])
    try:
        loaded = read(text[:at] + junk + text[at + length :])
    except BeaconError as error:
        assert str(error)
        return
    queue = queue_of(loaded.messages, esa_model)
    assert len(queue)
    assert (queue["pc"].notna() | (queue["rule"] == "unscored")).all()
    assert not any("damaged or not a message" in note.detail for note in loaded.notes)


@pytest.mark.parametrize(
    ("printed", "standard", "factor"),
    [
        ("km**2/s**2", "m**2/s**2", 1e6),
        ("km^2/s]", "m**2/s", 1e6),
        ("m", "km", 1e-3),
        ("h", "d", 1 / 24),
        ("cm**2/kg", "m**2/kg", 1e-4),
        ("m", "m/s", None),
        ("parsec", "m", None),
    ],
)
def test_units(printed, standard, factor):
    assert conversion_factor(printed, standard) == pytest.approx(factor)


@pytest.mark.parametrize(
    "broken",
    [{"cdmAsXml": None}, {"cdmAsXml": as_xml(OTHER)[:-40]}, {"cdm": json.dumps(as_record(OTHER))[:-9]}, "withdrawn"],
    ids=range(4),
)
def test_a_broken_message_in_a_reply_is_reported(broken):
    loaded = read(json.dumps({"value": [broken, {"cdmAsXml": as_xml(RED)}]}))
    assert (len(loaded.messages), len(with_status(loaded.notes, FileStatus.SKIPPED))) == (1, 1)


@pytest.mark.parametrize("reply", ["[]", '{"value": []}', '{"meta": {"total": 0}, "data": []}'])
def test_an_empty_reply_is_no_error(reply, tmp_path, capsys):
    (path := tmp_path / "reply.json").write_text(reply)
    code, table, _ = beacon(capsys, "score", path)
    assert (code, len(table.splitlines())) == (0, 1)
    assert beacon(capsys, "convert", path)[0] == beacon(capsys, "import", path)[0] == 0
    assert api.score(api.read_messages(path)).empty


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"error": "You have violated your query rate limit."}]', "violated your query rate limit"),
        ('{"errors": ["token expired"], "data": []}', "token expired"),
        ('{"Login": "Failed"}', 'It begins: {"Login": "Failed"}'),
        ('{"approach": {"when": "soon", "prob": 0.01}, "warnings": []}', "begins: approach.when, approach.prob"),
        ('{"page": {"rows": [{"when": "soon"}]}, "warnings": []}', "holds no conjunction message"),
        (
            "NORAD_CAT_ID_1,NORAD_CAT_ID_2,TCA,TCA_RANGE,MAX_PROB\n1,2,2025-05-05 06:00,0.1,2e-3\n",
            "SOCRATES.*maximum Pc",
        ),
    ],
    ids=range(6),
)
def test_what_holds_no_message_is_refused_by_name(text, cause):
    with pytest.raises(BeaconError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "band", "flag"),
    [
        (cdm(1e-9, MISS_DISTANCE=0.1, **{"COMMENT HBR": 0.1}), "unknown", "contradict MISS_DISTANCE"),
        (cdm(1e-9, MISS_DISTANCE=1e5, **{"COMMENT HBR": 0.1}), "unknown", "contradict MISS_DISTANCE"),
        (cdm(1e-9, **{"COMMENT HBR": 10}), "unknown", "own Pc worse"),
        (cdm(0.0), "unknown", "own Pc worse"),
        (
            cdm(1e-9, **{"COMMENT HBR": 0.01}) + cdm(1e-12, ORIGINATOR="BETA", **{"COMMENT HBR": 10}),
            "unknown",
            "own Pc worse",
        ),
        (cdm(1e-9, **{"COMMENT HBR": 1}), "green", "own Pc worse"),
        (cdm(5e-7), "yellow", "own Pc worse"),
        (cdm(3e-4, MISS_DISTANCE=0.1), "red", "contradict MISS_DISTANCE"),
        (cdm(5e-7, RELATIVE_SPEED=10.677), "yellow", "contradict RELATIVE_SPEED"),
        (cdm("NaN"), "red", "stated Pc is NaN"),
        (cdm("1e-9 3e-4"), "red", "the highest counts"),
        (cdm(3e-4, SAT2_OBJECT_TYPE="rocket_body", SAT2_WEIGHTED_RMS=3), "red", "high RMS"),
        (cdm(3e-4, SAT1_ORBIT_CENTER="MOON"), "red", "about MOON, not the Earth"),
    ],
    ids=range(13),
)
def test_a_message_that_contradicts_itself_is_flagged_and_never_calm(esa_model, text, band, flag):
    event = queue_of(read(text).messages, esa_model).iloc[0]
    assert event["band"] == band
    assert flag in event["flags"]
    assert "slow" not in event["flags"]
    if band == "unknown":
        assert event["must_see"]
        assert event[["pc", "risk", "probability"]].isna().all()


def test_states_given_a_moment_off_tca_contradict_nothing():
    assert read(cdm(SAT1_Y=0.755, SAT2_Z=0.755)).messages["faults"].isna().all()


def test_another_bodys_orbit_gets_no_earth_based_figure(esa_model):
    messages = read(cdm(3e-4, SAT1_ORBIT_CENTER="MOON", SAT2_ORBIT_CENTER="MOON")).messages
    assert messages[["t_h_per", "c_j2k_sma", "geocentric_latitude", "computed_pc"]].isna().all(axis=None)
    assert np.isnan(queue_of(messages, esa_model)["probability"][0])
    assert read(cdm(SAT1_ORBIT_CENTER="earth")).messages["faults"].isna().all()


def test_zeros_in_an_orbit_fit_mean_not_given(esa_model):
    def flags(**fit):
        return queue_of(read(cdm(**{f"SAT1_{key}": value for key, value in fit.items()})).messages, esa_model)["flags"][
            0
        ]

    assert "few residuals" not in flags(RESIDUALS_ACCEPTED=0, WEIGHTED_RMS=0)
    assert "few residuals" in flags(RESIDUALS_ACCEPTED=40)


@pytest.mark.parametrize(
    ("changes", "radius"),
    [
        ({"COMMENT EFFECTIVE_HBR": "21.0 [m]"}, 21),
        ({"SAT1_COMMENT_OBJECT_RADIUS": 8, "SAT2_COMMENT_OBJECT_RADIUS": 2}, 10),
        ({"SAT1_COMMENT_OPERATOR_HARD_BODY_RADIUS": 20}, 21),
    ],
)
def test_radii_in_comments(changes, radius):
    excluded = {"SAT1_COMMENT_EXCLUSION_VOLUME_RADIUS": 5, "SAT2_COMMENT_EXCLUSION_VOLUME_RADIUS": 1}
    record = as_record(cdm(**{"COMMENT HBR": None})) | excluded | changes
    assert read(json.dumps(record)).messages["radius"][0] == radius


def test_a_stated_pc_comes_out_as_it_went_in(esa_model):
    wide = {"COMMENT HBR": None, "MISS_DISTANCE": 5000, "SAT2_X": 7005}
    stated = [cdm(pc, pair=(1, n), **wide) for n, pc in enumerate((3e-4, 0.0), 2)]
    assert queue_of(read(*stated).messages, esa_model)["pc"].tolist() == [3e-4, 0]


def test_a_copy_without_the_fraction_of_a_second_is_the_same_message():
    precise, rounded = cdm(tca="2025-03-04T12:00:00.500"), json.dumps(as_record(cdm()))
    for files in ((precise, rounded), (rounded, precise)):
        assert read(*files).messages["tca"].dt.microsecond.tolist() == [500_000]


def test_an_underscore_in_a_providers_name_opens_no_new_series(esa_model):
    earlier, later = cdm(3e-3, ORIGINATOR="NORTH_WATCH"), cdm(2e-9, "2025-03-02T00:00:00", ORIGINATOR="North Watch")
    assert queue_of(read(earlier, later).messages, esa_model)["pc"].tolist() == [2e-9]
