"""The config keys that all channels share."""

from typing import Annotated

from pydantic import AfterValidator, Field

from eventbus.options import Seconds, Table
from eventbus_sinks.notify import template
from eventbus_sinks.notify.message import Severity
from eventbus_sinks.notify.silence import QuietHours

_DAY = 86_400


def _check_hours(text: str) -> str:
    QuietHours.parse(text)
    return text


Template = Annotated[str, Field(max_length=2000), AfterValidator(template.check)]


class NotifyOptions(Table):
    hold: Seconds = Field(10, le=_DAY, description="How long an alert waits for your answer.")
    min_turn: Seconds = Field(
        30, le=_DAY, description="A request that took less is not reported, unless unattended."
    )
    background_wait: Seconds = Field(
        120, le=_DAY, description='How long "finished" waits for background commands.'
    )
    min_severity: Severity = Field("info", description="The least that is worth a message.")
    quiet_hours: Annotated[str, AfterValidator(_check_hours)] | None = Field(
        None, description='Messages wait during these hours: "22:00-07:00 Europe/Berlin".'
    )
    title: Template | None = Field(None, description="Your own title, with {placeholders}.")
    template: Template | None = Field(None, description="Your own text, with {placeholders}.")
