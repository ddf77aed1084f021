"""`eventbus approve` and `eventbus deny`"""

import os
from datetime import UTC, datetime

import anyio
import click

from eventbus.approvals import channel
from eventbus.approvals.display import Card, card_of
from eventbus.approvals.waiting import waiting_requests
from eventbus.cli.output import json_option, print_json
from eventbus.cli.source import open_archive
from eventbus.errors import UserError
from eventbus.home import Home
from eventbus.hook.approve import wait_seconds
from eventbus.words import duration

_DIFF_COLOURS = {"+": "green", "-": "red"}


@click.command()
@click.argument("request_id", metavar="[ID]", required=False)
@json_option
@click.pass_obj
def approve(home: Home, request_id: str | None, as_json: bool) -> None:
    """Allow a permission request, or list those that wait."""
    if request_id is not None:
        card = _find(home, request_id)
        if card.session_id and card.session_id == os.environ.get("CLAUDE_CODE_SESSION_ID"):
            raise UserError("A session cannot allow its own request. Use another terminal.")
        channel.answer(home, card.id, "allow", origin="cli")
        _report(card, "Allowed", as_json)
    elif as_json:
        print_json(_cards(home))
    else:
        _print_waiting(home)


@click.command()
@click.argument("request_id", metavar="ID")
@click.option("--reason", "-r", default="", help="Tell Claude why, or what to do instead.")
@json_option
@click.pass_obj
def deny(home: Home, request_id: str, reason: str, as_json: bool) -> None:
    """Deny a permission request."""
    card = _find(home, request_id)
    channel.answer(home, card.id, "deny", origin="cli", reason=reason)
    _report(card, "Denied", as_json)


def _cards(home: Home) -> list[Card]:
    async def read() -> list[Card]:
        async with open_archive(home, False) as archive:
            return [card_of(request) for request in await waiting_requests(home, archive)]

    return anyio.run(read) if channel.waiting_ids(home) else []


def _find(home: Home, request_id: str) -> Card:
    """By its whole id: the start of one could fit a request that the user has not seen."""
    for card in _cards(home):
        if card.id == request_id.strip().lower():
            return card
    raise UserError(
        f"No request {request_id!r} is waiting. It may have been answered, or its time ran out. "
        "`eventbus approve` lists those that wait."
    )


def _report(card: Card, outcome: str, as_json: bool) -> None:
    if as_json:
        print_json(card)
    else:
        _print_card(card, f"{outcome}:")


def _print_waiting(home: Home) -> None:
    cards = _cards(home)
    for card in cards:
        left = (card.until - datetime.now(UTC)).total_seconds()
        _print_card(card, f"{card.id} ({duration(left)} left)")
        click.echo()
    if cards:
        click.echo("Answer with `eventbus approve ID` or `eventbus deny ID --reason TEXT`.")
    elif wait_seconds(str(home.root)):
        click.echo("No request is waiting.")
    else:
        click.echo("Approvals are off. `eventbus install --approvals` turns them on.")


def _print_card(card: Card, lead: str) -> None:
    asker = f" for {card.subagent}" if card.subagent else ""
    click.secho(_one_line(f"{lead} {card.tool}{asker} in {card.cwd}"), bold=True)
    for field in card.fields:
        click.secho(f"  {_one_line(field.name)}", dim=True)
        # The bar keeps a line of the request from passing for one of ours.
        for line in field.text.split("\n"):
            colour = _DIFF_COLOURS.get(line[:1]) if field.kind == "diff" else None
            click.echo(f"  │ {click.style(line, fg=colour)}")
    for caution in card.cautions:
        click.secho(f"  {caution}", fg="yellow")


def _one_line(text: str) -> str:
    return text.replace("\n", "⟨U+000A⟩")
