"""Do events given a chance of p end high-risk that often?"""

import streamlit as st
from streamlit import column_config as column

from beacon_core.charts import evidence as charts
from beacon_core.evaluation import wording
from beacon_core.evaluation.evidence import Kind
from beacon_core.evaluation.methods import FORECASTS, METHOD_WORDS
from beacon_core.evaluation.reliability import reliability_bins
from beacon_core.ui import widgets
from beacon_core.ui.evidence.view import basis_line, open_view

view = open_view("Reliability")
scores = view.scores()
brier, *others = wording.forecast_sentences(view.evidence, view.horizon)
st.markdown(f"**{brier}**")
if view.evidence.kind is not Kind.STUDY:
    others.append(wording.expected_sentence(view.evidence, view.horizon))
st.caption("  \n".join(others))

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    beside = st.pills(
        "Beside the calibrated model",
        [view.evidence.calibrated_rule, "raw"],
        selection_mode="multi",
        default=[view.evidence.calibrated_rule],
        format_func=METHOD_WORDS.__getitem__,
        key="beside",
        bind="query-params",
    )
    count = st.slider("Bins", 3, 20, 10, key="bins", bind="query-params")
    equal_width = st.toggle("Equal-width bins", key="equal_width", bind="query-params")
    log = st.toggle("Log axes", bool(scores["label"].mean() < 0.2), key="log", bind="query-params")

label, event = scores["label"].to_numpy(), scores["event"].to_numpy()
bins = {
    method: reliability_bins(
        label, scores[FORECASTS[method]].to_numpy(dtype=float), event=event, bins=count, quantile=not equal_width
    )
    for method in ("ensemble", *beside)
}
widgets.chart(
    charts.reliability(bins, view.evidence.question.chance_of(view.evidence.threshold), log=log),
    "Observed against predicted chance, by bin",
)
st.caption(wording.bins_sentence(bins["ensemble"], view.slope(), quantile=not equal_width))

widgets.table(view.metrics(wording.FORECAST_METRICS, ".4f"), "calibration")
basis_line(view)

st.subheader("The model's bins", anchor=False)
names = {"predicted": "Predicted", "observed": "Observed", "low": "95% from", "high": "95% to"}
columns = {name: column.NumberColumn(words, format="percent", step=0.0001) for name, words in names.items()}
columns |= {
    "events": column.NumberColumn("Events", format="%.0f"),
    "positives": column.NumberColumn(view.positive.capitalize(), format="%.1f"),
}
widgets.table(bins["ensemble"][list(columns)][::-1], "reliability_bins", file=bins["ensemble"], column_config=columns)

with st.expander("Method"):
    st.markdown(
        """
- Quantile bins hold equal numbers of events and keep ties together. Nearly all high-risk events are in the top one,
  so it is halved three more times. A triangle on the floor is a bin with no high-risk event.
- Splits repeat events. Each counts once, shared between the bins that it fell in, so counts can be fractions.
  Intervals are binomial (Clopper-Pearson).
- The baseline is the best simple rule, calibrated isotonically on other events than those that it is scored on. In a
  backtest those are the other nine tenths of the same data, which favours it.
- A study is at its data's own base rate; a backtest is at the one that the queue assumes.
"""
    )
