"""The two reads of a Schema Registry's API that the sidecar makes, after its documentation."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.encodings import framed


class SchemaRegistry:
    def __init__(self):
        self.answers, self.requests = {}, []
        self.status = None  # If set, every answer has it.
        self.is_answering = threading.Event()
        self.is_answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.is_answering.set()
        self._server.shutdown()
        self._server.server_close()

    def register(self, schema, kind="AVRO", references=()):
        """Returns its id. It is also version 1 of the subject of that name."""
        id = len(self.answers) // 2 + 1
        answer = {"schema": schema, "references": list(references), "id": id, "version": 1}
        answer |= {} if kind == "AVRO" else {"schemaType": kind}
        self.answers[f"/schemas/ids/{id}"] = self.answers[f"/subjects/{id}/versions/1"] = answer
        return id

    def serializer(self, encoding):
        id = self.register(encoding.schema, encoding.kind)
        return lambda value: framed(id, encoding.encode(value))

    def _handler(self):
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                registry.requests.append(path := urlsplit(self.path).path)
                registry.is_answering.wait()
                status = registry.status or (200 if path in registry.answers else 404)
                error = {"error_code": registry.status or 40403, "message": "Secret"}
                body = json.dumps(registry.answers[path] if status == 200 else error).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        return Handler
