import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from redis.asyncio.connection import parse_url

from eventbus.errors import UserError
from eventbus.settings import parse_settings
from eventbus.settings.redis import RedisSettings
from eventbus.worker.forwarder import outbound
from tests.queue.contract import make_event


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("url = 'http://:MARKER@host'", "expected a URL such as"),
        ("url = 'redis://:MARKER@'", "expected a URL such as"),
        ("url = 'redis://:MARKER/x@host'", "%2F"),
        ("url = 'redis://:12#MARKER@host'", "%2F"),
        ("url = 'redis://:MARKER@host:99999'", "port cannot be read"),
        ("url = 'redis://:MARKER@host/events'", "number of a database"),
        ("url = 'rediss://:MARKER@host?ssl_cert_reqs=none'", "only option"),
        ("url = 'rediss://host'\nca_file = '/no/such.pem'", "there is no file"),
        (f"url = 'redis://host'\nca_file = '{__file__}'", "must start rediss://"),
        ("prefix = 'a}b'", "letters, digits"),
        ("detail = 'some'", "'metadata', 'default' or 'full'"),
        ("lease = 0", "greater than or equal to 1"),
    ],
)
def test_a_mistake_is_named_without_the_password(keys, said):
    with pytest.raises(UserError) as refused:
        parse_settings(f"[redis]\n{keys}", Path("config.toml"))
    assert said in str(refused.value)
    assert "MARKER" not in str(refused.value)


@given(st.text("a1:/?#[]@%&=é ", max_size=8))
def test_no_password_sends_the_client_to_another_host(password):
    url = f"redis://:{password}@host:6379/0"
    with suppress(ValidationError):
        RedisSettings(url=url)
        assert parse_url(url)["host"] == "host"


@pytest.mark.parametrize(
    ("detail", "kept"), [("metadata", []), ("default", ["make"]), ("full", ["make", "built"])]
)
def test_the_filter_and_detail_say_what_leaves(detail, kept):
    prepare = outbound(RedisSettings(detail=detail, projects="shop"))
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": "built"}
    leaving = prepare(make_event("PostToolUse", **call)).to_json().decode()
    assert [word for word in ("make", "built") if word in leaving] == kept
    assert prepare(make_event(project="/dev/diary")) is None


def test_the_settings_do_not_import_the_client():
    check = "import sys, eventbus.settings; sys.exit('redis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
