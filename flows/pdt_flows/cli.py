"""The ``pdt`` command. Each command imports what it needs, so that ``--help`` is quick."""

import datetime
import os
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from pdt_flows.runtime.tuning import ONE_THREAD, keep_freed_blocks

app = typer.Typer(
    help="Better decisions from approximate Bayesian predictions, under your own loss.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Format(StrEnum):
    PARQUET = "parquet"
    ARROW = "arrow"


class ScheduledJob(StrEnum):
    TRAIN = "train"
    SCORE = "score"
    EVALUATE = "evaluate"


def _day(purpose: str) -> Any:
    return typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=purpose)


ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="The job's config.yaml.")]
Out = Annotated[str, typer.Option(metavar="DIR", help="The output folder, or its URI.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY.PATH=VALUE", help="Override the config; VALUE is YAML."),
]
DataFolder = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="A folder that holds the files to download.")
]
Day = Annotated[datetime.datetime | None, _day("The date of the partition.")]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")],
    example: Annotated[
        str, typer.Option(metavar="NAME", help="radon, demand, lastfm, corn or sir.")
    ] = "radon",
    data: DataFolder = None,
) -> None:
    """Write a complete example: a config, a model and its data."""
    from pdt_flows.examples import write_example

    print(f"Wrote {write_example(example, folder, data)}")


@app.command()
def check(config: ConfigPath, overrides: Overrides = None) -> None:
    """List every mismatch between the config, the table, the model and the loss."""
    from pdt_flows import binding
    from pdt_flows.amortize import binding as simulators
    from pdt_flows.config import Config
    from pdt_flows.config_file import read_any_config
    from pdt_flows.runtime.janitor import cleaned_up

    settings = read_any_config(config, overrides or ())
    if not isinstance(settings, Config):
        simulators.check(settings)
        print("No mismatches. The simulator itself has not been run.")
        return
    with cleaned_up():
        n_training, n_deciding, notes = binding.check(settings, thorough=True)
    _mention(notes)
    verdict = "No other mismatches" if notes else "No mismatches"
    print(f"{verdict}: {n_training:,} rows to train on and {n_deciding:,} to decide.")


@app.command()
def run(config: ConfigPath, out: Out, overrides: Overrides = None) -> None:
    """Fit the model, learn its correctors, and decide every row that is not trained on."""
    from pdt.storage.location import Location
    from pdt.storage.publishing import RUN_NAMES, Output
    from pdt_flows import binding, summaries
    from pdt_flows.config import Config
    from pdt_flows.config_file import read_config
    from pdt_flows.overrides import refuse_schedule
    from pdt_flows.runtime.session import session

    settings, output = read_config(Config, config, overrides or ()), Output(Location.of(out))
    refuse_schedule(overrides or ())
    _mention(binding.check(settings).notes)
    output.check(RUN_NAMES)
    with session(settings):
        from pdt_flows.train import train

        report = train(str(config.absolute()), output.root.uri, overrides)
    print(summaries.of_training(report, output))


@app.command()
def amortize(config: ConfigPath, out: Out, overrides: Overrides = None) -> None:
    """Simulate, learn the best action for any observation, and decide a table of them."""
    from pdt.storage.location import Location
    from pdt.storage.publishing import Output
    from pdt_flows import summaries
    from pdt_flows.amortize.binding import NAMES, bind
    from pdt_flows.config_file import read_config
    from pdt_flows.overrides import refuse_schedule
    from pdt_flows.runtime.session import session
    from pdt_flows.simulator_config import SimulatorConfig

    settings = read_config(SimulatorConfig, config, overrides or ())
    refuse_schedule(overrides or ())
    output = Output(Location.of(out))
    bind(settings)
    output.check(NAMES)
    with session(settings):
        from pdt_flows.amortize.flow import amortize

        report = amortize(str(config.absolute()), output.root.uri, overrides)
    print(summaries.of_amortizing(report, output))


@app.command()
def score(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A trained run, or a saved maker.")],
    rows: Annotated[str, typer.Argument(metavar="ROWS", help="A file, or a folder of files.")],
    out: Out,
    date: Day = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to copy to the output.")
    ] = None,
    file_format: Annotated[
        Format, typer.Option("--format", metavar="parquet|arrow", help="Of the output.")
    ] = Format.PARQUET,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A config whose cluster section to use.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Decide new rows, which hold the model's inputs or ready-made draws."""
    os.environ.update(ONE_THREAD)  # this process may do a worker's job
    keep_freed_blocks()
    from pdt.storage.location import Location
    from pdt.storage.publishing import SCORE_NAMES, Output
    from pdt_flows import summaries
    from pdt_flows.config_file import read_job_settings
    from pdt_flows.overrides import key_of
    from pdt_flows.runtime.session import session
    from pdt_flows.scorers import find_scorer
    from pdt_flows.small_jobs import score_if_small

    settings = read_job_settings(config, overrides or ())
    if "device" in map(key_of, overrides or ()):
        _mention(["device: not used, as scoring runs on CPUs"])
    trained, source = Location.of(run), Location.of(rows)
    output = Output(Location.of(out), date.date() if date else None)
    scorer = find_scorer(trained, source, output, keep or ())
    output.check(SCORE_NAMES)
    manifest = score_if_small(settings, scorer, trained, source, output, file_format.value)
    if manifest is None:
        with session(settings, trains=False):
            from pdt_flows.score import score

            manifest = score(
                trained.uri, source.uri, output.root.uri, output.day, keep, file_format.value,
                str(config.absolute()) if config else None, overrides,
            )  # fmt: skip
    print(summaries.of_scoring(manifest, output))


@app.command()
def serve(
    config: ConfigPath,
    out: Out,
    date: Annotated[datetime.datetime | None, _day("Run this date's jobs once, and exit.")] = None,
    until: Annotated[datetime.datetime | None, _day("Go on from --date to this one.")] = None,
    job: Annotated[
        list[ScheduledJob] | None,
        typer.Option(help="With --date, a job to run whether or not it is due."),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Train, score and evaluate on the config's schedule, as Prefect deployments."""
    from pdt.storage.location import Location
    from pdt_flows.overrides import idle_keys, refuse_idle
    from pdt_flows.runtime.server import quieten

    if date is None and (until or job):
        raise typer.BadParameter("--until and --job need --date")
    quieten()
    from pdt_flows import serve as serving
    from pdt_flows.scheduled import job_settings

    if job:
        job_settings(config, overrides or ())  # an unknown key is named as such
        trains = [ScheduledJob.TRAIN] * (ScheduledJob.SCORE in job)  # if it finds no run
        idle = idle_keys(overrides or (), [*job, *trains])
        refuse_idle([key for key in idle if not key.endswith(".cron")], "no --job reads it")
    arguments = config, Location.of(out), overrides or ()
    if date is None:
        serving.serve(*arguments)
    else:
        serving.run_dates(*arguments, date.date(), (until or date).date(), job or ())


@app.command()
def evaluate(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="An output that holds decisions.")],
    outcomes: Annotated[str, typer.Argument(metavar="OUTCOMES", help="A file, or a folder.")],
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to report by.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Marks rows that depend on each other.")
    ] = None,
    since: Annotated[datetime.datetime | None, _day("The first date to judge.")] = None,
    until: Annotated[datetime.datetime | None, _day("The last date to judge.")] = None,
    outcome: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The outcome, if not named as in training.")
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="COLUMN", help="A column to join on, in place of the run's."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if the gain is gone.")] = False,
) -> None:
    """Compare what past decisions lost with what the plug-in would have."""
    from pdt.pipeline import follow_up

    report = follow_up.evaluate(
        folder, outcomes, by=by or (), group=group, outcome=outcome, ids=ids or (),
        since=since.date() if since else None, until=until.date() if until else None,
    )  # fmt: skip
    print(report.to_json() if as_json else report)
    if strict and report.warning:
        sys.exit(f"Error: {report.warning}")


@app.command()
def clean(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="An output folder, or its URI.")],
    older_than: Annotated[
        float, typer.Option(metavar="DAYS", min=0, help="Spare work that is younger.")
    ] = 0,
    before: Annotated[datetime.datetime | None, _day("Also delete earlier dates' results.")] = None,
) -> None:
    """Delete the work that is kept for reuse, and superseded versions of results."""
    from pdt.storage import cleaning
    from pdt.storage.location import Location
    from pdt.storage.work import DAY

    freed = cleaning.clean(Location.of(folder), older_than * DAY, before.date() if before else None)
    print(f"Freed {freed / 1e6:,.1f} MB.")


@app.command()
def reproduce(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME...",
            help="figure2 or lastfm, figure3 or radon, figure4 or corn, figure5 or faithfulness; "
            "bam for the simulators.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the plots and tables.")],
    data: DataFolder = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Run a small form, which downloads nothing.")
    ] = False,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="cluster.KEY=VALUE", help="Where to run; VALUE is YAML."),
    ] = None,
) -> None:
    """Run the papers' experiments, and write each panel as a plot and a table."""
    from pdt_flows.reproduction.registry import check_request
    from pdt_flows.runtime.session import session

    experiments, settings = check_request(names, out, data, quick, overrides or ())
    with session(settings):
        from pdt_flows.reproduction.flow import reproduce

        for experiment in experiments:
            print(reproduce(experiment.name, out, data, quick, overrides), end="\n\n")
    print(f"Plots and tables: {out}")


def _mention(notes: list[str]) -> None:
    for note in notes:
        print(f"Note: {note}")


def _without_keys(arguments: list[str]) -> list[str]:
    """Arguments become a flow's parameters, which Prefect stores and shows."""
    if not any("://" in argument for argument in arguments):
        return arguments  # spare --help the import
    from pdt.storage.access_keys import take_keys

    return [take_keys(argument) for argument in arguments]


def main() -> None:
    """Run a command. A failure with a known cause ends in a message, with no traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(_without_keys(sys.argv[1:]))
    except Exception as error:
        from pdt_flows.summaries import of_failure

        if (message := of_failure(error)) is None:
            raise
        sys.exit(message)
