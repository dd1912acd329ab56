"""Do events given a chance of p end high-risk that often?"""

from functools import partial

import streamlit as st
from streamlit import column_config as column

from beacon_core.charts import evidence as charts
from beacon_core.evaluation import reliability, wording
from beacon_core.evaluation.evidence import FORECASTS, METHOD_LABELS, EvidenceKind
from beacon_core.evaluation.reliability import reliability_bins
from beacon_core.ui import widgets
from beacon_core.ui.evidence_view import all_tests_section, basis_line, open_view, show_verdict
from beacon_core.ui.live_chart import live_chart

view = open_view("Reliability")
scores = view.scores()
verdict = reliability.CalibrationVerdict.of(scores, view.horizon)
show_verdict(verdict, view.data, view.evidence.question, view.evidence.red_risk)
if view.evidence.kind is EvidenceKind.BACKTEST:
    view.base_rate_control()
    if mismatch := reliability.base_rate_sentence(scores, view.base_rate, view.positive):
        st.markdown(mismatch)


@st.fragment
def binned() -> None:
    """Draw the reliability diagram and its bins. It is a fragment, so that its controls redraw nothing else."""
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        with_raw = st.toggle(METHOD_LABELS["raw"], key="raw", bind="query-params")
        count = st.slider("Bins", 3, 20, 10, key="bins", bind="query-params")
        equal_width = st.toggle("Equal-width bins", key="equal_width", bind="query-params")
        log = st.toggle("Log axes", bool(scores["label"].mean() < 0.2), key="log", bind="query-params")

    label, event = scores["label"].to_numpy(), scores["event"].to_numpy()
    methods = ["ensemble", view.evidence.calibrated_rule]
    if with_raw:
        methods.append("raw")
    bins_of = partial(reliability_bins, label, event=event, bins=count, quantile=not equal_width)
    bins = {method: bins_of(scores[FORECASTS[method]].to_numpy(dtype=float)) for method in methods}
    chance_of = view.evidence.question.chance_of(view.evidence.threshold)
    live_chart(charts.reliability(bins, chance_of, log=log), "Observed against predicted chance, by bin")
    events = view.evidence.counts(view.horizon)["events"]
    st.caption(wording.bins_sentence(bins["ensemble"], events, view.slope(), quantile=not equal_width))

    st.subheader("The model's bins", anchor=False)
    names = {"start": "Chances from", "end": "to", "predicted": "Mean chance", "observed": "Observed"}
    names |= {"low": "95% from", "high": "95% to"}
    percentages = bins["ensemble"].assign(**{name: 100 * bins["ensemble"][name] for name in names})
    columns = {name: column.NumberColumn(heading, format="%.2f%%") for name, heading in names.items()}
    columns["events"] = column.NumberColumn("Events", format="%.0f")
    columns["positives"] = column.NumberColumn(view.positive.capitalize(), format="%.1f")
    widgets.table(percentages[list(columns)][::-1], "reliability_bins", columns, file=bins["ensemble"])


binned()
st.subheader("Against a simple rule", anchor=False)
st.markdown("  \n".join(wording.forecast_sentences(view.evidence, view.horizon)))
widgets.table(view.metrics(wording.FORECAST_METRICS, ".4f"), "calibration")
basis_line(view)
all_tests_section(view)

st.expander("Method").markdown(f"""
- {reliability.METHOD_NOTE}
- Quantile bins hold equal numbers of events and keep ties together. Nearly all high-risk events are in the top one,
  so it is halved three more times. A triangle on the floor is a bin with no high-risk event.
- Splits repeat events. Each counts once, shared between the bins that it fell in, so counts can be fractions.
  Intervals are binomial (Clopper-Pearson).
- The baseline is the best simple rule, calibrated isotonically on other events than those that it is scored on. In a
  backtest those are the other nine tenths of the same data, which favours it.
- A study of a model's first source is at that data's own base rate. Other tests are at the one that the queue assumes.
""")
