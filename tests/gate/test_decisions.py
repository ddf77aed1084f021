"""What rules decide, in process. test_hook.py runs the hook itself."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus.hook.gate_context import join_within_limit
from eventbus.hook.handback import CONTEXT_LIMIT, context_length

ALLOW_GIT = """
[[rules]]
action = "allow"
tools = "Bash"
fields.command = ["git status", "git log.*"]
unless.fields.command = "--output"
"""
RUNAWAY = "fields.command = '^(a+)+$'\ntimeout = 0.05\n"


def rule(action, rest):
    return f"[[rules]]\naction = '{action}'\n{rest}\n"


def actions(outcomes):
    return [outcome.action for outcome in outcomes]


@pytest.mark.parametrize("command", ["git status", " git  'status'\n", "git log -3 && git status"])
def test_allow_approves_what_it_names(outcomes, command):
    assert actions(outcomes(ALLOW_GIT, "PermissionRequest", "Bash", command=command)) == ["allow"]


@pytest.mark.parametrize(
    "command",
    [
        *(f"git log{rest}" for rest in ("; rm -rf x", " && rm x", " | sh", "\nrm x", " & rm x")),
        *(f"git log {rest}" for rest in ("$(rm x)", '"`rm x`"', "> x", "<(rm x)", "--out''put=x")),
        *("git status --short", "sudo git status", "./git status", "'git status'", "A=1 git log"),
    ],
)
def test_allow_approves_no_more(outcomes, command):
    assert outcomes(ALLOW_GIT, "PermissionRequest", "Bash", command=command) == []


def test_allow_does_not_approve_leaving_the_sandbox(outcomes):
    call = {"command": "git status", "dangerouslyDisableSandbox": True}
    assert outcomes(ALLOW_GIT, "PermissionRequest", "Bash", **call) == []


def test_an_allow_with_excepted_commands_approves_no_line_that_could_hide_one(outcomes):
    toml = rule("allow", "tools = 'Bash'\nunless.fields.command = '^rm'")
    for command, expected in {"ls": 1, "rm x": 0, "$REMOVE x": 0}.items():
        assert len(outcomes(toml, "PermissionRequest", "Bash", command=command)) == expected


def test_an_allow_stays_in_the_project_unless_it_names_another_place(outcomes):
    toml = rule("allow", "tools = 'Write'\npaths = ['*.md', 'docs', '**/a', '~/notes']")
    inside, outside = ["a.md", "x/docs/b", "a", "~/notes/b"], ["~/CLAUDE.md", "/docs/b", "../a"]
    allowed = [
        path
        for path in inside + outside
        if outcomes(toml, "PermissionRequest", "Write", file_path=path)
    ]
    assert allowed == inside


def test_deny_beats_ask_and_ask_beats_allow_in_any_order(outcomes):
    ask = ALLOW_GIT + rule("ask", "fields.command = 'git'")
    deny = ask + rule("deny", "events = ['PreToolUse', 'PermissionRequest']\ntools = 'Bash'")
    for toml, event, expected in [
        (ask, "PreToolUse", ["ask"]),
        (ask, "PermissionRequest", []),
        (deny, "PreToolUse", ["deny"]),
        (deny, "PermissionRequest", ["deny"]),
    ]:
        assert actions(outcomes(toml, event, "Bash", command="git status")) == expected


def test_links_neither_dodge_a_deny_nor_widen_an_allow(outcomes, project):
    outside = project.parent / "outside/deep"
    outside.mkdir(parents=True)
    (project / "src").mkdir()
    for link, target in {
        "innocent": ".env",
        ".env.example": ".env",
        ".env.local": outside / "plain",
        "src/out": outside,
        "../.ssh": outside,
    }.items():
        (project / link).symlink_to(target)
    deny = rule("deny", "paths = ['.env*', '~/.ssh']\nunless.paths = '*.example'")
    for path in ("innocent", ".env.example", ".env.local", "src/../.env", f"{outside}/id"):
        assert actions(outcomes(deny, tool="Write", file_path=path)) == ["deny"], path
    assert outcomes(deny, tool="Write", file_path="src/.env.example") == []

    allow = rule("allow", "tools = 'Write'\npaths = 'src/**'")
    for path, expected in {"src/a": 1, "src/out/a": 0, "src/out/../a": 0, "src/../a": 0}.items():
        assert len(outcomes(allow, "PermissionRequest", "Write", file_path=path)) == expected, path


def test_a_failure_follows_the_rules_policy_and_touches_only_its_calls(outcomes, project):
    command = "a" * 60 + "!"
    [blocked] = outcomes(rule("deny", RUNAWAY), tool="Bash", command=command)
    assert (blocked.action, blocked.reason) == (
        "deny",
        "Rule #1 could not be evaluated: it took longer than 0.05 s",
    )
    for toml in (rule("deny", RUNAWAY + "on_failure = 'continue'"), rule("ask", RUNAWAY)):
        assert actions(outcomes(toml, tool="Bash", command=command)) == ["failed"]
    for ruled_out in ("projects = 'x'", "unless.projects = 'shop'"):
        assert outcomes(rule("deny", RUNAWAY + ruled_out), tool="Bash", command=command) == []

    (project / "loop").symlink_to("loop")
    deny = rule("deny", "tools = 'Write'\npaths = '.env'")
    assert "loop of symbolic links" in outcomes(deny, tool="Write", file_path="loop")[0].reason
    assert outcomes(deny, tool="Read", file_path="loop") == []


def test_a_check_gets_the_call_and_its_failure_denies(outcomes, project):
    script = 'pwd; echo "$0" >&2; ! grep -q forbidden'
    check = rule("check", f"run = ['sh', '-c', '{script}', '{{file}}']\nreason = 'No.'")
    assert outcomes(check, tool="Write", file_path="a", content="fine" * 100_000) == []
    [denied] = outcomes(check, tool="Write", file_path="$(a) b", content="forbidden")
    assert (denied.action, denied.reason) == ("deny", "No.")
    assert denied.text == f"{project}\n{project}/$(a) b\n"


@pytest.mark.parametrize(
    ("run", "cause"), [("['no-such-program']", "not found"), ("'kill -9 $$'", "signal 9")]
)
def test_a_check_that_cannot_run_has_not_failed_its_test(outcomes, run, cause):
    assert cause in outcomes(rule("check", f"run = {run}"), tool="Bash")[0].reason
    lenient = rule("check", f"run = {run}\non_failure = 'continue'")
    assert actions(outcomes(lenient, tool="Bash")) == ["failed"]


def test_context_files_cannot_be_linked_out_of_the_project(outcomes, project):
    (project.parent / "private").write_text("secret")
    (project / "README.md").symlink_to("../private")
    (project / "NOTES.md").write_bytes(b"\xef\xbb\xbfone\r\ntwo\xff\r\n")
    toml = rule("context", "files = ['README.md', 'missing', 'NOTES.md']")
    [given] = outcomes(toml, "SessionStart", source="startup")
    assert given.text == f"From {project}/NOTES.md:\none\ntwo\ufffd"


@given(
    st.lists(st.builds(str.__mul__, st.sampled_from("aé😀"), st.integers(1, 12_000)), max_size=6)
)
def test_context_fits_the_limit_and_short_texts_stay_whole(texts):
    joined = join_within_limit([*texts, "short"])
    assert context_length(joined) <= CONTEXT_LIMIT
    assert joined.endswith("short")
    whole = "\n\n".join([*texts, "short"])
    assert (joined == whole) is (context_length(whole) <= CONTEXT_LIMIT)
