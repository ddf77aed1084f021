"""From the config file to `Settings`, or to an error that says what to mend."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from eventbus.errors import UserError, did_you_mean
from eventbus.home import Home
from eventbus.settings.mistakes import mistakes_in
from eventbus.settings.model import Settings

MAX_BYTES = 4_000_000


def load_settings(home: Home) -> Settings:
    return parse_settings(read_config(home.config), home.config)


def read_config(path: Path) -> str:
    """The file's text. Having no config file is the same as having an empty one."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: the file is larger than {MAX_BYTES // 1_000_000} MB")
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        if path.is_symlink():
            raise UserError(f"{path}: the link points at nothing") from None
        return ""
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"{path}: the file is not UTF-8 text. Save it as UTF-8.") from None


def parse_settings(text: str, path: Path) -> Settings:
    try:
        return settings_from(tomllib.loads(text), path)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise UserError(f"{path}: values are nested too deeply") from None


def settings_from(tables: dict[str, Any], path: Path) -> Settings:
    for key in tables:  # as arguments, some names would steer pydantic-settings itself
        if key not in Settings.model_fields:
            raise UserError(f"{path}: {key}: unknown key{did_you_mean(key, Settings.model_fields)}")
    try:
        return Settings(**tables)
    except ValidationError as error:
        raise mistakes_in(error, Settings, source=path) from None
    except SettingsError as error:
        raise UserError(
            f"an EVENTBUS_ variable: {error}. Lists and tables are written as JSON."
        ) from None
