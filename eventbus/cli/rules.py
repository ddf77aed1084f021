"""`eventbus rules`"""

import os
from collections.abc import Sequence
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import IO, Any

import anyio
import click
import msgspec

from eventbus.cli.listing import ListingGroup, limit_option, print_listing
from eventbus.cli.output import ago, json_option, print_json, print_table, printable, progress
from eventbus.cli.source import open_archive
from eventbus.errors import UserError
from eventbus.gate.compiler import rules_in_force
from eventbus.gate.hooks import lacking_hooks, unregistered
from eventbus.gate.trial import GATE_EVENT_OF, Trial
from eventbus.home import Home
from eventbus.hook.gate import read_call
from eventbus.hook.matcher import Call
from eventbus.queue.query import Query
from eventbus.settings.rules import SOURCES, Rule
from eventbus.words import count

_MOST_REPLAYED = 20_000
_MOST_CAUSES = 20


@click.group(cls=ListingGroup)
def rules() -> None:
    """List the rules, and try them out."""


@rules.command("list")
@json_option
@click.pass_obj
def list_rules(home: Home, as_json: bool) -> None:
    """List the rules in force. This is the default."""
    in_force = _load(home)
    lacking = set(lacking_hooks(home, in_force))
    listed: list[dict[str, Any]] = [
        rule.model_dump(exclude_defaults=True)
        | {"name": rule.label(index), "events": rule.hook_events, "active": index not in lacking}
        for index, rule in enumerate(in_force)
    ]
    print_listing(
        listed,
        len(listed),
        as_json,
        ("rule", "action", "active", "events", "conditions"),
        lambda r: (
            r["name"],
            r["action"],
            "yes" if r["active"] else "no",
            " ".join(r["events"]),
            _conditions(r),
        ),
        f"No rules. Add [[rules]] to {home.config}, then run `eventbus install`.",
    )


@rules.command()
@click.option("--command", help="A shell command.")
@click.option("--path", help="A file that is written, or that --tool acts on.")
@click.option("--content", help="What is written to --path.")
@click.option("--tool", help="The tool, if not Bash or Write.")
@click.option("--prompt", help="A prompt.")
@click.option("--start", type=click.Choice(SOURCES), help="A session's start.")
@click.option("--payload", type=click.File("rb"), help="A hook's JSON in a file, or - for stdin.")
@click.option("--project", type=click.Path(), help="The project. By default, the current folder.")
@click.option("--days", type=click.FloatRange(0, 36_500), default=7, help="How much history.")
@limit_option
@json_option
@click.pass_obj
def test(
    home: Home,
    /,
    payload: IO[bytes] | None,
    project: str | None,
    days: float,
    limit: int | None,
    as_json: bool,
    **sample: str | None,
) -> None:
    """Show which rule decides a sample call or, without one, what the rules would have done.

    For a sample, the commands of matching rules do run. For history, nothing runs.
    """
    trial = Trial(_load(home))
    project = project and os.path.abspath(project)
    if payload:
        if (call := read_call(payload.read(), project)) is None:
            raise UserError("The payload is not a JSON object with a hook_event_name.")
        _print_sample(trial, [call], as_json)
    elif any(value is not None for value in sample.values()):
        _print_sample(trial, _sample_calls(project or os.getcwd(), **sample), as_json)
    else:
        with progress("Reading history"):
            calls, found = anyio.run(_replay, home, trial, project, days)
        print_listing(
            found,
            limit,
            as_json,
            ("when", "action", "rule", "call"),
            lambda one: (ago(one["time"]), one["action"], one["rule"], one["call"]),
            "No rule would have applied.",
        )
        if not as_json:
            click.echo(f"\nTried on {count(calls, 'call')} of the last {days:g} days.")


def _load(home: Home) -> list[Rule]:
    in_force, fault = rules_in_force(home)
    if fault and not in_force:
        raise UserError(fault)
    for warning in [fault] if fault else unregistered(home, in_force):
        click.secho(printable(warning), fg="yellow", err=True)
    return in_force


def _conditions(rule: dict[str, Any]) -> str:
    given = {key: rule[key] for key in ("tools", "paths", "projects") if key in rule}
    parts = [f"{key}: {', '.join(each)}" for key, each in (given | rule.get("fields", {})).items()]
    return "; ".join(parts + ["with exceptions"] * ("unless" in rule))


def _sample_calls(project: str, **sample: str | None) -> list[Call]:
    given = {key: value for key, value in sample.items() if value is not None}
    fields: dict[str, Any]
    if given.keys() == {"prompt"}:
        events, fields = ["UserPromptSubmit"], given
    elif given.keys() == {"start"}:
        events, fields = ["SessionStart"], {"source": given["start"]}
    elif given.keys() & {"prompt", "start"}:
        raise click.UsageError("Try one thing at a time: a prompt, a start or a tool call.")
    else:
        tool = given.pop("tool", "Bash" if "command" in given else "Write")
        if "path" in given:
            given["file_path"] = given.pop("path")
        events = ["PreToolUse", "PermissionRequest"]
        fields = {"tool_name": tool, "tool_input": given}
    common = {"session_id": "rules-test", "cwd": project} | fields
    return [
        Call(event, common | {"hook_event_name": event}, project, follow_links=True)
        for event in events
    ]


def _print_sample(trial: Trial, calls: Sequence[Call], as_json: bool) -> None:
    outcomes, causes = trial.sample(calls), trial.why_not(calls)
    if as_json:
        unmatched = [{"rule": rule, "cause": cause} for rule, cause in causes]
        print_json({"decisions": outcomes, "unmatched": unmatched})
        return
    for outcome in outcomes:
        head = f"{outcome.action} by rule {outcome.rule} at {outcome.event}"
        click.secho(printable(head if outcome.rule else outcome.action), bold=True)
        for line in f"{outcome.reason}\n{outcome.text}".strip().splitlines():
            click.echo(printable(f"  {line}"))
    if not outcomes:
        click.echo("No rule decides this. It is left to the client.")
    if causes:
        click.echo()
        print_table(("other rule", "why not"), causes[:_MOST_CAUSES], "")
    if len(causes) > _MOST_CAUSES:
        click.echo(f"… and {len(causes) - _MOST_CAUSES:,} more. --json shows them.")


async def _replay(
    home: Home, trial: Trial, project: str | None, days: float
) -> tuple[int, list[dict[str, Any]]]:
    """How many calls were tried, and each decision. Several events can tell of one call."""
    since = datetime.now(UTC) - timedelta(days=days)
    query = Query(types=list(GATE_EVENT_OF), project=project, since=since)
    seen: set[tuple[str, str]] = set()
    found: list[dict[str, Any]] = []
    async with (
        open_archive(home, redis=False) as archive,
        aclosing(archive.scan(query, newest_first=True)) as events,
    ):
        async for event in events:
            if (key := (GATE_EVENT_OF[event.type], event.text("tool_use_id") or event.id)) in seen:
                continue
            seen.add(key)
            about = event.subject or event.text("prompt") or event.text("source") or ""
            call = {
                "id": event.id,
                "time": event.time,
                "call": f"{event.tool or event.type} {about}",
            }
            found += [call | msgspec.structs.asdict(outcome) for outcome in trial.replay(event)]
            if len(seen) == _MOST_REPLAYED:
                click.echo(f"Only the newest {_MOST_REPLAYED:,} calls were tried.", err=True)
                break
    return len(seen), found
