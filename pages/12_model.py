"""Which model is in use, what it was trained on, and training another."""

import streamlit as st

from beacon_core.charts.evidence import importance
from beacon_core.formatting import escape
from beacon_core.model.bundle import card_table, importance_by_meaning
from beacon_core.triage.forecast import model_warnings
from beacon_core.ui import models, session, training, widgets

head = widgets.title_row("Model")
context = session.open_context()
with st.sidebar, st.spinner("Checking each Pc"):
    source = context.source()  # past events too, as a model is trained on those
with head:
    models.choice_control(context, source)
training.status(context)
models.team_control(context, source)

in_use = models.names_for(context, source)
name = in_use[0]
if len(in_use) > 1:
    name = st.segmented_control("Card of", in_use, default=name, required=True, format_func=escape) or name
bundle = models.bundle_named(name)
card = bundle.card
nature = "simulated" if card.simulated else "real"
st.caption(f"Model {escape(bundle.name)}, trained on {nature} data, ranks the {card.target.data} in {escape(source)}.")
for target, chosen in models.chosen(context, source).items():
    if target not in source.targets:
        st.info(f"Model {escape(chosen)} is chosen for {target.data}, and none are loaded.")
for warning in model_warnings(card, source.simulated):
    st.warning(warning)

left, right = st.columns([5, 6], gap="medium")
with left:
    st.subheader("Card", anchor=False)
    if card.description:
        st.markdown(escape(card.description))
    rows = card_table(bundle)
    st.table(rows.map(escape).set_index("Item"), hide_header=True, border="horizontal")
    widgets.download(rows, "model_card")
with right:
    st.subheader("What it relies on", anchor=False)
    shares = importance_by_meaning(card)
    widgets.chart(importance(shares.head(15)), "Feature importance")
    widgets.download(shares.reset_index(), "feature_importance")

st.subheader("Train a model", anchor=False)
training.training_form(context, source, models.model_named(name))
