"""What a release has stored opens, whole, in this one. Never rewrite a released folder."""

import json
import shutil
from pathlib import Path

import pytest

from tests.receiver import Receiver
from tests.stored.write import CONFIG, listings

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/listings.json"))


def as_far_as(known, value):
    """`value` without the keys that later versions have added."""
    if isinstance(known, dict) and isinstance(value, dict):
        return {key: as_far_as(known[key], value[key]) for key in known if key in value}
    if isinstance(known, list) and isinstance(value, list) and len(known) == len(value):
        return list(map(as_far_as, known, value))
    return value


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_release_s_state_folder_opens_whole_and_goes_on(bus, release):
    shutil.copytree(release / "state", bus.home.root)
    expected = json.loads((release / "listings.json").read_text())
    assert all(expected.values())
    with Receiver() as receiver:
        # On resume, cleanup would put the trash back where it came from, outside the sandbox.
        config = CONFIG.replace("[sinks.cleanup]", "[sinks.cleanup]\nenabled = false")
        bus.configure(config.format(url=receiver.url))
        assert as_far_as(expected, listings(bus)) == expected

        bus.flush()
        bus.run("dead", "replay", "--all")
        bus.flush()
        messages = [json.loads(request.body)["data"]["message"] for request in receiver.requests]
    assert messages == ["owed", "in the inbox", "dead"]

    (session_id,) = {task["session_id"] for task in expected["tasks"]}
    reply = bus.hook(
        {"hook_event_name": "SessionStart", "source": "resume", "session_id": session_id}
    )
    assert "Test cart total" in reply["hookSpecificOutput"]["additionalContext"]
