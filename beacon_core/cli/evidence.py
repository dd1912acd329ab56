"""Commands that make and show evidence: train, evaluate, audit."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from beacon_core.cli import options
from beacon_core.cli.console import progress_bars, say, show, warn, write_table
from beacon_core.errors import BeaconError
from beacon_core.words import counted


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
    from beacon_core.cli.terminal_text import bundle_text
    from beacon_core.desk import training
    from beacon_core.evaluation.splits import cluster
    from beacon_core.model.bundle import read_bundle
    from beacon_core.model.question import Question

    desk = options.desk_for(workspace)
    data = options.read(desk, paths, column, workspace=workspace, outcomes=outcomes)
    others = [options.read(desk, [path], column) for path in also or ()]
    by_path = [paths[0].name if paths else "The workspace", *(path.name for path in also)] if also else []
    recipe = training.Recipe(
        names=tuple(name.strip() for name in names.split(",")) if names else tuple(by_path),
        base_rate=base_rate,
        keep_stale=keep_stale,
        splits=splits,
        seed=seed,
        description=description,
    )
    question = Question.STILL_RED if public else None
    labelled = training.training_events(desk, data, threshold, question, with_decisions=workspace)
    further = [desk.labelled(other, labelled.question, threshold, with_decisions=False) for other in others]
    files = [name for each in (data, *others) for name in each.loaded.files_read()]
    with cluster(scheduler), progress_bars() as progress:
        training.train(labelled, files, output, recipe, also=further, jobs=jobs or -1, progress=progress)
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
    from beacon_core.cli.terminal_text import bundle_text, evidence_text
    from beacon_core.desk.models import open_models, require_usable, with_base_rate
    from beacon_core.evaluation.backtest import run_backtest
    from beacon_core.evaluation.evidence import read_all_evidence, table_of_tests
    from beacon_core.model.bundle import REAL_MODEL, find_bundle, read_bundle
    from beacon_core.triage.forecast import model_warnings
    from beacon_core.triage.settings import Settings

    if paths or workspace or outcomes:
        desk = options.desk_for(workspace)
        data = options.read(desk, paths, column, workspace=workspace, outcomes=outcomes)
        models = require_usable(open_models(model, data, desk.settings))
        settings = with_base_rate(
            base_rate, desk.settings if workspace else Settings(), models, named=model is not None
        )
        fixed, *others = models
        labelled = desk.labelled(data, fixed.question, fixed.card.threshold, with_decisions=workspace)
        warn([f"For the {other.question.data} here, add --model {other.name}." for other in others])
        backtest = run_backtest(fixed, labelled, base_rate=settings.base_rate_for(fixed.card), limits=settings.limits)
        tests = [backtest]
        warn(model_warnings(fixed.card, backtest.simulated))
        unresolved = int((~labelled.labels["resolved"]).sum())
        text = f"Backtest of {fixed.version}; {counted(unresolved, 'unresolved event')} left out.\n"
        rate = settings.base_rate_for(fixed.card)
        whose = "as given" if base_rate else "saved in the workspace"
        if rate == fixed.card.base_rate:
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
    from beacon_core.cli.terminal_text import audit_text
    from beacon_core.leakage.any_table import run_audit
    from beacon_core.readers.tables.cells import read_any_table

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
    from beacon_core.desk.policy import present_policy, replay_past, with_present
    from beacon_core.desk.record import Past, real_part
    from beacon_core.triage import policy_wording
    from beacon_core.triage.forecast import COLUMNS_READ, COLUMNS_SCORED
    from beacon_core.triage.policy import COMMIT_HOURS, THRESHOLDS, Policy, check_policies

    desk = options.desk_for(workspace)
    present = present_policy(desk.settings)
    thresholds = options.number_list(threshold, "--threshold") or with_present(THRESHOLDS, present.threshold)
    hours = options.number_list(commit_hours, "--commit-hours") or with_present(COMMIT_HOURS, present.commit_hours)
    check_policies(thresholds, hours)
    columns = COLUMNS_READ if workspace else COLUMNS_SCORED
    data = options.read(desk, paths, column, workspace=workspace, radius_m=radius, columns=columns)
    past = Past(real_part(data, data.simulated), desk.now(), desk.manoeuvred(data) if workspace else frozenset())
    replay = replay_past(past, desk.settings.bands, tuple(hours))
    if replay.events.empty:
        raise BeaconError("No event is over yet, so there is nothing to replay.")
    every, real = (each.messages["event_id"].nunique() for each in (data, past.data))
    for count, why in (
        (every - real, "simulated"),
        (real - len(replay.events), "still ahead, or first seen after TCA"),
    ):
        if count:
            say(f"Left out: {counted(count, 'event')}, {why}.")
    if data.simulated:
        say("This is simulated traffic.")
    is_in_grid = present.threshold in thresholds and present.commit_hours in hours
    figures = replay.figures(present if is_in_grid else Policy(thresholds[0], hours[0]))
    say(policy_wording.policy_sentence(figures))
    warn(policy_wording.cautions(replay, figures))
    write_table(replay.table(list(dict.fromkeys(thresholds))), output)
