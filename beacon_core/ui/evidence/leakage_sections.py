"""The leakage slider and what surrounds it, for conjunction messages and for any table."""

from typing import Any

import streamlit as st

from beacon_core.charts import leakage as charts
from beacon_core.leakage import summaries
from beacon_core.leakage.any_table import Audit
from beacon_core.leakage.slider import TEST_SHARE, Leakage, schematic_dots
from beacon_core.ui import widgets
from beacon_core.words import counted, plain


@st.fragment
def slider_section(leakage: Leakage, group: str, row: str) -> None:
    """`group` and `row` are what to call them, such as event and message."""
    st.markdown(f"**{summaries.headline(leakage, group, row)}**")
    if summaries.finds_a_leak(leakage):
        st.caption(summaries.why_it_rises(group, row))
    controls = st.columns([3, 1, 1, 1], vertical_alignment="center", gap="medium")
    label = f"Test {group}s with their other {row}s in training: 0% is grouped, 100% is naive"
    leak = controls[0].slider(label, 0, 100, 0, 10, format="%d%%", key="leak", bind="query-params")
    honest, reported = (leakage.mean(leakage.main_metric, leak=at) for at in (0, leak))
    controls[1].metric("Reported", f"{reported:.2f}")
    controls[2].metric("Honest", f"{honest:.2f}")
    controls[3].metric("Gap", f"{reported - honest:+.2f}")
    left, right = st.columns([1, 4])
    left.image(
        charts.schematic(schematic_dots(leak)), f"A sketch: one line per {group}, one dot per {row}.", width="stretch"
    )
    with right:
        widgets.chart(charts.scores_at(leakage, leak), "Scores against the leak; the honest and the reported result")
    seeds = leakage.definitions["seed"].nunique()
    st.caption(f"Each position is {counted(seeds, 'real fit')}; bands are one sd.")


def plain_comparison(leakage: Leakage, group: str, group_column: str) -> None:
    st.subheader("The same rows, split in different ways", anchor=False)
    left, right = st.columns([3, 2])
    with left:
        rows = summaries.comparison_table(leakage, group)
        widgets.table(
            rows, "row_against_group", file=leakage.comparison(), column_config={"Metric": _name_column("Metric")}
        )
        st.caption(summaries.which_metric_notices(leakage, group))
        if (leakage.comparison()["split"] == "time").any():
            st.caption("The split by time tests on the latest events.")
    with right:
        by_row = f"train_test_split(rows, test_size={TEST_SHARE}, stratify=label)"
        by_group = (
            f"StratifiedGroupKFold({round(1 / TEST_SHARE)}, shuffle=True).split(rows, label, rows[{group_column!r}])"
        )
        st.code(
            f"# By row: siblings land on both sides\n{by_row}\n\n# By group: each stays on one side\n{by_group}",
            wrap_lines=True,
        )
        widgets.download(leakage.definitions, "split_definitions", "Download each split's definition and seed")


def audit_section(audit: Audit, group_column: str) -> None:
    widgets.warnings(audit.doubts)
    if audit.learnt_nothing:  # its gap of zero would read as an all-clear
        st.markdown(f"**{summaries.headline(audit, 'group', 'row')}**")
    else:
        slider_section(audit, "group", "row")
    for note in audit.notes:
        st.caption(plain(note))
    plain_comparison(audit, "group", group_column)
    st.subheader("Five questions", anchor=False)
    for question, answer in audit.answers.itertuples(index=False):
        st.markdown(f"**{question}** {plain(answer)}")
    left, right = st.columns(2)
    with left:
        names = {"same_group": "Next value is a sibling's", "macro_f1_alone": "Macro-F1 alone"}
        rows = audit.features.sort_values("same_group", ascending=False).round(2)
        widgets.table(rows, "audit_features", column_config=names | {"feature": _name_column("Feature")}, height=290)
    with right:
        names = {"rows": "Rows", "groups": "Groups", "fewest_test_groups": "Tested, fewest", "most_test_groups": "most"}
        widgets.table(audit.class_counts, "audit_classes", column_config=names | {"class": _name_column("Class")})


def _name_column(label: str) -> Any:
    """Users' names can be of any length, and must not push the figures out of view."""
    return st.column_config.TextColumn(label, width=130)
