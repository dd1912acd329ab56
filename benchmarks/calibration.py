"""`python -m benchmarks.calibration`: the demo's model and the outlook, on simulated events that neither has seen."""

import pandas as pd

from beacon_core.evaluation.track_record import grade, graded_horizons
from beacon_core.events.outcomes import no_outcomes
from beacon_core.model.bundle import SIMULATED_MODEL, find_bundle, load_model, read_bundle
from beacon_core.model.examples import build_examples
from beacon_core.model.labels import label_for
from beacon_core.simulation.traffic import END, simulate_messages
from beacon_core.triage.outlook_record import grade_outlook
from beacon_core.triage.settings import Settings

EVENTS, SEED = 60_000, 2

if __name__ == "__main__":
    messages, model = simulate_messages(EVENTS, seed=SEED), load_model(read_bundle(find_bundle(SIMULATED_MODEL)))
    examples = build_examples(label_for(model.question, messages, no_outcomes(), model.card.threshold))
    for horizon in graded_horizons(model, examples):
        print(
            f"Reds at {horizon}:",
            grade(model, examples, horizon, model.card.base_rate, Settings().limits).tally_of_reds,
        )
    for (before, after), tally in grade_outlook(messages, Settings(), END + pd.Timedelta(days=1), most=EVENTS).items():
        print(f"Outlook from {before} to {after}:", tally)
