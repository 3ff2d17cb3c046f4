"""The Apprise notifier, against a server on this machine."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.site import policy


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status = [], 200
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_failed_delivery_changes_no_verdict_and_is_retried_as_a_digest(site, hook):
    notifier = f'[notifier.chat]\nkind = "apprise"\nurls = "json://127.0.0.1:{hook.server_port}/secret-token"\n'
    site.live(policy("auto_disable", failures=1, notifier="chat") + notifier, "A <b>", "B", history=["failed"])
    hook.status = 500
    ran = site.run("check", "--job", "A <b>")
    assert ran.code == 10 and "notifier 'chat' failed" in ran.out and "secret-token" not in ran.out + ran.err
    hook.status = 200
    assert site.run("sweep").code == site.run("sweep").code == 0
    _, digest = hook.received
    assert digest["title"].endswith("2 notices") and "A <b>: disabled" in digest["message"]
    assert "secret-token" not in str(
        site.sql("SELECT * FROM jobguard.jobs") + site.sql("SELECT * FROM jobguard.notices")
    )
