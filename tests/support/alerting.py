"""The files in alerts/, with only their addresses, token file and intervals replaced."""

import re
from pathlib import Path

import yaml

ALERTS = Path(__file__).parents[2] / "alerts"
RULE_FILES = sorted(ALERTS.glob("rules/*.yml"))
RULES = {
    rule["alert"]: rule
    for file in RULE_FILES
    for group in yaml.safe_load(file.read_text())["groups"]
    for rule in group["rules"]
}


def prometheus_config(*, sidecars, alertmanagers=(), interval="1s"):
    config = yaml.safe_load((ALERTS / "prometheus.yml").read_text())
    config["global"] = dict.fromkeys(config["global"], interval)
    config["rule_files"] = [str(ALERTS / pattern) for pattern in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = list(alertmanagers)
    config["scrape_configs"][0]["static_configs"][0]["targets"] = list(sidecars)
    return config


def alertmanager_config(*, a, b, people, token_file, page_after="1s"):
    """`a` and `b` are the sidecars' addresses, and `people` that of /pager and /tickets."""
    own = {
        "127.0.0.1:19638": a,
        "127.0.0.1:19639": b,
        "127.0.0.1:5001": people,
        "/run/secrets/alerts": str(token_file),
    }
    text = (ALERTS / "alertmanager.yml").read_text()
    config = yaml.safe_load(re.sub("|".join(own), lambda found: own[found[0]], text))
    config["route"]["group_wait"] = page_after
    return config
