import msgspec
from flask import Response


def json_response(value: object, status: int = 200, kind: str = "application/json") -> Response:
    """Indented, so that it reads well as curl prints it."""
    body = msgspec.json.format(msgspec.json.encode(value)) + b"\n"
    return Response(body, status, mimetype=kind)
