"""httpbin, an application that this project did not write, on loopback."""

import threading
from contextlib import contextmanager

import werkzeug.http
from werkzeug.datastructures import Authorization
from werkzeug.serving import WSGIRequestHandler, make_server


class _Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


@contextmanager
def serve_httpbin(ssl_context=None):
    """Give the URL of a fresh server. Each call is another origin."""
    # Werkzeug 3 moved a function that httpbin 0.10.0 imports. On Python 3.11, later versions of
    # httpbin cannot be installed beside Playwright.
    werkzeug.http.parse_authorization_header = Authorization.from_header
    from httpbin import app

    server = make_server(
        "127.0.0.1", 0, app, threaded=True, request_handler=_Quiet, ssl_context=ssl_context
    )
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
    thread.start()
    try:
        yield f"{'https' if ssl_context else 'http'}://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()
