"""The calls that change something. The team's view has none of them."""

from typing import Literal

import msgspec
from anyio import to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request

from eventbus import client
from eventbus.approvals import channel
from eventbus.errors import UserError
from eventbus.event import BUS_EVENTS
from eventbus.hook.payload import parse
from eventbus.web.pages import cards
from eventbus.web.site import Site

#: Senders are refused while this many events wait for intake, so that they cannot fill the disk.
MAX_INBOX = 10_000


class _Named(msgspec.Struct, forbid_unknown_fields=True):
    id: str


class _Answer(_Named):
    action: Literal["allow", "deny"]
    reason: str = ""


class _Replay(msgspec.Struct, forbid_unknown_fields=True):
    sink: str
    #: None for all of the sink's dead letters.
    id: str | None = None


async def answer(site: Site, request: Request) -> object:
    given = msgspec.json.decode(await request.body(), type=_Answer)
    card = next((card for card in await cards(site, request) if card.id == given.id), None)
    if card is None:
        raise channel.Gone
    if given.action == "allow" and not card.allowable:
        raise HTTPException(403, card.cautions[0])
    await to_thread.run_sync(
        lambda: channel.answer(site.home, card.id, given.action, origin="web", reason=given.reason)
    )
    return {}


async def withdraw(site: Site, request: Request) -> object:
    given = msgspec.json.decode(await request.body(), type=_Named)
    await to_thread.run_sync(channel.withdraw, site.home, given.id)
    return {}


async def replay(site: Site, request: Request) -> object:
    given = msgspec.json.decode(await request.body(), type=_Replay)
    if given.id is None:
        dead = sum(sink.dead for sink in await site.archive.sinks() if sink.name == given.sink)
        letters = await site.archive.dead_letters(given.sink, dead)
        ids = [letter.event.id for letter in reversed(letters)]
    else:
        fates = await site.archive.fates(given.id)
        ids = [given.id for fate in fates if (fate.sink, fate.state) == (given.sink, "dead")]
    if not ids:
        raise HTTPException(409, "There is no such dead letter. It may have been replayed.")
    if not (replayed := await site.archive.requeue(given.sink, ids)):
        raise HTTPException(409, f"The sink '{given.sink}' is no longer in the config.")
    client.wake(site.home, hurry=True)
    return {"replayed": replayed}


async def hooks(site: Site, request: Request) -> object:
    """The client reads the reply as a hook's output, and an empty object decides nothing."""
    body = await request.body()
    event_type = (parse(body) or {}).get("hook_event_name")
    if not isinstance(event_type, str):
        raise UserError("Expected a hook's JSON object, with its hook_event_name.")
    if event_type in BUS_EVENTS:
        raise UserError(f"Only the bus itself raises {event_type}.")
    try:
        if client.inbox_size(site.home, MAX_INBOX) == MAX_INBOX:
            raise HTTPException(503, "Too many events wait for intake.", {"Retry-After": "5"})
        client.submit(site.home, body, origin="http")
    finally:
        client.wake(site.home)
    return {}
