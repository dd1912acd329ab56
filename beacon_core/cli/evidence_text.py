"""The evidence as plain text, for a terminal."""

from beacon_core.evaluation import wording
from beacon_core.evaluation.budget import budget_curves
from beacon_core.evaluation.evidence import Evidence, read_all_evidence
from beacon_core.evaluation.reliability import CalibrationVerdict
from beacon_core.events.timeline import HORIZON_LABELS
from beacon_core.leakage import summaries
from beacon_core.leakage.audit import Audit, format_metric
from beacon_core.leakage.experiment import LEAK_PERCENTS, Leakage
from beacon_core.leakage.lab import Lab, read_lab
from beacon_core.model.bundle import Bundle
from beacon_core.model.target import PredictionTarget

LEAKY = "LEAKY: stale labels were kept in, so these figures flatter every method."


def bundle_text(bundle: Bundle, *, brief: bool = False) -> str:
    """Describe a model and all its stored tests. If `brief`, leave out the leakage results and most tables."""
    card, tests, lab = bundle.card, read_all_evidence(bundle), read_lab(bundle)
    kind = "simulated" if card.simulated else "real"
    lines = [
        f"Model {bundle.name}: trained on {card.events:,} {kind} events, {card.high_risk_events:,} of them "
        f"{card.target.positive} at a threshold of {card.threshold:g}; {card.events_left_out:,} left out as "
        f"unresolved or without a snapshot. It gives the chance of {card.chance_of}.",
        *filter(None, [card.description]),
    ]
    if not tests:
        if card.leaky:
            lines.append(LEAKY)
        lines.append("It has no stored evidence.")
    for test in tests:
        lines += [f"\n==== {test.title} ====", evidence_text(test, brief=brief)]
    if lab is not None and not brief:
        lines.append(lab_text(lab))
    if len(tests) > 1:
        lines += ["\n==== All tests ====", wording.overview_table(tests).to_string(index=False)]
    return "\n".join(lines)


def evidence_text(evidence: Evidence, *, brief: bool = False) -> str:
    """Describe one test, horizon by horizon. If `brief`, give only the main sentences."""
    cautions = {
        LEAKY: evidence.leaky,
        "These results are on simulated traffic.": evidence.simulated,
        wording.FIRST_RELEASE_NOTE: evidence.is_of_first_release,
    }
    lines = [text for text, applies in cautions.items() if applies]
    for row in evidence.horizons.itertuples():
        lines.append(f"\n== {HORIZON_LABELS[row.horizon]} ==")
        if row.reason:
            lines.append(f"Not measured. {row.reason} {row.remedy}")
            continue
        lines.append(wording.basis_sentence(evidence, row.horizon))
        for method in dict.fromkeys((evidence.headline, "ensemble")):
            lines.append(wording.ranking_sentence(evidence, row.horizon, method))
        scores = evidence.scores_at(row.horizon)
        verdict = CalibrationVerdict.of(scores, row.horizon)
        lines.append(verdict.sentence(evidence.question.positive))
        if brief:
            continue
        lines += filter(None, [verdict.interval_sentence(), verdict.red_sentence(evidence.red_risk)])
        if evidence.question is PredictionTarget.FINAL_RISK:
            lines.append(wording.floor_sentence(scores, row.horizon, evidence.question.positive))
        lines += wording.forecast_sentences(evidence, row.horizon)
        lines.append(f"Calibration slope: {wording.pooled_calibration_slope(scores):.2f}.")
        tables = (
            wording.ranking_table(evidence, row.horizon),
            wording.metric_table(evidence, row.horizon, wording.FORECAST_METRICS, ".4f"),
            wording.escalation_table(budget_curves(evidence, row.horizon, None)),
            wording.metric_table(evidence, row.horizon, wording.MISLEADING_METRICS),
        )
        lines += ["\n" + table.to_string(index=False) for table in tables]
    return "\n".join(lines)


def lab_text(lab: Lab) -> str:
    tables = (summaries.comparison_table(lab, "event"), summaries.other_leaks_table(lab))
    parts = ["\n== Leakage ==", _slider_text(lab), summaries.stale_sentence(lab)]
    return "\n".join(parts + ["\n" + table.to_string(index=False) for table in tables])


def audit_text(audit: Audit) -> str:
    answers = [f"{question} {answer}" for question, answer in audit.answers.itertuples(index=False)]
    headline = summaries.headline(audit, "group", "row")
    return "\n".join([headline, *audit.doubts, *audit.notes, _slider_text(audit), *answers])


def _slider_text(leakage: Leakage) -> str:
    steps = ", ".join(f"{leak}%: {leakage.mean(leakage.main_metric, leak=leak):.2f}" for leak in LEAK_PERCENTS)
    return f"{format_metric(leakage.main_metric)} by the share of test groups leaked into training. {steps}."
