import base64

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from eventbus import Retry
from eventbus.errors import UserError
from eventbus.plugins import secrets_of
from eventbus_sinks.webhook import signature
from tests.notify.rig import load
from tests.receiver import Answer

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


def test_the_published_test_vector():
    secret = "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
    signed = signature(secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


async def test_an_event_is_signed_and_keeps_its_id_on_a_retry(make_rig, receiver, tmp_path):
    (tmp_path / "key").write_bytes(f"\ufeff{SECRET}\r\n".encode())
    rig = await make_rig(
        f'type = "webhook"\nurl = "{receiver.url}"\nsecret.file = "{tmp_path}/key"\n'
        'headers = { Authorization = "Bearer abc", Content-Type = "application/x-event" }'
    )
    rig.prompt("Größe \u2028 😀")
    rig.call("PostToolUse")
    (event,) = rig.waiting
    receiver.script(Answer(429, headers={"Retry-After": "7"}))
    with pytest.raises(Retry) as caught:
        await rig.sink.send(event)
    await rig.sink.send(event)

    assert caught.value.after == 7
    assert len(receiver.requests) == 2
    for request in receiver.requests:
        verified = Webhook(SECRET).verify(request.body, dict(request.headers))
        assert verified["data"]["prompt"] == "Größe \u2028 😀"
        assert request.headers["webhook-id"] == verified["id"] == event.id
        assert request.headers["authorization"] == "Bearer abc"
        assert request.headers.get_all("content-type") == ["application/x-event"]
        with pytest.raises(WebhookVerificationError):
            Webhook(SECRET).verify(request.body + b" ", dict(request.headers))


def test_a_header_that_is_only_a_label_is_no_secret():
    loaded = load(
        'type = "webhook"\nurl = "https://example.com"\n'
        'headers = { X-Env = "production", X-Api-Key = "swordfish", X-Tenant = "a81bc0de" }'
    )
    assert set(secrets_of(loaded.options)) == {"https://example.com", "swordfish", "a81bc0de"}


async def test_a_digest_that_grew_has_another_id(chat, receiver):
    rig = await chat(f'hold = 0\nsecret = "{SECRET}"')
    receiver.answer = Answer(503)
    for new_sessions in ("a", "b", "", "c"):
        for session_id in new_sessions:
            rig.call("PermissionRequest", session_id=session_id)
        with pytest.raises(Retry):
            await rig.wait()

    one, two, two_again, three = (request.headers["webhook-id"] for request in receiver.requests)
    assert two == two_again
    assert len({one, two, three}) == 3
    last = receiver.requests[-1]
    assert Webhook(SECRET).verify(last.body, dict(last.headers))["kind"] == "digest"


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ('secret = "MARKER!"', "openssl rand"),
        ('secret = "whsec_MARKER12"', "at least 24 bytes"),
        ('headers = { X-Key = "MARKER\\nX-Other: 1" }', "one line of ASCII"),
        ('headers = { "X Key" = "MARKER" }', "name"),
        ('headers = { Content-Length = "1" }', "set by the sink"),
        ("hold = 5", 'only with format = "messages"'),
    ],
)
def test_a_bad_option_is_refused_without_being_shown(toml, complaint):
    with pytest.raises(UserError, match=complaint) as caught:
        load(f'type = "webhook"\nurl = "https://example.com/MARKER"\n{toml}')
    assert "MARKER" not in str(caught.value)
