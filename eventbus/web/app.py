"""The routes: static files for anyone, and the API for those who hold a token."""

from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from eventbus.approvals.channel import Gone
from eventbus.errors import UserError
from eventbus.queue.interface import QueueUnavailable
from eventbus.web import actions, activity, pages
from eventbus.web.guard import NeedsToken, SameSite
from eventbus.web.live import Signals
from eventbus.web.site import Site

MAX_BODY = 16_000
MAX_HOOK_BODY = 16_000_000

Handler = Callable[[Site, Request], Awaitable[object]]
_VIEWS: tuple[Handler, ...] = (
    pages.sessions,
    pages.session,
    pages.events,
    pages.event,
    pages.sinks,
    activity.activity,
)
_ACTIONS: tuple[Handler, ...] = (actions.answer, actions.withdraw, actions.replay)
_STATUS_OF: dict[type[Exception], int] = {
    UserError: 400,
    msgspec.DecodeError: 400,
    UnicodeError: 400,
    ClientDisconnect: 400,
    Gone: 409,
    QueueUnavailable: 503,
    OSError: 503,
}


def build_app(site: Site, token: str, closing: Callable[[], bool]) -> ASGIApp:
    def route(handler: Handler, method: str, token: str, max_body: int = MAX_BODY) -> Route:
        async def endpoint(request: Request) -> Response:
            value = await handler(site, request)
            if isinstance(value, Response):
                return value
            return Response(msgspec.json.encode(value), media_type="application/json")

        return Route(
            f"/api/{handler.__name__}",
            endpoint,
            methods=[method],
            middleware=[Middleware(NeedsToken, token)],
            max_body_size=max_body,
        )

    async def live(site: Site, _: Request) -> Response:
        return Signals(site, closing)

    routes: list[BaseRoute] = [route(view, "GET", token) for view in (*_VIEWS, live)]
    if not site.team:
        routes += [route(action, "POST", token) for action in _ACTIONS]
        if hook_token := site.settings.ui.hook_token:
            routes.append(
                route(actions.hooks, "POST", hook_token.get_secret_value(), MAX_HOOK_BODY)
            )
    absent = "The team's view is read-only." if site.team else "/api/hooks needs ui.hook_token."
    routes += [
        Mount("/api", PlainTextResponse(f"There is no such call. {absent}", 404)),
        Route("/healthz", PlainTextResponse("ok")),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(_STATUS_OF, _explain))
    return SameSite(app, [site.settings.ui.host.lower(), *site.settings.ui.allowed_hosts])


async def _explain(_: Request, error: Exception) -> Response:
    status = next(_STATUS_OF[kind] for kind in type(error).__mro__ if kind in _STATUS_OF)
    return PlainTextResponse(str(error), status)
