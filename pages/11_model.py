"""Which model is in use, what it was trained on, and training another."""

import streamlit as st

from beacon_core.charts.evidence import importance
from beacon_core.model.card_tables import card_table, importance_by_meaning
from beacon_core.triage.forecast import model_warnings
from beacon_core.ui import models, sources, widgets
from beacon_core.ui.access import stored_desk
from beacon_core.ui.setup import training
from beacon_core.words import plain

head = st.container(horizontal=True, vertical_alignment="bottom")
head.title("Model", anchor=False)
desk = stored_desk()
data = sources.current_traffic(desk, desk.now())
with head:
    models.choice_control(data)
training.status(data.kind)
models.team_control(data)

in_use = models.names_for(data)
name = in_use[0]
if len(in_use) > 1:
    name = st.segmented_control("Card of", in_use, default=name, required=True, format_func=plain) or name
bundle = models.bundle_named(name)
card = bundle.card
nature = "simulated" if card.simulated else "real"
st.caption(
    f"Model {plain(bundle.name)}, trained on {nature} data, ranks the {card.question.data} in {plain(data.words)}."
)
for question, chosen in models.chosen(data).items():
    if question not in data.questions:
        st.info(f"Model {plain(chosen)} is chosen for {question.data}, and none are loaded.")
for warning in model_warnings(card, data.simulated):
    st.warning(warning)

left, right = st.columns([5, 6], gap="medium")
with left:
    st.subheader("Card", anchor=False)
    if card.description:
        st.markdown(plain(card.description))
    rows = card_table(bundle)
    st.table(rows.map(plain).set_index("Item"), hide_header=True, border="horizontal")
    widgets.download(rows, "model_card")
with right:
    st.subheader("What it relies on", anchor=False)
    shares = importance_by_meaning(card)
    widgets.chart(importance(shares.head(15)), "Feature importance")
    widgets.download(shares.reset_index(), "feature_importance")

st.subheader("Train on the loaded data", anchor=False)
training.training_form(desk, card)

st.subheader("A model of ESA's full archive", anchor=False)
training.archive_control(desk, data.kind)
