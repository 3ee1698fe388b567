"""A takeover with a long journal, and what PostgreSQL in place of the file costs in speed."""

import time

from benchmarks.common import changesets, filled_topic, sidecar_config, wait_until_read
from tests.support import replicas
from tests.support.postgres import Postgres
from tests.support.sidecar import Sidecar
from tests.support.waiting import wait_for

BACKLOG, VAULTED = 10_000_000, 500_000


def measure(kafka, folder):
    with Postgres() as postgres:
        config = _config(filled_topic(kafka, changesets(BACKLOG, size=0)))
        with replicas.Replicas(folder / "long", config, postgres) as pair:
            wait_until_read(pair, BACKLOG)
            for fault in (replicas.terminated, replicas.killed, replicas.paused):
                with pair.failover(fault):
                    assert pair.metric("changesets_total") == BACKLOG
                name = f"Takeover with a backlog of {BACKLOG:,}, leader {fault.__name__}"
                yield name, f"{pair.takeovers[-1]:.1f} s", "10"

        config = _config(filled_topic(kafka, changesets(VAULTED)), vault={"max_bytes": "1GiB"})
        for name, state in (("a file", {}), ("PostgreSQL", {"state": postgres.url()})):
            with Sidecar(folder / name, config | state) as sidecar:
                began = time.perf_counter()
                wait_for(lambda s=sidecar: s.metric("vault_records"), equals=VAULTED, timeout=600)
                wait_until_read(sidecar, VAULTED)
                rate = VAULTED / (time.perf_counter() - began)
            yield f"Records of 1 KiB a second, with a vault, in {name}", f"{rate:,.0f}", ""


def _config(topic, **stream):
    (group := topic.group("crm")).commit(0)
    return sidecar_config(group, stream)
