import csv
import io

import pytest
from markdown_it import MarkdownIt

from tests.privacy.test_history import agent, ask, edit
from tests.sandbox import payload

BLOG = {"session_id": "s2", "cwd": "/home/dev/blog"}


@pytest.fixture
async def worked(history):
    """shop on Monday 2 and Monday 9 March, and blog on Sunday the 8th."""
    await history.play(ask(), edit("/home/dev/shop/cart.py"), agent("SubagentStart"), 90)
    await history.play(agent("SubagentStop", last_assistant_message="No bugs."), payload("Stop"))
    await history.play(60, payload("Notification", notification_type="idle_prompt"))
    history.set_clock("2026-03-08 22:00")
    await history.play(ask("Fix the feed", **BLOG), 30, payload("Stop", **BLOG))
    history.set_clock("2026-03-09 08:00")
    await history.play(ask("And test it"), 10, payload("Stop"))
    return history


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_an_empty_history(history):
    assert "No sessions" in history.run("sessions")
    assert "No sessions" in history.run("report")
    assert history.json("report", "--by", "day") == history.json("sessions") == []
    assert history.run("report", "--csv").startswith('"period","project","sessions"')


def test_sessions(worked):
    _, shop, blog = worked.run("sessions").splitlines()
    assert shop.split()[0] == "s1"
    assert "1m 40s" in shop
    assert blog.endswith("Fix the feed")
    assert "and more" in worked.run("sessions", "--limit", "1")

    def ids(*options):
        return [row["id"] for row in worked.json("sessions", *options)]

    assert ids("--project", "blog") == ids("--project", "/home/dev/blog/") == ["s2"]
    assert ids("--project", "log") == ids("--since", "1h") == []
    assert ids("--since", "2026-03-09") == ids("--until", "2026-03-08") == ["s1"]


def test_report_by_project_and_period(worked):
    def seconds(*options):
        rows = worked.json("report", *options)
        return [(row["period"], row["project"], round(row["working_seconds"])) for row in rows]

    assert seconds() == [(None, "/home/dev/blog", 30), (None, "/home/dev/shop", 100)]
    assert seconds("--by", "week") == [("2026-03-02", None, 120), ("2026-03-09", None, 10)]
    assert seconds("--by", "month") == [("2026-03", None, 130)]
    assert seconds(
        "--by", "day", "--by", "project", "--since", "2026-03-03", "--until", "2026-03-09"
    ) == [("2026-03-08", "/home/dev/blog", 30)]
    *_, total, _, notifications = worked.run("report").splitlines()
    assert total.split()[:4] == ["total", "2", "2m", "10s"]
    assert notifications == "Notifications: 1 idle_prompt"
    rows = table(worked.run("report", "--csv"))
    assert [row["notifications.idle_prompt"] for row in rows] == ["0", "1"]


def test_subagents(worked):
    assert worked.run("report", "--subagents").endswith("Explore  1m 30s  No bugs.\n")
    assert worked.json("report", "--subagents", "--project", "blog") == []
    assert table(worked.run("report", "--subagents", "--csv"))[0]["seconds"] == "90.0"


def test_one_session(worked):
    page = worked.run("report", "s1")
    for part in ("2026-03-02 09:00: done after 1m 30s", "And test it", "cart.py", "No bugs."):
        assert part in page
    assert worked.json("report", "s1")["files"] == ["/home/dev/shop/cart.py"]
    assert table(worked.run("report", "s1", "--csv"))[0]["prompts"] == "2"


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ("report s", 1, "several sessions"),
        ("report \udcff", 1, "no session's id"),
        ("sessions --project \udcff --limit 99999999999999999999", 0, "No session matches"),
        ("report %", 1, "no session's id"),
        ("report s1 --by day", 2, "only --json or --csv"),
        ("report --by day --by week", 2, "only one of"),
        ("sessions --json --csv", 2, "not both"),
        ("sessions --since 1h --until 2h", 2, "earlier"),
        ("sessions --since soon", 2, "--since"),
    ],
)
def test_mistakes_are_named(worked, args, status, message):
    assert message in worked.run(*args.split(), status=status)


@pytest.mark.parametrize("text", ["=1+1", " @SUM(A1)", "-2", '\t+"a",\r\nb'])
async def test_a_formula_stays_text_in_csv(history, text):
    await history.play(ask(text))
    (row,) = table(history.run("sessions", "--csv"))
    assert row["first_request"] == "'" + text.replace("\r", "")


async def test_foreign_text_stays_text_in_markdown(history):
    text = "```\r# Heading\n````\n<img src=x> ![a](b) `\x1b[2J"
    odd = {"cwd": text, "agent_id": "a", "agent_type": text, "last_assistant_message": text}
    await history.play(ask(text, cwd=text), edit(text), payload("SubagentStop", **odd))
    page = history.run("report", "s1")
    html = MarkdownIt().render(page)
    assert (html.count("<h1>"), html.count("<pre>"), html.count("<img")) == (1, 2, 0)
    assert "\x1b" not in page
