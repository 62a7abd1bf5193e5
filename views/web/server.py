"""The viewer's web server: on loopback, for reading only, and for whoever has its token."""

import asyncio
import errno
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ...store.base.errors import InputError
from .listing import NoSuchPageError
from .rendering import render, script, styles
from .viewer import Pages, Viewer

HOST = "127.0.0.1"
DEFAULT_PORT = 7878

# Any other name is a web page that has pointed its own domain at this machine. The port is
# free, since an SSH tunnel changes it.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; "
        "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@asynccontextmanager
async def serving(viewer: Viewer, port: int | None = None) -> AsyncIterator[str]:
    """Yield the page's address. Without a port: the default one, or any if that is taken."""
    token = secrets.token_hex(24)
    application = _application(viewer, token)
    ports = (DEFAULT_PORT, 0) if port is None else (port,)
    async with listening(application, HOST, *ports, patience=0.2) as address:
        yield f"{address}/?token={token}"


@asynccontextmanager
async def listening(
    application: web.Application, host: str, *ports: int, patience: float
) -> AsyncIterator[str]:
    """On the first free port. At the end, requests in flight get `patience` seconds."""
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=patience)
    await runner.setup()
    try:
        await _listen(runner, host, *ports)
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int, *others: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        if others:
            return await _listen(runner, host, *others)
        if error.errno != errno.EADDRINUSE:
            raise InputError(f"Cannot listen on port {port} of {host}: {error.strerror}.") from None
        raise InputError(
            f"Cannot listen on port {port}: it is in use. Choose another --port."
        ) from error


def _application(viewer: Viewer, token: str) -> web.Application:
    async def page(request: web.Request) -> web.Response:
        query = {name: value for name, value in request.query.items() if name != "token"}
        html, status = await asyncio.to_thread(_page, viewer, request.path, query)
        return web.Response(text=html, status=status, content_type="text/html")

    async def state(_: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(viewer.state))

    def asset(text: str, kind: str) -> Handler:
        async def send(_: web.Request) -> web.Response:
            return web.Response(text=text, content_type=kind)

        return send

    application = web.Application(middlewares=[_guard(token)])
    application.router.add_get("/viewer.css", asset(styles(), "text/css"))
    application.router.add_get("/viewer.js", asset(script(exported=False), "text/javascript"))
    application.router.add_get("/state", state)
    application.router.add_get("/{path:.*}", page)
    return application


def _guard(token: str) -> Middleware:
    """Any user of this machine can reach the port. After the first page, a cookie has the token."""
    cookie = f"tabthink-{secrets.token_hex(4)}"  # All ports of a host share their cookies.

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not OWN_HOST.fullmatch(request.headers.get("Host", "")):
            text = f"Open this page as {HOST} or localhost.\n"
            raise web.HTTPForbidden(text=text, headers=_HEADERS)
        given = request.query.get("token") or request.cookies.get(cookie, "")
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            text = "Open the address that `tabthink view` printed, with its token.\n"
            raise web.HTTPForbidden(text=text, headers=_HEADERS)
        response = await handler(request)
        response.headers.update(_HEADERS)
        response.set_cookie(cookie, token, httponly=True, samesite="Strict")
        return response

    return guard


def _page(
    viewer: Viewer, path: str, given: Mapping[str, str], again: bool = True
) -> tuple[str, int]:
    # Before the run is read, so that a change in between is caught by the next poll.
    state, site, status = viewer.state(), None, HTTPStatus.OK
    try:
        site = viewer.site()
        main = Pages(site).at(path, given)
        progress = site.status(), site.extent()
    except (NoSuchPageError, InputError) as error:
        missing = isinstance(error, NoSuchPageError)
        if not missing and again and viewer.state()["stamp"] != state["stamp"]:
            return _page(viewer, path, given, again=False)  # The writer replaced a file meanwhile.
        status = HTTPStatus.NOT_FOUND if missing else HTTPStatus.INTERNAL_SERVER_ERROR
        main, progress = render("problem.html", {"missing": missing, "text": str(error)}), None
    if path.startswith("/panels/"):
        return main, status
    context = {
        "main": main,
        "name": viewer.path.resolve().name,
        "listings": site.listings if site else {},
        "section": path.split("/")[1],
        "status": progress,
        "state": state,
    }
    return render("served.html", context), status
