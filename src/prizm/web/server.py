"""Serves the dashboard on loopback."""

import socket
import threading
from contextlib import suppress
from pathlib import Path
from secrets import token_urlsafe

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from prizm.errors import PrizmError
from prizm.repo.repository import Repository
from prizm.web.guard import Guard
from prizm.web.pages import Pages

HOST = "127.0.0.1"


class Dashboard:
    def __init__(self, repo: Repository, port: int) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise PrizmError(
                f"Cannot listen on port {port}: {error.strerror}.",
                remedy="choose another with --port, or leave the option out.",
            ) from None
        token = token_urlsafe(16)
        pages = Pages(repo, f"/{token}")
        threading.Thread(target=pages.prepare, daemon=True).start()
        routes = [
            Route("/", pages.overview),
            Route("/board", pages.board),
            Route("/graph", pages.graph),
            Route("/timeline", pages.timeline),
            Route("/task/{id}/{tab}", pages.task),
            Route("/reply", pages.reply, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ]
        app = Starlette(
            routes=[Mount(f"/{token}", routes=routes)],
            exception_handlers={PrizmError: pages.problem, 404: pages.problem},
        )
        self._guard = Guard(app, token)
        origin = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self.address = f"{origin}/{token}/"
        self.address_for_one_use = f"{origin}/{self._guard.ticket}"

    def serve(self) -> None:
        config = uvicorn.Config(
            self._guard,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])
