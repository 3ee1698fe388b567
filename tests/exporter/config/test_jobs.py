from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import yaml

from exporter import config
from exporter.config import times
from exporter.features.merges import feature as merges
from exporter.runtime.wiring import Wiring

JOB = {"name": "nightly", "stream": "orders", "receiver": "crm", "zone": "UTC", "deadline": "6:00"}
NODES = {"project_id": 1, "merge": 2}
ACCOUNT = {"endpoint": "127.0.0.1:1", "access_key_id": "id", "access_key_secret": "secret"}


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-01T16:00:00Z",
        " 2026-03-01t16:00z ",
        "2026-03-01 16:00:00.000000000 UTC",
        "2026-03-02 00:00+08:00",
        "2026-03-02T00:00:00+0800",
        "2026/3/2 0:00 +08",
        "20260302 00:00 GMT+8",
        "2026-03-01 11:00-05:00",
        "2026-03-02 00:00 asia/shanghai",
        "2026-03-01 17:00",
        "1772380800",
        "1772380800000",
    ],
)
def test_a_time_as_people_type_it(text):
    moment = datetime.combine(*times.parse_moment(text, ZoneInfo("Europe/Berlin")))
    assert moment == datetime(2026, 3, 1, 16, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("2026-03-01 16:00", "names no zone"),
        ("2026-03-01", "names no zone"),
        ("03/01/2026 16:00Z", "year first"),
        ("2026-02-30 16:00Z", "no day of the calendar"),
        ("0001-01-01 00:00+08:00", "must lie in the years"),
        ("2026-03-01 24:00Z", "00:00 to 23:59:59"),
        ("2026-03-01 16:00 CST", "ends in 'CST'"),
        ("2026-03-01 4:00 pm", "ends in 'pm'"),
        ("2026-03-29 02:30 Europe/Berlin", "the clocks skip"),
        ("2026-10-25 02:30 Europe/Berlin", r"02:30:00\+02:00 or 2026-10-25T02:30:00\+01:00"),
    ],
)
def test_a_time_that_is_not_one_moment_is_refused_with_the_reason(text, reason):
    with pytest.raises(ValueError, match=reason):
        times.parse_moment(text, None)


def test_without_a_zone_database_offsets_work_and_names_say_what_is_missing(monkeypatch):
    monkeypatch.setattr(times, "available_timezones", set)
    assert str(times.parse_zone("+8")) == "UTC+08:00"
    with pytest.raises(ValueError, match="install tzdata"):
        times.parse_zone("Asia/Shanghai")


def wire(tmp_path, full_load=None, **more):
    receiver = {"name": "crm"} | ({"full_load": full_load} if full_load else {})
    stream = {"name": "orders", "watermark": {"disorder": "0s"}, "receivers": [receiver]}
    (file := tmp_path / "tlsync.yml").write_text(yaml.safe_dump({"streams": [stream]} | more))
    return Wiring(config.load(file))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"jobs": [JOB, JOB]}, "used twice"),
        ({"jobs": [JOB | {"stream": "other"}]}, "jobs[0].stream: there is no 'other'"),
        ({"jobs": [JOB | {"receiver": "other"}]}, "jobs[0].receiver: orders has no 'other'"),
        ({"jobs": [JOB | {"deadline": "6h"}]}, "jobs[0].deadline: must give a time of day"),
        ({"jobs": [JOB | {"zone": "Peking"}]}, "jobs[0].zone: must be UTC, a zone"),
        ({"jobs": [JOB | {"dataworks": NODES}]}, "needs the section dataworks"),
        ({"dataworks": ACCOUNT | {"access_key_secret": " "}}, "access_key_secret: is empty"),
        ({"dataworks": ACCOUNT | {"endpoint": "host/path"}}, "endpoint: must be a host"),
        ({"full_load": {"query": "SELECT 1"}}, "needs both sql and query"),
        (
            {"full_load": {"sql": "db", "query": "SELECT 1"}},
            "full_load.sql: must be a database URL",
        ),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, message):
    with pytest.raises(config.ConfigError) as error:
        wire(tmp_path, **settings)
    assert message in str(error.value)


def test_the_sdk_is_needed_only_where_dataworks_is_asked(tmp_path, monkeypatch):
    monkeypatch.setattr(merges, "SDK", "a_module_that_is_not_installed")
    assert wire(tmp_path, jobs=[JOB]).streams[0].features["watermarks"].disorder == 0
    with pytest.raises(config.ConfigError, match=r"tlsync\[dataworks\]"):
        wire(tmp_path, jobs=[JOB | {"dataworks": NODES}], dataworks=ACCOUNT)
