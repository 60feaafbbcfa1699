"""The server. It listens on 127.0.0.1, and answers only its own page."""

import socket
import threading
import time
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from blackjack_env import InputError
from evaluate.web.menu import Form
from evaluate.web.pages import Pages, page

HOST = "127.0.0.1"
_MAX_FORM_BYTES = 10_000
# Python would look these up in Windows' registry, where a wrong entry disables the script.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; "
    "style-src-attr 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {str(error.strerror).partition(' (')[0]}. "
            "Name another with --port, or 0 for any free port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else answers wait 40 ms
    return listener


def serve(pages: Pages, listener: socket.socket) -> None:
    """Open the page in a browser, and serve it until Ctrl+C."""
    address = f"http://{HOST}:{listener.getsockname()[1]}"
    print(f"The table is at {address}. Ctrl+C closes it.", flush=True)
    # On a thread, as `open` blocks if the browser is one that runs in the terminal.
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    # Also on a thread, as the server needs its own event loop, and a notebook already has one.
    site = server(pages)
    serving = threading.Thread(target=site.run, args=[[listener]], daemon=True)
    with listener, suppress(KeyboardInterrupt):
        try:
            serving.start()
            while serving.is_alive():
                time.sleep(0.2)  # on Windows, Ctrl+C would not interrupt `join`
        finally:
            site.should_exit = True
            serving.join()


def server(pages: Pages) -> uvicorn.Server:
    one_at_a_time = threading.Lock()

    def route(method: str, path: str, answer: Callable[[Form], Response]) -> Route:
        def answer_alone(form: Form) -> Response:
            with one_at_a_time:
                return answer(form)

        async def endpoint(request: Request) -> Response:
            response = await run_in_threadpool(answer_alone, await _form(request))
            response.headers["Cache-Control"] = "no-store"
            return response

        return Route(path, endpoint, methods=[method])

    routes = [
        route("GET", "/", pages.home),
        route("GET", "/chart", pages.chart),
        route("POST", "/chart", pages.deal_hand),
        *(_static(file) for file in Path(__file__).with_name("static").iterdir()),
    ]
    for view in ("play", "drill"):
        routes += [
            route("GET", f"/{view}", partial(pages.table, view=view)),
            route("POST", f"/{view}", partial(pages.act, view=view)),
            route("GET", f"/{view}/new", partial(pages.choices, view=view)),
            route("POST", f"/{view}/new", partial(pages.open, view=view)),
        ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=_only_its_own_page)],
        exception_handlers={InputError: _error_page, HTTPException: _error_page},
    )
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))


def _static(file: Path) -> Route:
    def endpoint(request: Request) -> Response:
        media_type, headers = _MEDIA_TYPES.get(file.suffix), {"Cache-Control": "no-cache"}
        return FileResponse(file, media_type=media_type, headers=headers)

    return Route(f"/static/{file.name}", endpoint)


async def _only_its_own_page(
    request: Request, answer: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Refuse requests that other websites make, so that they cannot control the game.

    Following a plain link from another site is allowed. The host name must always be this
    machine's.
    """
    headers, host = request.headers, request.headers.get("host", "")
    is_a_link = (request.method, headers.get("sec-fetch-dest")) == ("GET", "document")
    if (
        host.partition(":")[0] not in (HOST, "localhost")
        or headers.get("origin", f"http://{host}") != f"http://{host}"
        or not (headers.get("sec-fetch-site", "none") in ("none", "same-origin") or is_a_link)
    ):
        return PlainTextResponse(f"This table answers only its own page, on {HOST}.", 403)
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response


async def _form(request: Request) -> Form:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise HTTPException(413, f"A form may have {_MAX_FORM_BYTES:,} bytes at most.")
    fields = body.decode(errors="replace") if request.method == "POST" else request.url.query
    return dict(parse_qsl(fields, keep_blank_values=True))


def _error_page(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return page("base", error.status_code, notice=error.detail)
    return page("base", 400, notice=str(error))
