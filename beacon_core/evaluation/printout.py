"""The evidence as plain text, for a terminal."""

import pandas as pd

from beacon_core.evaluation import findings
from beacon_core.evaluation.audit import Audit, metric_words
from beacon_core.evaluation.budget import budget_curves
from beacon_core.evaluation.evidence import Evidence, read_evidence
from beacon_core.evaluation.lab import Lab, read_lab
from beacon_core.evaluation.leakage import LEAK_PERCENTS, Leakage
from beacon_core.model.bundle import Bundle, Card
from beacon_core.model.ensemble import MEMBERS
from beacon_core.model.features import FEATURES, by_source
from beacon_core.model.snapshots import HORIZON_WORDS

LEAKY = "LEAKY: stale labels were kept in, so these figures flatter every method."


def bundle_text(bundle: Bundle, *, brief: bool = False) -> str:
    card, evidence, lab = bundle.card, read_evidence(bundle), read_lab(bundle)
    kind = "simulated" if card.simulated else "real"
    lines = [
        f"Model {bundle.name}: trained on {card.events:,} {kind} events, {card.high_risk_events:,} of them high-risk "
        f"at a threshold of {card.threshold:g}; {card.events_left_out:,} left out as unresolved or without a snapshot.",
        *filter(None, [card.description]),
    ]
    if evidence is None:
        lines += [LEAKY] * card.leaky + ["It has no stored evidence."]
    else:
        lines.append(evidence_text(evidence, brief=brief))
    if lab is not None and not brief:
        lines.append(lab_text(lab))
    return "\n".join(lines)


def evidence_text(evidence: Evidence, *, brief: bool = False) -> str:
    lines = [LEAKY] * evidence.leaky + ["These results are on simulated traffic."] * evidence.simulated
    for row in evidence.horizons.itertuples():
        lines.append(f"\n== {HORIZON_WORDS[row.horizon]} ==")
        if row.reason:
            lines.append(f"Not measured. {row.reason} {row.remedy}")
            continue
        lines += [
            findings.basis(evidence, row.horizon),
            *(findings.ranking_sentence(evidence, row.horizon, method) for method in ("ensemble", "served")),
        ]
        if brief:
            continue
        scores = evidence.scores_at(row.horizon)
        lines += [
            findings.forecast_sentence(evidence, row.horizon),
            f"Calibration slope: {findings.slope(scores):.2f}.",
        ]
        tables = (
            findings.ranking_table(evidence, row.horizon),
            findings.metric_table(evidence, row.horizon, findings.FORECAST_METRICS, ".4f"),
            findings.escalation_table(budget_curves(scores, None)),
            findings.metric_table(evidence, row.horizon, findings.MISLEADING_METRICS),
        )
        lines += ["\n" + table.to_string(index=False) for table in tables]
    return "\n".join(lines)


def lab_text(lab: Lab) -> str:
    tables = (findings.comparison_table(lab), findings.other_leaks_table(lab))
    parts = ["\n== Leakage ==", _slider_text(lab), findings.stale_sentence(lab)]
    return "\n".join(parts + ["\n" + table.to_string(index=False) for table in tables])


def audit_text(audit: Audit) -> str:
    answers = [f"{question} {answer}" for question, answer in audit.answers.itertuples(index=False)]
    return "\n".join([*audit.notes, _slider_text(audit), *answers])


def _slider_text(leakage: Leakage) -> str:
    steps = ", ".join(f"{leak}%: {leakage.mean(leakage.main_metric, leak=leak):.2f}" for leak in LEAK_PERCENTS)
    return f"{metric_words(leakage.main_metric)} by the share of test groups leaked into training. {steps}."


def card_table(bundle: Bundle) -> pd.DataFrame:
    card, domain = bundle.card, bundle.card.domain
    kind = "simulated" if card.simulated else "real"
    rows = {
        "Data": f"{', '.join(card.sources) or 'the workspace'} ({kind})",
        "Trained on": f"{card.events:,} events, {card.high_risk_events:,} high-risk ({card.training_rate:.2%})",
        "Left out": f"{card.events_left_out:,} events, unresolved or without a snapshot",
        "High-risk means": f"a final Pc of {10**card.threshold:.0e} or more",
        "Base rate assumed": f"{card.base_rate:.2%}",
        "Lead times": f"{domain.nearest_days:g} to {domain.furthest_days:g} days before TCA",
        "Slowest encounter": "not known" if domain.slowest_m_s is None else f"{domain.slowest_m_s:,.0f} m/s",
        "Highest perigee": "not known" if domain.highest_km is None else f"{domain.highest_km:,.0f} km",
        "Ensemble": f"{MEMBERS} LightGBM members on {len(card.importance)} features, seed {card.seed}",
        "Stale labels": "kept in: leaky" if card.leaky else "left out",
        "Version": f"{bundle.name}@{bundle.digest[:8]}",
    }
    return pd.DataFrame(rows.items(), columns=["Item", "Value"])


def importance_by_meaning(card: Card) -> pd.Series:
    shares = by_source(pd.Series(card.importance, name="share")).sort_values(ascending=False)
    return shares.rename(lambda name: FEATURES[name].meaning).rename_axis("feature")
