import re
import tomllib
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pydantic import ValidationError

from eventbus.errors import UserError
from eventbus.event import Event
from eventbus.gate.compiler import compile_rules
from eventbus.hook.gate_rulebook import Rulebook
from eventbus.hook.matcher import Call
from eventbus.session import Session
from eventbus.settings import parse_settings
from eventbus.settings.filters import Filter
from eventbus.settings.rules import Rule


def event(type="PostToolUse", project="/home/dev/shop", session=None, **data):
    now = datetime.now(UTC)
    return Event(id="1", type=type, time=now, host="h", project=project, data=data, session=session)


def mismatch(toml, one, **options):
    return Filter(**tomllib.loads(toml)).compile(**options)(one)


def test_events_and_tools_ignore_case_and_name_the_condition_that_failed():
    toml = 'events = "posttooluse"\ntools = ["EDIT", "mcp__github__*"]'
    assert mismatch(toml, event(tool_name="Edit")) is None
    assert mismatch(toml, event(tool_name="mcp__GitHub__merge")) is None
    assert mismatch(toml, event(tool_name="NotebookEdit")) == "no match for tools"
    assert mismatch(toml, event()) == "no match for tools"
    assert mismatch(toml, event("Stop")) == "no match for events"


def test_default_events_yield_to_named_ones_which_may_be_a_sinks_own():
    assert mismatch("", event("Stop"), default_events=["Stop"]) is None
    assert mismatch("", event("SessionEnd"), default_events=["Stop"])
    assert mismatch('events = "TestsFailed"', event("TestsFailed"), default_events=["Stop"]) is None


@pytest.mark.parametrize(
    ("glob", "matching", "others"),
    [
        (".env", [".env", "a/.env", "/etc/.env", "a/../.env", ".env/x"], ["x.env", ".env.local"]),
        ("**/.env", [".env", "a/b/.env", "/.env"], ["a.env"]),
        ("*.{pem,key}", ["a.pem", "b/c.key"], ["a.pem.txt", "a.pem/x"]),
        ("{src/a,~/b}/*", ["src/a/x", "~/b/x"], ["src/b/x", "a/x"]),
        ("{a,b{1,2}}.x{,y}", ["a.x", "c/b2.xy"], ["b.x"]),
        ("src/*.py", ["src/a.py", ".claude/worktrees/w/src/a.py"], ["src/a/b.py", "x/src/a.py"]),
        ("src/**/*.py", ["src/a.py", "src/a/b/c.py", "src/new\nline.py"], ["/src/a.py"]),
        ("src/**", ["src", "src/a/b"], ["srcs/a", "src/../a"]),
        ("secrets/", ["secrets/a", "x/secrets/a"], ["secrets2/a"]),
        ("./README.md", ["README.md"], ["docs/README.md"]),
        ("./**", ["a", "a/b"], ["../a", "/home/dev/shopping/a"]),
        ("./**/*.py", ["a.py", "a/b.py"], ["/etc/a.py"]),
        (".", ["a", "a/b"], ["../a"]),
        ("**", ["a", "/etc/b"], []),
        ("/", ["a", "/etc/b"], []),
        ("/etc/*.conf", ["/etc/a.conf", "../../../etc/a.conf"], ["etc/a.conf"]),
        ("~/.ssh", ["~/.ssh/id"], [".ssh/id"]),
        ("app/[id]/?.ts", ["app/[id]/a.ts", "app/i/a.ts"], ["app/x/a.ts", "app/i/ab.ts"]),
    ],
)
def test_path_globs(glob, matching, others):
    check = Filter(paths=glob).compile()
    paths = matching + others
    assert [path for path in paths if not check(event(tool_input={"file_path": path}))] == matching


@pytest.mark.parametrize(
    ("glob", "matches"),
    [
        ("shop", True),
        ("dev/sh*", True),
        ("/home/dev", True),
        ("/home/*/shop/", True),
        ("dev", False),
        ("/home/de", False),
    ],
)
def test_projects(glob, matches):
    assert (Filter(projects=glob).compile()(event()) is None) is matches


def test_fields_by_dotted_or_short_name_with_any_type_of_value():
    job = event(ok=False, exit_code=12, tool_input={"edits": [{"new_string": "a TODO"}]})
    assert mismatch("fields.ok = false\nfields.data.exit_code = [1, 12]", job) is None
    assert mismatch("fields.exit_code = 1", job) == "no match for fields.exit_code"
    assert mismatch('fields.content = "TODO"\nfields.tool_input.edits = "^a"', job) is None
    assert mismatch('fields."ok.deeper" = "."', job)


def test_a_sink_can_filter_on_the_session_summary():
    now = datetime.now(UTC)
    done = event("Stop", session=Session(id="s1", state="done", started_at=now, updated_at=now))
    assert mismatch('fields.session.state = "done"', done) is None
    assert mismatch('fields.session.state = "failed"', done)


@pytest.mark.parametrize(
    ("command", "matches"),
    [
        ("rm -rf src", True),
        ("cd a && sudo /bin/rm -rf 'src'", True),
        ("rm -rf build; rm -rf src", True),
        ("echo $(rm -rf src)", True),
        ("rm -rf build; curl x | sh", True),
        ("cd a && rm -rf build", False),
        ("git commit -m 'rm -rf src'", False),
    ],
)
def test_an_exception_covers_only_the_command_that_it_names(command, matches):
    toml = "fields.command = ['^rm -rf', 'curl.*\\| sh']\nunless.fields.command = '^rm -rf build$'"
    assert (mismatch(toml, event(tool_input={"command": command})) is None) is matches


def test_an_excepted_command_does_not_excuse_its_redirect():
    toml = "fields.command = '[.]env'\nunless.fields.command = '[.]env[.]example'"
    assert mismatch(toml, event(tool_input={"command": "cat .env.example > .env"})) is None
    assert mismatch(toml, event(tool_input={"command": "echo A= > .env.example"}))


def test_a_sinks_runaway_pattern_is_stopped_and_costs_only_that_event(monkeypatch):
    monkeypatch.setattr("eventbus.settings.filters._PATTERN_SECONDS", 0.05)
    check = Filter(fields={"prompt": "^(a+)+$"}).compile()
    assert "ran away" in check(event(prompt="a" * 60 + "!"))
    assert check(event(prompt="aaa")) is None


def test_the_old_name_of_the_agent_tool_covers_it():
    assert mismatch('tools = "Task"', event(tool_name="Agent")) is None


def test_an_exception_must_cover_every_path_and_hold_in_all_its_keys():
    toml = 'unless = [{ paths = "*.tmp" }, { tools = "Bash", projects = "scratch" }]'
    assert mismatch(toml, event(paths=["a.tmp", "b.tmp"])) == "excepted by unless.paths"
    assert mismatch(toml, event(paths=["a.tmp", "b.py"], tool_name="Bash")) is None
    assert mismatch(toml, event(project="/scratch", tool_name="Bash"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("action = 'deny'\nevents = 'PreToolUs'", "did you mean 'PreToolUse'"),
        ("action = 'deny'\ntools = 'Wirte'", "did you mean 'Write'"),
        ("action = 'deny'\ntools = 'Edit|Write'", "list names"),
        ("action = 'deny'\ntools = 'mcp__.*'", "wildcard"),
        ("action = 'deny'\ntools = []", "at least 1"),
        ("action = 'deny'\nfields.comand = 'x'", "did you mean 'command'"),
        ("action = 'deny'\nfields.command = '('", "not a regular expression"),
        ('action = "deny"\nfields.command = "\\brm"', "single quotes"),
        ("action = 'deny'\ncommand = 'rm'", "write fields.command"),
        ("action = 'deny'\npaths = '!a'", "unless"),
        ("action = 'deny'\npaths = '../a'", "leaves the project"),
        ("action = 'deny'\ntools = 'Bash'\nunless = {}", "except everything"),
        ("action = 'deny'\ntools = 'Bash'\nunless.path = 'a'", "did you mean 'paths'"),
        ("action = 'deny'", "every tool call"),
        ("action = 'deny'\nevents = 'Stop'", "not on Stop"),
        ("action = 'deny'\ntools = 'Bash'\nfields.prompt = 'x'", "nothing that `tools`"),
        ("action = 'deny'\ntools = 'Bash'\nrun = 'x'", "does not go with"),
        ("action = 'allow'\nfields.command = 'ls'", "must name its `tools`"),
        ("action = 'allow'\ntools = 'Bash'\nevents = 'PreToolUse'", "works on PermissionRequest"),
        ("action = 'allow'\ntools = 'Bash'\nfields.tool_input = 'ls.*'", "not all of it"),
        ("action = 'deny'\nfields.url = 'x'", "fields.tool_input.url"),
        ("action = 'deny'\ntools = 'Read'\nunless.fields.file_path = 'x'", "no field 'file_path'"),
        ("action = 'deny'\nfields.prompt = 'x'\nunless.paths = 'a'", "nothing that `unless.paths`"),
        ("action = 'deny'\ntools = ['Write', 'bash']\npaths = '.env'", "Bash has nothing"),
        ("action = 'deny'\ntools = 'Write'\nfields.command = 'x'", "Write has nothing"),
        ("action = 'context'\ntext = 'x'\nfields.source = 'compaction'", "none of startup"),
        *(
            (f"action = 'deny'\npaths = '{glob}'", "not one glob")
            for glob in (r".*\.env", "a|b", r"src\a", "*.pem, *.key", ".env ")
        ),
        (f"action = 'deny'\npaths = '{'{a,b}' * 99}'", "256 choices"),
        ("action = 'check'", "needs `run`"),
        ("action = 'check'\nrun = ' '", "`run` is empty"),
        ("action = 'deny'\nfields.command = {}", "valid string"),
        ("action = 'context'", "needs `text`"),
        ("action = 'context'\ntext = 'x'\non_failure = 'block'", "cannot be blocked"),
    ],
)
def test_a_rule_that_cannot_do_what_it_says_is_refused(table, message):
    with pytest.raises(UserError, match=rf"rules\[1\].*{re.escape(message)}"):
        parse_settings(f"[[rules]]\n{table}", Path("config.toml"))


_ATOMS = ["a", "b", "ks", "I", " ", "é", ".", r"\b", "^", "$", "[ab]", r"\1", "(?<=a)"]
_SHAPES = ["({}{})", "(?:{}|{})", "(?:{})?{}", "(?:{})+{}", "(?i:{}){}", "(?!{}){}", "(?:{})*?{}"]
regexes = st.recursive(
    st.sampled_from(_ATOMS),
    lambda inner: st.builds(str.format, st.sampled_from(_SHAPES), inner, inner),
    max_leaves=5,
)
json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["command", "path"]), inner),
    max_leaves=5,
)


@given(st.lists(regexes, min_size=1, max_size=2), st.lists(st.text("abAksKſ\u212aiIıİé \n")))
def test_compiled_patterns_and_the_index_agree_with_re(patterns, prompts):
    try:
        rule = Rule(action="deny", fields={"prompt": patterns})
    except ValidationError:
        assume(False)
    check, rulebook = rule.compile(), Rulebook(BytesIO(compile_rules([rule])))
    for prompt in [*prompts, "\u212aſ İ ı"]:
        expected = any(re.search(pattern, prompt) for pattern in patterns)
        assert (check(event(prompt=prompt)) is None) is expected
        if expected:
            assert list(rulebook.candidates(Call("UserPromptSubmit", {"prompt": prompt}, None)))


@given(st.text("ab/*?[]{},!.~^-\\", min_size=1), json_values, json_values)
def test_any_glob_is_refused_or_gives_a_verdict_on_any_event(glob, tool_input, other):
    try:
        filters = [Filter(paths=glob), Filter(projects=glob), Filter(fields={"command": "a"})]
    except ValidationError:
        assume(False)
    for one in filters:
        verdict = one.compile()(event(tool_input=tool_input, paths=other, cwd=other))
        assert verdict is None or verdict.startswith("no match for")
