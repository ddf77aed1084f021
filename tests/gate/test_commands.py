import json

from tests.sandbox import captured_session

RULES = """
[[rules]]
name = "no-ls"
action = "deny"
tools = "Bash"
fields.command = '^ls\\b'
reason = "Use Glob."

[[rules]]
action = "deny"
tools = "Write"
unless.fields.content = "total"
"""


def test_a_rule_is_shown_as_inactive_until_its_hook_is_installed(bus, gate):
    bus.configure(RULES)
    gate.release_daemon()
    bus.run("install", "--client-version", "2.1.358")
    assert gate(tool="Bash", command="true") == {}
    bus.configure(RULES + '[[rules]]\naction = "deny"\ntools = "Read"\npaths = ".env"')

    listed = bus.run("rules", "--json")
    assert [rule["active"] for rule in json.loads(listed.stdout)] == [True, True, False]
    assert "Rule #3 is not active" in listed.stderr


def test_a_sample_names_the_deciding_rule_and_why_others_do_not_match(bus):
    bus.configure(RULES)
    shown = bus.run("rules", "test", "--command", "cd x && ls").stdout
    assert "deny by rule no-ls at PreToolUse\n  Use Glob." in shown
    assert "no match for tools" in shown


def test_decisions_are_events_and_history_can_be_tried(bus, gate):
    bus.configure(RULES)
    gate(tool="Bash", command="ls -l")
    gate.release_daemon()
    bus.run("emit", input="\n".join(map(json.dumps, captured_session("tasks"))))
    bus.flush()

    [decided] = [event for event in bus.json("events") if event["type"] == "RuleDecided"]
    assert (decided["data"]["rule"], decided["data"]["action"]) == ("no-ls", "deny")
    # The Write is not among them: its content was not stored, so that rule cannot be tried.
    assert [(one["rule"], one["call"]) for one in bus.json("rules", "test")] == [
        ("no-ls", "Bash ls")
    ]
