"""The parts of the Split leakage page.

`own_table`, `rerun_control` and the `example_` functions get the results that no bundle stores: the audit of a user's
table, a rerun on the loaded data, and the video example. The other functions draw any such result.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from beacon_core import paths
from beacon_core.charts import leakage as charts
from beacon_core.errors import Progress
from beacon_core.evaluation.evidence import from_json
from beacon_core.formatting import escape, format_count
from beacon_core.leakage import summaries
from beacon_core.leakage.audit import Audit, run_audit
from beacon_core.leakage.experiment import TEST_SHARE, Leakage, schematic_dots
from beacon_core.leakage.lab import Lab, run_lab
from beacon_core.model.bundle import Card
from beacon_core.readers.sources import Source
from beacon_core.readers.tables.formats import read_any_table
from beacon_core.schema import DEFAULT_THRESHOLD
from beacon_core.service.context import Context
from beacon_core.service.jobs import in_own_process
from beacon_core.simulation import video
from beacon_core.ui import background, widgets
from beacon_core.ui.evidence_view import opening_sentence
from beacon_core.ui.live_chart import live_chart


@dataclass(frozen=True)
class Rerun:
    """The leakage results of the loaded data. `lab` is None if it has too few events."""

    lab: Lab | None
    data_name: str


@st.cache_resource(show_spinner=False)
def example_audit() -> Audit:
    return from_json(Audit, paths.EXAMPLE_AUDIT.read_bytes())


@st.cache_resource(show_spinner=False)
def example_table() -> pd.DataFrame:
    return video.simulate_video_tracks()


def describe_example() -> str:
    audit = example_audit()
    return (
        f"Feature vectors of {audit.rows:,} simulated object crops from {video.FRAMES} frames of drone video, "
        f"in {audit.groups} tracks of near-duplicates and {len(audit.classes)} classes. A group is a track."
    )


def own_table() -> tuple[Audit, str]:
    """Ask for a table and its columns, and return its audit and the name of its group column.

    Until then, stop the page.
    """
    state, job_name = st.session_state, ("audit", background.session_name())
    job = background.find(job_name)
    with st.expander("Table, label and group", expanded=job is None or job.failed):
        upload = st.file_uploader("A CSV, Parquet or xlsx table whose rows come in groups")
        if upload and state.get("audit_file") != upload.file_id:
            background.forget(job_name)
            state.pop("audit_table", None)
            state["audit_table"] = upload.name, read_any_table(Source(upload.name, upload.getvalue()))
            state["audit_file"] = upload.file_id
            st.rerun()
        if "audit_table" not in state:
            st.stop()
        name, table = state["audit_table"]
        with st.container(horizontal=True, vertical_alignment="bottom"):
            pick_column = partial(st.selectbox, options=list(table), index=None, persist_state="session")
            label = pick_column("Label: the class to predict", key="audit_label")
            group = pick_column("Group: rows that share it are not independent", key="audit_group")
            is_running = job is not None and job.running
            asked = st.button("Compare the splits", type="primary", disabled=is_running or None in (label, group))
    if asked and label and group:
        state["audited"] = label, group
        work = partial(run_audit, table, label=label, group=group, jobs=-1)
        background.start(job_name, partial(in_own_process, work)).wait(background.REFUSAL_SECONDS)
        st.rerun()
    if job is None:
        st.stop()
    audit, (label, group) = background.result_or_stop(job), state["audited"]
    st.caption(escape(f"Your table {name}: {audit.rows:,} rows, label {label}, grouped by {group}."))
    return audit, group


def rerun_control(context: Context, card: Card, results: str) -> Rerun | None:
    """Draw the Rerun button, and return the rerun's result if there is one for this choice of results and of data."""
    job_name = ("leakage rerun", background.session_name(), results, context.store, context.files)
    if (job := background.find(job_name)) is not None:
        st.sidebar.button("Back to stored results", on_click=background.forget, args=(job_name,), disabled=job.running)
        return background.result_or_stop(job)
    if st.sidebar.button("Rerun on loaded data"):
        with st.spinner("Reading the messages"):
            data = context.dataset()
        target = card.target if card.target in data.targets else data.targets[0]
        threshold = card.threshold if target is card.target else DEFAULT_THRESHOLD

        def work(progress: Progress) -> Rerun:
            return Rerun(
                in_own_process(partial(run_lab, context.labelled(data, target, threshold), jobs=-1), progress),
                str(data),
            )

        background.start(job_name, work)
        st.rerun()
    return None


@st.fragment
def slider_section(leakage: Leakage, data: str, group: str, row: str) -> None:
    """Draw the scores as test groups leak into training.

    `data` names the data. `group` and `row` are nouns, such as "event" and "message".
    """
    st.markdown(opening_sentence(data, summaries.headline(leakage, group, row)))
    if summaries.finds_a_leak(leakage):
        st.caption(summaries.leak_explanation(group, row))
    controls = st.columns([3, 1, 1, 1], vertical_alignment="center", gap="medium")
    label = f"Test {group}s with their other {row}s in training: 0% is grouped, 100% is naive"
    leak = controls[0].slider(label, 0, 100, 0, 10, format="%d%%", key="leak", bind="query-params")
    honest, reported = (leakage.mean(leakage.main_metric, leak=at) for at in (0, leak))
    controls[1].metric("Reported", f"{reported:.2f}")
    controls[2].metric("Honest", f"{honest:.2f}")
    controls[3].metric("Gap", f"{reported - honest:+.2f}")
    left, right = st.columns([1, 4])
    sketch = charts.schematic(schematic_dots(leak))
    left.image(sketch, f"A sketch: one line per {group}, one dot per {row}.", width="stretch")
    with right:
        live_chart(charts.scores_at(leakage, leak), "Scores against the leak; the honest and the reported result")
    seeds = leakage.definitions["seed"].nunique()
    st.caption(f"Each position is {format_count(seeds, 'real fit')}; bands are one sd.")


def plain_comparison(leakage: Leakage, group: str, group_column: str) -> None:
    """Draw the scores under each way of splitting, beside the scikit-learn code for two of them."""
    st.subheader("The same rows, split in different ways", anchor=False)
    left, right = st.columns([3, 2])
    with left:
        rows = summaries.comparison_table(leakage, group)
        widgets.table(rows, "row_against_group", {"Metric": _name_column("Metric")}, file=leakage.comparison())
        st.caption(summaries.metric_changes_sentence(leakage, group))
        if (leakage.comparison()["split"] == "time").any():
            st.caption("The split by time tests on the latest events.")
    with right:
        by_row = f"train_test_split(rows, test_size={TEST_SHARE}, stratify=label)"
        by_group = (
            f"StratifiedGroupKFold({round(1 / TEST_SHARE)}, shuffle=True).split(rows, label, rows[{group_column!r}])"
        )
        code = f"# By row: siblings land on both sides\n{by_row}\n\n# By group: each stays on one side\n{by_group}"
        st.code(code, wrap_lines=True)
        widgets.download(leakage.definitions, "split_definitions", "Download each split's definition and seed")


def audit_section(audit: Audit, data: str, group_column: str) -> None:
    """Draw the whole audit of a table, which `data` names."""
    widgets.warnings(audit.doubts)
    if audit.learnt_nothing:  # its gap of zero would read as an all-clear
        st.markdown(f"**{summaries.headline(audit, 'group', 'row')}**")
    else:
        slider_section(audit, data, "group", "row")
    for note in audit.notes:
        st.caption(escape(note))
    plain_comparison(audit, "group", group_column)
    st.subheader("Five questions", anchor=False)
    for question, answer in audit.answers.itertuples(index=False):
        st.markdown(f"**{question}** {escape(answer)}")
    left, right = st.columns(2)
    with left:
        names = {"same_group": "Next value is a sibling's", "macro_f1_alone": "Macro-F1 alone"}
        rows = audit.features.sort_values("same_group", ascending=False).round(2)
        widgets.table(rows, "audit_features", names | {"feature": _name_column("Feature")}, height=290)
    with right:
        names = {"rows": "Rows", "groups": "Groups", "fewest_test_groups": "Tested, fewest", "most_test_groups": "most"}
        widgets.table(audit.class_counts, "audit_classes", names | {"class": _name_column("Class")})


def _name_column(label: str) -> Any:
    """Return a column of fixed width, so that a long name cannot push the figures out of view."""
    return st.column_config.TextColumn(label, width=130)
