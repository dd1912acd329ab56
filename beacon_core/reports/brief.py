"""A brief as one printable page, and as the JSON request for flight dynamics."""

from itertools import cycle
from textwrap import shorten

import numpy as np
import pandas as pd

from beacon_core.charts import style
from beacon_core.events.series import own_series
from beacon_core.formatting import format_burn, format_limit, format_pc, format_time
from beacon_core.manoeuvres.brief import Brief, BurnRequest
from beacon_core.manoeuvres.plan import Plan
from beacon_core.reports.files import render, to_json
from beacon_core.schema import numbers, risk_from_pc, texts, times
from beacon_core.triage.assessment import Assessment, contacts_of, newest_text, object_table
from beacon_core.triage.decisions import Status
from beacon_core.triage.event_detail import forecast_sentence
from beacon_core.triage.settings import Band

MUST_BE_SCREENED = (
    "The provider must screen a burn before it is flown, since it can make events that BEACON cannot see."
)
# These keep it to one page. The JSON has everything.
_MESSAGES_IN_FULL, _MAX_NOTE_CHARACTERS, _MAX_ID_CHARACTERS = 5, 250, 700
_OBJECT_ROWS = ["Type", "Operator", "Can manoeuvre", "Orbit used", "Position sigmas", "Radius"]
# The chart's edges in the template's drawing, and the lowest Pc that it shows.
_LEFT, _RIGHT, _TOP, _BOTTOM, _LOWEST_RISK = 44, 325, 16, 140, -10.0


def to_json_request(brief: Brief) -> bytes:
    """Return the brief as JSON, for a flight dynamics system. Lengths are in m, speeds in m/s, and times in UTC."""
    assessment, event, plan = brief.assessment, brief.assessment.event, brief.assessment.plan
    messages = _messages(assessment)
    forecast = event[["probability", "uncertainty", "probability_red", "threshold", "model"]].to_dict()
    return to_json(
        {
            "event_id": event["event_id"],
            "simulated": event["simulated"],
            "as_of": assessment.now,
            **{role: _object(assessment, side) for role, side in (("primary", "t"), ("secondary", "c"))},
            **event[["tca", "deadline", "pc", "band", "flags", "status", "reason", "decided_by", "note"]].to_dict(),
            "miss_distance": numbers(assessment.detail.governing, "miss_distance")[0],
            "summary": assessment.situation.sentence(),
            "forecast": None if assessment.why_no_forecast else forecast,
            "burn": brief.request and _burn(brief.request, assessment),
            "why_no_burn": brief.why_no_burn or None,
            "plan": plan and _plan(plan, event),
            "warnings": _warnings(brief),
            "message_id": newest_text(assessment.detail.governing, "message_id"),
            "messages": messages.to_dict("records"),
            "draft_note": brief.draft_note(),
        }
    )


def to_html_page(brief: Brief) -> bytes:
    """Return the brief as one printable page of HTML."""
    assessment, event, messages = brief.assessment, brief.assessment.event, _messages(brief.assessment)
    shown = pd.DataFrame(
        {
            "Written": messages["created"].dt.strftime("%Y-%m-%d %H:%M"),
            "To TCA": messages["time_to_tca"].map("{:.2f} d".format),
            "Pc": messages["pc"].map(format_pc),
            "Miss": messages["miss_distance"].map("{:,.0f} m".format, na_action="ignore"),
            "Series": messages["series"].replace("", None),
            "Message id": messages["message_id"].replace("", None),
        }
    )
    objects = object_table(assessment.detail.messages, assessment.detail.governing)
    earlier_ids = "; ".join(shown["Message id"][_MESSAGES_IN_FULL:].dropna())
    return render(
        "brief",
        brief=brief,
        event=event,
        as_of="" if pd.isna(assessment.now) else f", as of {format_time(assessment.now)}",
        sentence=assessment.situation.sentence(),
        figures=_figures(assessment),
        forecast=_forecast(assessment),
        warnings=_warnings(brief),
        plan=_plan_lines(brief),
        objects=objects[objects.index.isin(_OBJECT_ROWS)],
        contacts=contacts_of(assessment.detail.messages, "c"),
        chart=_chart(assessment),
        newest=shown[:_MESSAGES_IN_FULL].dropna(axis=1, how="all").astype("str").fillna(""),
        earlier=shorten(earlier_ids, _MAX_ID_CHARACTERS, placeholder=" and more, in the JSON"),
    )


def _object(assessment: Assessment, side: str) -> dict[str, str]:
    messages = assessment.detail.messages
    facts = {name: newest_text(messages, f"{side}_{name}") for name in ("id", "name", "object_type", "operator")}
    return facts | {"contact": contacts_of(messages, side)}


def _plan(plan: Plan, event: pd.Series) -> dict[str, object]:
    dv_rtn = plan.dv_m_s and [0.0, plan.dv_m_s, 0.0]
    return {"stage": plan.stage, "mover": event[f"{plan.side}_id"], "epoch": plan.burn_at, "dv_rtn_m_s": dv_rtn}


def _burn(request: BurnRequest, assessment: Assessment) -> dict[str, object]:
    effect = request.effect
    return {
        "satellite": assessment.event["t_id"],
        "epoch": request.epoch,
        "frame": "RTN",
        "dv_rtn_m_s": [0.0, request.dv_m_s, 0.0],
        "on_record": request.is_on_record,
        "miss_after": effect and effect.miss_m,
        "pc_after": effect and effect.pc,
        "total_pc_before": effect and effect.total_before,
        "total_pc_after": effect and effect.total_after,
    }


def _messages(assessment: Assessment) -> pd.DataFrame:
    """Return the event's messages, newest first."""
    messages = assessment.detail.messages
    table = {"message_id": texts(messages, "message_id"), "created": times(messages, "created")}
    table |= {name: numbers(messages, name) for name in ("time_to_tca", "pc", "miss_distance")}
    table["series"] = own_series(messages)
    return pd.DataFrame(table).sort_values(["created", "time_to_tca"], ascending=[False, True])


def _figures(assessment: Assessment) -> dict[str, str]:
    event, message = assessment.event, assessment.detail.governing
    figures = {"Pc": f"{format_pc(event['pc'])}, {event['band']}"}
    if pd.notna(event["tca"]):
        figures |= {"TCA": f"{event['tca']:%Y-%m-%d %H:%M:%S} UTC", "Deadline": format_time(event["deadline"])}
    for label, name, unit in (("Miss", "miss_distance", "m"), ("Relative speed", "relative_speed", "m/s")):
        if np.isfinite(value := numbers(message, name)[0]):
            figures[label] = f"{value:,.{0 if value >= 10 else 2}f} {unit}"
    return figures


def _forecast(assessment: Assessment) -> str:
    if assessment.why_no_forecast or assessment.detail.endings.empty:
        return f"The model gives no chance ({assessment.why_no_forecast or 'none applies'})."
    model, rate = assessment.model, assessment.event["base_rate"]
    sentence = forecast_sentence(assessment.detail.endings, model.target, assessment.settings.red_risk)
    return f"{sentence} That is without a burn, by model {model.name}, at a base rate of {rate:.2%}."


def _warnings(brief: Brief) -> list[str]:
    event, effect = brief.assessment.event, brief.request and brief.request.effect
    found = list(brief.other_plans)
    if event["status"] == Status.REOPENED:
        found.append(f"Reopened: {event['reason']}.")
    if brief.request and not brief.request.is_on_record and event["plan"]:
        found.append(f"This burn is proposed {brief.relation_to_plan()}.")
    if brief.assessment.situation.burn_fails:
        found.append("It is red on the operator's own ephemeris, which may already hold the burn on record.")
    if effect and effect.leaves_a_red:
        found.append("This burn leaves the satellite with a red event.")
    if event["band"] == Band.RED and brief.request is None and event["plan"] is None and not event["past"]:
        found.append(f"It is red, and this asks for no burn: {brief.why_no_burn}.")
    return found


def _plan_lines(brief: Brief) -> list[str]:
    event, request = brief.assessment.event, brief.request
    lines = ["No burn is on record." if event["plan"] is None else f"{event['plan']}."]
    if event["decided_by"]:
        note = f" Note: {shorten(event['note'], _MAX_NOTE_CHARACTERS, placeholder=' ...')}" if event["note"] else ""
        lines.append(f"Status: {event['status']}. Last decided by {event['decided_by']}.{note}")
    if request is None:
        return [*lines, f"No burn is asked for: {brief.why_no_burn}."]
    lines.append(
        f"{'Request' if request.is_on_record else 'Proposed'}: {brief.object_name('t')} burns "
        f"{format_burn(request.dv_m_s)} at {format_time(request.epoch)}. In RTN that is (0, {request.dv_m_s:g}, 0) "
        f"m/s. {MUST_BE_SCREENED}"
    )
    if request.effect is not None:
        lines.append(" ".join([request.effect.own_sentence(), *request.effect.others_sentences()]))
    return lines


def _chart(assessment: Assessment) -> dict[str, object]:
    """Return the coordinates of the lines and ticks in the template's SVG chart of Pc against days to TCA."""
    messages, settings = assessment.detail.flown().dropna(subset="pc"), assessment.settings
    risk = risk_from_pc(messages["pc"].to_numpy()).clip(min(_LOWEST_RISK, settings.yellow_risk))
    low = np.floor(risk.min(initial=settings.yellow_risk + 0.5))
    high = np.ceil(risk.max(initial=settings.red_risk + 0.5))
    days = np.ceil(messages["time_to_tca"].to_numpy().max(initial=max(assessment.situation.deadline_days, 1)))

    def across(day: float) -> float:
        return round(float(np.interp(day, [0, days], [_RIGHT, _LEFT])), 1)

    def down(height: float) -> float:
        return round(float(np.interp(height, [low, high], [_BOTTOM, _TOP])), 1)

    colours = cycle((style.BLUE, style.VERMILION, style.PURPLE, style.GREY))
    series = [
        {"name": name, "colour": next(colours), "points": [(across(d), down(r)) for d, r in rows.to_numpy()]}
        for name, rows in messages[["time_to_tca"]].assign(risk=risk).groupby(messages["series"])
    ]
    return {
        "series": series,
        "red": down(settings.red_risk),
        "deadline": across(assessment.situation.deadline_days),
        "pc_ticks": [(down(tick), format_limit(10**tick)) for tick in np.arange(low, high + 1, 1 + (high - low) // 9)],
        "day_ticks": [(across(day), f"{day:g}") for day in np.arange(0, days + 1, 1 + days // 10)],
    }
