"""Input that would make a careless reader slow or large. Each shape is about `size` bytes long."""

from tests.fuzz import seeds
from tests.fuzz.seeds import NEXT
from tests.support.changes import BUILDERS, data_stream_record, encode
from tlsync import Changeset, toplogic

_HEADER = toplogic.encode(Changeset("7", 3, -1)).partition(b"<")[0]
_ROOT, _END = _HEADER + b'<changeset rev="3">', b"</changeset>"


def repeated(before, part, after=b""):
    return lambda size: before + part * (size // len(part)) + after


def numbered(before, part, between, after=b""):
    """`part` is a template or a function of the number."""

    def build(size):
        parts = []
        while size > 0:
            parts.append(part(len(parts)) if callable(part) else part % len(parts))
            size -= len(parts[-1]) + len(between)
        return before + between.join(parts) + after

    return build


def _halves(first, second):
    return lambda size: first(size // 2) + second(size // 2)


def _messages(part):
    return numbered(b"", part, NEXT)


def _tlsync(link):
    return _messages(lambda n: toplogic.encode(Changeset(*link(n))))


def _of_changes(build):
    before, after = build(1, image={"FILL": 0}).rsplit(b'"FILL":0', 1)
    return {
        "nesting": repeated(before + b'"a":', b"["),
        "many columns": numbered(before, b'"%d":0', b",", after),
        "long number": repeated(before + b'"a":', b"9", after),
        "escapes": repeated(before + b'"a":"', rb"\u00e9", b'"' + after),
        "many tables": _messages(lambda n: build(n, table=f"t{n}")),
        "falling positions": _messages(lambda n: build(10**6 - n)),
        "one position": _messages(lambda n: build(1, image={f"c{n}": n})),
    }


def _records(record):
    return numbered(b"[", lambda n: encode(record(n)), b",", b"]")


def _to(action):
    return bytes([next(n for n, (route, _) in enumerate(seeds.BODIES) if route.endswith(action))])


_ALERT = b'{"status":"firing","labels":{"action":"stop-receiver","stream":"shop","receiver":"%d"}}'
_MOVE = b'{"partition":%d,"from_offset":0,"to_offset":1}'
_STREAM = b"streams: [{name: a, receivers: [{name: b, "

SHAPES = {
    "tlsync": {
        "open tags": repeated(_ROOT, b"<add ", _END),
        "open quotes": repeated(_ROOT, b"<add a='", _END),
        "many attributes": repeated(_ROOT + b"<add", b' a="b"', _END),
        "spaces": repeated(_HEADER + b"<changeset", b" ", _END),
        "entities": repeated(_ROOT + b'<add type="', b"&#1", b'"/>' + _END),
        "many tables": numbered(_ROOT, b'<add type="%d"/>', b"", _END),
        "many origins": _tlsync(lambda n: (str(n), 1, -1)),
        "broken links": _tlsync(lambda n: ("7", 2 * n + 2, 2 * n + 1)),
        "falling revisions": _tlsync(lambda n: ("7", 10**6 - n, 10**6 - n - 1)),
    },
    "headers": {
        "many headers": repeated(b"", b"tlsync-revision=1\n"),
        "spaces": repeated(b"tlsync-revision=", b" "),
        "digits": repeated(b"tlsync-revision=", b"9"),
    },
    **{format: _of_changes(build) for format, build in BUILDERS.items()},
    "data-stream": {
        "nesting": repeated(b"", b"["),
        "tiny records": repeated(b"[", b"0,", b"0]"),
        "one position": _records(lambda n: data_stream_record("a", after={"id": n})),
        "many tables": _records(lambda n: data_stream_record(str(n), table=f"t{n}")),
        "long position": repeated(b'[{"op_type":"INSERT","pos":"', b"a", b'"}]'),
        "many columns": numbered(b'[{"op_type":"OBJECT_METADATA","columns":[', b"%d", b",", b"]}]"),
    },
    "dead-letters": {
        "long name": repeated(b"kafka_dlt-exception-fqcn=", b"a"),
        "many classes": _messages(b"kafka_dlt-exception-fqcn=a%d"),
    },
    "requests": {
        "nesting": repeated(_to("alerts") + b'{"a":', b"["),
        "many alerts": numbered(_to("alerts") + b'{"alerts":[', _ALERT, b",", b"]}"),
        "long reason": repeated(_to("stop") + b'{"reason":"', b"a", b'"}'),
        "many moves": numbered(_to("recover") + b'{"moves":[', _MOVE, b",", b"]}"),
        "many origins": numbered(_to("crm/report") + b'{"checkpoint":{', b'"%d":1', b",", b"}}"),
        "many tables": numbered(_to("full-load") + b'{"tables":[', b'"%0399d"', b",", b"]}"),
        "long log": repeated(_to("merge/report") + b'{"status":"failed","log":"', b"odps-1", b'"}'),
    },
    "merge-log": {
        "near misses": repeated(b"", b"wait instance " + b"1" * 64),
        "matches": repeated(b"", b"run job failed,instance:"),
    },
    "configuration": {
        "nesting": repeated(b"", b"["),
        "many values": repeated(b"[", b"a,", b"]"),
        "long key": repeated(b"? ", b"stream"),
        "variables": repeated(b'state: "a://b:', b"${PASSWORD}@", b'"'),
        "aliases of a text": _halves(repeated(b"a: &a x", b"$"), repeated(b"\nb: [", b"*a,", b"]")),
        "aliases of blanks": _halves(
            numbered(b"a: &a {", b"k%d", b",", b"}"), repeated(b"\nb: [", b"*a,", b"]")
        ),
        "aliases as a key": _halves(
            repeated(b"? [&a [", b"a,", b"],"), repeated(b"", b"*a,", b"]")
        ),
        "merges": numbered(b"<<: [", b"{k%d: 1}", b",", b"]"),
        "many brakes": repeated(_STREAM + b"brakes: [", b"{},", b"]}]}]"),
    },
    "small-files": {"lines": repeated(b"", b"a=b\n"), "nesting": repeated(b'{"a":', b"[")},
}
