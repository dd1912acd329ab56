"""The command that replays the review budget day by day."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from beacon_core.cli import options
from beacon_core.cli.console import say, warn, write_table
from beacon_core.errors import BeaconError

if TYPE_CHECKING:
    from beacon_core.model.bundle import Bundle, Model
    from beacon_core.policy.daily_scores import DailyScores
    from beacon_core.service.context import Context
    from beacon_core.service.sources import Dataset


def budget(
    paths: options.Paths = None,
    outcomes: options.Outcomes = None,
    workspace: options.UseWorkspace = False,
    model: options.ModelName = None,
    reviews: Annotated[
        str | None, Option(metavar="K,K", help="Budgets, in reviews a day. By default from 0 to 30 or more.")
    ] = None,
    events_a_day: Annotated[
        int | None, Option(metavar="N", help="Draw this many a day. By default 50, or dated events' own calendar.")
    ] = None,
    deadline_hours: Annotated[
        float | None, Option(metavar="H", help="An event is caught if reviewed this long before TCA. By default, 24.")
    ] = None,
    output: options.Output = None,
    column: options.Columns = None,
) -> None:
    """Replay a desk day by day, and write what each order and budget catches. Without data, it uses stored tests."""
    from beacon_core.evaluation.wording import on_data
    from beacon_core.policy import budget_wording as wording
    from beacon_core.policy.budget_replay import USUAL_EVENTS_A_DAY, check_replay
    from beacon_core.service import budget as service

    budgets = options.number_list(reviews, "--reviews") or []
    check_replay(budgets, events_a_day, deadline_hours)
    tested: Model | Bundle
    if paths or workspace or outcomes or column:
        context, data = options.read(paths, column, workspace=workspace, outcomes=outcomes)
        settings = context.settings
        tested, scores, name = _own_events(context, data, model, always_draw=events_a_day is not None)
    else:
        settings = options.settings_for_files()
        options.name_limits(settings)
        tested, scores, name = _stored_test(model, deadline_hours)
    if deadline_hours is None:
        settings, other_deadline = service.nearest_deadline(scores, settings)
        warn([other_deadline] if other_deadline else [])
    else:
        settings = replace(settings, deadline_hours=deadline_hours)

    replay = service.replay(scores, tested, settings, events_a_day or USUAL_EVENTS_A_DAY, tuple(map(int, budgets)))
    shown, positive = replay.usual_budget(settings), tested.card.target.positive
    say(on_data(name, wording.caught_sentence(replay, shown, positive)))
    say(wording.gain_sentences(replay, shown))
    say(f"Model {tested.name}. {wording.basis_sentence(replay, positive)}")
    warn(wording.cautions(replay, shown, positive))
    write_table(wording.written_table(replay, name), output)


def _own_events(
    context: "Context", data: "Dataset", model: str | None, *, always_draw: bool
) -> "tuple[Model, DailyScores, str]":
    """Return the model, the scores of the user's events, and a name for those."""
    from beacon_core.evaluation.wording import own_data_name
    from beacon_core.service.budget import own_scores
    from beacon_core.service.models import open_models, require_usable
    from beacon_core.service.past_events import PastEvents, without_simulated
    from beacon_core.triage.forecast import model_warnings

    tested, *others = require_usable(open_models(model, data, context.settings)).each
    warn([f"For the {other.target.data} here, add --model {other.name}." for other in others])
    warn(model_warnings(tested.card, data.simulated))
    past = PastEvents(without_simulated(data, data.simulated), context.now(), context.manoeuvred())
    return tested, own_scores(past, tested, context.settings, always_draw), own_data_name(data.simulated)


def _stored_test(model: str | None, deadline_hours: float | None) -> "tuple[Bundle, DailyScores, str]":
    """Return a model, the scores of its first source that can show the deadline, and a name for that source."""
    from beacon_core.evaluation.wording import data_name
    from beacon_core.model.bundle import REAL_MODEL
    from beacon_core.policy.budget_replay import why_too_late
    from beacon_core.service.budget import describe_missing_scores, stored_scores
    from beacon_core.service.models import open_bundle

    bundle = open_bundle(model or REAL_MODEL)
    reasons: list[str] = []
    for scores in stored_scores(bundle):
        if deadline_hours is None or not (reason := why_too_late(scores, deadline_hours)):
            warn(reasons)
            return bundle, scores, data_name(bundle, scores.source)
        reasons.append(reason)
    raise BeaconError(" ".join(reasons) or f"{describe_missing_scores(bundle)} Or give a PATH of finished events.")
