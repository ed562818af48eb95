"""httpbin, an application that this project did not write, on loopback."""

import re
import warnings
from contextlib import contextmanager

import werkzeug.http
from werkzeug.datastructures import Authorization
from werkzeug.serving import WSGIRequestHandler, make_server

from tests.support.loopback import running


class _Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


@contextmanager
def serve_httpbin(ssl_context=None):
    """Give the URL of a fresh server. Each call is another origin."""
    # Werkzeug 3 moved a function that httpbin 0.10.0 imports. On Python 3.11, later versions of
    # httpbin cannot be installed beside Playwright.
    werkzeug.http.parse_authorization_header = Authorization.from_header
    with warnings.catch_warnings(action="ignore"):
        from httpbin import app

    def application(environ, start_response):
        def start(status, headers):
            # /redirect-to sets its Location as bytes, which Werkzeug 3 turns into "b'...'".
            return start_response(status, [(n, re.sub("^b'(.*)'$", r"\1", v)) for n, v in headers])

        return app(environ, start)

    server = make_server(
        "127.0.0.1", 0, application, threaded=True, request_handler=_Quiet, ssl_context=ssl_context
    )
    with running(server):
        yield f"{'https' if ssl_context else 'http'}://127.0.0.1:{server.port}"
