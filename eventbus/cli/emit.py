"""`eventbus emit`: events from stdin."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from eventbus.cli.output import progress
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.words import count

if TYPE_CHECKING:
    from eventbus.intake.normalize import Payload

# Not CLAUDE_PID: the shell that runs this command is not the session that the events tell of.
_STAMPED = ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_TMPDIR", "TMPDIR", "EVENTBUS_NESTED")
_FAULTS_SHOWN = 20
_SESSIONS_KEPT = 1000  # in memory; the others are read from Redis again


@click.command()
@click.option("--redis", is_flag=True, help="Write straight to Redis, with no local daemon.")
@click.pass_obj
def emit(home: Home, redis: bool) -> None:
    """Put events from stdin on the bus.

    Takes hook payloads as JSON Lines, as objects over many lines, or as an array. A bad one is
    reported by line number, the others go on, and the exit status is 1.

    \b
    Example:
      echo '{"hook_event_name": "Deployed", "version": "1.4"}' | eventbus emit
    """
    if sys.stdin.isatty():
        raise UserError("emit reads JSON from a pipe or a file: eventbus emit < events.jsonl")
    env = {name: os.environ[name] for name in _STAMPED if name in os.environ}
    with progress("Reading events") as show:
        source = _Source(show)
        if redis:
            import anyio

            anyio.run(_send_to_redis, home, source, env)
        else:
            _send_to_inbox(home, source, env)
    if source.bad:
        kept = "" if redis else f" (see {home.rejected})"
        raise UserError(f"took {count(source.good, 'event')} and refused {source.bad:,}{kept}")
    if sys.stderr.isatty() or not source.good:
        click.echo(f"Took {count(source.good, 'event')}.", err=True)


class _Source:
    """Stdin as it arrives. Each item is a record's text and, unless it is bad, its payload."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self.good = self.bad = 0
        self._show = show

    def __iter__(self) -> Iterator[list[tuple[bytes | None, "Payload | None"]]]:
        from eventbus.intake.records import Splitter, is_utf16

        splitter = Splitter()
        chunk = os.read(0, 1 << 18)
        if is_utf16(chunk):
            raise UserError("the input is UTF-16; save it as UTF-8")
        while True:
            if records := splitter.feed(chunk):
                yield [(record.text, self._check(record.line, record.text)) for record in records]
                self._show(f"Took {count(self.good, 'event')}")
            if not chunk:
                return
            chunk = os.read(0, 1 << 18)

    def _check(self, line: int, text: bytes | None) -> "Payload | None":
        from eventbus.hook.shim import MAX_PAYLOAD
        from eventbus.intake.envelope import Unreadable
        from eventbus.intake.normalize import normalize

        try:
            if text is None:
                raise Unreadable(f"larger than {MAX_PAYLOAD >> 20} MiB")
            payload = normalize(text)
        except Unreadable as fault:
            self.bad += 1
            if self.bad <= _FAULTS_SHOWN:
                click.echo(f"line {line}: {fault}", err=True)
            return None
        self.good += 1
        return payload


def _send_to_inbox(home: Home, source: _Source, env: dict[str, str]) -> None:
    from eventbus.client import submit, wake

    for records in source:
        for text, _ in records:  # bad ones too: intake counts them and keeps them aside
            submit(home, text or b"", origin="emit" if text else "oversize", env=env)
        wake(home)


async def _send_to_redis(home: Home, source: _Source, env: dict[str, str]) -> None:
    from eventbus.hook.shim import new_id
    from eventbus.intake.envelope import Envelope, Stamp
    from eventbus.intake.normalize import PROBE
    from eventbus.intake.pipeline import Pipeline
    from eventbus.plugins import secrets_of
    from eventbus.privacy.redact import Redactor
    from eventbus.queue.redis import RedisQueue
    from eventbus.settings import load_settings
    from eventbus.worker.forwarder import outbound

    settings = load_settings(home)
    if settings.redis.url is None:
        raise UserError(f"--redis needs a url under [redis] in {home.config}")
    redactor = Redactor(settings.intake.redact, secrets_of(settings))
    pipeline = Pipeline(settings.intake.scrubber(redactor))
    stamp = Stamp.of("emit", env)
    prepare = outbound(settings.redis)
    now = 0
    async with RedisQueue.open(settings.redis) as queue:
        for records in source:
            events = []
            for text, payload in records:
                if not (text and payload) or payload.type == PROBE:
                    continue
                session_id = payload.session_id
                new = session_id and session_id not in pipeline.sessions
                if session_id and new and (session := await queue.session(session_id)):
                    pipeline.load(session)
                now = max(time.time_ns() // 1000, now + 3)  # room for the ids of raised events
                events += pipeline.take(Envelope(new_id(now), stamp, text), payload)
            await queue.append([sent for event in events if (sent := prepare(event))])
            for session_id in list(pipeline.sessions)[:-_SESSIONS_KEPT]:
                del pipeline.sessions[session_id]
