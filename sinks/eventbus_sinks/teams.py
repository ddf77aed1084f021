"""Microsoft Teams, through a Workflows webhook, as an Adaptive Card."""

import re
from typing import Any

from pydantic import Field, SecretStr, field_validator

from eventbus.http import Endpoint, Url
from eventbus_sinks.notify import Message, NotifyOptions, WebNotifier

_CONNECTOR = re.compile(r"https?://([^/]*\.webhook\.office|outlook\.office(365)?)\.com\b", re.I)


class TeamsSink(WebNotifier):
    """Tell Microsoft Teams when Claude needs you, has finished or has failed."""

    class Options(NotifyOptions):
        url: Url = Field(description="The URL of a Workflows webhook.")
        mention: str | None = Field(
            None, description="The sign-in address of whom to ping when input is needed."
        )

        @field_validator("url")
        @classmethod
        def _not_retired(cls, url: SecretStr) -> SecretStr:
            if _CONNECTOR.match(url.get_secret_value()):
                raise ValueError(
                    "this is an Office 365 connector, which Microsoft switched off in May 2026. "
                    "In the channel's menu choose Workflows, then "
                    '"Send webhook alerts to a channel", and use the URL that it gives'
                )
            return url

        @field_validator("mention")
        @classmethod
        def _an_address(cls, mention: str | None) -> str | None:
            if mention is not None and not re.fullmatch(r"[\w.+'-]{1,64}@[\w.-]{1,190}", mention):
                raise ValueError("expected a sign-in address such as dev@example.com")
            return mention

    options: Options
    # The Flow bot may post 25 times in 300 s, and what exceeds that fails unseen after the 202.
    interval = 12.0

    def connect(self) -> Endpoint:
        return Endpoint(self.options.url.get_secret_value(), self.timeout)

    def render(self, message: Message) -> dict[str, Any]:
        """Foreign text goes only into TextRuns: TextBlock and FactSet read Markdown."""
        body = [_line(_run(message.title, weight="Bolder", size="Medium", color=message.colour))]
        teams: dict[str, Any] = {"width": "Full"}
        if message.needs_input and (person := self.options.mention):
            tag = f"<at>{person}</at>"
            body.append({"type": "TextBlock", "text": tag})
            mentioned = {"id": person, "name": person}
            teams["entities"] = [{"type": "mention", "text": tag, "mentioned": mentioned}]
        body += _paragraph(message.text)
        if message.code:
            code = _paragraph(message.code, fontType="Monospace")
            body.append({"type": "Container", "style": "emphasis", "items": code})
        for place, (name, value) in enumerate(message.facts.items()):
            runs = _run(f"{name}: ", weight="Bolder"), _run(value)
            body.append(_line(*runs, spacing="None" if place else "Default"))
        body += _paragraph(message.origin, size="Small", isSubtle=True)
        if message.resume:
            resume = _run(message.resume, size="Small", isSubtle=True, fontType="Monospace")
            body.append(_line(resume, spacing="None"))
        card = {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.4",
            "msteams": teams,
            "body": body,
        }
        attachment = {
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": None,
            "content": card,
        }
        return {"type": "message", "attachments": [attachment]}


def _paragraph(text: str, most: int = 42, **style: Any) -> list[dict[str, Any]]:
    """A block for each line, since a TextRun shows no line breaks. `most` keeps the card small."""
    lines = [line for line in text.split("\n") if line.strip()]
    lines[most:] = [" | ".join(lines[most:])] if lines[most:] else []
    return [
        _line(_run(line, **style), spacing="None" if place else "Default")
        for place, line in enumerate(lines)
    ]


def _line(*runs: dict[str, Any], spacing: str = "Default") -> dict[str, Any]:
    return {"type": "RichTextBlock", "spacing": spacing, "inlines": list(runs)}


def _run(text: str, **style: Any) -> dict[str, Any]:
    """The renderer would drop an indent, and expand {{DATE(…)}} and {{TIME(…)}}."""
    text = re.sub(r"^ +", lambda indent: "\xa0" * len(indent[0]), text)
    text = re.sub(r"\{\{(?=DATE|TIME)", "{{\u200b", text)
    return {"type": "TextRun", "text": text, **style}
