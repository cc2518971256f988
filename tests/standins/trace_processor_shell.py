"""Stands in for `trace_processor_shell -D --http-port N`: its HTTP side, over the wasm engine."""

import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer

from tracecap.engine.builtin import BuiltinEngine, protos


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/notify_eof":
            engine.call("TPM_FINALIZE_TRACE_DATA")
        self.reply([])

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/parse":
            self.reply(
                r.append_result
                for r in engine.call("TPM_APPEND_TRACE_DATA", append_trace_data=body)
            )
        else:
            Path("native-was-asked").touch()
            arguments = protos().QueryArgs.FromString(body)
            self.reply(
                r.query_result for r in engine.call("TPM_QUERY_STREAMING", query_args=arguments)
            )

    def reply(self, messages):
        body = b"".join(message.SerializeToString() for message in messages)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[sys.argv.index("--http-port") + 1])
    with TCPServer(("127.0.0.1", port), Handler) as server:
        engine = BuiltinEngine()
        server.serve_forever()
