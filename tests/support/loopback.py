"""A small HTTP server on loopback, whose replies a test writes."""

import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Call(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # clients hang up on purpose
            super().handle()

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append((self.command, self.path, self.headers, self.body, self.client_address))
        self.server.respond(self)

    do_POST = do_HEAD = do_GET  # noqa: N815

    def reply(self, status=200, body=b"{}", **headers):
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(respond, tls_folder=None, client_ca=None):
    """`respond(call)` answers. `.calls` holds (method, path, headers, body, client address) of each."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Call) as server:
        if tls_folder:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls_folder / "tls.crt", tls_folder / "tls.key")
            if client_ca:
                context.load_verify_locations(client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.respond, server.calls = respond, []
        server.place = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls_folder else 'http'}://{server.place}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
