"""A track record in words and tables."""

import numpy as np
import pandas as pd

from beacon_core.evaluation import metrics
from beacon_core.evaluation.methods import RULE_WORDS
from beacon_core.evaluation.track_record import Contest, Record
from beacon_core.evaluation.verdict import ENOUGH, amount_words
from beacon_core.evaluation.wording import gain_cell, gain_words, training_sentence
from beacon_core.words import counted


def warning(record: Record) -> str | None:
    """One line for the queue, if the record clearly shows the chances to be off or the order to lose."""
    faults = [f"its {record.verdict.fault}"] if record.verdict.fault else []
    if winners := [RULE_WORDS[rule] for rule, contest in record.contests.items() if contest.is_clearly_lost]:
        faults.append(f"it ranks worse than {winners[-1]}")
    return f"Model {record.model.name} on these events' past: {', and '.join(faults)}." if faults else None


def ranking_sentences(record: Record) -> list[str]:
    return [
        f"The queue's PR-AUC is {contest.queue:.2f} against {RULE_WORDS[rule]}'s {contest.rival:.2f}: "
        f"{gain_words(contest.gain, RULE_WORDS[rule], '+.3f')}."
        for rule, contest in record.contests.items()
        if not np.isnan(contest.queue)
    ]


def shortfall_sentence(record: Record) -> str | None:
    if not record.positives_needed:
        return None
    return (
        f"To judge the ranking takes {ENOUGH} {record.model.question.positive} events. The record has "
        f"{record.positives}, so it needs {record.positives_needed} more: roughly "
        f"{float(f'{record.events_needed:.2g}'):,.0f} more finished events."
    )


def basis_sentence(record: Record) -> str:
    rows = record.rows
    words = (
        f"{counted(len(rows), 'finished event')}, {record.positives:,} of them {record.model.question.positive} "
        f"({record.model.card.chance_of}). The {record.tally.events:,.0f} that had a chance count as expected and "
        f"seen, at a base rate of {record.base_rate:.2%}; the ranking counts them all."
    )
    return f"{words} {training_sentence(int(rows['in_training'].sum()))}".strip()


def month_table(record: Record) -> pd.DataFrame:
    """In numbers, a row for each month and one for all."""
    lines = []
    for month, part in (record.months | {"all": record}).items():
        tally = part.tally
        line = {"month": month, "events": len(part.rows), "with_chance": int(tally.events), "expected": tally.expected}
        line |= {"seen": int(tally.seen), "seen_low": tally.low, "seen_high": tally.high}
        for rule, contest in part.contests.items():
            line |= {"queue_pr_auc": contest.queue, f"{rule}_pr_auc": contest.rival}
            line |= {f"{rule}_gain_low": contest.low, f"{rule}_gain_high": contest.high}
        lines.append(line)
    return pd.DataFrame(lines)


def readable_months(record: Record) -> pd.DataFrame:
    lines = []
    for month, part in (record.months | {"All": record}).items():
        line = {"TCA": month, **_tally_cells(part)}
        for rule, contest in part.contests.items():
            line |= {"Queue's PR-AUC": _score(contest.queue), f"Gain over {RULE_WORDS[rule]}": gain_cell(*contest.gain)}
        lines.append(line)
    return pd.DataFrame(lines)


def side_by_side(present: Record, candidate: Record) -> pd.DataFrame:
    """Both are of the same events. The Brier score goes by those to which both give a chance."""
    both = present.rows["chance"].notna() & candidate.rows["chance"].notna()
    lines = []
    for name, record in ((f"{present.model.name}, in use", present), ("Trained on these events", candidate)):
        rule, contest = next(iter(record.contests.items()))
        label, chance = (record.rows[column][both].to_numpy() for column in ("label", "chance"))
        brier = f"{metrics.brier(label, chance):.4f}" if both.any() else ""
        lines.append(
            {"Model": name, **_tally_cells(record), "Brier score": brier, "Queue's PR-AUC": _score(contest.queue)}
            | {f"Gain over {RULE_WORDS[rule]}": gain_cell(*contest.gain)}
        )
    return pd.DataFrame(lines)


def candidate_sentence(present: Record, candidate: Record) -> str:
    contest = Contest.of(candidate.rows, present.rows["served"])
    if np.isnan(contest.queue):
        return "These later events all ended alike, so they cannot show which model ranks better."
    return (
        f"With the new model the queue's PR-AUC is {contest.queue:.2f}, against {contest.rival:.2f} now: "
        f"{gain_words(contest.gain, 'the present model', '+.3f')}."
    )


def _tally_cells(record: Record) -> dict[str, object]:
    tally = record.tally
    return {
        "Events": len(record.rows),
        "Expected": amount_words(tally.expected),
        "Seen (95% interval)": f"{tally.seen:,.0f} ({tally.interval})",
    }


def _score(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"
