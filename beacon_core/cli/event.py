"""Commands about one event: burn, brief, decide."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option

from beacon_core.cli import options
from beacon_core.cli.console import say, warn, write_table
from beacon_core.errors import BeaconError
from beacon_core.formatting import format_pc

if TYPE_CHECKING:
    from beacon_core.service.context import Context
    from beacon_core.service.queue import Queue

_Choice = TypeVar("_Choice", bound=str)
EventName = Annotated[str, Argument(metavar="EVENT", help="The event's id, as `beacon score` lists it.")]


def burn(
    paths: options.Paths = None,
    event: Annotated[str | None, Option(metavar="ID", help="Needed where there is more than one event.")] = None,
    hours: Annotated[str | None, Option(metavar="H,H", help="Burn times, in hours before TCA.")] = None,
    dv: Annotated[str | None, Option(metavar="M_S,M_S", help="Burn sizes in m/s. Forward is positive.")] = None,
    radius: options.Radius = None,
    output: options.Output = None,
    workspace: options.UseWorkspace = False,
    column: options.Columns = None,
) -> None:
    """Write the miss and Pc after along-track burns of the primary."""
    from beacon_core.service.manoeuvres import one_event, size_burns

    times, sizes = options.number_list(hours, "--hours"), options.number_list(dv, "--dv")
    context, data = options.read(paths, column, workspace=workspace, radius_m=radius)
    timelines = one_event(context, data.messages, event)
    grid, warnings = size_burns(context, timelines, times, sizes)
    satellite, event_id = timelines.events[["t_id", "event_id"]].iloc[0]
    say(f"Burns of {satellite}, in event {event_id}. The Pc is BEACON's own, in the event's worst series.")
    say("This sizes a burn. The provider must screen it before it is flown.")
    warn(warnings)
    write_table(grid, output)


def brief(
    event: EventName,
    output: Annotated[
        Path, Option(help="A .html page, a .json request for flight dynamics, or an .opm notification for Space-Track.")
    ],
    paths: options.Paths = None,
    workspace: options.UseWorkspace = False,
    as_of: options.AsOf = None,
    model: options.ModelName = None,
    radius: options.Radius = None,
    column: options.Columns = None,
    originator: Annotated[
        str | None, Option(metavar="NAME", help="For an .opm: your CDM account. By default, that in Settings.")
    ] = None,
) -> None:
    """Write one event on one page, with its satellite's plan. Without PATH, it is the workspace's."""
    from beacon_core.manoeuvres.brief import make_brief
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.reports.brief import to_html_page, to_json_request
    from beacon_core.reports.files import write_file
    from beacon_core.reports.opm import burns_to_notify, to_opm
    from beacon_core.service.event import assess, find_event
    from beacon_core.service.manoeuvres import open_trade_space

    kind = output.suffix.lower()
    if kind not in (".html", ".htm", ".json", ".opm"):
        raise BeaconError(f"{output}: a brief is written as .html, .json or .opm.")
    import_lightgbm_alone()
    workspace = workspace or not paths
    if workspace and not paths and not column and radius is None:
        queue = _workspace_queue(options.open_team(as_of), event, model)
    else:
        context, data = options.read(paths, column, workspace=workspace, as_of=as_of, radius_m=radius)
        queue = options.queue_with_model(context, data.with_3d_checks(), model, use_clock=workspace or data.has_dates)
    row = find_event(queue, event).iloc[0]
    result = make_brief(assess(queue, row), open_trade_space(queue, row))
    if kind == ".opm":
        if not (originator or queue.settings.originator).strip():
            raise BeaconError("A notification needs its originator. Give --originator NAME, or set it in Settings.")
        notified = burns_to_notify(result)[0]
        write_file(output, to_opm(notified, row, originator or queue.settings.originator, queue.context.clock.real()))
        say(f"{notified}.")
    else:
        write_file(output, to_json_request(result) if kind == ".json" else to_html_page(result))
    say(result.summary())
    if result.request is None and kind != ".opm":
        say(f"It asks for no burn: {result.why_no_burn}.")


def decide(
    event: EventName,
    decision: Annotated[str, Argument(metavar="DECISION", help="watch, escalate, dismiss or manoeuvred.")],
    name: Annotated[str, Option(help="Who decides.")],
    note: Annotated[str, Option(help="For the next shift.")] = "",
    stage: Annotated[
        str | None, Option(help="With manoeuvred: the burn is planned, screened, flown or dropped.")
    ] = None,
    burn_at: Annotated[str | None, Option(metavar="TIME", help="The burn's UTC time, unless it is on record.")] = None,
    dv: Annotated[float | None, Option(metavar="M_S", help="Its size along the track. Forward is positive.")] = None,
    ephemeris: Annotated[list[str] | None, Option(metavar="NAME", help="An ephemeris that includes the burn.")] = None,
) -> None:
    """Record a decision in the workspace, on the event as it stands."""
    from beacon_core.manoeuvres.plan import STEPS
    from beacon_core.manoeuvres.search import TrialBurn
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.readers.values import to_time
    from beacon_core.service import burns, decisions
    from beacon_core.service.event import find_event
    from beacon_core.service.manoeuvres import open_trade_space
    from beacon_core.triage.decisions import CHOICES, Stage, Status

    status = _one_of(CHOICES, decision.lower().replace("maneuvered", Status.MANOEUVRED), "A decision")
    has_burn = (stage, burn_at, dv) != (None, None, None) or bool(ephemeris)
    if (has_burn and status is not Status.MANOEUVRED) or (burn_at is None) != (dv is None):
        raise BeaconError("--stage, --ephemeris, --burn-at and --dv go with manoeuvred, and the last two go together.")
    step = None if stage is None else _one_of((*STEPS, Stage.DROPPED), stage.lower(), "A stage")
    trial = None if burn_at is None or dv is None else TrialBurn(to_time(burn_at), dv)
    import_lightgbm_alone()
    queue = _workspace_queue(replace(options.open_team(), user=name), event)
    row = find_event(queue, event)
    if has_burn:
        trade_space = open_trade_space(queue, row.iloc[0])
        changed = burns.changes_for_event(trade_space, row.iloc[0], step, trial, ephemeris or [])
        seen = decisions.on_screen(queue, trade_space.events)
        is_new = burns.record_burn(queue, trade_space, seen, changed, row["event_id"].tolist(), note)
    else:
        is_new = decisions.decide(queue, decisions.on_screen(queue, row), status, note)
    _say_outcome(replace(queue), event, "Recorded" if is_new else "Already recorded")
    if status is Status.ESCALATE:
        _send_escalations(queue)


def _say_outcome(queue: "Queue", event: str, what_was_done: str) -> None:
    """Say how the event now stands, and give the verdict on its satellite's plan. `queue` must be a new one."""
    from beacon_core.service.event import find_event
    from beacon_core.service.manoeuvres import open_trade_space

    row = find_event(queue, event).iloc[0]
    about = f"Event {row['event_id']} is {row['band']}, at {format_pc(row['pc'])}, and its status is {row['status']}"
    say(f"{what_was_done}. {about}{row['reason'] and ': '}{row['reason']}.")
    if row["plan_key"] and (trade_space := open_trade_space(queue, row)).verdict:
        say(" ".join([*(f"{burn}." for burn in trade_space.plan), str(trade_space.verdict)]))


def _one_of(choices: tuple[_Choice, ...], given: str, what: str) -> _Choice:
    for choice in choices:
        if choice == given.strip():
            return choice
    raise BeaconError(f"{what} is one of {', '.join(choices)}, not '{given}'.")


def _workspace_queue(context: "Context", event: str, model: str | None = None) -> "Queue":
    """Return the queue of the workspace's open events, which includes this event even if it is over."""
    options.require_messages(context)
    options.name_limits(context.settings)
    stored = context.store.find_event(event)
    source = context.source(min(stored.ends if stored and stored.ends else context.now(), context.now()))
    return options.queue_with_model(context, source, model)


def _send_escalations(queue: "Queue") -> None:
    from beacon_core.watch.alerts import escalations
    from beacon_core.watch.delivery import Notifier

    notifier = Notifier.from_environment(os.environ)
    for name, delivery in notifier.deliver(queue.context.store, escalations(queue)).items():
        if delivery.behind:
            warn([f"{name} did not take the alert. The watcher will try again."])
