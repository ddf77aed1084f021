"""A checkpoint must not cost more because the transcript is long."""

import subprocess
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks.measure import Row, compare, interleave, sandbox, timed
from tests.sandbox import CAPTURES, Sandbox, captured_session, payload

ROUNDS = 30
MEGABYTES = (200, 2)


def run() -> list[Row]:
    with sandbox() as bus:
        subprocess.run(["git", "init", "-q", bus.project], env=bus.env, check=True)
        contenders = {}
        for megabytes in MEGABYTES:
            transcript = bus.root / f"{megabytes}.jsonl"
            _write_transcript(transcript, megabytes)
            session = {
                "session_id": f"session-{megabytes}",
                "transcript_path": str(transcript),
                "cwd": str(bus.project),
            }
            bus.play(one | session for one in captured_session("tasks")[:-2])
            contenders[f"{megabytes} MB transcript"] = timed(partial(_compact, bus, session))
        bus.flush()
        (large, ours), (small, theirs) = interleave(contenders, ROUNDS).items()
    return [compare(f"Checkpoint saved and handed back, {large}", ours, small, theirs, at_most=1.5)]


def _write_transcript(path: Path, megabytes: int) -> None:
    rows = (CAPTURES / "sessions/tasks.transcript.jsonl").read_bytes()
    with path.open("wb") as file:
        while file.tell() < megabytes * 1_000_000:
            file.write(rows)


def _compact(bus: Sandbox, session: dict[str, str]) -> None:
    """From the start of the PreCompact hook until the SessionStart hook has answered."""
    bus.hook(payload("PreCompact", trigger="auto", prompt_id=uuid4().hex) | session)
    reply = bus.hook(payload("SessionStart", source="compact", prompt_id=uuid4().hex) | session)
    assert "Add a cart total" in reply["hookSpecificOutput"]["additionalContext"]
