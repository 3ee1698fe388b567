"""The shipped rules and routes on a real Prometheus and Alertmanager, with stand-in replicas."""

from tests.support.alerting import monitoring_replicas
from tests.support.local_server import Handler, LocalServer
from tests.support.waiting import wait_for

STANDBY = 'tlsync_leader 0\ntlsync_state_saved{stream=""} 1\n'


def leader(gaps):
    return (
        'tlsync_leader 1\ntlsync_up{stream="orders"} 1\n'
        f'tlsync_gaps_open{{stream="orders",receiver="crm"}} {gaps}\n'
    )


class Replica(LocalServer):
    """Serves `metrics`, and counts the stops that it is sent."""

    def __init__(self, metrics):
        super().__init__(ReplicaHandler)
        self.metrics, self.stops = metrics, 0


class ReplicaHandler(Handler):
    def do_GET(self):
        headers = {"Content-Type": "text/plain; version=0.0.4"}
        self.answer(200, self.server.metrics.encode(), headers)

    def do_POST(self):
        self.read_body()
        self.server.stops += 1
        self.answer(200)


def test_a_gap_pages_once_across_a_failover_and_its_stop_reaches_the_live_replica(tmp_path):
    (token_file := tmp_path / "token").write_text("the-token")
    with (
        Replica(leader(gaps=1)) as a,
        Replica(STANDBY) as b,
        monitoring_replicas(tmp_path, [a.address, b.address], token_file) as monitoring,
    ):
        prometheus = monitoring.prometheus

        def gap_alerts():
            return [
                (alert["labels"], alert["activeAt"])
                for alert in prometheus.alerts()
                if alert["labels"]["alertname"] == "TLSyncGap"
            ]

        wait_for(monitoring.page_count, equals=1)
        wait_for(lambda: a.stops and b.stops)
        before = gap_alerts()

        a.shutdown()
        a.server_close()
        wait_for(lambda: prometheus.query("absent_over_time(tlsync_gaps_open[3s])"))
        b.metrics, b.stops = leader(gaps=1), 0
        wait_for(lambda: prometheus.query('tlsync_gaps_open{replica="b"}'))
        wait_for(lambda: b.stops)

        assert gap_alerts() == before
        assert monitoring.notifications() == [("firing", ["TLSyncGap"])]
