"""Loaded plans, run by the real command against servers on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ledger_cli.shop import PASSWORD, serve
from tests.support.command import ledger
from tests.support.httpbin_server import serve_httpbin


@pytest.fixture
def statuses(tmp_path):
    def statuses(plan, url, **options):
        ran = ledger("run", plan, "--base-url", url, "--json", cwd=tmp_path, **options)
        return [instance["status"] for instance in json.loads(ran.stdout)["instances"]]

    return statuses


def test_a_dsh_plan_passes_against_a_local_httpbin(samples, statuses):
    with serve_httpbin() as url:
        assert statuses(samples / "case-files" / "httpbin-get.json", url) == ["PASS"]


@pytest.mark.parametrize(("amount", "status"), [(101, "FAIL"), (100, "PASS")])
def test_a_dsh_plan_is_judged_on_the_captured_field(samples, statuses, amount, status):
    class Amount(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"amount": %d}' % amount)

    with HTTPServer(("127.0.0.1", 0), Amount) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"

        assert statuses(samples / "case-files" / "fixture-api.json", url) == [status]


def test_the_manuals_plan_passes_against_the_shop(write, example, statuses):
    with serve() as url:
        secret = {"LEDGER_SECRET_SHOP": PASSWORD}

        assert statuses(write("order.json", example), url, env=secret) == ["PASS", "PASS"]
