"""Damage the message that calms a red in any way. The event stays red, unless the message still proves its calm."""

import random

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from beacon_core import api
from beacon_core.events.governing import GoverningTimeline
from beacon_core.events.validation import QualityFlag
from beacon_core.readers.cdm.fields import STATE
from beacon_core.triage.flags import describe_quality_flag
from tests.cases import TCA, at
from tests.support import cdm, read

UNITS = {f"SAT{side}_CN_N": "4.0E+02 [m**2]" for side in "12"}
COVARIANCE = {"CR_R", "CT_R", "CT_T", "CN_R", "CN_T", "CN_N"}
VARIANCES = {"CR_R", "CT_T", "CN_N"}
# Without one of these, a message is refused, is about something else, or cannot be trusted.
NEEDED = {"CREATION_DATE", "TCA", "ORIGINATOR", "OBJECT_DESIGNATOR", "EPHEMERIS_NAME"}
# Zeroing one of these changes nothing that a proof rests on. Of the others, each may go either way.
IDLE = {"MESSAGE_ID", "OBJECT_NAME", "OBJECT_TYPE", "WEIGHTED_RMS", "OBS_AVAILABLE", "RESIDUALS_ACCEPTED"}


def damages(text, red_created):
    """Each damaged text, and whether it must leave the red (True), must clear it (False), or may do either."""
    lines = text.splitlines(keepends=True)
    for end in range(len(text) - 1):
        yield text[:end], True
    yield text[:-1], False
    for at_line, line in enumerate(lines[1:], 1):
        key, value = line.strip().split(" = ")

        def instead(new, at_line=at_line):
            return "".join([*lines[:at_line], new, *lines[at_line + 1 :]])

        is_needed = True if key in NEEDED | COVARIANCE else False if key in IDLE else None
        yield instead(""), is_needed
        yield instead(f"{key} =\n"), is_needed
        yield instead(f"{key} = 0\n"), None if key in COVARIANCE - VARIANCES else is_needed
        for respelt in (f"{key}X", key[1:], f"{key[:-1]}Q"):
            yield instead(f"{respelt} = {value}\n"), True if key == "COLLISION_PROBABILITY" else is_needed
        yield instead(f"{key.lower()} = {value}\n"), False
        if key == "CREATION_DATE":
            yield from ((instead(f"{key} = {red_created[:-5]}{time}\n"), True) for time in ("00:00", "00:20", "10:00"))
        if key in COVARIANCE | set(STATE):
            yield instead(f"{key} = {value.split()[0]} [km\\/s]\n"), True
        if key == "COLLISION_PROBABILITY":
            yield from ((instead(f"{key} = {unreadable}\n"), True) for unreadable in ("NaN", "low", "-9", "1e-"))
        if key == "CT_T":
            yield from ((instead(f"{key} = {wide}\n"), True) for wide in ("3.6e13", "4e15"))
        if key == "REF_FRAME":
            yield instead(f"COVARIANCE_METHOD = DEFAULT\n{line}"), True


@settings(max_examples=4, phases=[Phase.generate])
@given(
    history=st.lists(st.sampled_from([1e-9, 2e-4, 7e-3]), max_size=2),
    red=st.sampled_from([1e-4, 3e-3]),
    calm=st.sampled_from([1e-12, 2e-6]),
    ephemeris=st.sampled_from(["NONE", "OURS"]),
)
def test_a_damaged_message_clears_no_red(history, red, calm, ephemeris):
    def message(pc, hour, **changes):
        return cdm(pc, at(hour), SAT1_EPHEMERIS_NAME=ephemeris, **UNITS, **changes)

    before = "".join(message(pc, hour) for hour, pc in enumerate([*history, red]))
    damaged = list(damages(message(calm, 20, **{"COMMENT HBR": 0.1}), at(len(history))))
    # Each gets a pair and a provider of its own, so that one load holds them all.
    files = [
        text.replace(" = 111\n", f" = {5000 + case}\n").replace("ALPHA\n", f"P{case}\n")
        for case, (after, _) in enumerate(damaged)
        for text in (before, after)
    ]
    reds = reds_among(files)
    wrong = [text for case, (text, stays) in enumerate(damaged) if stays not in (None, str(5000 + case) in reds)]
    assert wrong == []


def reds_among(files):
    """The primaries of the events that are red."""
    messages = read(*files).messages
    timeline = GoverningTimeline(messages)
    found = timeline.governing_pc(messages["event_id"].notna().to_numpy())
    return set(messages["t_id"].iloc[found.source[timeline.is_red[found.source] & pd.notna(found.risk)]])


@settings(max_examples=15, phases=[Phase.generate])
@given(
    heading=st.sampled_from(["originator", "Provider Name", "source", "ephemeris_name", "Ephemeris", "ephemeris 2"]),
    spelling=st.sampled_from([str, str.upper, lambda text: text.replace(" ", "_")]),
    minutes=st.integers(0, 239),
    separator=st.sampled_from(",;\t"),
)
def test_no_column_that_tells_two_series_apart_is_dropped(heading, spelling, minutes, separator):
    later = pd.Timestamp(at(0)) + pd.Timedelta(minutes=minutes)
    rows = [("t_id", "c_id", "created", "tca", "pc", spelling(heading))]
    rows += [("1", "2", at(0), TCA, "3e-3", "A"), ("1", "2", later.isoformat(), TCA, "1e-9", "B")]
    assert reds_among(["".join(separator.join(row) + "\n" for row in rows)]) == {"1"}


def healthy_series(rng, primary, provider, is_on_ephemeris, falls):
    """Screenings 8 hours apart, some written from both sides. The last misses by 20 km if the Pc `falls`."""
    cell, screenings = rng.choice([0, None]), rng.randint(2, 4)
    for screening in range(screenings):
        has_fallen = falls and screening == screenings - 1
        for side in rng.sample([1, 2], rng.randint(1, 2)):
            changes = {"ORIGINATOR": provider, f"SAT{3 - side}_X": 7020 if has_fallen else 7000.1}
            changes["MISS_DISTANCE"] = 20000 if has_fallen else 100
            if is_on_ephemeris:
                changes[f"SAT{side}_EPHEMERIS_NAME"] = f"MEME_{primary}_SAT_060{screening}000_oper_x_unclassified.txt"
                changes |= {f"SAT{side}_{key}": cell for key in COVARIANCE}
            written = pd.Timestamp(at(8 * screening)) + pd.Timedelta(seconds=rng.randint(0, 300))
            pc = rng.choice([0.0, 1e-30, 1e-12]) if has_fallen else rng.choice([2e-4, 3e-3])
            yield cdm(pc, written.isoformat(), pair=(primary, 9000)[:: 1 if side == 1 else -1], **changes)


def test_on_healthy_traffic_a_real_fall_always_clears():
    rng, files, still_red = random.Random(1), [], set()
    for primary in range(1, 101):
        kinds = rng.sample([(provider, own) for provider in "ABC" for own in (False, True)], rng.randint(1, 4))
        falls = [rng.random() < 0.85 for _ in kinds]
        files += [
            text for kind, fell in zip(kinds, falls, strict=True) for text in healthy_series(rng, primary, *kind, fell)
        ]
        still_red |= set() if all(falls) else {primary}
    rng.shuffle(files)
    queue = api.score(read(*files).messages).assign(ours=lambda rows: rows[["t_id", "c_id"]].astype(int).min(axis=1))
    assert 10 < len(still_red) < 50
    assert dict(zip(queue["ours"], queue["band"], strict=True)) == {
        primary: "red" if primary in still_red else "green" for primary in range(1, 101)
    }


@pytest.mark.parametrize("quality_flag", list(QualityFlag)[1:])
def test_every_quality_flag_has_words(quality_flag):
    assert describe_quality_flag(quality_flag, "red").startswith("not cleared: the ")


def test_not_cleared_is_rare_on_real_and_simulated_series(extract, traffic):
    for messages in (extract.messages, traffic.messages):
        timeline = GoverningTimeline(messages)
        after_a_red = timeline.is_red[:-1] & (timeline.series[1:] == timeline.series[:-1])
        assert after_a_red.sum() > 0
        assert (~timeline.usable[1:][after_a_red]).mean() < 0.05
