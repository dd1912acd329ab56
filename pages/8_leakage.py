"""A live demonstration of how a naive split lies."""

import streamlit as st

from beacon_core.evaluation import wording
from beacon_core.evaluation.evidence import EvidenceKind
from beacon_core.formatting import escape
from beacon_core.leakage import summaries
from beacon_core.simulation import video
from beacon_core.ui import evidence_view, leakage, models, widgets
from beacon_core.ui.session import open_context, open_source

with widgets.title_row("Split leakage"):
    subject = widgets.switch("Data", ["Conjunctions", "Video example", "Your table"], "Conjunctions", "subject")

if subject == "Video example":
    st.caption(f":orange-badge[Simulated] {leakage.describe_example()}")
    leakage.audit_section(leakage.example_audit(), "the simulated video table", video.GROUP)
    widgets.download(leakage.example_table(), "simulated_video_tracks", "Download this table")
    st.stop()
if subject == "Your table":
    audit, group = leakage.own_table()
    leakage.audit_section(audit, "your table", group)
    st.stop()

context = open_context()
source = open_source(context)
choice = evidence_view.results_control(context, source)
is_backtest = choice == evidence_view.BACKTEST
bundle = models.bundle_named(evidence_view.default_results(context, source) if is_backtest else choice)
rerun = leakage.rerun_control(context, bundle.card, choice)
if rerun:
    lab, evidence, data = rerun.lab, None, rerun.data_name
    st.caption(f"Rerun on {escape(rerun.data_name)}.")
else:
    if evidence_view.stored_lab(bundle) is None:
        bundle = evidence_view.fall_back_to_shipped(bundle, "no stored leakage results")
    lab = evidence_view.stored_lab(bundle)
    evidence = next((test for test in evidence_view.stored_tests(bundle) if test.kind is EvidenceKind.STUDY), None)
    data = wording.data_name(bundle, next((name for name, _, _ in bundle.card.data_sets), ""))
    evidence_view.bundle_line(bundle, first_source=True)
    if is_backtest:
        st.caption("A backtest splits nothing. To see the leak on your data, press Rerun in the sidebar.")
if lab is None:
    st.info("There are no leakage results here. They need splits, and at least five resolved high-risk events.")
    st.stop()

leakage.slider_section(lab, data, "event", "message")
leakage.plain_comparison(lab, "event", "event_id")

st.subheader("Other ways to fool yourself", anchor=False)
left, right = st.columns(2)
with left:
    widgets.table(summaries.other_leaks_table(lab), "other_leaks")
with right:
    st.markdown(
        "**The answer as an input.** The final risk is left among the features, and events are still kept whole."
    )
    st.markdown(f"**Stale labels.** {summaries.stale_sentence(lab)}")
    if evidence is not None:
        st.markdown(f"**One split only.** {wording.one_split_sentence(evidence)}")

st.expander("Method").markdown("""
- A fifth of the events are test events, and a third of their messages are tested. Those messages, the model's
  settings and the number of training messages never change, so only the leak moves the score.
- At each position, that share of the test events have their other messages moved into training, each in place of a
  random training message. Sorting by Pc is fitted to nothing, so it stays flat.
- All passes of one pair of objects count as one event.
- The honest score differs from the other pages'. It is that of one LightGBM with room to memorise, scored per message.
- Stale labels are measured on 2-day snapshots, out of fold by event, with and without the unresolved events.
""")
