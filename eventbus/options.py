"""Building blocks for config tables, a sink's `Options` among them. Part of the public API."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from eventbus.words import parse_duration


class Table(BaseModel):
    """A table of the config file. A key that it does not declare is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=False,
        defer_build=True,
    )


def _absolute(path: Path) -> Path:
    try:
        path = path.expanduser()
    except RuntimeError:
        raise ValueError("the path starts with the home folder of an unknown user") from None
    if not path.is_absolute():
        raise ValueError("the path must start with / or ~")
    return path


def _read_secret(value: Any) -> Any:
    if isinstance(value, dict):
        if set(value) != {"file"} or not isinstance(value["file"], str):
            raise ValueError('expected text, or { file = "PATH" }')
        path = _absolute(Path(value["file"]))
        try:
            value = path.read_text("utf-8-sig")
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeError:
            raise ValueError(f"{path} is not UTF-8 text") from None
    return value.strip() if isinstance(value, str) else value


def _read_seconds(value: Any) -> Any:
    has_unit = isinstance(value, str) and not value.replace(".", "", 1).isdigit()
    return parse_duration(value) if has_unit else value


#: Text, or `{ file = "PATH" }`. The bus removes it from every event, log line and error.
Secret = Annotated[SecretStr, BeforeValidator(_read_secret)]
#: A number of seconds, or a span such as "90s" or "1h30m".
Seconds = Annotated[
    float,
    Field(ge=0, allow_inf_nan=False, json_schema_extra={"format": "seconds"}),
    BeforeValidator(_read_seconds),
]
#: An absolute path, with `~` expanded.
UserPath = Annotated[Path, AfterValidator(_absolute)]
