"""Answers for a `Receiver` that hold a request to each service's documented rules."""

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block

from tests.receiver import Answer


def walk(value):
    """Every object in a JSON value."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from walk(inner)


def length(text):
    return len(text.encode("utf-16-le")) // 2


def limited(service, posts, seconds):
    """`service`, taking no more than so many posts in any span of so many seconds."""
    taken = []

    def answer(request):
        recent = [time for time in taken if request.time - time < seconds]
        if len(recent) >= posts:
            return Answer(429, "rate_limited", {"Retry-After": str(seconds)})
        taken.append(request.time)
        return service(request)

    return answer


def slack_fault(message):
    blocks = message.get("blocks", [])
    texts = [part["text"] for part in walk(blocks) if isinstance(part.get("text"), str)]
    if not message.get("text"):
        return "no_text"
    if length(message["text"]) > 4000 or sum(map(length, texts)) > 8000:
        return "msg_blocks_too_long"
    if len(blocks) > 50 or not all(0 < length(text) <= 3000 for text in texts):
        return "invalid_blocks"
    try:
        parsed = [Block.parse(block) for block in blocks]
        if None in parsed or not all(block.to_dict() for block in parsed):  # to_dict validates
            return "invalid_blocks"
    except SlackObjectFormationError:
        return "invalid_blocks"
    return None


def slack_webhook(request):
    fault = slack_fault(request.json)
    return Answer(400, fault) if fault else Answer(200, "ok")


class SlackApi:
    """`messages` is the channel, by `ts`."""

    def __init__(self, token):
        self.token, self.messages = token, {}

    def __call__(self, request):
        message, ts = request.json, f"1700000000.{len(self.messages) + 1:05}0"
        error = slack_fault(message)
        if request.headers["authorization"] != f"Bearer {self.token}":
            error = "invalid_auth"
        elif "thread_ts" in message and message["thread_ts"] not in self.messages:
            error = "thread_not_found"
        elif request.path.endswith("/chat.update"):
            ts = message["ts"]
            if message["channel"] != "C1" or ts not in self.messages:
                error = "message_not_found"
        if error:
            return Answer(200, {"ok": False, "error": error})
        self.messages[ts] = self.messages.get(ts, {}) | message
        return Answer(200, {"ok": True, "channel": "C1", "ts": ts})


def teams(request):
    """The real flow says 202 to a bad card and fails later. This one fails at once."""
    if "sig=" not in request.path or "authorization" in request.headers:
        return Answer(401, {"error": {"code": "DirectApiAuthorizationRequired", "message": ""}})
    (attachment,) = request.json["attachments"]
    sound = (
        request.json["type"] == "message"
        and attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        and attachment["content"]["version"] == "1.4"
        and len(request.body) < 20_000
    )
    return Answer(202, "") if sound else Answer(400, "the flow run failed")


def discord(request):
    message, parts = request.json, []
    for embed in message["embeds"]:
        parts += [(embed.get("title"), 256), (embed.get("description"), 4096)]
        parts.append((embed.get("footer", {}).get("text"), 2048))
        for field in embed.get("fields", []):
            parts += [(field["name"], 256), (field["value"], 1024)]
    sizes = [(length(text), limit) for text, limit in parts if text is not None]
    if sum(size for size, _ in sizes) > 6000 or not all(0 < size <= top for size, top in sizes):
        return Answer(400, {"message": "Invalid Form Body", "code": 50035})
    return Answer(200, {"id": "1"}) if "wait=true" in request.path else Answer(204, "")
