"""Discord, through a channel's webhook."""

import re
from typing import Any

import httpx
from pydantic import Field, field_validator

from eventbus.http import Endpoint, Url
from eventbus_sinks.notify import Message, NotifyOptions, WebNotifier

_MENTION = re.compile(r"<?@?(here|everyone|&?\d{5,25})>?", re.ASCII)
_MARKUP = re.compile(r"[\\*_~`|<>\[\]@]|^ *[#+-]", re.MULTILINE)
_COLOURS = {"good": 0x2EA043, "warning": 0xD29922, "attention": 0xDA3633, "default": 0x6E7681}
# With the longest title, fields and footer, this keeps the embed within Discord's 6,000.
_DESCRIPTION = 3200


class DiscordSink(WebNotifier):
    """Tell Discord when Claude needs you, has finished or has failed."""

    class Options(NotifyOptions):
        url: Url = Field(description="The channel's webhook.")
        mention: str | None = Field(
            None, description="Pinged when input is needed: a user id, &ROLE_ID or @here."
        )

        @field_validator("mention")
        @classmethod
        def _an_id(cls, mention: str | None) -> str | None:
            if mention is None:
                return None
            if not (found := _MENTION.fullmatch(mention.strip())):
                raise ValueError("expected a numeric user id, & and a role id, @here or @everyone")
            return found[1]

    options: Options
    interval = 2.0

    def connect(self) -> Endpoint:
        # Without `wait`, Discord says 204 even if it did not save the message.
        url = httpx.URL(self.options.url.get_secret_value()).copy_merge_params({"wait": "true"})
        return Endpoint(str(url), self.timeout)

    def render(self, message: Message) -> dict[str, Any]:
        code = _fence(message.code)
        text = _escape(message.text, _DESCRIPTION - len(code))
        fields = [(name, _escape(value, 400)) for name, value in message.facts.items()]
        fields += [("Resume", _fence(message.resume))] if message.resume else []
        embed = {
            "title": _escape(message.title, 256),
            "color": _COLOURS[message.colour],
            "description": f"{text}\n{code}".strip(),
            "fields": [{"name": name, "value": value} for name, value in fields],
            "footer": message.origin and {"text": message.origin},
        }
        mention = self.options.mention if message.needs_input else None
        return {"embeds": [{key: value for key, value in embed.items() if value}], **_ping(mention)}


def _ping(mention: str | None) -> dict[str, Any]:
    """Discord pings whomever a message names, unless it is told whom it may."""
    if mention is None:
        return {"allowed_mentions": {"parse": []}}
    if mention.isalpha():
        return {"content": f"@{mention}", "allowed_mentions": {"parse": ["everyone"]}}
    allowed = {"parse": [], "roles" if mention[0] == "&" else "users": [mention.lstrip("&")]}
    return {"content": f"<@{mention}>", "allowed_mentions": allowed}


def _escape(text: str, limit: int) -> str:
    escaped = _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)
    return escaped if len(escaped) <= limit else escaped[: limit - 1].rstrip("\\") + "…"


def _fence(code: str) -> str:
    """A zero-width space keeps the code's own backticks from closing the fence."""
    return code and "```\n{}\n```".format(code.replace("``", "`\u200b`\u200b"))
