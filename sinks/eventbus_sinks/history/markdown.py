"""One session as a Markdown page. All foreign text is inside code spans or fences."""

from datetime import datetime

from eventbus.words import duration
from eventbus_sinks.history.store import SessionReport, Totals
from eventbus_sinks.quoting import code_block, code_span


def render(report: SessionReport) -> str:
    session = report.session
    tokens = (
        f"{session.input_tokens:,} in, {session.output_tokens:,} out, "
        f"{session.cache_read_tokens:,} cache read, {session.cache_write_tokens:,} cache write"
    )
    facts = {
        "Project": code_span(session.project),
        "Branch": code_span(session.branch or ""),
        "Model": code_span(session.model or ""),
        "Time": f"{_clock(session.started_at)} to {_clock(session.updated_at)}",
        "State": session.state,
        "Working": duration(session.working_seconds),
        "Waiting for the user": duration(session.waiting_seconds),
        "Prompts": f"{session.prompts:,}",
        "Tool calls": f"{session.tool_calls:,}, of which {session.tool_failures:,} failed",
        "Subagents": f"{session.subagents:,}, running {duration(session.subagent_seconds)}",
        "Compactions": f"{session.compactions:,}",
        "Notifications": code_span(notifications(session)),
        "Tokens": tokens if session.tokens else "",
    }
    blocks = [
        f"# Session {code_span(session.id)}",
        "\n".join(f"- **{name}:** {value}" for name, value in facts.items() if value),
    ]
    if report.requests:
        blocks.append("## Requests")
    for request in report.requests:
        took = (request.ended_at - request.started_at).total_seconds() if request.ended_at else None
        heading = f"### {_clock(request.started_at)}: {request.outcome}{_after(took)}"
        blocks += (heading, code_block(request.text))
    if report.files:
        blocks += ("## Files changed", "\n".join(f"- {code_span(path)}" for path in report.files))
    if report.subagents:
        blocks.append("## Subagents")
    for run in report.subagents:
        blocks += (
            f"### {code_span(run.type)} stopped{_after(run.seconds)}",
            code_block(run.result or ""),
        )
    return "\n\n".join(filter(None, blocks))


def notifications(totals: Totals) -> str:
    ranked = sorted(totals.notifications.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{count:,} {kind}" for kind, count in ranked)


def _after(seconds: float | None) -> str:
    return "" if seconds is None else f" after {duration(seconds)}"


def _clock(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
