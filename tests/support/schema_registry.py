"""The two reads of a Schema Registry's API that the sidecar makes, after its documentation."""

import json
import threading
from urllib.parse import urlsplit

from tests.support.encodings import framed
from tests.support.local_server import Handler, LocalServer


class SchemaRegistry(LocalServer):
    def __init__(self):
        super().__init__(_Handler)
        self.answers, self.requests = {}, []
        self.status = None  # If set, every answer has it.
        self.is_answering = threading.Event()
        self.is_answering.set()

    def __exit__(self, *exception):
        self.is_answering.set()
        super().__exit__(*exception)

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


class _Handler(Handler):
    def do_GET(self):
        registry = self.server
        registry.requests.append(path := urlsplit(self.path).path)
        registry.is_answering.wait()
        status = registry.status or (200 if path in registry.answers else 404)
        error = {"error_code": registry.status or 40403, "message": "Secret"}
        self.answer(status, json.dumps(registry.answers[path] if status == 200 else error).encode())
