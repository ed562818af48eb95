"""A loopback server that remembers what reached it, so that a driver's word is never taken."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Final
from urllib.parse import unquote

COOKIE: Final = "visit=8f14e45fceea167a"
_PAGE: Final = """<!doctype html><title>Witness</title><link rel="icon" href="data:,">
<h1>Two  mugs</h1><p>one</p><p>two</p><label>Passphrase <input type="password"></label>
<form method="post" action="{action}"><button>Send</button></form>
<form method="post"><button>Twin</button><button>Twin</button></form>"""


class Witness(ThreadingHTTPServer):
    """Any path gives a page. `/form?URL` has a form that posts to URL, `/redirect?URL` redirects,
    `/login` sets a cookie, `/drop` hangs up mid-reply, and `/hang` never answers."""

    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # The method, path and Cookie header of each request.
        self.requests: list[tuple[str, str, str]] = []
        self.closing = threading.Event()

    def cookies_at(self, method: str, path: str) -> list[str]:
        """One item for each such request."""
        return [cookie for *seen, cookie in self.requests if seen == [method, path]]


class _Handler(BaseHTTPRequestHandler):
    server: Witness

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, path, self.headers.get("Cookie", "")))
        if path == "/hang":
            self.server.closing.wait()
            return
        with suppress(ConnectionError):
            self.send_response(302 if path == "/redirect" else 200)
            self.send_header("Content-Type", "text/html")
            if path == "/redirect":
                self.send_header("Location", unquote(query))
            if path == "/login":
                self.send_header("Set-Cookie", COOKIE)
            if path == "/drop":
                # With no reply at all, Chromium itself would try again on another connection.
                self.send_header("Content-Length", "1000000")
            self.end_headers()
            self.wfile.write(_PAGE.format(action=escape(unquote(query))).encode())

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def witness() -> Iterator[Witness]:
    with Witness() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
