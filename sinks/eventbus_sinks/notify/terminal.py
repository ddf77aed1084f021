"""What the client's status file tells of a dialog: the one trace that a Yes leaves at once."""

from pathlib import Path

import msgspec

from eventbus import Session

_MOST_BYTES = 65_536


class _Status(msgspec.Struct, rename="camel"):
    session_id: str
    status: str
    status_updated_at: float  # in milliseconds


def went_back_to_work(session: Session) -> bool:
    """Whether the client has turned busy since the session's open dialog began.

    The file is the client's own affair, and on its machine only. Any doubt gives False.
    """
    if session.remote or not (session.pending and session.pid and session.transcript_path):
        return False
    try:
        config = Path(session.transcript_path).parents[2]  # CONFIG/projects/PROJECT/SESSION.jsonl
        path = config / "sessions" / f"{session.pid}.json"
        if not path.is_file() or path.stat().st_size > _MOST_BYTES:
            return False
        noted = msgspec.json.decode(path.read_bytes(), type=_Status)
    except (IndexError, OSError, ValueError, RecursionError, msgspec.DecodeError):
        return False
    is_later = noted.status_updated_at / 1000 > session.pending.since.timestamp()
    return noted.session_id == session.id and noted.status == "busy" and is_later
