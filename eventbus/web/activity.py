"""The data of the chart: activity by day and project."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta

from anyio import to_thread
from starlette.requests import Request

from eventbus.errors import UserError
from eventbus.session import Session
from eventbus.web.site import Site
from eventbus_sinks.history import store
from eventbus_sinks.history.store import Activity

SPANS = ("7", "30", "90")
MAX_TEAM_SESSIONS = 5000


async def activity(site: Site, request: Request) -> object:
    if (span := request.query_params.get("days", "30")) not in SPANS:
        raise UserError(f"The chart spans {', '.join(SPANS)} days.")
    today = datetime.now().astimezone().date()
    days = [today - timedelta(days=back) for back in reversed(range(int(span)))]
    if site.team:
        rows = _from_summaries(await site.archive.sessions(MAX_TEAM_SESSIONS))
    else:
        rows = await to_thread.run_sync(store.activity, site.home.sink_folder("history"), days[0])
    return {"days": days, "rows": [row for row in rows if days[0] <= row.day <= today]}


def _from_summaries(sessions: Iterable[Session]) -> list[Activity]:
    """A summary has only totals, so they all count for the day of its latest activity."""
    rows: dict[tuple[date, str], Activity] = {}
    for session in sessions:
        # Each teammate has the project at a path of their own.
        key = session.updated_at.astimezone().date(), (session.project or "").rpartition("/")[2]
        row = rows.setdefault(key, Activity(*key, prompts=0, tool_calls=0, working_seconds=0))
        row.prompts += session.counts.prompts
        row.tool_calls += session.counts.tool_calls
        row.working_seconds += session.counts.working_seconds
    return list(rows.values())
