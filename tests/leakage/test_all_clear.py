"""An audit must never give a false all-clear."""

import numpy as np
import pandas as pd
import pytest

from beacon_core.errors import BeaconError
from beacon_core.leakage import summaries
from beacon_core.leakage.audit import audit_input, run_audit
from beacon_core.leakage.experiment import GroupedRows, run_leakage, split_rows
from beacon_core.readers.tables.formats import read_any_table
from tests.support import as_files


def patients(count=60, visits=8):
    """The diagnosis has nothing to do with the inputs, but age and weight give the patient away."""
    random = np.random.default_rng(1)
    who = np.repeat(np.arange(count), visits)
    return pd.DataFrame(
        {
            "row_id": np.arange(len(who)),
            "patient": [f"P{number}" for number in who],
            "diagnosis": np.where(who % 3 == 0, "ill", "healthy"),
            "age": random.uniform(20, 80, count)[who].round(1) + random.integers(3, size=len(who)) / 100,
            "marker": random.normal(size=len(who)).round(3),
        }
    )


def audited(table, group="patient"):
    return run_audit(table, label="diagnosis", group=group, repeats=2)


@pytest.fixture(scope="module")
def leaky_audit():
    return audited(patients())


@pytest.mark.parametrize("column", ["row_id", "marker"])
def test_a_column_that_makes_no_groups_is_refused(column):
    with pytest.raises(BeaconError, match=f"'{column}' makes no groups.*'patient' looks like a group"):
        audit_input(patients(), "diagnosis", column)


@pytest.mark.parametrize("count", [60, 20])
def test_a_swap_is_suggested(count):
    with pytest.raises(BeaconError, match=r"swapped\? Try 'diagnosis' as the label and 'patient' as the group"):
        audit_input(patients(count), "patient", "diagnosis")


@pytest.mark.parametrize("column", ["stay", "visit"])
def test_groups_that_cut_through_the_real_ones_are_doubted(column):
    table = patients().assign(stay=lambda rows: rows["row_id"] // 2, visit=lambda rows: rows["row_id"] % 8)
    assert "audit again with 'patient'" in audit_input(table, "diagnosis", column).doubts[0]
    assert audit_input(table, "diagnosis", "patient").doubts == []


def test_a_model_that_learnt_nothing_shows_no_absence_of_a_leak(leaky_audit):
    tiny = audited(patients(10, 4))
    assert "learnt nothing from these 40 rows" in summaries.headline(tiny, "group", "row")
    assert "no all-clear" in tiny.doubts[0]
    assert not leaky_audit.learnt_nothing


def test_a_rare_class_has_one_macro_f1():
    table = patients().assign(diagnosis=lambda rows: np.where(rows["row_id"] % 125 == 3, "fault", "ok"))
    data = audit_input(table, "diagnosis", "patient").data
    assert all(data.label[split_rows(data, "slider", 0, seed)[1]].any() for seed in range(20))
    audit = audited(table)
    in_table = summaries.comparison_table(audit, "group").set_index("Metric")["Split by group"]["macro-F1"]
    assert f"macro-F1 {in_table[:4]} to" in summaries.metric_changes_sentence(audit, "group")
    assert audit.mean("macro_f1") == pytest.approx(float(in_table[:4]), abs=0.03)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_ids_that_would_merge_as_numbers_stay_apart(options):
    table = patients().assign(patient=lambda rows: "1." + rows["patient"].str[1:])
    (file,) = as_files(table.to_csv(index=False, **options))
    assert len(np.unique(audit_input(read_any_table(file), "diagnosis", "patient").data.group)) == 60


def test_a_group_in_two_letter_cases_is_one():
    table = patients()
    table.loc[::2, "patient"] = table["patient"].str.lower()
    assert len(np.unique(audit_input(table, "diagnosis", "patient").data.group)) == 60


def test_an_audit_that_finds_no_leak_says_that_it_cannot_tell(leaky_audit):
    random = np.random.default_rng(2)
    table = patients(120).assign(age=random.uniform(20, 80, 960).round(1))
    table["marker"] += 3 * (table["diagnosis"] == "ill")
    assert "cannot tell" in summaries.headline(audited(table), "group", "row")
    assert "No leak" not in summaries.headline(leaky_audit, "group", "row")


def test_the_case_of_one_noisy_input_is_no_leak(reference):
    table = pd.read_csv(reference.parent / "cases" / "noise_audit.csv")
    audit = run_audit(table, label="y", group="subject")
    assert not summaries.finds_a_leak(audit)
    assert "cannot tell" in summaries.headline(audit, "group", "row")


@pytest.mark.slow
def test_pure_noise_is_called_a_leak_at_most_one_time_in_twenty():
    found = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        group = np.repeat(np.arange(30), 8)
        label = (random.permutation(30) < 8)[group].astype(int)
        noise = GroupedRows(random.normal(size=(len(group), 1)), label, group, ["no", "yes"])
        found.append(summaries.finds_a_leak(run_leakage(noise, seed=seed)))
    assert np.mean(found) <= 0.05
