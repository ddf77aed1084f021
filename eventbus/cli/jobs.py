"""`eventbus jobs`: the results of `command` sinks."""

import os
from collections.abc import Callable
from typing import Any

import anyio
import click

from eventbus.cli.listing import project_option
from eventbus.cli.output import ago, json_option, one_line, print_json, print_table, printable
from eventbus.cli.search import latest
from eventbus.cli.source import open_archive, redis_option
from eventbus.errors import UserError, did_you_mean
from eventbus.event import Event
from eventbus.home import Home
from eventbus.queue.interface import SinkStatus
from eventbus.queue.query import Query
from eventbus.words import count, duration

_RESULT_KEYS = ("job", "ok", "exit_code", "timed_out", "seconds", "command", "output", "chain")
_SHORT_ID = 8  # the end of an id, since its start is the time


@click.command()
@click.argument("which", required=False, metavar="[JOB | RUN]")
@click.option("--failed", is_flag=True, help="Only runs that failed or timed out.")
@project_option
@click.option("-n", "--limit", type=click.IntRange(min=1), default=20, show_default=True)
@redis_option
@json_option
@click.pass_obj
def jobs(
    home: Home,
    which: str | None,
    failed: bool,
    project: str | None,
    limit: int,
    redis: bool,
    as_json: bool,
) -> None:
    """List the runs of background jobs, or show one's output.

    With the name of a JOB, show its latest run. With the id of a RUN, show that run.
    """

    def wanted(run: Event) -> bool:
        named = which in (None, run.get("job"), run.id, run.id[-_SHORT_ID:])
        return named and not (failed and run.get("ok"))

    query = Query(types=["JobFinished"], project=project)
    runs, sinks = anyio.run(_read, home, redis, query, wanted, 1 if which else limit)
    if which and not runs:
        names = [sink.name for sink in sinks]
        hint = "" if which in names else did_you_mean(which, names)
        raise UserError(f"No stored run matches '{which}'{hint}. `eventbus jobs` lists the runs.")
    if as_json:
        print_json(_as_json(runs[0]) if which else [_as_json(run) for run in runs])
    elif which:
        _print_run(runs[0])
    else:
        _print_runs(runs, sinks, filtered=failed or bool(project))


async def _read(
    home: Home, redis: bool, query: Query, wanted: Callable[[Event], bool], limit: int
) -> tuple[list[Event], list[SinkStatus]]:
    async with open_archive(home, redis) as archive:
        runs = await latest(archive, query, limit, wanted)
        return runs, [sink for sink in await archive.sinks() if sink.type == "command"]


def _as_json(run: Event) -> dict[str, Any]:
    about = {"id": run.id, "time": run.time, "session_id": run.session_id, "project": run.project}
    return about | {key: run.get(key) for key in _RESULT_KEYS}


def _print_runs(runs: list[Event], sinks: list[SinkStatus], filtered: bool) -> None:
    if filtered:
        empty = "No run matches."
    elif sinks:
        empty = "No job has finished yet. `eventbus explain ID` tells why an event started none."
    else:
        empty = 'No job has run. A sink with type = "command" makes one: see docs/jobs.md.'
    print_table(
        ["run", "ended", "job", "result", "exit", "took", "project", "command"],
        [
            [
                run.id[-_SHORT_ID:],
                ago(run.time),
                run.get("job"),
                "ok" if run.get("ok") else "failed",
                _exit(run),
                _took(run),
                os.path.basename(run.project or ""),
                run.get("command"),
            ]
            for run in runs
        ],
        empty,
        spare=("took", "result"),
    )
    for sink in sinks:
        if sink.backlog:
            click.echo(f"{sink.name} is running or waiting, for {count(sink.backlog, 'event')}.")


def _print_run(run: Event) -> None:
    result = "ok" if run.get("ok") else f"failed ({_exit(run)})"
    facts = {
        "Job": run.get("job"),
        "Result": f"{result}, in {_took(run)}, {ago(run.time)}",
        "Project": run.project,
        "Command": run.get("command"),
    }
    for label, value in facts.items():
        click.echo(f"{label:<9}{one_line(str(value or ''), 500)}")
    click.echo("\n" + printable(run.text("output") or "(no output)"))


def _exit(run: Event) -> str:
    code = run.get("exit_code")
    if run.get("timed_out"):
        return "timeout"
    return f"signal {-code}" if isinstance(code, int) and code < 0 else f"code {code}"


def _took(run: Event) -> str:
    seconds = run.get("seconds")
    if not isinstance(seconds, int | float):
        return ""
    return f"{seconds:.1f}s" if seconds < 10 else duration(seconds)
