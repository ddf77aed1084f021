"""A loopback HTTP server that records what it gets and answers as it is told."""

import json
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.sandbox import eventually


@dataclass
class Answer:
    status: int = 200
    #: Text is sent as it is, anything else as JSON.
    body: object = "ok"
    headers: dict = field(default_factory=dict)
    #: Nothing is sent until this is set.
    until: threading.Event | None = None
    #: The body never ends: a byte of it goes out every so many seconds.
    drip: float | None = None


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    #: `time.perf_counter()` when the whole request had arrived.
    time: float
    status: int | None = None

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Use it in a `with`. It plays the answers of `script`, and after them `answer`.

    `answer` is an `Answer`, or a function from a `Request` to one, and can be set at any time.
    """

    def __init__(self, answer=None):
        self.answer = answer or Answer()
        self.requests = []
        self.port = 0
        self._script = deque()
        self._server = None
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def accepted(self):
        """The JSON bodies of the requests that were answered with a 2xx."""
        return [request.json for request in self.requests if 200 <= request.status < 300]

    def script(self, *answers):
        self._script.extend(answers)

    def wait_for(self, count=1, timeout=20):
        """Wait until `count` requests were accepted, and return `accepted`."""
        eventually(lambda: len(self.accepted) >= count, timeout)
        return self.accepted

    def start(self):
        """Listen, on the same port as before an outage."""
        self._server = _Server(self)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        """An outage: open connections break and new ones are refused."""
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def take(self, request):
        answer = self._script.popleft() if self._script else self.answer
        answer = answer(request) if callable(answer) else answer
        request.status = answer.status
        self.requests.append(request)
        return answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, receiver):
        super().__init__(("127.0.0.1", receiver.port), _Handler)
        self.receiver, self.connections, self.lock = receiver, set(), threading.Lock()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError):  # the sender gave up
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *args):
        pass

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:  # the sender was killed
            return
        request = Request(self.path, self.headers, body, time.perf_counter())
        with self.server.lock:
            answer = self.server.receiver.take(request)
        if answer.until:
            answer.until.wait(60)
        text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(10**9 if answer.drip else len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())
        while answer.drip:
            time.sleep(answer.drip)
            self.wfile.write(b".")
