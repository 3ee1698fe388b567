"""Spring Kafka and Kafka Connect give up on records, and two groups share a dead-letter topic."""

from pathlib import Path

from tests.support.connect import ConnectWorker
from tests.support.debezium import DEBEZIUM_JARS
from tests.support.java import QUICK_START
from tests.support.process import Process
from tests.support.process import run as run_command
from tests.support.sidecar import Sidecar
from tests.support.topic import Topic
from tests.support.waiting import wait_for

# By group: its topic, and the class and count of its letters.
EXPECTED = {
    "fails-always": ("plain", "java.lang.IllegalStateException", 2),
    "fails-once": ("plain", "java.lang.ArithmeticException", 1),
    "reads-keys": (
        "keys",
        "org.springframework.kafka.support.serializer.DeserializationException",
        2,
    ),
    "retries": ("retried", "java.lang.UnsupportedOperationException", 2),
    "connect-json": ("sunk", "org.apache.kafka.connect.errors.DataException", 2),
    "connect-text": ("sunk", None, 0),
}


def run(folder, kafka, postgres):
    names = {topic for topic, _, _ in EXPECTED.values()}
    for name in names:
        topic = Topic(kafka)
        topic.name = name
        topic.create().send_bytes(b"Secret 1", b"Secret 2", key=b"x" if name == "keys" else None)
    config = {"kafka": kafka.client_config(), "streams": list(map(_stream, names))}
    with (
        _spring(folder / "spring", kafka),
        ConnectWorker(folder / "connect", kafka) as connect,
        Sidecar(folder / "sidecar", config) as sidecar,
    ):
        connect.configure("json", _sink("org.apache.kafka.connect.json.JsonConverter"))
        connect.configure("text", _sink("org.apache.kafka.connect.storage.StringConverter"))

        def letters():
            receivers = [each for s in sidecar.status()["streams"] for each in s["receivers"]]
            found = {each["name"]: each["dead_letters"] for each in receivers}
            return {
                name: (own["held"], [tuple(kind.values()) for kind in own["kinds"]])
                for name, own in found.items()
            }

        expected = {name: (own[2], [own] if own[2] else []) for name, own in EXPECTED.items()}
        wait_for(letters, equals=expected, timeout=120)
        assert "Secret" not in sidecar.everything_shown()
    yield "Dead letters", f"Each of {len(EXPECTED)} groups has just its own, with topic and class"


def _stream(name):
    groups = [group for group, (topic, _, _) in EXPECTED.items() if topic == name]
    receivers = [{"name": g, "group": g, "dead_letter_topic": f"{name}-dlt"} for g in groups]
    return {"name": name, "topic": name, "format": "raw", "receivers": receivers}


def _spring(folder, kafka):
    classpath = f"{DEBEZIUM_JARS.with_name('spring') / '*'}:{folder}"
    options = [f"-Dbootstrap={kafka.bootstrap}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    spring = Process(folder, ["java", *QUICK_START, *options, "-cp", classpath, "FailingListeners"])
    source = Path(__file__).with_name("FailingListeners.java")
    run_command("javac", "-proc:none", "-parameters", "-cp", classpath, "-d", folder, source)
    return spring


def _sink(converter):
    return {
        "connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector",
        "topics": "sunk",
        "file": "sunk.txt",
        "value.converter": converter,
        "errors.tolerance": "all",
        "errors.deadletterqueue.topic.name": "sunk-dlt",
        "errors.deadletterqueue.topic.replication.factor": 1,
        "errors.deadletterqueue.context.headers.enable": True,
    }
