import json

from tests.privacy.samples import GITHUB
from tests.sandbox import captured_session, payload, read_json_lines


def test_nothing_secret_is_stored_and_the_history_outlives_the_events(bus):
    full, thin = bus.root / "full.jsonl", bus.root / "thin.jsonl"
    bus.configure(f"""
        [intake]
        redact = ['ACME-\\d+']
        hash_prompts = true
        [sinks.full]
        type = "file"
        path = "{full}"
        [sinks.thin]
        type = "file"
        path = "{thin}"
        tool_output = false
        [sinks.unused]
        type = "webhook"
        url = "http://127.0.0.1:9/hooks/configured1234"
        events = ["Setup"]
    """)
    secrets = [GITHUB, "hunter2", "ACME-77", "configured1234", "a private prompt", "a file's body"]
    command = {"command": f"mysql -phunter2 # {GITHUB} ACME-77 /hooks/configured1234"}
    write = {"file_path": "/home/dev/shop/a", "content": "a file's body"}
    stream = [
        *captured_session("tasks"),
        payload("UserPromptSubmit", prompt="a private prompt"),
        payload("PostToolUse", tool_name="Write", tool_input=write),
        payload("PostToolUseFailure", tool_name="Bash", tool_input=command, error="it printed"),
        payload("PreCompact", trigger="auto"),
        payload("Stop", last_assistant_message=f"Use {GITHUB}"),
    ]
    bus.run("emit", input="\n".join(map(json.dumps, stream)))
    bus.flush()
    bus.run("stop")

    files = [full, thin, *(path for path in bus.home.root.rglob("*") if path.is_file())]
    assert [(p.name, s) for p in files for s in secrets if s.encode() in p.read_bytes()] == []
    assert len(read_json_lines(full)) == len(read_json_lines(thin)) >= len(stream)
    assert "it printed" in full.read_text()
    assert "it printed" not in thin.read_text()

    bus.home.database.unlink()
    found = bus.json("report", "s1")
    assert found["session"]["first_request"].startswith("sha256:")
    assert (found["session"]["tool_calls"], found["files"]) == (2, [write["file_path"]])
