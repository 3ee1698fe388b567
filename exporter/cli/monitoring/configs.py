"""Prometheus's and Alertmanager's files: the examples in alerts/, for one target."""

import json
from pathlib import Path
from typing import Any

import yaml

from exporter import bundled_files
from exporter.cli.monitoring.target import Target
from exporter.config.values import Address

_STOP_MATCHER = 'action="stop-receiver"'
_SILENCES = """\
# A SILENCE THAT MATCHES TLSyncGap ALSO SILENCES THE STOP. For planned work, use `tlsync hold`.
# Keep the stop route first. alerts/alertmanager.yml gives the reason for each setting.
"""
_PEOPLE = """\
# EDIT THESE: they notify no one until you give them pagerduty_configs, slack_configs or the like.
"""


def prometheus_yml(
    target: Target, alertmanager: Address, scheme: str, client: dict[str, object]
) -> str:
    config = _example("prometheus.yml")
    config["rule_files"] = [f"alerts/{pattern}" for pattern in config["rule_files"]]
    config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [str(alertmanager)]}]}]}
    groups: list[dict[str, object]] = []
    for address in map(str, target.addresses):
        labels = {"instance": target.instance, "replica": address}
        groups.append(
            {"targets": [address], **({"labels": labels} if target.is_replicated else {})}
        )
    job = config["scrape_configs"][0] | {"scheme": scheme, **client, "static_configs": groups}
    return _dump(config | {"scrape_configs": [job]})


def alertmanager_yml(target: Target, token: Path, scheme: str, client: dict[str, object]) -> str:
    config = _example("alertmanager.yml")
    routes, receivers = config["route"]["routes"], config.pop("receivers")
    stop_routes = [route for route in routes if _STOP_MATCHER in route["matchers"]]
    stop_names = [route["receiver"] for route in stop_routes]

    name = f"stop-{target.instance}"
    matchers = [_STOP_MATCHER, f"instance={json.dumps(target.instance, ensure_ascii=False)}"]
    own_route = {"matchers": matchers, "receiver": name}
    own_route |= {key: value for key, value in stop_routes[0].items() if key not in own_route}
    config["route"]["routes"] = [own_route, *(r for r in routes if r not in stop_routes)]

    hook = next(each for each in receivers if each["name"] in stop_names)["webhook_configs"][0]
    http = {"authorization": {"credentials_file": str(token.absolute())}, **client}
    hooks = [
        hook | {"url": f"{scheme}://{address}/api/v1/alerts", "http_config": http}
        for address in target.addresses
    ]
    config["receivers"] = [{"name": name, "webhook_configs": hooks}]
    people = [{"name": each["name"]} for each in receivers if each["name"] not in stop_names]
    return _SILENCES + _dump(config) + _PEOPLE + _dump(people)


def _example(name: str) -> Any:
    return yaml.safe_load(bundled_files.files()[f"alerts/{name}"].read_bytes())


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        """Without aliases, any part can be copied into another file."""
        return True


def _dump(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
