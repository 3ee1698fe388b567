"""Good input of every kind, from the project's own encoders. Mutation begins with these."""

from tests.support import changes
from tests.support.changes import START_MS, data_stream_record, encode
from tlsync import Changeset, HeadersFormat, toplogic

NEXT = b"\n~\n"  # Stands between the messages of one input.

_CHAIN = [Changeset("7", *link, START_MS) for link in ((3, -1), (5, 3), (9, 8), (5, 3), (2, None))]
_BODY = b'<add type="shop:Order" id="1"/><update type=\'a&amp;b\' id="2"></update><branch id="3"/>'
_SCHEMA = {"fields": [{"field": "after", "fields": [{"field": "id", "type": "int32"}]}]}


def _alone_and_together(*messages):
    return [*messages, NEXT.join(messages)]


def header_lines(pairs):
    return b"\n".join(name.encode() + b"=" + value for name, value in pairs)


TLSYNC = _alone_and_together(*(toplogic.encode(each, _BODY, author="ann") for each in _CHAIN))
HEADERS = _alone_and_together(*(header_lines(HeadersFormat().encode(each)) for each in _CHAIN))
DEAD_LETTERS = _alone_and_together(
    b"__connect.errors.topic=shop\n__connect.errors.exception.class.name=a.DataException",
    b"kafka_dlt-original-topic=shop\nkafka_dlt-exception-fqcn=a.B$C",
)
GOLDENGATE = _alone_and_together(
    *(changes.goldengate(30 + n, op) for n, op in enumerate("IUDT")),
    changes.goldengate(40, op_ts=START_MS),
    changes.goldengate(41, op_ts="2026-03-02T08:15:04.123+08:00"),
)
DATAWORKS = _alone_and_together(
    *(changes.dataworks(30, op) for op in ("INSERT", "UPDATE_BEFOR", "UPDATE_AFTER", "ALTER")),
    changes.dataworks_heartbeat(),
)
DEBEZIUM = _alone_and_together(
    *(changes.debezium(30, connector=each) for each in ("postgresql", "mysql", "oracle")),
    changes.debezium(31, "r", snapshot="last"),
    b'{"schema":%b,"payload":%b}' % (encode(_SCHEMA), changes.debezium(32, "u")),
    changes.debezium_heartbeat(),
    changes.debezium(33, connector="sqlserver", commit_lsn="00000027:00000758:0005"),
    changes.debezium_cloud_event(changes.with_transaction(changes.debezium(34), "7:1", 1)),
    encode({"id": 1, "__op": "u", "__table": "orders", "__source_ts_ms": START_MS}),
    encode({"status": "END", "id": "700", "event_count": 2}),
)
TRANSACTIONS = [
    NEXT.join(
        part
        for id, sent in ((7, 2), (8, rows), (9, 2))
        for part in (
            changes.transaction_mark(f"{id}:1"),
            *(
                changes.with_transaction(changes.debezium(10 * id + n), f"{id}:{n}", n)
                for n in range(1, sent + 1)
            ),
            changes.transaction_mark(f"{id}:9", {"public.orders": 2}),
        )
    )
    for rows in (2, 1)
]
CANAL = _alone_and_together(*(changes.canal(30, op, rows=2) for op in ("INSERT", "INIT", "ALTER")))
DATA_STREAM = _alone_and_together(
    encode([{"op_type": "STREAM_METADATA"}, changes.object_metadata("ID", "NAME")]),
    encode([data_stream_record("a"), data_stream_record("b", "DDL")]),
    encode([changes.cloud_event(data_stream_record("b")), data_stream_record("c", "DELETE")]),
)
LOGS = [
    b"Run job failed,instance:20260302abc\nODPS-0130071: https://logview.example/?token=SECRET",
    b"Wait instance: 20260302abc to finish. Request rejected by flow control",
    b"base table partition not exists",
    *(f"数据当前点位时间: {START_MS}".encode(encoding) for encoding in ("utf-8", "gbk")),
]

_RECEIVER = "streams/shop/receivers/crm"
_REASON = {"reason": "see token=SECRET"}
_LABELS = {"action": "stop-receiver", "stream": "shop", "receiver": "crm"}
_CLUE = {"kind": "stream_behind", "code": "ODPS-1", "instance": "2a", "position_ms": START_MS}
_REPORT = {
    "instance": "a",
    "checkpoint": {"7": 5, "8": "12"},
    "stopped": True,
    "queue_depth": 3,
    "queue_oldest_at": 1.7e9,
    "stage_seconds": {"write": 0.5},
    "reconnects": 1,
    "position": "a",
    "socket": {"connected": True, "last_record_at": 1.7e9},
}
BODIES = [
    ("alerts", {"alerts": [{"status": "firing", "labels": _LABELS}]}),
    (f"{_RECEIVER}/stop", _REASON),
    (f"{_RECEIVER}/resume", _REASON | {"force": True}),
    (f"{_RECEIVER}/ack", _REASON | {"gap": None}),
    (f"{_RECEIVER}/recover", {"moves": [{"partition": 0, "from_offset": 0, "to_offset": 3}]}),
    (f"{_RECEIVER}/report", _REPORT),
    (f"{_RECEIVER}/vouch", _REASON),
    (f"{_RECEIVER}/full-load", {"tables": ["orders", "shop.items"], "done": True}),
    ("streams/shop/hold", _REASON | {"seconds": 60}),
    ("streams/shop/reconnect", _REASON | {"begin": "now"}),
    ("jobs/merge/report", {"status": "failed", "day": "yesterday", "log": LOGS[0].decode()}),
    ("jobs/merge/report", {"status": "running", "day": "yesterday", "clue": _CLUE}),
    ("jobs/merge/restart", _REASON | {"day": "today"}),
]
REQUESTS = [bytes([route]) + encode(body) for route, (_, body) in enumerate(BODIES)]

_INSTANCE = "shop@3f9c2a7be0d14c55"
SENT = header_lines(HeadersFormat().encode(Changeset(f"{_INSTANCE}/0", 1, -1, START_MS)))
SENDER_REPORTS = [
    encode(
        {
            "topic": "DATA_CHANGE",
            "instance": _INSTANCE,
            "chains": [{"origin": f"{_INSTANCE}/0", "partition": 0, "revision": str(revision)}],
            "age_seconds": 0.0,
            "through_ms": START_MS,
            "stalled_seconds": 0.5,
            "closed": closed,
        }
    )
    for revision, closed in ((1, False), (3, True))
]

CONFIGURATIONS = [
    b"""\
listen: "127.0.0.1:19638"
tokens: [{name: ann, file: "token", may: [stop]}]
kafka: &kafka {sasl.password: "${PASSWORD}"}
streams:
  - name: "shop"
    format: goldengate
    journal_limit: 10000
    goldengate: {zone: "+08:00", fields: {pos: "p"}}
    kafka: {<<: *kafka, "client.id": "a"}
    receivers:
      - name: crm
        max_age: "1h30m"
        checkpoint: {sql: "sqlite://a:${PASSWORD}@/x"}
        brakes:
          - http: {stop: "http://127.0.0.1/stop", resume: {url: "http://127.0.0.1/", method: post}}
          - kubernetes: {workload: "deployment/crm", replicas: 2}
""",
    b"""\
%YAML 1.1
---
discover: [{topics: "a.*", exclude_groups: ["(?i)x{2}"], prefix: "p", interval: "1s"}]
streams:
  - name: shop
    url: "wss://127.0.0.1/services/v2/stream/shop"
    socket: {max_message: "1MiB"}
    receivers: [{name: crm, position: {file: "pos"}}]
jobs:
  - {name: m, stream: shop, receiver: crm, zone: "UTC+8", deadline: "06:00", since: "2026-03-01"}
""",
    b'basic_auth_users: {"ann": "$2y$04$%b"}\n' % (b"e" * 53),
]
SMALL_FILES = [
    b"hunter2\n",
    b"# Kafka\nsasl.password = 0123\n",
    b"sasl.mechanism: SCRAM-SHA-512\nsasl.jaas.config=org.apache.kafka.common.security.scram."
    b'ScramLoginModule required \\\n  username="ann" password="a\\u0062";\n',
    b'{"pos": "a1", "n": 1}',
]
