"""`eventbus sessions` and `eventbus report`"""

import csv
import io
import os
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Any, TypeVar

import click
import msgspec

from eventbus.cli.listing import TABLE_ROWS, limit_option
from eventbus.cli.output import ago, json_option, one_line, print_json, print_table, printable
from eventbus.cli.source import parse_time
from eventbus.home import Home
from eventbus.words import duration
from eventbus_sinks.history import markdown, store

Row = TypeVar("Row", bound=msgspec.Struct)

_NOTHING = "No sessions found. They appear as you work with Claude Code."
_FORMULA_STARTS = tuple("=+-@＝＋－＠")

project_option = click.option("--project", metavar="NAME", help="A project's name or folder.")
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
        lambda most: store.sessions(home.sink_folder("history"), _selection(**where), most),
        store.SessionRow,
        limit,
        _format(as_json, as_csv),
        {
            "session": lambda row: row.id[:8],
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
        _NOTHING,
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
    folder, form = home.sink_folder("history"), _format(as_json, as_csv)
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
                "session": lambda run: run.session_id[:8],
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
            _print_totals(groups, sorted(set(by), key="project".__eq__))
        else:
            _export(groups, store.Group, form)


def _selection(
    project: str | None, since: datetime | None, until: datetime | None
) -> store.Selection:
    if since and until and since >= until:
        raise click.UsageError("--since must be earlier than --until.")
    if project and ("/" in project or project in (".", "..")):
        project = os.path.abspath(os.path.expanduser(project))
    return store.Selection(click.format_filename(project) if project else None, since, until)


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
        _export([found.session], store.SessionRow, form)
    else:
        click.echo(printable(markdown.render(found)))


def _print_totals(groups: Sequence[store.Group], keys: Sequence[str]) -> None:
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
    print_table([*keys, *columns.split()], rows, _NOTHING)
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
        return
    records: list[dict[str, Any]] = msgspec.to_builtins(rows)
    by_type: set[str] = set()
    for record in records:
        if (counts := record.get("notifications")) is not None:
            columns = {f"notifications.{name}": count for name, count in counts.items()}
            record.update(columns, notifications=sum(counts.values()))
            by_type.update(columns)
    # What a row is about comes before its totals.
    header = sorted(kind.__struct_fields__, key=store.Totals.__struct_fields__.__contains__)
    header += sorted(by_type)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, header))
    writer.writerows([_inert(record.get(name, 0)) for name in header] for record in records)
    click.echo(text.getvalue().encode(), nl=False)


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, even a quoted one."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell.replace("\r\n", "\n"))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
