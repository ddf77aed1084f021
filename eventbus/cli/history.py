"""`eventbus sessions` and `eventbus report`"""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path, PurePath
from typing import Any, TypeVar

import click
import msgspec

from eventbus.cli.history_csv import print_csv
from eventbus.cli.listing import TABLE_ROWS, limit_option, project_option, session_label
from eventbus.cli.output import ago, json_option, one_line, print_json, print_table, printable
from eventbus.cli.source import parse_time
from eventbus.home import Home
from eventbus.words import duration
from eventbus_sinks.history import database, markdown, store

Row = TypeVar("Row", bound=msgspec.Struct)


since_option = click.option("--since", type=parse_time, help="An age such as 2h, or a date.")
until_option = click.option(
    "--until", type=parse_time, help="An age, or the first day to leave out."
)
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for spreadsheets.")


@click.command()
@project_option
@since_option
@until_option
@limit_option
@json_option
@csv_option
@click.pass_obj
def sessions(home: Home, /, limit: int | None, as_json: bool, as_csv: bool, **where: Any) -> None:
    """List sessions with their totals, the latest first."""
    _print_latest(
        lambda most: store.sessions(_folder(home), _selection(**where), most),
        store.SessionRow,
        limit,
        _format(as_json, as_csv),
        {
            "session": lambda row: session_label(row.id),
            "active": lambda row: ago(row.updated_at),
            "project": lambda row: PurePath(row.project).name,
            "state": lambda row: row.state,
            "working": lambda row: duration(row.working_seconds),
            "prompts": lambda row: row.prompts,
            "tools": lambda row: row.tool_calls,
            "files": lambda row: row.files_changed,
            "tokens": _tokens,
            "request": lambda row: row.first_request,
        },
        _nothing(where),
    )


@click.command()
@click.argument("session", required=False)
@click.option(
    "--by",
    type=click.Choice(["project", *store.PERIODS], case_sensitive=False),
    multiple=True,
    help="What a row is. By default a project; give it twice for a project and a period.",
)
@click.option("--subagents", is_flag=True, help="List subagents' run times and results instead.")
@project_option
@since_option
@until_option
@limit_option
@json_option
@csv_option
@click.pass_obj
def report(
    home: Home,
    /,
    session: str | None,
    by: tuple[str, ...],
    subagents: bool,
    limit: int | None,
    as_json: bool,
    as_csv: bool,
    **where: Any,
) -> None:
    """Sum up work by project and period, or report on one session.

    With SESSION, the start of a session's id, it prints a Markdown page. Totals are kept by
    local day, so --since and --until take in the whole of each day that they touch.
    """
    folder, form = _folder(home), _format(as_json, as_csv)
    if session is not None:
        if by or subagents or limit or any(where.values()):
            raise click.UsageError("A report on one session takes only --json or --csv.")
        _print_session(store.session_report(folder, click.format_filename(session)), form)
    elif subagents:
        if by:
            raise click.UsageError("Give --by or --subagents, not both.")
        _print_latest(
            lambda most: store.subagent_runs(folder, _selection(**where), most),
            store.SubagentRun,
            limit,
            form,
            {
                "ended": lambda run: ago(run.ended_at),
                "project": lambda run: PurePath(run.project).name,
                "session": lambda run: session_label(run.session_id),
                "type": lambda run: run.type,
                "ran": lambda run: None if run.seconds is None else duration(run.seconds),
                "result": lambda run: run.result,
            },
            "No subagents found.",
        )
    elif limit:
        raise click.UsageError("--limit goes with --subagents.")
    elif len(set(by) - {"project"}) > 1:
        raise click.UsageError("--by takes only one of day, week and month.")
    else:
        by = by or ("project",)
        groups = store.report(folder, _selection(**where), by)
        if form == "table":
            _print_totals(groups, sorted(set(by), key="project".__eq__), _nothing(where))
        else:
            _export(groups, store.Group, form)


def _folder(home: Home) -> Path:
    folder = home.sink_folder("history")
    if (damaged := folder / database.DAMAGED_NAME).exists():
        click.echo(
            f"The earlier history was damaged, and is now {damaged}. Delete that file, and run"
            " `eventbus replay history --all` to count the stored events again.",
            err=True,
        )
    return folder


def _nothing(where: dict[str, Any]) -> str:
    if any(where.values()):
        return "No session matches."
    return "No sessions found. They appear as you work with Claude Code."


def _selection(
    project: str | None, since: datetime | None, until: datetime | None
) -> store.Selection:
    if since and until and since >= until:
        raise click.UsageError("--since must be earlier than --until.")
    return store.Selection(project, since, until)


def _format(as_json: bool, as_csv: bool) -> str:
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    return "json" if as_json else "csv" if as_csv else "table"


def _print_latest(
    fetch: Callable[[int | None], list[Row]],
    kind: type[Row],
    limit: int | None,
    form: str,
    columns: dict[str, Callable[[Row], object]],
    empty: str,
) -> None:
    if form != "table":
        _export(fetch(limit), kind, form)
        return
    most = limit or TABLE_ROWS
    rows = fetch(most + 1)
    cells = [[cell(row) for cell in columns.values()] for row in rows[:most]]
    print_table(list(columns), cells, empty)
    if len(rows) > most:
        click.echo("… and more. --limit shows them.")


def _print_session(found: store.SessionReport, form: str) -> None:
    if form == "json":
        print_json(found)
    elif form == "csv":
        print_csv([found.session], store.SessionRow)
    else:
        click.echo(printable(markdown.render(found)))


def _print_totals(groups: Sequence[store.Group], keys: Sequence[str], empty: str) -> None:
    names = _short_names({group.project or "" for group in groups})

    def cells(totals: store.Totals) -> list[object]:
        return [
            duration(totals.working_seconds),
            duration(totals.waiting_seconds),
            *(f"{n:,}" for n in (totals.prompts, totals.tool_calls, totals.tool_failures)),
            f"{totals.files_changed:,}",
            f"{totals.subagents:,} ({duration(totals.subagent_seconds)})"
            if totals.subagents
            else 0,
            f"{totals.compactions:,}",
            _tokens(totals),
        ]

    rows = [
        [
            *(names[group.project or ""] if key == "project" else group.period for key in keys),
            f"{group.sessions:,}",
            *cells(group),
        ]
        for group in groups
    ]
    total = store.Totals.of(groups)
    if len(groups) > 1:
        # A session can span several periods, so their counts of sessions do not add up.
        count = f"{sum(group.sessions for group in groups):,}" if keys == ["project"] else ""
        rows.append(["total", *[""] * (len(keys) - 1), count, *cells(total)])
    columns = "sessions working waiting prompts tools failed files subagents compactions tokens"
    print_table([*keys, *columns.split()], rows, empty)
    if total.notifications:
        click.echo(f"\nNotifications: {one_line(markdown.notifications(total), 1000)}")


def _short_names(projects: set[str]) -> dict[str, str]:
    """Each project's folder name, or its path if another has the same name."""
    names = Counter(PurePath(project).name for project in projects)
    return {path: name if names[name := PurePath(path).name] == 1 else path for path in projects}


def _tokens(totals: store.Totals) -> str:
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if totals.tokens >= size:
            return f"{totals.tokens / size:.1f}{unit}"
    return str(totals.tokens or "")


def _export(rows: Sequence[Row], kind: type[Row], form: str) -> None:
    if form == "json":
        print_json(rows)
    else:
        print_csv(rows, kind)
