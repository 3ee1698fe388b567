"""State files of released formats must open whole. Never regenerate one of these files.

Each case in `format-N/` was written by the release that introduced the format:

    NAME.sqlite.gz   the state file
    NAME.yml         its configuration, which says what the file holds
    NAME.json.gz     what that release showed of it

Those of later formats are the format 1 files of the same names, migrated, loaded and saved. They
share their configurations and recordings.

The recording has `status`, `health`, `recovery` and `metrics` as they were at the time `now`, after
one evaluation with no source answering. Gaps are judged again and queues measured only once Kafka
answers, so `later` has the same four after the `sources` have been read. `discovered` has the
topics and groups that the first discovery rule had found.

A later release may add JSON keys and metrics, and reword the phrases in REWORDED. All else that
was recorded must stay as it is.
"""

import re
from contextlib import closing

import pytest

from exporter.config import load
from exporter.model.clock import Instant
from exporter.model.records import Record
from exporter.runtime.discovery import with_discovered
from exporter.storage.database import FORMAT_VERSION
from exporter.storage.store import EncodedStream, Store
from tests.exporter.storage import cases
from tests.exporter.storage.cases import CASES, FEATURE_PARTS, SteppedSidecar
from tests.support.world import World
from tlsync import Changeset

# What format 1's release said, and what is said now.
REWORDED = {
    "was made anew": "was recreated",
    "was set up anew": "was set up again",
    "were sent anew": "were sent again",
    "can be mended by": "can be repaired by",
    "cannot mend this": "cannot fix this",
    "or mend its data": "or fix its data",
    "between two readings": "between two polls",
    "can jam a receiver": "can block a receiver",
    "Retrying cannot cure this": "Retrying will not help",
    "revision -1 or earlier": "before the first revision",
    "Stopped by": "Told to stop by",
    "Move the group's offset to the copies.": "The plan says whether the copies are complete and"
    " unbroken.",
}
# Once its sources answer, this receiver's checkpoint shows that it lacks the old uses of a
# conflict. That release still asked for a restore, where sending again repairs the gap.
CORRECTED = re.compile(r"\S*history-291-40(/crm|\]\.receivers\[crm)")
# That release had no blind spot for this receiver's commit beyond a truncation.
ADDED_BLIND_SPOT = re.compile(r'590-53\]\.blind_spots |blind_spots_open{stream="history-590-53"')
# That release let these watermarks lie 27 s in the future, after one date that was ahead.
FUTURE_WATERMARK = re.compile(r"(?<=watermark).*1\.?780000(039\.?889|012\.?999)")
# That release called these two `ok` while they stood at an acknowledged gap. They are `unknown`.
AT_ACKNOWLEDGED_GAP = re.compile(
    r"(1826-42\W+(receivers\[)?crm|orders\W+(receivers\[)?accepted)"
    r"(\]\.(state|detail)|\[0\]\.\w+) was"
    r'|receiver_state{receiver=("accepted"|"crm",state="\w+",stream="history-1826-42")'
)
COUNT_OF_CHECKS = re.compile(r"\d+(?= more under checks)")  # The checks themselves are compared.
ADDED_SERIES = re.compile(r'reason="unknown_schema".* 0\.0$')
ADDED_ADVICE = re.compile(r" If it runs and assigns its partitions,[^.]*\.| Offsets: [^.]*\.")
SETS = {
    *("recent", "older", "discovered_receivers"),
    *("explained_origins", "origins_without_baseline", "legacy_origins"),
}


class RecordedSource(World):
    """A recorded topic, its groups and its checkpoints, which are read into a sidecar's stream."""

    def __init__(self, stream, source, now):
        partitions = source["partitions"]
        super().__init__(*stream.settings.receivers, partitions=len(partitions), started=False)
        self.stream, self.now, kafka = stream, now, self.kafka
        kafka.topic_id, kafka.is_compacted = source["topic_id"], source["compacted"]
        for log, recorded in zip(kafka.partitions, partitions, strict=True):
            log.start, log.end = recorded["start"], recorded["end"]
            for offset, time_ms, size, changeset, *rest in recorded["records"]:
                changeset = changeset and Changeset(*changeset)
                log.records[offset] = Record(offset, time_ms, size, changeset, *rest)
        for name, group in source["groups"].items():
            kafka.groups[name].commits = dict(group["commits"])
            kafka.groups[name].members = group["members"]
        self.checkpoints = dict(source["checkpoints"])

    def evaluate(self):
        self.stream.evaluate(Instant(self.tick()))

    def read_for_a_grace_period(self):
        self.settle()
        self.tick(11)
        self.settle()


def without_waits(stream):
    """Format 1's release waited neither for late records nor for the sender's grace."""
    sender = stream.sender and stream.sender.model_copy(update={"grace": 0})
    return stream.model_copy(update={"late_after": 0, "sender": sender})


def config_of(case, recording, folder):
    """With what discovery had found, and the receivers that the file does not let it forget."""
    config = load(cases.beside(case, ".yml"))
    config = config.model_copy(update={"streams": list(map(without_waits, config.streams))})
    if not (discovered := recording.get("discovered")):
        return config
    state_file = cases.unpack(case, folder / "before-discovery.db")
    with closing(SteppedSidecar(config, state_file, recording["now"])) as sidecar:
        known = sidecar.engine.snapshot
    remembered = [each for own in known.remembered.values() for each in own]
    found = [(config.discover[0], discovered)]
    return with_discovered(config, found, remembered, known.status.unfinished)


def show(case, recording, sources, folder):
    """Open the file, read these sources, have one turn, and return what the routes answer."""
    config, state_file = config_of(case, recording, folder), cases.unpack(case, folder / "state.db")
    with closing(SteppedSidecar(config, state_file, recording["now"])) as sidecar:
        for name, source in sources.items():
            RecordedSource(sidecar.stream(name), source, recording["now"]).read_for_a_grace_period()
            sidecar.now = recording["later"]["now"]
        sidecar.engine.turn()
        return answers(sidecar.client)


def answers(client):
    status = client.get("/api/v1/status").json
    names = [(s["name"], r["name"]) for s in status["streams"] for r in s["receivers"]]
    route = "/api/v1/streams/{}/receivers/{}/recovery"
    return {
        "status": status,
        "health": client.get("/health").json,
        "recovery": {"/".join(each): client.get(route.format(*each)).json for each in names},
        "metrics": re.findall(r"(?m)^tlsync_(?!build_info).*", client.get("/metrics").text),
    }


def differences(recorded, actual, path=""):
    """Yields a line for each value that differs. Keys that were not recorded are ignored."""
    if isinstance(recorded, dict) and isinstance(actual, dict) and recorded:
        for key, value in recorded.items():
            if key in actual:
                yield from differences(value, actual[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        for index, (old, new) in enumerate(zip(recorded, actual, strict=True)):
            label = old.get("name", index) if isinstance(old, dict) else index
            yield from differences(old, new, f"{path}[{label}]")
    elif reworded(without_added_advice(actual)) != reworded(recorded):
        yield f"{path} was {recorded!r}, and is {actual!r}"


def without_added_advice(value):
    return ADDED_ADVICE.sub("", value) if isinstance(value, str) else value


def reworded(value):
    """A sentence that the file itself holds keeps its old words, so both forms are accepted."""
    for old, new in REWORDED.items() if isinstance(value, str) else ():
        value = COUNT_OF_CHECKS.sub("", value.replace(old, new))
    return value


def with_sorted_sets(value, key=None):
    if isinstance(value, dict):
        return {name: with_sorted_sets(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return sorted(value) if key in SETS else list(map(with_sorted_sets, value))
    return value


def metric_name(line):
    return re.match(r"\w+", line)[0]


def test_every_format_has_a_case():
    wanted = {f"format-{version}" for version in range(1, FORMAT_VERSION + 1)}
    assert {case.split("/")[0] for case in CASES} == wanted


@pytest.mark.parametrize("moment", ["at the start", "once its sources answer"])
@pytest.mark.parametrize("case", CASES)
def test_it_shows_what_the_release_that_wrote_it_showed(case, moment, tmp_path, monkeypatch):
    monkeypatch.setattr("exporter.runtime.engine.MAX_DISCOVERY_WAIT", -1)  # No discovery runs here.
    recording = cases.recording_of(case)
    is_later = moment != "at the start"
    recorded = recording["later"] if is_later else recording

    actual = show(case, recording, recording["sources"] if is_later else {}, tmp_path)

    parts = ("status", "health", "recovery")
    found = [line for part in parts for line in differences(recorded[part], actual[part], part)]
    found = [line for line in found if not (is_later and CORRECTED.match(line))]
    found = [line for line in found if not (is_later and ADDED_BLIND_SPOT.search(line))]
    found = [line for line in found if not (is_later and AT_ACKNOWLEDGED_GAP.search(line))]
    # The steps are advice, which test_plan.py checks. The gaps, moves and refusals are compared.
    found = [line for line in found if not re.match(r"recovery\.\S+\.steps\b", line)]
    found = [line for line in found if not FUTURE_WATERMARK.search(line)]
    assert not found, "\n".join(found)
    names = set(map(metric_name, recorded["metrics"]))
    series = [line for line in actual["metrics"] if metric_name(line) in names]
    series = [line for line in series if not ADDED_SERIES.search(line)]

    def masked(lines):
        kept = (line for line in lines if not (is_later and ADDED_BLIND_SPOT.search(line)))
        kept = (line for line in kept if not (is_later and AT_ACKNOWLEDGED_GAP.search(line)))
        return sorted(FUTURE_WATERMARK.sub("", line) for line in kept)

    assert masked(series) == masked(recorded["metrics"])


@pytest.mark.parametrize("case", CASES)
def test_loading_and_saving_keeps_every_field(case, tmp_path):
    """Many fields matter only when new events come, so no route would show that one was lost."""
    source, target = cases.unpack(case, tmp_path / "source.db"), tmp_path / "target.db"
    with closing(Store(source, FEATURE_PARTS.values())) as store:
        streams = store.open()
    assert streams, store.problem

    # Into another file, since a store does not write the parts that it already has.
    with closing(Store(target, FEATURE_PARTS.values())) as store:
        store.open()
        encoded = {name: EncodedStream(cases.encode(each), []) for name, each in streams.items()}
        assert store.save(encoded, Instant(1))

    before, after = cases.stored_parts(source), cases.stored_parts(target)
    assert with_sorted_sets(after) == with_sorted_sets(before)
