"""A brief as one printable page, and as the JSON request for flight dynamics."""

from itertools import cycle
from textwrap import shorten

import numpy as np
import pandas as pd

from beacon_core.charts import style
from beacon_core.events.geometry import plane_of
from beacon_core.events.series import own_series
from beacon_core.formatting import format_burn, format_limit, format_pc, format_time
from beacon_core.manoeuvres.brief import Brief
from beacon_core.manoeuvres.plan import Burn
from beacon_core.manoeuvres.verdict import name_events
from beacon_core.reports.files import render, to_json
from beacon_core.schema import numbers, risk_from_pc, texts, times
from beacon_core.triage.assessment import Assessment, contacts_of, newest_text, object_table
from beacon_core.triage.decisions import PlanEffect, Status
from beacon_core.triage.event_detail import forecast_sentence
from beacon_core.triage.queue import event_labels
from beacon_core.triage.settings import Band

MUST_BE_SCREENED = (
    "The provider must screen a burn before it is flown, since it can make events that BEACON cannot see."
)
# These keep it to one page. The JSON has everything.
_MESSAGES_IN_FULL, _EVENTS_SHOWN, _MAX_NOTE_CHARACTERS, _MAX_ID_CHARACTERS = 4, 4, 250, 500
_FIGURES = {
    "Miss": ("miss_distance", "m"),
    "Radial miss": ("relative_position_r", "m"),
    "Relative speed": ("relative_speed", "m/s"),
}
_EVENT_FIELDS = [
    "event_id",
    "objects",
    "tca",
    "band",
    "pc",
    "pc_after",
    "miss_distance",
    "miss_after",
    "radial_miss_after",
]
_OBJECT_ROWS = ["Type", "Operator", "Can manoeuvre", "Orbit used", "Position sigmas", "Radius"]
# The chart's edges in the template's drawing, and the lowest Pc that it shows.
_LEFT, _RIGHT, _TOP, _BOTTOM, _LOWEST_RISK = 44, 325, 16, 140, -10.0
# Half the width and height of the drawing of the encounter plane, whose origin is in its middle.
_PLANE_HALF_SIZE = np.array([100, 62])


def to_json_request(brief: Brief) -> bytes:
    """Return the brief as JSON, for a flight dynamics system. Lengths are in m, speeds in m/s, and times in UTC."""
    assessment, event, on_record = brief.assessment, brief.assessment.event, brief.burn_on_record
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
            "summary": brief.summary(),
            "forecast": None if assessment.why_no_forecast else forecast,
            "burn": _request(brief),
            "why_no_burn": brief.why_no_burn or None,
            "plan": on_record and _burn_on_record(on_record),
            "warnings": _warnings(brief),
            "message_id": newest_text(assessment.detail.governing, "message_id"),
            "messages": messages.to_dict("records"),
            "draft_note": brief.draft_note(),
            "decide_by": brief.decide_by,
            "radial_miss": numbers(assessment.detail.governing, "relative_position_r")[0],
            "pc_with_plan": event["pc_with_plan"],
            "verdict": brief.trade_space.verdict and str(brief.trade_space.verdict),
            "burns": list(map(_burn_on_record, brief.trade_space.plan)),
            "events": _events(brief)[_EVENT_FIELDS].to_dict("records"),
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
        sentence=brief.summary(),
        figures=_figures(brief),
        forecast=_forecast(assessment),
        warnings=_warnings(brief),
        plan=_plan_lines(brief),
        events=_event_table(brief),
        plane=_plane(assessment.detail.governing),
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


def _burn_on_record(burn: Burn) -> dict[str, object]:
    return {
        "stage": burn.stage,
        "mover": burn.satellite,
        "epoch": burn.at,
        "dv_rtn_m_s": burn.dv_m_s and [0.0, burn.dv_m_s, 0.0],
        "ephemerides": [each.name for each in burn.ephemerides],
        "events": sorted(burn.events),
    }


def _request(brief: Brief) -> dict[str, object] | None:
    if brief.request is None:
        return None
    event = _events(brief).set_index("event_id").loc[brief.assessment.event["event_id"]]
    before, after = brief.outcome.total_pc()
    return {
        "satellite": brief.assessment.event["t_id"],
        "epoch": brief.request.at,
        "frame": "RTN",
        "dv_rtn_m_s": [0.0, brief.request.dv_m_s, 0.0],
        "on_record": not brief.is_proposal,
        **event[["miss_after", "pc_after"]].to_dict(),
        "total_pc_before": before,
        "total_pc_after": after,
    }


def _events(brief: Brief) -> pd.DataFrame:
    """Return the satellite's events, the worst first. What comes after the burns is empty where it is not known."""
    events = brief.outcome.events
    after = events[["pc_with_plan", "miss_with_plan", "radial_miss_with_plan"]].mask(
        events["plan_effect"] == PlanEffect.UNKNOWN
    )
    events = events.join(after.set_axis(["pc_after", "miss_after", "radial_miss_after"], axis=1))
    worst = events[["pc", "pc_with_plan"]].max(axis=1)
    return events.assign(objects=event_labels(events), worst=worst).sort_values("worst", ascending=False)


def _event_table(brief: Brief) -> pd.DataFrame:
    """Return the satellite's worst events before and after the burns, as text. Without a burn it has no rows."""
    events = _events(brief)[: _EVENTS_SHOWN if brief.outcome.plan else 0]
    return pd.DataFrame(
        {
            "Event": events["objects"],
            "TCA": events["tca"].dt.strftime("%m-%d %H:%M").fillna(""),
            "Pc": events["pc"].map(format_pc),
            "Pc after": events["pc_after"].map(format_pc),
            "Miss": _in_metres(events["miss_distance"]),
            "Miss after": _in_metres(events["miss_after"]),
            "Radial after": _in_metres(events["radial_miss_after"]),
        }
    )


def _in_metres(lengths: pd.Series) -> pd.Series:
    return lengths.map("{:,.0f} m".format, na_action="ignore").astype("str").fillna("")


def _messages(assessment: Assessment) -> pd.DataFrame:
    """Return the event's messages, newest first."""
    messages = assessment.detail.messages
    table = {"message_id": texts(messages, "message_id"), "created": times(messages, "created")}
    table |= {name: numbers(messages, name) for name in ("time_to_tca", "pc", "miss_distance")}
    table["series"] = own_series(messages)
    return pd.DataFrame(table).sort_values(["created", "time_to_tca"], ascending=[False, True])


def _figures(brief: Brief) -> dict[str, str]:
    event, message = brief.assessment.event, brief.assessment.detail.governing
    figures = {"Pc": f"{format_pc(event['pc'])}, {event['band']}"}
    if pd.notna(event["tca"]):
        figures |= {"TCA": f"{event['tca']:%Y-%m-%d %H:%M:%S} UTC", "Decide by": format_time(brief.decide_by)}
    for label, (name, unit) in _FIGURES.items():
        if np.isfinite(value := numbers(message, name)[0]):
            figures[label] = f"{value:,.{0 if abs(value) >= 10 else 2}f} {unit}"
    return figures


def _forecast(assessment: Assessment) -> str:
    if assessment.why_no_forecast or assessment.detail.endings.empty:
        return f"The model gives no chance ({assessment.why_no_forecast or 'none applies'})."
    model, rate = assessment.model, assessment.event["base_rate"]
    sentence = forecast_sentence(assessment.detail.endings, model.target, assessment.settings.red_risk)
    return f"{sentence} That is without a burn, by model {model.name}, at a base rate of {rate:.2%}."


def _warnings(brief: Brief) -> list[str]:
    event, outcome, found = brief.assessment.event, brief.outcome, []
    if event["status"] == Status.REOPENED:
        found.append(f"Reopened: {event['reason']}.")
    if brief.relation_to_plan():
        found.append(f"This burn is proposed {brief.relation_to_plan()}.")
    found += [
        f"{burn}. It cannot be applied to any event." for burn in outcome.plan if burn.is_ahead and not burn.is_sized
    ]
    if outcome.verdict and len(reds := outcome.reds[outcome.reds["plan_effect"] != PlanEffect.UNKNOWN]):
        found.append(
            f"With {'this burn' if brief.is_proposal else 'the plan'}, the satellite has a red: {name_events(reds)}."
        )
    if event["band"] == Band.RED and brief.request is None and not outcome.verdict and not event["past"]:
        found.append(f"It is red, and this asks for no burn: {brief.why_no_burn}.")
    if outcome.verdict and brief.event_after["plan_effect"] == PlanEffect.UNKNOWN:
        found.append(f"The effect on this event cannot be worked out: {brief.event_after['why_not_applied']}.")
    return found


def _plan_lines(brief: Brief) -> list[str]:
    event, request, space = brief.assessment.event, brief.request, brief.trade_space
    lines = [
        " ".join([*(f"{burn}." for burn in space.plan), str(space.verdict or "")])
        if space.plan
        else "No burn is on record."
    ]
    if event["decided_by"]:
        note = f" Note: {shorten(event['note'], _MAX_NOTE_CHARACTERS, placeholder=' ...')}" if event["note"] else ""
        lines.append(f"Status: {event['status']}. Last decided by {event['decided_by']}.{note}")
    if request is None:
        lines.append(f"No burn is asked for: {brief.why_no_burn}.")
    else:
        lines.append(
            f"{'Proposed' if brief.is_proposal else 'Request'}: {brief.object_name('t')} burns "
            f"{format_burn(request.dv_m_s)} at {format_time(request.at)}. In RTN that is (0, {request.dv_m_s:g}, 0) "
            f"m/s. {MUST_BE_SCREENED}"
        )
    if not brief.outcome.plan:
        return lines
    shown = f" The table has the {_EVENTS_SHOWN} worst." if len(brief.outcome.events) > _EVENTS_SHOWN else ""
    return [*lines, brief.outcome.describe_total() + shown]


def _plane(message: pd.DataFrame) -> dict[str, object] | None:
    """Return the template's drawing of the encounter plane: the 1 and 3 sigma ellipses, and the miss between them.

    The primary is at the origin. The two axes have their own scales, since an ellipse can be hundreds of times as long
    as it is wide. It is None if the message has no plane.
    """
    plane = plane_of(message)
    if not np.isfinite(plane).all():
        return None
    ellipses = {sigmas: np.column_stack(plane.ellipse(0, sigmas)) for sigmas in (1, 3)}
    reach_m = np.abs(ellipses[3]).max(axis=0)
    scale = 0.95 * _PLANE_HALF_SIZE / reach_m * [1, -1]
    return {
        "ellipses": {sigmas: (points[::4] * scale).round(1).tolist() for sigmas, points in ellipses.items()},
        "miss": (np.array([plane.miss_x[0], plane.miss_y[0]]) * scale).round(1).tolist(),
        "reach": [f"{each / 0.95:,.0f} m" for each in reach_m],
    }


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
