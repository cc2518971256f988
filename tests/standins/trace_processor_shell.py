"""Stands in for `trace_processor_shell -D --http-port N`: its HTTP side, over the wasm engine."""

import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer

from google.protobuf.message import DecodeError

from tracecap.engine.builtin import BuiltinEngine, replies_in
from tracecap.engine.replies import protos


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.path == "/notify_eof":
            engine.call("TPM_FINALIZE_TRACE_DATA")
        self.reply(b"")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/parse":
            result = engine.call("TPM_APPEND_TRACE_DATA", append_trace_data=body).append_result
            self.reply(result.SerializeToString())
            return
        # The shell sends each batch of rows as a chunk, as soon as it has it.
        Path("native-was-asked").touch()
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.pending = b""
        engine.send(
            "TPM_QUERY_STREAMING", self.relay, query_args=protos().QueryArgs.FromString(body)
        )
        self.send_chunk(b"")

    def relay(self, data):
        self.pending += data
        with suppress(DecodeError):
            for reply in replies_in(self.pending):
                self.send_chunk(reply.query_result.SerializeToString())
            self.pending = b""

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[sys.argv.index("--http-port") + 1])
    with TCPServer(("127.0.0.1", port), Handler) as server:
        engine = BuiltinEngine()
        server.serve_forever()
