"""Slack, through an incoming webhook or as a bot."""

import re
from typing import Any, Self

import msgspec
from pydantic import Field, SecretStr, field_validator, model_validator

from eventbus import Reject, Retry
from eventbus.http import Endpoint, Reply, Url
from eventbus.options import Secret
from eventbus_sinks.notify import Message, NotifyOptions, WebNotifier

_API = "https://slack.com/api/"
_MENTION = re.compile(r"<?[@!]?(?:subteam\^)?(here|channel|[UWS][A-Z0-9]{2,20})>?")
_ICONS = {"good": "✅", "warning": "🔔", "attention": "❌", "default": "ℹ️"}
# The Web API's errors that are about one message. The others are about Slack or our access.
_BAD_MESSAGE = re.compile(r"invalid_(blocks|arg|attachments).*|msg_.*too_long|no_text")
_LOST_THREAD = ("thread_not_found", "invalid_thread_ts", "cannot_reply_to_message")
_CANNOT_EDIT = ("message_not_found", "cant_update_message", "edit_window_closed")
_HINTS = {
    "not_in_channel": "invite the app to the channel",
    "channel_not_found": "check `channel`, and invite the app to it",
    "missing_scope": "the token needs the chat:write scope",
}


class SlackSink(WebNotifier):
    """Tell Slack when Claude needs you, has finished or has failed."""

    class Options(NotifyOptions):
        url: Url | None = Field(None, description="An incoming webhook.")
        token: Secret | None = Field(None, description="A bot token, in place of `url`.")
        channel: str | None = Field(
            None, description="The id of the channel that the bot posts to."
        )
        api_url: Url | None = Field(None, description=f"The bot's Web API, if not {_API}")
        mention: str | None = Field(
            None, description="Pinged when input is needed: a member or group id, or @here."
        )

        @field_validator("url")
        @classmethod
        def _takes_blocks(cls, url: SecretStr | None) -> SecretStr | None:
            if url and re.search(r"slack\.com/(triggers|workflows)/", url.get_secret_value()):
                raise ValueError(
                    "this is a Workflow Builder URL; use an app's incoming webhook "
                    "(https://hooks.slack.com/services/…)"
                )
            return url

        @field_validator("token")
        @classmethod
        def _one_word(cls, token: SecretStr | None) -> SecretStr | None:
            if token is not None and not re.fullmatch(r"[!-~]+", token.get_secret_value()):
                raise ValueError("expected a bot token, such as xoxb-…")
            return token

        @field_validator("mention")
        @classmethod
        def _as_markup(cls, mention: str | None) -> str | None:
            if mention is None:
                return None
            if not (found := _MENTION.fullmatch(mention.strip())):
                raise ValueError("expected a member id (U…), a group id (S…), @here or @channel")
            prefix = "!" if found[1].islower() else "!subteam^" if found[1][0] == "S" else "@"
            return f"<{prefix}{found[1]}>"

        @model_validator(mode="after")
        def _one_way_in(self) -> Self:
            if bool(self.url) == bool(self.token) or bool(self.token) != bool(self.channel):
                raise ValueError("set either url, or token and channel")
            return self

    options: Options
    interval = 1.0

    def connect(self) -> Endpoint:
        options = self.options
        if options.url:
            return Endpoint(options.url.get_secret_value(), self.timeout)
        assert options.token
        api = options.api_url.get_secret_value().rstrip("/") + "/" if options.api_url else _API
        headers = {
            "authorization": f"Bearer {options.token.get_secret_value()}",
            "content-type": "application/json; charset=utf-8",
        }
        return Endpoint(api, self.timeout, headers)

    def render(self, message: Message) -> dict[str, Any]:
        """Foreign text goes only where Slack parses nothing: plain_text and rich_text."""
        mention = self.options.mention if message.needs_input else None
        blocks = [{"type": "header", "text": _plain(f"{_ICONS[message.colour]} {message.title}")}]
        if mention:
            text = {"type": "mrkdwn", "text": mention, "verbatim": True}
            blocks.append({"type": "section", "text": text})
        return {
            # Shown on lock screens. It is the one place where Slack reads markup in our text.
            "text": "\n".join(
                filter(None, [mention, *map(_escape, [message.title, message.gist])])
            ),
            "blocks": blocks + _body(message),
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }

    async def deliver(self, message: Message) -> Any:
        if not (channel := self.options.channel):
            return await super().deliver(message)
        payload = self.render(message) | {"channel": channel}
        thread = self.memory.of(message.session_id).thread
        if threaded := thread and thread["channel"] == channel:
            # A reply in a thread notifies only those who follow it.
            payload |= {"thread_ts": thread["ts"], "reply_broadcast": message.severity != "info"}
        reply = await self._call("chat.postMessage", payload, _LOST_THREAD if threaded else ())
        if reply.field("ok") is not True:
            await self.memory.update(message.session_id, thread=None)
            raise Retry("the session's thread is gone, so a new one begins")
        if not threaded:
            thread = {"channel": channel, "ts": reply.field("ts")}
            await self.memory.update(message.session_id, thread=thread)
        title = f"Answered · {message.title}"
        return {
            "channel": reply.field("channel"),
            "ts": reply.field("ts"),
            "text": _escape(title),
            "blocks": [{"type": "section", "text": _plain(f"☑️ {title}")}, *_body(message)],
            "parse": "none",
        }

    async def mark_answered(self, handle: Any) -> None:
        if self.options.token:
            await self._call("chat.update", handle, (*_CANNOT_EDIT, "channel_not_found"))

    async def _call(self, method: str, payload: Any, tolerated: tuple[str, ...]) -> Reply:
        """The Web API reports failure inside an HTTP 200."""
        reply = await self.endpoint.post(msgspec.json.encode(payload), path=method)
        error = str(reply.field("error"))
        if reply.field("ok") is True or error in tolerated:
            return reply
        if not re.fullmatch(r"[a-z_]{1,60}", error):
            raise Retry("the reply is not one of Slack's Web API")
        reason = f"Slack said {error}" + (f": {_HINTS[error]}" if error in _HINTS else "")
        raise Reject(reason) if _BAD_MESSAGE.fullmatch(error) else Retry(reason)


def _body(message: Message) -> list[dict[str, Any]]:
    def part(kind: str, *elements: dict[str, Any]) -> dict[str, Any]:
        return {"type": f"rich_text_{kind}", "elements": list(elements)}

    parts = []
    if message.text:
        parts.append(part("section", _run(message.text)))
    if message.code:
        parts.append(part("preformatted", _run(message.code)))
    for name, value in message.facts.items():
        parts.append(part("section", _run(f"{name}: ") | {"style": {"bold": True}}, _run(value)))
    blocks = [{"type": "rich_text", "elements": parts}] if parts else []
    if footer := [_plain(line) for line in (message.origin, message.resume) if line]:
        blocks.append({"type": "context", "elements": footer})
    return blocks


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _run(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
