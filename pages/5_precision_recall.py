"""Does the model rank better than current risk?"""

import streamlit as st

from beacon_core.charts import evidence as charts
from beacon_core.evaluation import wording
from beacon_core.evaluation.evidence import METHOD_WORDS
from beacon_core.ui import widgets
from beacon_core.ui.evidence.view import basis_line, open_view

view = open_view("Precision-recall")
scores = view.scores()
st.markdown(f"**{wording.ranking_sentence(view.evidence, view.horizon)}**")

with st.container(horizontal=True, vertical_alignment="bottom"):
    offered = [method for method in ("ensemble", "risk", "ablation", "single", "served") if method in scores]
    methods = st.pills(
        "Methods",
        offered,
        selection_mode="multi",
        default=["ensemble", "risk"],
        format_func=METHOD_WORDS.__getitem__,
        key="methods",
        width="stretch",
        wrap=True,
        bind="query-params",
    )
    seeds = list(view.precision("ensemble"))
    split = st.selectbox(
        "Single split", seeds, None, key="split", placeholder="Mean of all", width=170, bind="query-params"
    )

left, right = st.columns([3, 2])
with left:
    curves = {method: view.precision(method) for method in methods}
    widgets.chart(charts.precision_recall(curves, scores["label"].mean(), split), "Precision against recall")
with right:
    widgets.chart(charts.pr_auc_by_horizon(view.evidence, methods), "PR-AUC by horizon, one dot a split")
basis_line(view)
widgets.table(view.metrics(wording.RANKING_METRICS), "ranking", file=view.evidence.table())

st.subheader("As the queue serves it", anchor=False)
st.markdown(
    f"{wording.ranking_sentence(view.evidence, view.horizon, 'served')} The queue puts red and unscored events "
    "first whatever the model says."
)

if "ablation" in scores:
    st.subheader("Without current risk", anchor=False)
    st.markdown(wording.ranking_sentence(view.evidence, view.horizon, "ablation"))

st.subheader("Why not accuracy or ROC-AUC", anchor=False)
left, right = st.columns([2, 3], gap="large")
left.markdown(wording.always_no_sentence(view.evidence, view.horizon))
with right:
    widgets.table(view.metrics(wording.MISLEADING_METRICS), "always_no")

with st.expander("Method"):
    st.markdown(
        """
- Each split holds out 15% of events, stratified by outcome. Everything, calibration included, is fitted on the rest.
- PR-AUC is average precision, drawn as steps, at the data's own base rate. A random ranking gets the prevalence.
  The band is one sd of precision over splits at each recall; on the right, each dot is a split and each bar a mean.
- The gain is paired by split, and its interval is corrected for their overlap (Nadeau and Bengio). A backtest's
  comes from resampling events.
- **Served order** puts red and unscored events first, soonest first, as the queue does. That is no attempt at a
  ranking, and PR-AUC punishes it.
"""
    )
