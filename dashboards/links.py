"""Links to the monitor page, to the runbook and between the dashboards.

In a cell's link, Grafana would leave `&` and `#` in a name as they are, and encode a `%` in the
sidecar's address again. So names say `percentencode`, and the address says `raw`.
"""

from grafana_foundation_sdk.builders.dashboard import DashboardLink
from grafana_foundation_sdk.models.dashboard import DashboardLinkType

ONE_STREAM_TAG = "tlsync-stream"

CellLink = dict[str, object]


def _field(name: str, encoding: str = "percentencode") -> str:
    return f"${{__data.fields.{name}:{encoding}}}"


def stream_dashboard(job: str, stream: str) -> CellLink:
    """Here and below, the arguments name the table's fields that hold these values."""
    return {
        "title": "Open this stream's dashboard",
        "url": "/d/tlsync-stream?${datasource:queryparam}&${__url_time_range}"
        f"&var-job={_field(job)}&var-stream={_field(stream)}",
    }


def monitor_page(url: str, stream: str, receiver: str) -> CellLink:
    return {
        "title": "Open it on the monitor page",
        "url": f"{_field(url, 'raw')}/?stream={_field(stream)}&receiver={_field(receiver)}",
        "targetBlank": True,
    }


def runbook_section(url: str, anchor: str) -> CellLink:
    return {
        "title": "Open this section of the runbook",
        "url": f"{_field(url, 'raw')}/docs/runbook.md#{_field(anchor)}",
        "targetBlank": True,
    }


def of_overview() -> list[DashboardLink]:
    # The variables stay behind, as "All" is no choice on a stream's dashboard.
    return [_dashboard("One stream", "tlsync-stream"), _runbook()]


def of_one_stream() -> list[DashboardLink]:
    return [
        # The variables stay behind, or the overview would show only this stream.
        _dashboard("All streams", "tlsync-overview"),
        DashboardLink("This stream")
        .type(DashboardLinkType.DASHBOARDS)
        .tags([ONE_STREAM_TAG])
        .as_dropdown(True)
        .include_vars(True)
        .keep_time(True),
        _sidecar_page("Monitor page", "/?stream=${stream:percentencode}"),
        _runbook(),
    ]


def _dashboard(title: str, uid: str) -> DashboardLink:
    link = DashboardLink(title).type(DashboardLinkType.LINK).icon("dashboard")
    return link.url(f"/d/{uid}?${{datasource:queryparam}}").keep_time(True)


def _runbook() -> DashboardLink:
    return _sidecar_page("Runbook", "/docs/runbook.md")


def _sidecar_page(title: str, path: str) -> DashboardLink:
    link = DashboardLink(title).type(DashboardLinkType.LINK).icon("external link")
    return link.url("${url:raw}" + path).target_blank(True)
