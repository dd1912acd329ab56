"""The handover as one printable HTML file, as CSV and as JSON."""

import pandas as pd

from beacon_core.formatting import format_burn, format_chance, format_durations, format_pc, format_speed, format_time
from beacon_core.model.model_set import Models, chance_sentence
from beacon_core.reports.files import render, to_csv, to_json
from beacon_core.schema import RISK_FLOOR
from beacon_core.triage.decisions import describe_notes
from beacon_core.triage.flags import flags_of_the_event
from beacon_core.triage.handover import CSV_COLUMNS, BurnRecord, Handover, HandoverRecord, ReportFiles, Section

ROWS_ON_ONE_PAGE = 14


def format_rows(handover: Handover, rows: pd.DataFrame) -> pd.DataFrame:
    """Return some of the handover's rows as a table of text, with no deadline for a decided event."""
    flags = [
        "; ".join(flag for flag in own.split("; ") if flag not in story)
        for own, story in zip(flags_of_the_event(rows["flags"]), rows["story"], strict=True)
    ]
    return pd.DataFrame(
        {
            "Deadline in": format_durations(rows["deadline"] - handover.period.until).where(rows["pending"], ""),
            "TCA (UTC)": rows["tca"].dt.strftime("%m-%d %H:%M").fillna(""),
            "Objects": (rows["t_name"] + " / " + rows["c_name"]).str.strip(" /"),
            "Band": rows["band"],
            "Pc": rows["pc"].map(format_pc),
            "Miss": rows["miss_distance"].map("{:,.0f} m".format, na_action="ignore").astype("str").fillna(""),
            "Chance": _chances(rows, handover.models),
            "Status": rows["status"],
            "What changed": rows["story"],
            "Note": describe_notes(rows),
            "Flags": flags,
            "Event": rows["event_id"],
        }
    )


def last_shift_sentence(handed: HandoverRecord) -> str:
    given = f" by {handed.given_by}" if handed.given_by else ""
    accepted = f"accepted by {handed.accepted_by}" if handed.accepted_by else "not yet accepted"
    return f"The last handover was given at {format_time(handed.at)}{given}, and is {accepted}."


def as_files(handover: Handover) -> ReportFiles:
    return ReportFiles(to_html(handover), to_csv(handover.rows[CSV_COLUMNS]))


def as_json(handover: Handover) -> bytes:
    """Return the handover with its alarms and the period's burns, for another system to read."""
    return to_json(
        {
            "since": handover.period.since,
            "until": handover.period.until,
            "simulated": handover.simulated,
            "open_events": handover.open_events,
            "counts": {kind.value: count for kind, count in handover.counts.items()},
            "alarms": [{"kind": alarm.kind.name.lower(), "text": alarm.words} for alarm in handover.alarms],
            "warnings": handover.warnings,
            "events": handover.rows[CSV_COLUMNS].to_dict("records"),
            "burns": handover.burns.burns.to_dict("records"),
            "burn_totals": handover.burns.totals.to_dict("records"),
        }
    )


def format_burns(record: BurnRecord) -> BurnRecord:
    """Return a record of burns as two tables of text, under the report's headings."""

    def names(rows: pd.DataFrame) -> list[str]:
        pairs = rows[["satellite_name", "satellite"]].to_numpy()
        return [f"{name} ({number})" if name not in ("", number) else number for name, number in pairs]

    def pcs(rows: pd.DataFrame) -> dict[str, list[str]]:
        def written(column: str) -> list[str]:
            return ["" if pd.isna(pc) else format_pc(max(pc, 10.0**RISK_FLOOR)) for pc in rows[column]]

        return {"Pc before": written("pc_before"), "Pc after": written("pc_after")}

    burns, totals = record
    of_burns = {
        "Satellite": names(burns),
        "Time (UTC)": burns["burn_at"].dt.strftime("%Y-%m-%d %H:%M").fillna(""),
        "Size": ["" if pd.isna(size) else format_burn(size) for size in burns["dv_m_s"]],
        "Stage": burns["stage"],
        "Events": list(map(", ".join, burns["events"])),
    }
    of_totals = {
        "Total for": names(totals),
        "Burns": totals["burns"],
        "Size": ["" if pd.isna(size) else format_speed(size) for size in totals["dv_m_s"]],
    }
    return BurnRecord(pd.DataFrame(of_burns | pcs(burns)), pd.DataFrame(of_totals | pcs(totals)))


def to_html(handover: Handover) -> bytes:
    """Return the handover as HTML. If the open decisions overflow the first page, all the reds stay on it."""
    action, red = format_rows(handover, handover.undecided()), handover.undecided()["counts_as_red"]
    first_page = red | ((~red).cumsum() <= ROWS_ON_ONE_PAGE - red.sum())
    tables = {
        "action": action[first_page],
        "overflow": action[~first_page],
        "decided": format_rows(handover, handover.decided()),
        "appendix": format_rows(handover, handover.section(Section.APPENDIX)),
    }
    tables["burns"], tables["burn_totals"] = format_burns(handover.burns)
    records = {name: rows.to_dict("records") for name, rows in tables.items()}
    last_shift = handover.period.opened_by and last_shift_sentence(handover.period.opened_by)
    return render(
        "handover", handover=handover, last_shift=last_shift, chances=chance_sentence(handover.models), **records
    )


def _chances(rows: pd.DataFrame, models: Models) -> pd.Series:
    """Return the chances as text. If two models are in use, each also says what it is the chance of."""
    text = rows["probability"].map(format_chance).astype("str")
    if len(models) == 1:
        return text
    return text.mask(rows["probability"].notna(), text + " " + models.describe_briefly(rows))
