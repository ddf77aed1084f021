"""A worker's health check and Prometheus metrics."""

import math
import socket
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from eventbus.errors import UserError
from eventbus.queue.interface import Settled, SinkStatus, Verdict

#: A worker that has not looked at Redis for this long is stuck.
STALE_SECONDS = 15
_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800, 3600)
_GAUGES = {
    "backlog": "Events that the sink has yet to settle",
    "oldest_event_age_seconds": "The age of the one that has waited longest",
    "dead_letters": "Dead letters now stored",
    "sink_paused": "1 while the sink cannot deliver",
    "workers": "Live workers that run the sink",
}


class Monitor:
    """Counters are this worker's own. Gauges are the pool's, and the same on every worker."""

    def __init__(self, sinks: Sequence[str]) -> None:
        self.registry = registry = CollectorRegistry()
        self._deliveries = Counter(
            "eventbus_deliveries", "Events settled", ["sink", "outcome"], registry=registry
        )
        self._failures = Counter(
            "eventbus_failures", "Sends that failed", ["sink"], registry=registry
        )
        self._latency = Histogram(
            "eventbus_latency_seconds",
            "From an event's time to its delivery",
            ["sink"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._gauges = [
            Gauge(f"eventbus_{name}", text, ["sink"], registry=registry)
            for name, text in _GAUGES.items()
        ]
        healthy = Gauge("eventbus_healthy", "1 if /healthz says ok", registry=registry)
        healthy.set_function(lambda: not self.fault)
        for sink in sinks:  # a series that starts at 1 would hide its first increase
            self._failures.labels(sink)
            for outcome in get_args(Settled):
                self._deliveries.labels(sink, outcome)
        self._fault, self._checked_at = "starting", math.inf
        self._shown: set[str] = set()
        self._pauses: dict[str, int] = {}

    @property
    def fault(self) -> str:
        """Why this worker is not healthy, if it is not."""
        return "stuck" if time.monotonic() - self._checked_at > STALE_SECONDS else self._fault

    def checked(self, fault: str = "") -> None:
        self._fault, self._checked_at = fault, time.monotonic()

    def settled(self, sink: str, verdicts: Sequence[Verdict]) -> None:
        now, latency = datetime.now(UTC), self._latency.labels(sink)
        states = [verdict.state for verdict in verdicts]
        for state in set(states):
            self._deliveries.labels(sink, state).inc(states.count(state))
        attempts = sum(verdict.delivery.attempts for verdict in verdicts)
        self._failures.labels(sink).inc(attempts + states.count("dead"))
        for verdict in verdicts:
            if verdict.state == "sent":
                latency.observe(max((now - verdict.delivery.event.time).total_seconds(), 0))

    def paused(self, totals: Mapping[str, int]) -> None:
        for sink, total in totals.items():
            self._failures.labels(sink).inc(total - self._pauses.get(sink, 0))
        self._pauses = dict(totals)

    def show(self, sinks: Sequence[SinkStatus]) -> None:
        now, names = datetime.now(UTC), {sink.name for sink in sinks}
        for sink in sinks:
            age = max((now - (sink.oldest or now)).total_seconds(), 0)
            values = sink.backlog, age, sink.dead, bool(sink.problem), sink.workers or 0
            for gauge, value in zip(self._gauges, values, strict=True):
                gauge.labels(sink.name).set(value)
        for retired in self._shown - names:
            for gauge in self._gauges:
                gauge.remove(retired)
        self._shown = names


@contextmanager
def serving(monitor: Monitor, host: str, port: int) -> Iterator[int]:
    """On threads, so that it still answers when the worker's loop is stuck. Gives the port."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            match self.path.partition("?")[0], monitor.fault:
                case "/metrics", _:
                    status, body = 200, generate_latest(monitor.registry)
                case "/healthz", fault:
                    status, body = 503 if fault else 200, f"{fault or 'ok'}\n".encode()
                case _:
                    status, body = 404, b"Try /healthz or /metrics.\n"
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: object, client_address: object) -> None:
            pass  # a scraper hung up

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
