"""Does the queue rank better than the best simple rule?"""

import streamlit as st

from beacon_core.charts import evidence as charts
from beacon_core.evaluation import wording
from beacon_core.evaluation.evidence import METHOD_LABELS, RULE_LABELS, simple_rules
from beacon_core.ui import widgets
from beacon_core.ui.evidence_view import all_tests_section, basis_line, open_view, other_test_line

view = open_view("Precision-recall")
scores = view.scores()
st.markdown(view.opening(wording.ranking_sentence(view.evidence, view.horizon)))
other_test_line(view, wording.ranking_sentence)

with st.container(horizontal=True, vertical_alignment="bottom"):
    rule, *lesser_rules = simple_rules(view.evidence.question)
    offered = [method for method in ("served", *lesser_rules, "ensemble", "single", "ablation") if method in scores]
    beside_rule = st.pills(
        f"Beside {RULE_LABELS[rule]}",
        offered,
        selection_mode="multi",
        default=[view.evidence.headline, *lesser_rules],
        format_func=METHOD_LABELS.__getitem__,
        key="methods",
        width="stretch",
        wrap=True,
        bind="query-params",
    )
    seeds = list(view.precision("ensemble"))
    split = st.selectbox(
        "Single split", seeds, None, key="split", placeholder="Mean of all", width=170, bind="query-params"
    )

methods = [*beside_rule, rule]
left, right = st.columns([3, 2])
with left:
    curves = {method: view.precision(method) for method in methods}
    widgets.chart(charts.precision_recall(curves, scores["label"].mean(), split), "Precision against recall")
with right:
    widgets.chart(charts.pr_auc_by_horizon(view.evidence, methods), "PR-AUC by horizon, one dot a split")
basis_line(view)
widgets.table(view.metrics(wording.RANKING_METRICS), "ranking", file=view.evidence.table())
all_tests_section(view)

if view.evidence.headline != "ensemble":
    st.subheader("The model alone", anchor=False)
    st.markdown(
        f"{wording.ranking_sentence(view.evidence, view.horizon, 'ensemble')} The queue differs in that it puts reds "
        "first whatever the model says, and gives no chance outside what the model was trained for."
    )
if "ablation" in scores:
    st.subheader("Without the Pc", anchor=False)
    st.markdown(wording.ranking_sentence(view.evidence, view.horizon, "ablation"))

st.subheader("Why not accuracy or ROC-AUC", anchor=False)
left, right = st.columns([2, 3], gap="large")
left.markdown(wording.always_no_sentence(view.evidence, view.horizon))
with right:
    widgets.table(view.metrics(wording.MISLEADING_METRICS), "always_no")

st.expander("Method").markdown("""
- Each split holds out 15% of each source's pairs of objects, with all their passes, stratified by outcome. Everything,
  calibration included, is fitted on the rest.
- PR-AUC is average precision, drawn as steps, at the data's own base rate. A random ranking gets the prevalence.
  The band is one sd of precision over splits at each recall; on the right, each dot is a split and each bar a mean.
- The gain is paired by split, and its interval is corrected for their overlap (Nadeau and Bengio). A backtest's
  comes from resampling pairs.
- **Queue** is the order that the analyst gets. A test forward in time fits everything on the first three quarters of
  a dated record, and tests on the rest. A source that is left out of training is backtested
  with a model of the others.
""")
