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
    from beacon_core.manoeuvres.trade_space import burn_grid, governing_message

    times, sizes = options.number_list(hours, "--hours"), options.number_list(dv, "--dv")
    context, data = options.read(paths, column, workspace=workspace, radius_m=radius)
    stored = context.store.find_event(event) if event else None
    message = governing_message(data.messages, stored.event_id if stored else event, context.settings)
    grid = burn_grid(message, context.settings, context.now(), times, sizes)
    say(f"Burns of {message['t_id'].iloc[0]}, in event {message['event_id'].iloc[0]}. The Pc is BEACON's own.")
    say("This sizes a burn. The provider must screen it before it is flown.")
    if grid.empty:
        warn(["The satellite's lead time leaves no time for a burn. To see one all the same, give --hours."])
    write_table(grid, output)


def brief(
    event: EventName,
    output: Annotated[Path, Option(help="A .html page, or a .json request for flight dynamics.")],
    paths: options.Paths = None,
    workspace: options.UseWorkspace = False,
    as_of: options.AsOf = None,
    model: options.ModelName = None,
    radius: options.Radius = None,
    column: options.Columns = None,
) -> None:
    """Write one event on one page, with its burn. Without PATH, it is the workspace's."""
    from beacon_core.manoeuvres.brief import make_brief
    from beacon_core.manoeuvres.trade_space import TradeSpace
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.reports.brief import to_html_page, to_json_request
    from beacon_core.reports.files import write_file
    from beacon_core.service.event import assess, find_event

    writers = {".html": to_html_page, ".htm": to_html_page, ".json": to_json_request}
    if output.suffix.lower() not in writers:
        raise BeaconError(f"{output}: a brief is written as .html or .json.")
    import_lightgbm_alone()
    workspace = workspace or not paths
    if workspace and not paths and not column and radius is None:
        queue = _workspace_queue(options.open_team(as_of), event, model)
    else:
        context, data = options.read(paths, column, workspace=workspace, as_of=as_of, radius_m=radius)
        queue = options.queue_with_model(context, data.with_3d_checks(), model, use_clock=workspace or data.has_dates)
    result = make_brief(TradeSpace(assess(queue, find_event(queue, event).iloc[0])))
    write_file(output, writers[output.suffix.lower()](result))
    say(result.assessment.situation.sentence())
    if result.request is None:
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
) -> None:
    """Record a decision in the workspace, on the event as it stands."""
    from beacon_core.manoeuvres.plan import STEPS, Plan
    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.readers.values import to_time
    from beacon_core.service import decisions
    from beacon_core.service.event import find_event
    from beacon_core.triage.decisions import CHOICES, Stage, Status

    status = _one_of(CHOICES, decision.lower().replace("maneuvered", Status.MANOEUVRED), "A decision")
    has_plan = (stage, burn_at, dv) != (None, None, None)
    if (has_plan and status is not Status.MANOEUVRED) or (burn_at is None) != (dv is None):
        raise BeaconError("--stage, --burn-at and --dv go with manoeuvred, and the last two go together.")
    import_lightgbm_alone()
    queue = _workspace_queue(replace(options.open_team(), user=name), event)
    row = find_event(queue, event)
    seen, shown = decisions.on_screen(queue, row), row.iloc[0]
    if has_plan:
        step = _one_of((*STEPS, Stage.DROPPED), (stage or Stage.PLANNED).lower(), "A stage")
        plan = Plan(step, "t", to_time(burn_at), dv) if burn_at else replace(shown["plan"] or Plan(step), stage=step)
        is_new = decisions.record_plan(queue, seen, plan, note)
    else:
        is_new = decisions.decide(queue, seen, status, note)
    now = find_event(replace(queue), event).iloc[0]  # a new queue reads the decisions again
    about = f"Event {now['event_id']} is {now['band']}, at {format_pc(now['pc'])}, and its status is {now['status']}"
    plan_on_record = f" {now['plan']}." if now["plan"] else ""
    say(f"{'Recorded' if is_new else 'Already recorded'}. {about}.{plan_on_record}")
    if status is Status.ESCALATE:
        _send_escalations(queue)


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
