"""Which model is in use, what it was trained on, and training another."""

import streamlit as st

from beacon_core.charts.evidence import importance
from beacon_core.desk.desk import open_desk
from beacon_core.model.card_tables import card_table, importance_by_meaning
from beacon_core.triage.forecast import model_warnings
from beacon_core.ui import models, sources, widgets
from beacon_core.ui.setup import training
from beacon_core.ui.text import plain

with st.container(horizontal=True, vertical_alignment="bottom"):
    st.title("Model", anchor=False)
    models.choice_control()
desk = open_desk()
data = sources.current_dataset(desk, desk.now())
bundle = models.bundle_named(models.active_name(data))
card = bundle.card
nature = "simulated" if card.simulated else "real"
st.caption(f"Model {plain(bundle.name)}, trained on {nature} data, ranks {plain(data.words)}.")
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
training.training_form(desk, card.threshold)
