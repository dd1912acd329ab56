"""Commands that make and show evidence: train, evaluate, audit, policy."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from beacon_core.cli import options
from beacon_core.cli.console import progress_bars, say, show, warn, write_table
from beacon_core.errors import BeaconError
from beacon_core.formatting import format_count


def train(
    output: Annotated[Path, Option(metavar="DIR", help="The bundle's folder. An earlier bundle there is replaced.")],
    paths: options.Paths = None,
    outcomes: options.Outcomes = None,
    threshold: Annotated[float, Option(help="An event is high-risk if its final log10 Pc reaches this.")] = -6,
    base_rate: options.BaseRate = None,
    keep_stale: Annotated[
        bool, Option("--keep-stale", help="Keep events whose messages stop early. This leaks.")
    ] = False,
    splits: Annotated[int, Option(min=0, max=200, help="Repeated splits for the evidence; 0 fits only.")] = 20,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run the study on this Dask scheduler.")] = None,
    description: Annotated[str, Option(help="A sentence about the data, for the model card.")] = "",
    workspace: options.UseWorkspace = False,
    column: options.Columns = None,
    public: Annotated[
        bool, Option("--public", help="Learn from the public summaries, where there are full messages beside them.")
    ] = False,
    also: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A further source to learn from, at its own base rate. Repeat it for more."),
    ] = None,
    names: Annotated[
        str | None, Option(metavar="NAME,NAME", help="What the evidence calls each source. By default, its file.")
    ] = None,
) -> None:
    """Train a model, and write it with its evidence as a bundle."""
    from beacon_core.cli.evidence_text import bundle_text
    from beacon_core.evaluation.splits import dask_cluster
    from beacon_core.model.bundle import read_bundle
    from beacon_core.model.target import PredictionTarget
    from beacon_core.service import training

    context, data = options.read(paths, column, workspace=workspace, outcomes=outcomes)
    others = [options.read([path], column) for path in also or ()]
    source_names = []
    if names:
        source_names = [name.strip() for name in names.split(",")]
    elif also:
        source_names = [paths[0].name if paths else "The workspace", *(path.name for path in also)]
    training_options = training.TrainingOptions(
        names=tuple(source_names),
        base_rate=base_rate,
        keep_stale=keep_stale,
        splits=splits,
        seed=seed,
        description=description,
    )
    target = PredictionTarget.STILL_RED if public else None
    labelled = training.training_events(context, data, threshold, target)
    further = [preview.labelled(other, labelled.target, threshold) for preview, other in others]
    files = [name for _, each in [(context, data), *others] for name in each.loaded.files_read()]
    with dask_cluster(scheduler), progress_bars() as progress:
        training.train(labelled, files, output, training_options, also=further, jobs=jobs or -1, progress=progress)
    say(bundle_text(read_bundle(output), brief=True))


def evaluate(
    paths: options.Paths = None,
    outcomes: options.Outcomes = None,
    model: options.ModelName = None,
    base_rate: options.BaseRate = None,
    output: Annotated[
        Path | None, Option(help="Also write horizon, method, metric, mean, sd, positives and source to this file.")
    ] = None,
    workspace: options.UseWorkspace = False,
    column: options.Columns = None,
) -> None:
    """Print a model's stored evidence, or backtest it on finished events."""
    from beacon_core.cli.evidence_text import bundle_text, evidence_text
    from beacon_core.evaluation.evidence import read_all_evidence, table_of_tests
    from beacon_core.evaluation.study import run_backtest
    from beacon_core.model.bundle import REAL_MODEL, find_bundle, read_bundle
    from beacon_core.service.models import open_models, require_usable, with_base_rate
    from beacon_core.triage.forecast import model_warnings

    if paths or workspace or outcomes:
        context, data = options.read(paths, column, workspace=workspace, outcomes=outcomes)
        models = require_usable(open_models(model, data, context.settings))
        settings = with_base_rate(base_rate, context.settings, models, named=model is not None)
        tested, *others = models
        labelled = context.labelled(data, tested.target, tested.card.threshold)
        warn([f"For the {other.target.data} here, add --model {other.name}." for other in others])
        rate = settings.base_rate_for(tested)
        backtest = run_backtest(tested, labelled, base_rate=rate, limits=settings.limits)
        tests = [backtest]
        warn(model_warnings(tested.card, backtest.simulated))
        unresolved = int((~labelled.labels["resolved"]).sum())
        text = f"Backtest of {tested.version}; {format_count(unresolved, 'unresolved event')} left out.\n"
        whose = "as given" if base_rate else "saved in the workspace"
        if rate == tested.card.base_rate:
            whose = "the model's own"
        text += f"It assumes a base rate of {rate:.2%}, {whose}.\n{evidence_text(backtest)}"
    else:
        bundle = read_bundle(find_bundle(model or REAL_MODEL))
        tests, text = read_all_evidence(bundle), bundle_text(bundle)
    show(text)
    if output is not None:
        if not tests:
            raise BeaconError("This bundle has no evidence to write. Train it again with --splits 20.")
        write_table(table_of_tests(tests), output)


def audit(
    table: Annotated[Path, Argument(help="A CSV, Parquet or xlsx table.")],
    label: Annotated[str, Option(metavar="COLUMN", help="The class to predict.")],
    group: Annotated[str, Option(metavar="COLUMN", help="Rows that share this are not independent.")],
    output: options.Output = None,
    repeats: Annotated[int, Option(min=2, max=50, help="Seeds for each split.")] = 5,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Compare a split by row with a split by group, on any table."""
    from beacon_core.cli.evidence_text import audit_text
    from beacon_core.leakage.audit import run_audit
    from beacon_core.readers.tables.formats import read_any_table

    rows = read_any_table(table)
    with progress_bars() as progress:
        result = run_audit(
            rows, label=label, group=group, repeats=repeats, seed=seed, jobs=jobs or -1, progress=progress
        )
    say(audit_text(result))
    write_table(result.comparison(), output)


def policy(
    paths: options.Paths = None,
    threshold: Annotated[
        str | None, Option(metavar="P,P", help="Pcs from which to burn. By default ten, from 1e-6 to 1e-3.")
    ] = None,
    commit_hours: Annotated[
        str | None, Option(metavar="H,H", help="Hours before TCA at which to commit. By default six, from 6 to 72.")
    ] = None,
    radius: options.Radius = None,
    output: options.Output = None,
    workspace: options.UseWorkspace = False,
    column: options.Columns = None,
) -> None:
    """Replay finished events under each policy, and write its burns and the risk that it leaves."""
    from beacon_core.policy import replay as policies
    from beacon_core.service.past_events import PastEvents, present_policy, replay_past, with_present, without_simulated
    from beacon_core.triage.columns import MESSAGE_COLUMNS

    given_thresholds = options.number_list(threshold, "--threshold")
    given_hours = options.number_list(commit_hours, "--commit-hours")
    policies.check_policies(given_thresholds or (), given_hours or ())
    context, data = options.read(paths, column, workspace=workspace, radius_m=radius, columns=MESSAGE_COLUMNS)
    present = present_policy(context.settings)
    thresholds = given_thresholds or with_present(policies.THRESHOLDS, present.threshold)
    hours = given_hours or with_present(policies.COMMIT_HOURS, present.commit_hours)
    past = PastEvents(without_simulated(data, data.simulated), context.now(), context.manoeuvred())
    replay = replay_past(past, context.settings.bands, tuple(hours))
    if replay.events.empty:
        raise BeaconError("No event is over yet, so there is nothing to replay.")
    every, real = (each.messages["event_id"].nunique() for each in (data, past.data))
    left_out = {"simulated": every - real, "still ahead, or first seen after TCA": real - len(replay.events)}
    for why, count in left_out.items():
        if count:
            say(f"Left out: {format_count(count, 'event')}, {why}.")
    if data.simulated:
        say("This is simulated traffic.")
    is_in_grid = present.threshold in thresholds and present.commit_hours in hours
    figures = replay.figures(present if is_in_grid else policies.Policy(thresholds[0], hours[0]))
    say(policies.policy_sentence(figures))
    warn(policies.policy_cautions(replay, figures))
    write_table(replay.table(list(dict.fromkeys(thresholds))), output)
