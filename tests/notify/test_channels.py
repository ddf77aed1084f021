"""Each channel against a loopback stand-in for its service."""

import json
import logging
import re
import sys
import traceback

import pytest

from eventbus import Reject, Retry
from eventbus.errors import UserError
from eventbus_sinks.notify import Message
from tests.notify import services
from tests.notify.rig import LOUD, load
from tests.notify.services import walk
from tests.receiver import Answer

SERVICES = {"slack": services.slack_webhook, "teams": services.teams, "discord": services.discord}


@pytest.fixture
def channel(make_rig, receiver):
    def make(type, toml=""):
        receiver.answer = SERVICES[type]
        url = f"{receiver.url}/MARKER-path?sig=MARKER-sig"
        return make_rig(f'type = "{type}"\nurl = "{url}"\nhold = 0\nmin_turn = 0\n{toml}')

    return make


@pytest.fixture
async def bot(make_rig, receiver):
    receiver.answer = services.SlackApi("xoxb-MARKER")
    return await make_rig(
        f'type = "slack"\ntoken = "xoxb-MARKER"\nchannel = "#dev"\napi_url = "{receiver.url}/api"\n'
        "hold = 0\nmin_turn = 0"
    )


async def ask(rig, command=LOUD, session_id="s1"):
    rig.call("PermissionRequest", command, session_id)
    await rig.wait()


@pytest.mark.parametrize("type", SERVICES)
async def test_the_largest_and_the_emptiest_messages_fit(channel, receiver, type):
    rig = await channel(type)
    fillers = ["", "x", "😀", "<&", "`", '"\\', "_\n", "\x01"]
    for filler in fillers:
        text = filler * 10_000
        message = Message(
            kind="failed",
            severity="error",
            facts=dict.fromkeys(["Request", "Files changed", "Tasks left open", "Running"], text),
            **dict.fromkeys(["title", "text", "code", "origin", "resume"], text),
        )
        await rig.sink.deliver(message)
    assert len(receiver.accepted) == len(fillers)


@pytest.mark.parametrize(
    ("type", "status", "body", "error"),
    [
        ("slack", 400, "invalid_blocks", Reject),
        ("slack", 403, "action_prohibited", Retry),
        ("slack", 404, "no_service", Retry),
        ("slack", 410, "channel_is_archived", Retry),
        ("slack", 500, "rollup_error", Retry),
        ("teams", 401, {"error": {"code": "AuthorizationFailed", "message": "MARKER-sig"}}, Retry),
        ("teams", 404, {"error": {"code": "WorkflowNotFound"}}, Retry),
        ("discord", 400, {"code": 50035}, Reject),
        ("discord", 429, {"retry_after": 0.3}, Retry),
    ],
)
async def test_an_error_reply_is_sorted_and_shows_no_secret(
    channel, receiver, caplog, type, status, body, error
):
    caplog.set_level(logging.INFO)
    rig = await channel(type)
    receiver.script(Answer(status, body))
    with pytest.raises(error, match=f"HTTP {status}") as caught:
        await ask(rig)
    assert "MARKER" not in "".join(traceback.format_exception(caught.value)) + caplog.text

    await rig.wait()  # a failed send does not count as said
    assert len(receiver.accepted) == 1


async def test_slack_shows_foreign_text_as_text_and_pings_only_the_mention(channel, receiver):
    rig = await channel("slack", 'mention = "U0123ABC"')
    await ask(rig)
    rig.hook("Stop", last_assistant_message=LOUD)
    await rig.wait()

    question, finished = receiver.accepted
    for message, pings in ((question, ["<@U0123ABC>"]), (finished, [])):
        parts = list(walk(message["blocks"]))
        assert {"type": "text", "text": LOUD} in parts
        assert [part["text"] for part in parts if part.get("type") == "mrkdwn"] == pings
        assert re.findall("<.*?>", message["text"]) == pings
        assert message["unfurl_links"] is message["unfurl_media"] is False


async def test_teams_shows_foreign_text_as_text_and_pings_only_the_mention(channel, receiver):
    await ask(await channel("teams", 'mention = "dev@example.com"'))

    parts = list(walk(receiver.accepted[0]))
    assert [part["type"] for part in parts if part.get("text") == LOUD] == ["TextRun"]
    marked_up = [part["text"] for part in parts if part.get("type") in ("TextBlock", "mention")]
    assert marked_up == ["<at>dev@example.com</at>"] * 2


async def test_teams_keeps_lines_indents_and_braces(channel, receiver):
    await ask(await channel("teams"), "if x:\n  {{DATE(2027-01-04T00:00:00Z)}}")
    runs = [part["text"] for part in walk(receiver.accepted[0]) if part.get("type") == "TextRun"]
    assert runs[1:3] == ["if x:", "\xa0\xa0{{\u200bDATE(2027-01-04T00:00:00Z)}}"]


async def test_discord_shows_foreign_text_as_text_and_pings_only_the_mention(channel, receiver):
    rig = await channel("discord", 'mention = "&123456789"')
    await ask(rig)
    rig.hook("Stop", last_assistant_message=LOUD)
    await rig.wait()

    question, finished = receiver.accepted
    assert receiver.requests[0].path == "/MARKER-path?sig=MARKER-sig&wait=true"
    assert question["content"] == "<@&123456789>"
    assert question["allowed_mentions"] == {"parse": [], "roles": ["123456789"]}
    assert question["embeds"][0]["description"].count("```") == 2
    assert finished["allowed_mentions"] == {"parse": []}
    escaped = finished["embeds"][0]["description"]
    assert re.sub(r"\\(.)", r"\1", escaped) == LOUD
    assert not set(re.sub(r"\\.", "", escaped)) & set("<@*[`")


async def test_the_bot_keeps_a_thread_for_each_session_and_edits_an_answered_alert(bot, receiver):
    bot.prompt()
    await ask(bot, "make deploy")
    await ask(bot, "make other", "s2")
    await bot.restart()
    bot.call("PostToolUse", "make deploy")
    await bot.wait()
    bot.hook("Stop")
    await bot.wait()

    (first_ts, first), (_, other), (_, finished) = receiver.answer.messages.items()
    assert first["text"].startswith("Answered")
    assert "make deploy" in json.dumps(first["blocks"])
    assert "thread_ts" not in other
    assert not other["text"].startswith("Answered")
    assert finished["thread_ts"] == first_ts
    assert [request.path for request in receiver.requests].count("/api/chat.update") == 1


async def test_the_bot_goes_on_when_its_messages_were_deleted(bot, receiver):
    await ask(bot, "one")
    receiver.answer.messages.clear()
    with pytest.raises(Retry, match="thread is gone"):
        await ask(bot, "two")
    await bot.wait()

    (message,) = receiver.answer.messages.values()
    assert message["text"].endswith("two")


@pytest.mark.parametrize(
    ("body", "error", "reason"),
    [
        ({"ok": False, "error": "invalid_auth"}, Retry, "invalid_auth"),
        ({"ok": False, "error": "not_in_channel"}, Retry, "invite the app"),
        ({"ok": False, "error": "internal_error"}, Retry, "internal_error"),
        ({"ok": False, "error": "msg_too_long"}, Reject, "msg_too_long"),
        ("<html>Sign in to this network</html>", Retry, "not one of Slack's"),
    ],
)
async def test_the_bot_reads_errors_inside_a_200(bot, receiver, body, error, reason):
    receiver.script(Answer(200, body))
    with pytest.raises(error, match=reason):
        await ask(bot)


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ('type = "teams"\nurl = "https://a.webhook.office.com/MARKER"', "Send webhook alerts"),
        ('type = "teams"\nurl = "https://Outlook.Office.com/webhook/MARKER"', "Workflows"),
        ('type = "slack"\nurl = "https://hooks.slack.com/triggers/MARKER"', "incoming webhook"),
        ('type = "slack"', "either url, or token and channel"),
        ('type = "slack"\ntoken = "xoxb-MARKER"', "either url, or token and channel"),
        ('type = "slack"\nurl = "https://h/MARKER"\nmention = "@dev"', "member id"),
        ('type = "discord"\nurl = "discord.com/MARKER"', "expected a URL"),
        ('type = "apprise"\nurl = "MARKER"', "Apprise URL"),
    ],
)
def test_a_wrong_setup_is_refused_with_the_fix(toml, complaint):
    with pytest.raises(UserError, match=complaint) as caught:
        load(toml)
    assert "MARKER" not in str(caught.value)


@pytest.mark.parametrize(
    ("platform", "program"), [("linux", "notify-send"), ("darwin", "osascript")]
)
async def test_the_desktop_gets_text_as_arguments(
    make_rig, tmp_path, monkeypatch, platform, program
):
    rig = await make_rig('type = "desktop"\nhold = 0\ntitle = "--help"\ntemplate = "{subject}"')
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(Retry, match=f"{program} is not installed"):
        await ask(rig, '<b>"a\\n"')
    script = tmp_path / program
    script.write_text("#!/bin/sh\necho 'no session bus' >&2; exit 1")
    script.chmod(0o700)
    with pytest.raises(Retry, match="no session bus"):
        await rig.wait()
    script.write_text('#!/bin/sh\nprintf "%s\\0" "$@" > "$0.args"')
    await rig.wait()

    *_, dashes, title, body, _ = (tmp_path / f"{program}.args").read_text().split("\0")
    assert (dashes, title) == ("--", "--help")
    assert body.split("\n")[0] == ('&lt;b&gt;"a\\\\n"' if platform == "linux" else '<b>"a\\n"')


async def test_apprise_sends_retries_and_logs_no_url(make_rig, receiver, caplog):
    caplog.set_level(logging.INFO)
    url = f"json://127.0.0.1:{receiver.port}/MARKER"
    rig = await make_rig(f'type = "apprise"\nurl = "{url}"\nhold = 0\nmention = "@dev"')
    receiver.script(Answer(500, "MARKER"))
    with pytest.raises(Retry):
        await ask(rig)
    await rig.wait()

    (sent,) = receiver.accepted
    assert sent["title"] == "shop: Claude needs permission to use Bash"
    assert sent["message"].replace("\u200b", "").startswith(f"@dev\n{LOUD}")
    assert not re.search("<!channel|@here|<@U|<at>", sent["message"])
    assert "MARKER" not in caplog.text

    with pytest.raises(UserError, match="does not accept the url"):
        await make_rig('type = "apprise"\nurl = "nothing://MARKER"')
