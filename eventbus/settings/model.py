"""What the config file can say."""

import re
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator, ConfigDict, Field, field_validator
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from eventbus.options import Seconds, Table
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from eventbus.settings.filters import Filter
from eventbus.settings.redis import RedisSettings
from eventbus.settings.rules import Rule
from eventbus.settings.web import ApprovalSettings, UiSettings

DEFAULT_SINKS = ("tasks", "checkpoint", "cleanup", "history")
FORWARDER = "redis"
Place = Literal["host", "workers"]


def _compiles(pattern: str) -> str:
    try:
        matches_nothing = re.compile(pattern).search("")
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    if matches_nothing:
        raise ValueError("the pattern matches empty text, and so everywhere")
    return pattern


def _by_default_names(sinks: dict[str, Any]) -> dict[str, Any]:
    """A default sink runs once, and under its type's name, by which commands find its files."""
    tables = {}
    for name, table in sinks.items():
        kind = table.get("type") if isinstance(table, dict) else None
        if (key := kind if kind in DEFAULT_SINKS else name) in tables:
            raise ValueError(f"there is only one '{key}' sink: put all its keys in [sinks.{key}]")
        tables[str(key)] = table
    return tables


class IntakeSettings(Table):
    file_contents: bool = False
    max_text: int = Field(default=16_384, ge=256, le=200_000)
    redact: list[Annotated[str, AfterValidator(_compiles)]] = Field(default=[])
    hash_prompts: bool = False

    def scrubber(self, redactor: Redactor) -> Scrubber:
        return Scrubber(redactor, **self.model_dump(exclude={"redact"}))


class RetentionSettings(Table):
    days: float = Field(default=30, gt=0, le=36_500)
    megabytes: float = Field(default=500, ge=1, le=1e9)


class DaemonSettings(Table):
    idle: Annotated[Seconds, Field(gt=0)] = 1800


class SinkSettings(Filter):
    """The keys that every sink has. The table's other keys are the sink's own options."""

    model_config = ConfigDict(extra="allow")

    type: str
    enabled: bool = True
    run_on: Place = "host"
    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    concurrency: int | None = Field(default=None, ge=1, le=64)
    tool_output: bool | None = None

    @property
    def kind(self) -> str:
        """The type, in short."""
        return self.type.rpartition("/")[2].rpartition(":")[2]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="EVENTBUS_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        hide_input_in_errors=True,
    )

    #: The enabled sinks, with those that are on by default.
    sinks: dict[str, SinkSettings] = Field(default={}, validate_default=True)
    rules: list[Rule] = Field(default=[])
    intake: IntakeSettings = Field(default_factory=IntakeSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    daemon: DaemonSettings = Field(default_factory=DaemonSettings)
    redis: RedisSettings = Field(default_factory=RedisSettings)
    ui: UiSettings = Field(default_factory=UiSettings)
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)

    def sinks_on(self, place: Place) -> dict[str, SinkSettings]:
        sinks = {name: sink for name, sink in self.sinks.items() if sink.run_on == place}
        if place == "host" and (forwarder := self.redis.forwarder()):
            sinks[FORWARDER] = SinkSettings.model_validate(forwarder)
        return sinks

    @field_validator("sinks", mode="before")
    @classmethod
    def _add_defaults(cls, sinks: Any) -> Any:
        if not isinstance(sinks, dict):
            raise ValueError("each sink is a table with a name, such as [sinks.slack]")
        for name in sinks:
            # Variable names are read in lower case, and the name becomes a folder's.
            if not re.fullmatch("[a-z0-9][a-z0-9_-]{0,63}", name):
                raise ValueError(f"the name '{name}' may hold only a-z, 0-9, _ and -")
            if name == FORWARDER:
                raise ValueError(f"the name '{name}' is taken by the [redis] forwarder")
        tables: dict[str, Any] = {name: {} for name in DEFAULT_SINKS} | _by_default_names(sinks)
        return {
            name: {"type": name} | table if isinstance(table, dict) else table
            for name, table in tables.items()
        }

    @field_validator("sinks")
    @classmethod
    def _drop_disabled(cls, sinks: dict[str, SinkSettings]) -> dict[str, SinkSettings]:
        return {name: sink for name, sink in sinks.items() if sink.enabled}

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # All sessions share the compiled rules, so the environment of one must not replace them.
        variables = cast(EnvSettingsSource, env_settings)
        variables.env_vars = {
            name: value
            for name, value in variables.env_vars.items()
            if not name.startswith("eventbus_rules")
        }
        return variables, init_settings  # the file's tables come as arguments
