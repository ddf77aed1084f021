"""The gate as a process, with no daemon."""

import json
import os
import subprocess
import time

from eventbus.gate.compiler import refresh, rules_in_force
from eventbus.gate.hooks import gate_hooks
from eventbus.gate.upkeep import expire
from eventbus.hook import gate_backup
from eventbus.notes import leave_note
from eventbus.registration.command import hook_command
from eventbus.settings import parse_settings
from tests.sandbox import eventually, payload

DENY_ENV = """
[[rules]]
name = "env"
action = "deny"
tools = ["Edit", "Write"]
paths = ["**/.env"]
reason = "Secrets are edited by hand."
"""
DENY_PROMPT = '[[rules]]\naction = "deny"\nfields.prompt = "hunter2"\n'


def configure(bus, toml):
    """Compiled in this process, which saves starting an interpreter."""
    bus.configure(toml)
    refresh(bus.home)


def published(bus):
    return [
        json.loads(file.read_bytes().rpartition(b"\0")[2])
        for file in sorted(bus.home.inbox.iterdir())
    ]


def test_refusals_reach_the_client_and_the_inbox_without_content_or_prompt(bus, gate):
    configure(bus, DENY_ENV + DENY_PROMPT)
    answer = gate(tool="Write", file_path=".env", content="KEY=hunter2")
    assert answer["permissionDecision"] == "deny"
    assert answer["permissionDecisionReason"] == "Secrets are edited by hand. (eventbus rule env)"
    assert gate("UserPromptSubmit", prompt="use hunter2")["decision"] == "block"
    assert gate(tool="Write", file_path="a.py") == {}
    assert gate(tool="Write", file_path=".env", env={"EVENTBUS_DISABLE": "1"}) == {}

    write, prompt = published(bus)
    assert write == payload("RuleDecided", cwd=str(bus.project)) | {
        "event": "PreToolUse",
        "action": "deny",
        "rule": "env",
        "reason": "Secrets are edited by hand.",
        "tool_name": "Write",
        "tool_input": {"file_path": ".env"},
    }
    assert "hunter2" not in str(prompt)


def test_an_edit_holds_at_the_next_call_and_a_broken_one_keeps_the_last_good_rules(bus, gate):
    configure(bus, DENY_ENV)
    bus.configure("\ufeff" + DENY_ENV.replace(".env", "vault").replace("\n", "\r\n"))
    answer = gate(tool="Write", file_path="vault")
    assert answer["permissionDecision"] == "deny"
    assert "Rule env is not active" in answer["systemMessage"]
    assert gate(tool="Write", file_path=".env") == {}

    bus.configure(DENY_ENV.replace("[[rules]]", "[[rule]]"))
    for cache in bus.home.root.glob("gate/*.cache"):
        cache.write_bytes(b"damaged")
    answer = gate(tool="Write", file_path="vault")
    assert answer["permissionDecision"] == "deny"
    assert "last good rules" in answer["systemMessage"]
    assert "did you mean 'rules'" in answer["systemMessage"]
    assert gate(tool="Write", file_path="a") == {}
    assert "last good rules" in gate(tool="Write", top={"session_id": "s2"})["systemMessage"]


def test_an_emptied_config_keeps_the_rules_and_a_comment_drops_them(bus):
    configure(bus, DENY_ENV)
    bus.configure("")
    [kept], fault = rules_in_force(bus.home)
    assert kept.name == "env"
    assert "empty or gone" in fault
    for text in ("# no rules", ""):
        bus.configure(text)
        assert rules_in_force(bus.home) == ([], None)


def test_the_sessions_python_path_does_not_reach_the_compiler(bus, gate):
    (bus.project / "tomllib.py").write_text("raise SystemExit(1)")
    bus.configure(DENY_ENV)
    answer = gate(tool="Write", file_path=".env", env={"PYTHONPATH": str(bus.project)})
    assert answer["permissionDecision"] == "deny"


def test_notes_come_again_after_a_blocked_prompt_whichever_hook_ran_first(bus, gate):
    configure(bus, DENY_PROMPT)
    leave_note(bus.home, "s1", "lint", "", "It failed.")

    def notes(prompt_id):
        answer = bus.hook(payload("UserPromptSubmit", prompt_id=prompt_id))
        return answer and answer["hookSpecificOutput"]["additionalContext"]

    assert notes("1") == "It failed."
    gate("UserPromptSubmit", prompt="hunter2", prompt_id="1")
    gate("UserPromptSubmit", prompt="hunter2", prompt_id="2")
    assert [notes("2"), notes("3"), notes("4")] == ["It failed.", "It failed.", None]
    assert [*bus.home.notes.glob("*/*")] == []


def test_rules_hold_when_nothing_can_be_stored_and_another_table_is_broken(bus, gate):
    (bus.home.root / "gate").write_text("in the way")
    bus.home.inbox.rmdir()
    bus.home.inbox.write_text("in the way")
    bus.configure(DENY_ENV + "[retention]\ndays = -1")
    answer = gate(tool="Write", file_path=".env")
    assert answer["permissionDecision"] == "deny"
    assert "retention.days" in answer["systemMessage"]


def test_odd_input_fails_only_the_rules_that_could_match(bus, gate):
    configure(bus, DENY_ENV)
    for raw in (b"", b"[]", b"\xff{", b'{"hook_event_name": 1}'):
        assert gate(raw=raw) == {}
    head = b'{"cwd":"/","hook_event_name":"PreToolUse","tool_name":"%b","tool_input":'
    answer = gate(raw=head % b"Write" + b"[" * 100_000)
    assert "nested too deeply" in answer["permissionDecisionReason"]
    assert gate(raw=head % b"Bash" + b"[" * 100_000) == {}
    assert gate(tool="Write", file_path="\ud800\0/.env")["permissionDecision"] == "deny"


def test_slow_patterns_and_commands_are_stopped_and_leave_no_process(bus, gate):
    configure(
        bus,
        """
        [[rules]]
        action = "deny"
        fields.content = '.*\\d\\s'
        timeout = 0.5
        [[rules]]
        action = "check"
        tools = "Bash"
        run = "sleep 600 & sleep 600"
        timeout = 0.1
        """,
    )
    slow = gate(tool="Write", content="a" * 5_000_000)
    assert "longer than 0.5 s" in slow["permissionDecisionReason"]
    found = gate(tool="Write", content="a\n" * 30_000 + "1 ")
    assert found["permissionDecisionReason"] == "(eventbus rule #1)"
    assert "longer than 0.1 s" in gate(tool="Bash", command="ls")["permissionDecisionReason"]
    eventually(lambda: not bus.processes())


def test_context_is_given_once_to_each_reader_until_a_compaction(bus, gate):
    configure(
        bus,
        DENY_ENV
        + """
        [[rules]]
        action = "context"
        tools = "Write"
        text = "Mind the tests."
        run = "echo ran >> log; echo Today is $EVENTBUS_DISABLE"
        [[rules]]
        action = "context"
        fields.source = "compact"
        text = "Read again."
        """,
    )

    def context(path="a.py", **top):
        return gate(tool="Write", file_path=path, top=top).get("additionalContext")

    assert context(".env") is None
    assert [context(), context()] == ["Mind the tests.\n\nToday is 1", None]
    assert (bus.project / "log").read_text() == "ran\n"
    assert context(agent_id="a1")
    assert context(session_id="../s2")
    assert "additionalContext" not in gate("SessionStart", source="resume")
    assert context() is None
    for _ in range(2):
        assert gate("SessionStart", source="compact")["additionalContext"] == "Read again."
        assert context()


def test_a_call_imports_nothing_from_the_standard_library_but_the_json_scanner(bus):
    configure(bus, DENY_ENV + '[[rules]]\naction = "deny"\nfields.command = "l.+s"')
    python, *rest = hook_command(bus.home, "gate")

    def imported(*arguments):
        call = payload("PreToolUse", tool_name="Bash", tool_input={"command": "ls", "path": "a"})
        (bus.tmp / "call").write_text(json.dumps(call))
        with (bus.tmp / "call").open() as stdin:
            log = subprocess.run(
                [python, "-Ximporttime", *arguments], stdin=stdin, env=bus.env, capture_output=True
            ).stderr.decode()
        return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}

    assert imported(*rest) - imported("-ISc", "") <= {"hook", "_json", "_sre", "_imp"}


def test_backups_are_private_restorable_and_under_retention(bus, gate, monkeypatch):
    configure(bus, '[[rules]]\naction = "backup"')
    file = bus.project / "it's é.sh"
    gate(tool="Write", file_path=str(file))
    file.write_bytes(b"one\0\xff")
    file.chmod(0o750)
    assert "permissionDecision" not in gate(tool="Edit", file_path=file.name)
    file.write_bytes(b"two")

    [backup] = bus.json("backups")
    assert (backup["path"], backup["bytes"], backup["session_id"]) == (str(file), 5, "s1")
    stored = bus.home.root / "gate/backups"
    assert not any(path.stat().st_mode & 0o077 for path in [stored, *stored.iterdir()])
    undo = bus.run("backups", "restore", file.name).stdout.split()[-1]
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"one\0\xff", 0o750)
    assert bus.run("backups", "show", undo).stdout == "two"

    os.truncate(file, gate_backup.MAX_FILE_BYTES + 1)
    assert "too large to back up" in gate(tool="Edit", file_path=file.name)["systemMessage"]

    gate_backup.trim(str(bus.home.root), max_bytes=7)
    assert [path.name[-10:] for path in stored.iterdir()] == [f"{undo}-3"]
    settings = parse_settings("retention.days = 1", bus.home.config)
    expire(bus.home, settings)
    assert len([*bus.home.root.glob("gate/*/*")]) == 2  # the backup, and the session's marks
    tomorrow = time.time() + 90_000
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    expire(bus.home, settings)
    assert [*bus.home.root.glob("gate/*/*")] == []


def test_only_the_events_and_tools_with_rules_get_a_hook(bus):
    def matchers(toml):
        hooks = gate_hooks(parse_settings(toml, bus.home.config).rules)
        return {event: hook.matcher for event, hook in hooks.items()}

    assert matchers("") == {}
    assert matchers(DENY_ENV + DENY_PROMPT) == {
        "PreToolUse": "Edit|Write",
        "UserPromptSubmit": None,
    }
    assert matchers(
        'rules = [{action = "context", tools = ["bash", "MCP__x__y"], text = "a"}]'
    ) == {
        "PreToolUse": "Bash|mcp__.*",
        "SessionStart": None,
    }
    assert matchers('rules = [{action = "ask", tools = ["Bash", "Web*"]}]') == {"PreToolUse": None}
