"""Through the real shim, daemon and queue."""

import json
from pathlib import Path

from tests.notify import services
from tests.receiver import Answer, Receiver
from tests.sandbox import captured_session, eventually, payload

RECIPES = Path(__file__).parents[2] / "config/recipes"


def question(number):
    tool_input = {"command": f"make deploy-{number}"}
    return payload("PermissionRequest", f"s{number}", tool_name="Bash", tool_input=tool_input)


def test_the_background_stream_gives_one_finished_on_every_channel(bus):
    with (
        Receiver(services.limited(services.slack_webhook, 1, 1)) as slack,
        Receiver(services.limited(services.teams, 1, 12)) as teams,
        Receiver(services.limited(services.discord, 5, 2)) as discord,
        Receiver() as raw,
    ):
        bus.configure(
            f"""
            sinks.slack.url = "{slack.url}"
            sinks.teams.url = "{teams.url}/?sig=abc"
            sinks.discord.url = "{discord.url}"
            sinks.webhook.url = "{raw.url}"
            """
        )
        bus.play(captured_session("background"), env={"CLAUDE_CODE_SESSION_ATTENDED": "1"})
        bus.flush()

    for channel in (slack, teams, discord):
        assert len(channel.requests) == 1
        assert "shop: Claude finished" in json.dumps(channel.accepted)
    types = [event["type"] for event in raw.accepted]
    assert types.count("Stop") == 3
    assert "PostToolUse" not in types


def test_500_alerts_that_waited_out_an_outage_become_one_digest(bus, receiver):
    receiver.answer = Answer(503, "upstream /MARKER-path is down", {"Retry-After": "1"})
    bus.configure(f'[sinks.slack]\nurl = "{receiver.url}/MARKER-path"\nhold = 0')
    bus.run("emit", input="\n".join(json.dumps(question(number)) for number in range(500)))
    eventually(lambda: len(receiver.requests) >= 2 and b"500 updates" in receiver.requests[-1].body)
    status = bus.run("status", status=None).stdout
    receiver.answer = services.limited(services.slack_webhook, 1, 1)
    bus.flush()

    (digest,) = receiver.accepted
    assert digest["text"].startswith("500 updates from Claude: 500 waiting for you")
    assert "and 490 more" in json.dumps(digest)
    assert bus.json("dead", "list") == []
    oldest = min(event["id"] for event in bus.json("events", "--limit", "500"))
    fates = {fate["sink"]: fate for fate in bus.json("explain", oldest)["sinks"]}
    assert fates["slack"]["state"] == "merged"
    assert "HTTP 503" in status
    assert "MARKER" not in status + bus.log()


def test_a_steady_stream_keeps_to_the_rate_and_a_refusal_leaks_nothing(bus, receiver):
    receiver.script(Answer(400, "invalid_payload for /MARKER-path"))
    receiver.answer = services.limited(services.slack_webhook, 1, 1)
    bus.configure(f'[sinks.slack]\nurl = "{receiver.url}/MARKER-path"\nhold = 0')
    bus.hook(question(0))
    eventually(lambda: receiver.requests)
    bus.hook(question(1))
    receiver.wait_for(1)
    bus.play(map(question, range(2, 8)))
    bus.flush()

    assert {request.status for request in receiver.requests[1:]} == {200}
    assert all(f"deploy-{number}" in json.dumps(receiver.accepted) for number in range(1, 8))
    dead = bus.run("dead", "list", "--json").stdout
    assert "invalid_payload" in dead
    assert "MARKER" not in dead + bus.log()


def test_the_recipe_announces_deletions(bus, receiver):
    receiver.answer = services.slack_webhook
    recipe = (RECIPES / "announce-deletions.toml").read_text()
    bus.configure(recipe.replace("https://hooks.slack.com", receiver.url))
    for command in ("ls", "rm old.py notes.txt"):
        bus.hook(payload("PostToolUse", tool_name="Bash", tool_input={"command": command}))
    bus.hook(payload("SessionEnd", reason="other"))
    bus.flush()

    (message,) = receiver.accepted
    assert message["text"] == "shop: Claude deleted 2 paths\nold.py notes.txt"
