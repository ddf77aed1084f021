"""A scripted stand-in for the Messages API."""

import json
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMMARY = "Some work was done."


@dataclass
class Reply:
    """The model's answer to one request."""

    text: str = ""
    #: Pairs of a tool's name and its input.
    tools: tuple = ()
    #: The reply stalls in mid-stream until this `threading.Event` is set.
    until: threading.Event | None = None
    #: The input tokens to report. A large number makes the client compact.
    tokens: int = 1200
    #: An HTTP status and an error type, in place of a message.
    error: tuple[int, str] | None = None


def call(tool, **tool_input):
    return Reply(tools=((tool, tool_input),))


@dataclass
class Request:
    #: The prompt whose script answered, or "compaction", "side" or "unscripted".
    script: str
    body: dict
    time: float

    @property
    def text(self):
        """All that the model was given to read in the messages."""
        return "\n".join(_texts(self.body["messages"]))


class ScriptedAPI(ThreadingHTTPServer):
    """Answers each request from the script of the latest scripted prompt that it holds."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        #: The seconds that the model takes over each reply.
        self.thinking = 0.0
        self._scripts = {}
        self._prompt = "unscripted"
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def script(self, prompt, *replies):
        """One reply for each request. A subagent follows the script of its own prompt."""
        self._scripts[prompt] = iter(replies)

    def requests_for(self, script):
        return [request for request in self.requests if request.script == script]

    def answer(self, body):
        with self._lock:
            script, reply = self._choose(body)
            self.requests.append(Request(script, body, time.perf_counter()))
        time.sleep(self.thinking)
        return reply

    def close(self):
        self.shutdown()
        self.server_close()

    def _choose(self, body):
        said = _texts(message for message in body["messages"] if message["role"] == "user")[::-1]
        # Nothing but the wording of its prompt marks a compaction, and a release may change that.
        if said and "<summary>" in said[0] and "<example>" in said[0]:
            return "compaction", Reply(f"<summary>{SUMMARY}</summary>")
        if not body.get("tools"):  # a title, for instance
            return "side", Reply("ok")
        # After a compaction the prompt is gone from the request, and its script goes on.
        found = (prompt for text in said for prompt in self._scripts if prompt in text)
        self._prompt = next(found, self._prompt)
        return self._prompt, next(self._scripts.get(self._prompt, iter(())), Reply("Done."))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the client was interrupted
            super().handle()

    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = self.path.partition("?")[0]
        if path == "/v1/messages":
            self._reply(body, self.server.answer(body))
        elif path == "/v1/messages/count_tokens":
            self._send_json(200, {"input_tokens": 1000})
        else:
            self._send_json(404, {})

    def _reply(self, body, reply):
        if reply.error:
            status, kind = reply.error
            self._send_json(status, {"type": "error", "error": {"type": kind, "message": kind}})
        elif body.get("stream"):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Connection", "close")
            self.end_headers()
            for event in _stream(_message(body["model"], reply), reply.until):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        else:
            self._send_json(200, _message(body["model"], reply))

    def _send_json(self, status, value):
        content = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def _texts(messages):
    texts = []
    for message in messages:
        if isinstance(content := message["content"], str):
            texts.append(content)
        else:
            texts += [block["text"] for block in content if block["type"] == "text"]
    return texts


def _message(model, reply):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": tool_input}
        for name, tool_input in reply.tools
    ]
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if reply.tools else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": reply.tokens, "output_tokens": 40},
    }


def _stream(message, until):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        if until:
            until.wait(60)
        yield {"type": "content_block_stop", "index": index}
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": end, "usage": message["usage"]}
    yield {"type": "message_stop"}
