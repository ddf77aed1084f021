"""The `[ui]` and `[approvals]` tables."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from eventbus.options import Seconds, Secret, Table

#: The client ends a hook after ten minutes.
LONGEST_WAIT = 590


def _strong(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{16,256}", token.get_secret_value()):
        raise ValueError("a token needs 16 to 256 ASCII characters, and no spaces")
    return token


def _host_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name.strip(), re.ASCII):
        raise ValueError("expected a name such as bus.example.com, with no scheme, port or *")
    return name.strip().lower()


Token = Annotated[Secret, AfterValidator(_strong)]


class UiSettings(Table):
    host: str = Field(default="127.0.0.1", min_length=1, description="The address to listen on.")
    port: int = Field(default=8765, ge=0, le=65535, description="The port; 0 takes any free one.")
    token: Token | None = Field(
        default=None, description="Opens the page. By default, new for each run."
    )
    hook_token: Token | None = Field(
        default=None, description="Turns on POST /api/hooks, and guards it."
    )
    allowed_hosts: list[Annotated[str, AfterValidator(_host_name)]] = Field(
        default=[],
        description="Names that the server answers to, besides localhost and IP addresses.",
    )

    @model_validator(mode="after")
    def _tokens_differ(self) -> Self:
        if self.token is not None and self.token == self.hook_token:
            raise ValueError("hook_token must differ from token, or senders could read the page")
        return self


class ApprovalSettings(Table):
    enabled: bool = Field(
        default=False, description="Answer permission requests from the page or a shell."
    )
    wait: Seconds = Field(
        default=25, gt=0, le=LONGEST_WAIT, description="How long a request stays open."
    )
