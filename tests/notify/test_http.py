import logging
import threading
import time
import traceback
from contextlib import asynccontextmanager
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from eventbus import Reject, Retry
from eventbus.http import MAX_REPLY_BYTES, MAX_RETRY_AFTER, Endpoint, Url, classify
from tests.receiver import Answer, Receiver


@asynccontextmanager
async def endpoint(url, timeout=10, headers=None):
    opened = Endpoint(url, timeout, headers)
    try:
        yield opened
    finally:
        await opened.close()


def outcome(status, retry_after=None):
    try:
        return classify(status, retry_after=retry_after)
    except (Retry, Reject) as error:
        return error


def test_every_status_has_one_outcome():
    def statuses(kind):
        return {status for status in range(200, 600) if isinstance(outcome(status), kind)}

    kept = {401, 403, 404, 405, 407, 408, 410, 425, 429}
    assert statuses(type(None)) == set(range(200, 300))
    assert statuses(Retry) == kept | set(range(300, 400)) | set(range(500, 600))
    assert statuses(Reject) == set(range(400, 500)) - kept


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("0.25", 0.25), ("-3", 0), ("1e9", MAX_RETRY_AFTER), ("nan", None), ("soon", None)],
)
def test_retry_after_in_seconds(header, seconds):
    assert outcome(429, header).after == seconds


def test_retry_after_as_a_date():
    assert outcome(503, formatdate(time.time() + 10**6, usegmt=True)).after == MAX_RETRY_AFTER
    assert outcome(503, formatdate(0, usegmt=True)).after == 0


@given(st.text() | st.from_regex(r"Mon, \d{1,3} Jan \d{1,12} \d\d:\d\d:\d\d [+-]\d{1,9}"))
def test_any_retry_after_gives_a_bounded_wait(header):
    assert 0 <= (outcome(429, header).after or 0) <= MAX_RETRY_AFTER


async def test_the_query_is_sent_untouched_and_a_redirect_is_not_followed(receiver):
    receiver.script(Answer(302, headers={"Location": "/elsewhere"}))
    async with endpoint(receiver.url + "/in?sp=%2Frun&sig=a-b_c") as service:
        with pytest.raises(Retry, match="redirects are not followed"):
            await service.post(b"{}")
    assert [request.path for request in receiver.requests] == ["/in?sp=%2Frun&sig=a-b_c"]


async def test_an_outage_is_a_retry_and_the_same_client_recovers(receiver):
    async with endpoint(receiver.url) as service:
        await service.post(b"1")
        receiver.stop()
        for _ in range(2):
            with pytest.raises(Retry) as caught:
                await service.post(b"2")
        assert "connection refused" in str(caught.value)
        receiver.start()
        await service.post(b"3")
    assert receiver.accepted == [1, 3]


async def test_a_silent_service_is_down(receiver):
    receiver.answer = Answer(until=(release := threading.Event()))
    async with endpoint(receiver.url, timeout=0.1) as service:
        with pytest.raises(Retry, match="no reply"):
            await service.post(b"{}")
    release.set()


async def test_an_endless_or_huge_reply_does_not_undo_a_delivery(receiver):
    receiver.script(Answer(drip=0.01), Answer(body="x" * 10 * MAX_REPLY_BYTES))
    async with endpoint(receiver.url, timeout=1.5) as service:
        assert (await service.post(b"{}")).status == 200
        assert len((await service.post(b"{}")).body) == MAX_REPLY_BYTES


@pytest.mark.parametrize("status", [400, 404, 500])
async def test_a_reply_that_repeats_our_secrets_is_quoted_without_them(receiver, caplog, status):
    caplog.set_level(logging.DEBUG)
    receiver.answer = lambda request: Answer(
        status, f"Cannot POST {request.path} as {request.headers['x-key'].split()[1]}"
    )
    url, headers = receiver.url + "/MARKER-path?sig=MARKER%2Fquery", {"X-Key": "Bearer MARKER-key"}
    async with endpoint(url, headers=headers) as service:
        with pytest.raises((Retry, Reject), match=f"HTTP {status}.*Cannot POST") as caught:
            await service.post(b"{}")
    assert "MARKER" not in "".join(traceback.format_exception(caught.value)) + caplog.text


async def test_only_other_hosts_go_through_the_proxy(receiver, monkeypatch):
    with Receiver() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        for url in (receiver.url, f"http://localhost:{receiver.port}", "http://hooks.invalid/in"):
            async with endpoint(url) as service:
                await service.post(b"{}")
    assert len(receiver.requests) == 2
    assert [request.path for request in proxy.requests] == ["http://hooks.invalid/in"]


@pytest.mark.parametrize(
    "url", ["", "example.com/x", "ftp://h/x", "https://", "http://h:99999/", "http://h/a b"]
)
def test_a_bad_url_is_refused_with_the_config(url):
    with pytest.raises(ValidationError, match="expected a URL"):
        TypeAdapter(Url).validate_python(url)
