"""A real HTTP server on loopback that records what it gets and answers as a test says."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def response(self):
        body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(body) < length:  # the sender died in mid-request, so nothing was delivered
            self.close_connection = True
            return
        self.server.requests.append(request := Received(self.command, self.path, self.headers, body))
        reply = self.server.replies.pop(0) if self.server.replies else self.server.default
        if callable(reply) and (reply := reply(request, self.wfile)) is None:
            self.close_connection = True
            return
        status, content, headers = (*reply, {})[:3]
        if not isinstance(content, bytes):
            content, headers = json.dumps(content).encode(), {"Content-Type": "application/json", **headers}
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = response

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """A reply is (status, JSON or bytes[, headers]), or a function of (request, stream) that gives one.

    `replies` are used up in order, then `default` answers. A function that returns None hangs up.
    """

    request_queue_size = 512

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.requests, self.replies, self.default = [], [], (200, {})
        self.url = f"http://{host}:{self.server_port}"
        self.closing = threading.Event()  # for a reply that hangs to wait on
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
