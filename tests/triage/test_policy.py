import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, chi2

from beacon_core import api
from beacon_core.encounter.burn import period_s
from beacon_core.events.governing import Bands
from beacon_core.manoeuvres.search import WEAKEST, BurnSearch, candidate_times
from beacon_core.policy.replay import Policy, count_interval, policy_cautions, share_interval
from beacon_core.service.past_events import open_past, replay_past
from tests.manoeuvres.world import readings_of
from tests.support import beacon, cdm, load, preview_of, read, soon

COLUMNS = "threshold,commit_hours,events,years,burns,burns_a_year,risk_without,risk_left,needless,late,"
USUAL = Policy(1e-4, 24.0)


def replayed(loaded, *hours):
    context = preview_of(loaded)
    return replay_past(open_past(context, context.dataset()), Bands(), hours or (24.0,))


def command(capsys, *arguments):
    code, output, said = beacon(capsys, "policy", *arguments)
    assert code == 0, said
    assert output.startswith(COLUMNS), said
    return pd.read_csv(io.StringIO(output)), said


def test_nasas_published_hubble_example(reference, capsys):
    table, said = command(capsys, reference / "nasa_series" / "hubble.csv.gz")
    rows = table.set_index(["threshold", "commit_hours"])
    row = rows.loc[USUAL]
    # EventRate_Description.pdf, for 15 years at 1.3 times the traffic.
    scale = 1.3 * 15 / row["years"]
    assert row["events"] == 997
    assert [f"{1 - (1 - row[name]) ** scale:.1e}" for name in ("risk_without", "risk_left")] == ["8.1e-03", "2.1e-03"]
    assert 1.3 * row["burns_a_year"] == pytest.approx(0.71, abs=0.06)  # NASA adds noise to each Pc
    counts = rows.loc[[USUAL, (1e-5, 24), (1e-4, 48)], ["events", "burns", "needless", "late"]]
    assert counts.to_numpy().tolist() == [[997, 5, 4, 4], [997, 37, 12, 3], [1070, 10, 8, 4]]
    assert "burnt 5 times in 9.9 years, or 0.5 a year. That covers 0 of the 4 events that ended red." in said
    assert table["ended_red"].nunique() == 1
    assert f"{row['removed']:.0%}" == "74%"
    assert row["risk_left_low"] < row["risk_left"] < row["risk_left_high"]
    assert row["removed_low"] < 0.4


def test_each_column_on_a_table_without_dates(capsys, tmp_path):
    series = {
        "needed": "1.5,1e-4 0.2,2e-4",
        "needless": "1,3e-4 0.5,1e-9",
        "late": "2,1e-5 0.9,1e-3",
        "appears late": "0.5,1e-3",
        "stale": "3.6,1e-2",
        "fell in time": "3,1e-3 1.2,1e-6",
        "red after TCA": "2,2e-6 -0.1,1e-2",
    }
    rows = "".join(f"{name},{step}\n" for name, steps in series.items() for step in steps.split())
    (tmp_path / "a.csv").write_text("event_id,time_to_tca,pc\n" + rows)
    table, said = command(capsys, tmp_path / "a.csv", "--threshold", "1e-4", "--commit-hours", "24")
    (row,) = table.to_dict("records")
    assert [row[name] for name in ("events", "burns", "needless", "late", "stale")] == [5, 2, 1, 2, 1]
    assert "1 event whose Pc stood at the threshold, but was over 2.5 days old" in said
    assert row["risk_without"] == pytest.approx(1 - np.prod(1 - np.array([1e-4, 3e-4, 1e-5, 1e-6, 2e-6])))
    assert row["risk_left"] == pytest.approx(1 - np.prod(1 - np.array([3e-6, 3e-6, 1e-5, 1e-6, 2e-6])))
    assert table[["years", "burns_a_year", "reviews_a_day"]].isna().all(axis=None)
    assert "no yearly" in said


@pytest.mark.parametrize("hours", [24.0, 48.0, 72.0])
def test_the_pc_at_the_commit_time_is_the_queues(traffic, hours):
    replay = replayed(traffic, hours)
    ours = replay.at[hours]["risk"].set_axis(replay.events["event_id"]).dropna()
    queue = api.score(traffic.messages, horizon=int(hours / 24)).set_index("event_id")
    assert len(ours) > 250
    np.testing.assert_allclose(ours, queue["risk"][ours.index])


@pytest.mark.parametrize("later", [{"SAT2_CT_T": 4e15}, {"ORIGINATOR": "BETA"}, {"SAT1_EPHEMERIS_NAME": "a_special"}])
def test_a_red_that_the_queue_would_not_clear_is_burnt_for(later):
    figures = replayed(read(cdm(3e-4, "2025-03-02T00:00:00"), cdm(1e-12, "2025-03-03T00:00:00", **later))).figures(
        USUAL
    )
    assert (figures.burns, figures.needless) == (1, 0)


def test_events_ahead_are_left_out_and_a_flown_burn_is_not_needless(analyst, capsys):
    for pair in ((1, 2), (3, 4)):
        analyst.receive(cdm(3e-4, "2025-03-01T00:00:00", "2025-03-03T12:00:00", pair))
    analyst.decide("manoeuvred", "t_id == '1'")
    analyst.time = soon(minutes=-1)
    analyst.receive(*(cdm(1e-12, "2025-03-03T06:00:00", "2025-03-03T12:00:00", pair) for pair in ((1, 2), (3, 4))))
    analyst.receive(cdm(3e-4, soon(hours=-30), soon(hours=2)))
    table, said = command(capsys, "--workspace", "--threshold", "1e-4", "--commit-hours", "24")
    assert table[["events", "burns", "needless"]].to_numpy().tolist() == [[2, 2, 1]]
    assert "Left out: 1 event" in said
    assert "too short" in said


def test_a_record_that_stops_early_or_has_gaps_says_so(capsys, reference):
    table, said = command(capsys, reference / "esa" / "test_data.csv.gz", "--commit-hours", "48", "--threshold", "1e-4")
    assert f"{table['burns'][0]} of the burns had no later Pc" in said
    hubble, icesat = (reference / "nasa_series" / name for name in ("hubble.csv.gz", "icesat2.csv.gz"))
    assert "different years" not in command(capsys, hubble)[1]
    assert "different years" in command(capsys, hubble, icesat)[1]


def test_an_outcomes_file_tells_how_events_ended(extract):
    figures = replayed(extract, 48.0).figures(Policy(1e-4, 48.0))
    assert figures.burns - figures.needless + figures.late == 17  # ESA's events that end red


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--threshold", "-4", "above 0"),
        ("--threshold", "nan", "above 0"),
        ("--threshold", "red", "takes numbers"),
        ("--commit-hours", "-1", "from 0"),
        ("--commit-hours", ",".join(map(str, range(26))), "at most"),
    ],
)
def test_a_bad_policy_is_refused_before_anything_is_read(capsys, option, value, cause):
    code, _, said = beacon(capsys, "policy", "absent.csv", option, value)
    assert code == 2
    assert cause in said


def test_the_quick_size_of_a_burn_agrees_with_the_full_one(traffic):
    replay, policy = replayed(traffic), Policy(3e-6, 24.0)
    burnt, ratios = replay.events["event_id"][replay.results(policy).burnt], []
    for event_id in burnt[:5]:
        message = traffic.messages.query("event_id == @event_id and time_to_tca >= 1").tail(1)
        readings, tca = readings_of(message), message["tca"].iloc[0]
        epochs = candidate_times(tca, period_s(readings.pairs.first[0]), tca - pd.Timedelta(hours=24))[:1]
        (burn,) = BurnSearch.of(readings, pd.Series(), epochs).smallest(np.array([9e-8]), 0)
        quick = replay.where(replay.events["event_id"] == event_id).figures(policy).dv_m_s
        ratios.append(quick / abs(WEAKEST * burn.dv_m_s))
    assert ratios == pytest.approx([1] * 5, abs=0.15)


def test_no_burn_is_counted_for_a_satellite_that_cannot_manoeuvre():
    written = "2025-03-03T11:00:00"
    cannot = [{"SAT1_MANEUVERABLE": "NO"}, {"SAT1_OBJECT_TYPE": "DEBRIS"}]
    replay = replayed(
        read(cdm(3e-4, written), *(cdm(3e-4, written, pair=(n, 9), **own) for n, own in enumerate(cannot, 1)))
    )
    figures = replay.figures(USUAL)
    assert (figures.burns, figures.cannot_burn) == (1, 2)
    assert figures.risk_left == pytest.approx(6.03e-4, rel=1e-3)
    assert any("2 events whose satellite cannot" in caution for caution in policy_cautions(replay, figures))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_shares_interval_is_clopper_and_pearsons(count):
    assert share_interval(count, 5) == pytest.approx(tuple(binomtest(count, 5).proportion_ci()))


def test_a_counts_interval_is_garwoods():
    assert count_interval(5) == pytest.approx((chi2.ppf(0.025, 10) / 2, chi2.ppf(0.975, 12) / 2))
    assert count_interval(0) == pytest.approx((0, 3.689), abs=1e-3)


def test_public_summaries_come_with_a_warning(reference):
    replay = replayed(load([reference / "cdm" / "spacetrack" / "cdm_public.json"]))
    assert "overstate the burns" in policy_cautions(replay, replay.figures(USUAL))[-1]
