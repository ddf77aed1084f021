import pytest

from tests.intake.rig import Story, bash
from tests.sandbox import payload


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("rm -rf build 'my notes.txt' 2>/dev/null", ["build", "my notes.txt"]),
        ("make && sudo /bin/rm -- -odd; rmdir out", ["-odd", "out"]),
        ("cd src && rm *.pyc /tmp/x ~/y", ["src/*.pyc", "/tmp/x", "~/y"]),
        ("bash -c 'unlink a' && trash b && gio trash c", ["a", "b", "c"]),
        ("git -C lib rm -r old", ["lib/old"]),
        ("git clean -fd -e keep", ["./…"]),
        ("find logs -name '*.gz' -delete", ["logs/…"]),
        ("git rm --cached secret", None),
        ("git clean -nd", None),
        ("git commit -m 'rm x'", None),
        ("echo rm x # rm y", None),
        ("cat > clean.sh <<'E'\nrm -rf x\nE", None),
        ("docker rm web; npm rm left-pad; rm --help", None),
    ],
)
def test_commands_that_visibly_delete(story, command, paths):
    _, *raised = story.tell(bash("PostToolUse", command))
    assert [event.data["paths"] for event in raised] == ([paths] if paths else [])


@pytest.mark.parametrize("type", ["PreToolUse", "PermissionRequest", "PostToolUseFailure"])
def test_a_call_that_did_not_succeed_deleted_nothing(story, type):
    assert len(story.tell(bash(type, "rm x"))) == 1


def test_a_deleting_tool_of_an_mcp_server():
    body = payload("PostToolUse", tool_name="mcp__fs__delete_file", tool_input={"path": "/a"})
    call, deleted = Story().tell(body)
    assert (deleted.type, deleted.tool, deleted.data["paths"]) == (
        "FilesDeleted",
        call.tool,
        ["/a"],
    )
    assert (deleted.session_id, deleted.project) == ("s1", "/home/dev/shop")
    assert deleted.id > call.id
