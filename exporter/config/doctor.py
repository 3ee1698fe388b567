"""What the checks for future loss go by."""

from typing import Annotated

from pydantic import Field

from exporter.config.values import Duration, Section


class Doctor(Section):
    outage: Duration = 86400  # The longest that a receiver may be away, and lose nothing.
    interval: Annotated[Duration, Field(ge=1)] = 60
