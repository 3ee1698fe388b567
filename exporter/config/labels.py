"""The labels that a user adds to every series, or to those of one stream."""

import re
from typing import Annotated

from pydantic import AfterValidator

from exporter.config.values import Name

# By who sets them. A test holds the first to the catalogue, which this layer cannot import.
_RESERVED = {
    "tlsync's own series have it": """
        stream receiver origin partition group state protocol client_id host cause reason check
        outcome stage table op origin_topic error_class looks_like merge version url
    """,
    "kafka_exporter's series have it": "topic consumergroup id address",
    "Prometheus sets it": "job instance le quantile alertname alertstate",
    "Prometheus sets it, to tell replicas apart": "replica",
    "the alert rules set it, and it decides who is paged or stopped": "severity action",
}


def _check_names(labels: dict[str, str]) -> dict[str, str]:
    for name in labels:
        if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name):
            raise ValueError(
                f"{name!r} is not a label name: use letters, digits and '_', and no digit first"
            )
        if name.startswith("__"):
            raise ValueError(f"{name!r} is reserved: Prometheus keeps names that begin with __")
        for reason, names in _RESERVED.items():
            if name in names.split():
                raise ValueError(f"{name!r} is reserved: {reason}")
    return labels


Labels = Annotated[dict[str, Name], AfterValidator(_check_names)]
