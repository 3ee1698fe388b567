"""The files in alerts/, with only their addresses, token file and intervals replaced."""

import re
from collections import Counter
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import yaml

from tests.support import ROOT
from tests.support.inbox import Inbox
from tests.support.monitoring import Alertmanager, Prometheus

ALERTS = ROOT / "alerts"
RULE_FILES = sorted(ALERTS.glob("rules/*.yml"))
_ALL_RULES = [
    rule
    for file in RULE_FILES
    for group in yaml.safe_load(file.read_text())["groups"]
    for rule in group["rules"]
]
RULES = {rule["alert"]: rule for rule in _ALL_RULES if "alert" in rule}
RECORDING_RULES = {rule["record"]: rule for rule in _ALL_RULES if "record" in rule}


def prometheus_config(*, sidecars=(), replicas=(), alertmanagers=(), interval="1s"):
    """`sidecars` are the addresses of lone sidecars, and `replicas` those of one's two replicas."""
    config = yaml.safe_load((ALERTS / "prometheus.yml").read_text())
    config["global"] = dict.fromkeys(config["global"], interval)
    config["rule_files"] = [str(ALERTS / pattern) for pattern in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = list(alertmanagers)
    lone, a, b = config["scrape_configs"][0]["static_configs"]
    lone["targets"] = list(sidecars)
    a["targets"], b["targets"] = list(replicas[:1]), list(replicas[1:])
    return config


def alertmanager_config(*, people, token_file, a=None, b=None, replicas=()):
    """`a` and `b` are the lone sidecars' addresses, and `people` that of /pager and /tickets."""
    own = {
        "127.0.0.1:19638": a,
        "127.0.0.1:19639": b,
        **dict(zip(["127.0.0.1:19640", "127.0.0.1:19641"], replicas, strict=False)),
        "127.0.0.1:5001": people,
        "/run/secrets/alerts": str(token_file),
    }
    text = (ALERTS / "alertmanager.yml").read_text()
    config = yaml.safe_load(re.sub("|".join(own), lambda found: own[found[0]] or found[0], text))
    config["route"]["group_wait"] = "1s"
    return config


class ReplicaMonitoring(NamedTuple):
    prometheus: Prometheus
    alertmanager: Alertmanager
    people: Inbox

    def notifications(self):
        """Each post to the pager: its status, `firing` or `resolved`, and its alerts' names."""
        return [
            (post.body["status"], sorted(a["labels"]["alertname"] for a in post.body["alerts"]))
            for post in self._pager_posts()
        ]

    def page_count(self):
        return self.pages_by_stream().total()

    def pages_by_stream(self):
        """How often a group of alerts began to fire. An update of a firing group is not a page."""
        firing, counts = set(), Counter()
        for post in self._pager_posts():
            group = post.body["groupKey"]
            if post.body["status"] == "resolved":
                firing.discard(group)
            elif group not in firing:
                firing.add(group)
                counts[post.body["groupLabels"].get("stream")] += 1
        return counts

    def _pager_posts(self):
        return [post for post in self.people.posts if post.path == "/pager"]


@contextmanager
def monitoring_replicas(folder, replicas, token_file):
    """Run Prometheus and Alertmanager for two replicas' addresses. Stops carry the file's token.

    Every change is sent within a second, so an alert that resolves and fires again pages again.
    """
    with ExitStack() as stack:
        people = stack.enter_context(Inbox())
        routes = alertmanager_config(
            replicas=replicas, people=people.address, token_file=token_file
        )
        routes["route"]["group_interval"] = "1s"
        manager = stack.enter_context(Alertmanager(folder / "alertmanager", routes))
        config = prometheus_config(replicas=replicas, alertmanagers=[manager.address])
        prometheus = stack.enter_context(Prometheus(folder / "prometheus", config))
        yield ReplicaMonitoring(prometheus, manager, people)
