"""The two dashboards: their variables, and the order of their sections."""

from itertools import count
from pathlib import Path

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from dashboards.panels import DATASOURCE, Panel
from dashboards.queries import Scope, many, one
from dashboards.sections import (
    changes,
    completeness,
    connections,
    datastreams,
    fleet,
    gaps,
    glance,
    latency,
    prevention,
    progress,
    rejects,
    repairs,
    reports,
    sidecar,
    volume,
)

Sections = dict[str, list[Panel]]


def generate() -> dict[Path, str]:
    overview: Sections = {
        "Is anything lost or stuck?": glance.panels(many, table_height=8),
        "Over time": fleet.panels(),
    }
    stream: Sections = {
        "Now": glance.panels(one, table_height=5),
        "Gaps and stops": gaps.panels(),
        "Vault and repairs": repairs.panels(),
        "Progress": progress.panels(),
        "Before anything is lost": prevention.panels(),
        "Latency": latency.panels(),
        "Volume": volume.panels(),
        "Duplicates, unreadable records and dead letters": rejects.panels(),
        "Database changes": changes.panels(),
        "Completeness and daily merges": completeness.panels(),
        "Connections": connections.panels(),
        "GoldenGate Data Streams": datastreams.panels(),
        "Inside receivers that report": reports.panels(),
        "The sidecar": sidecar.panels(),
    }
    boards = {
        "overview": _board("overview", "Is anything lost or stuck, and where?", many, overview),
        "stream": _board("stream", "One stream in depth.", one, stream),
    }
    encode = JSONEncoder(sort_keys=True, indent=1).encode
    return {
        Path(__file__).with_name(f"{name}.json"): encode(boards[name]) + "\n" for name in boards
    }


def _board(name: str, description: str, m: Scope, sections: Sections) -> model.Dashboard:
    board = (
        build.Dashboard(f"tlsync {name}")
        .uid(f"tlsync-{name}")
        .description(description)
        .tags(["tlsync"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(
            build.DashboardLink("tlsync")
            .type(model.DashboardLinkType.DASHBOARDS)
            .tags(["tlsync"])
            .keep_time(True)
        )
        .with_variable(
            build.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(_variable("job", "tlsync_up", several=not m.one_stream))
        .with_variable(_variable("instance", f"tlsync_up{{{m.matcher('job')}}}"))
        .with_variable(_variable("stream", m.process("tlsync_up"), several=not m.one_stream))
        .with_variable(_variable("receiver", m.process("tlsync_gaps_open", m.matcher("stream"))))
    )
    ids = count(1)
    for title, panels in sections.items():
        board.with_row(build.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return board.build()


def _variable(label: str, series: str, *, several: bool = True) -> build.QueryVariable:
    variable = (
        build.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    if several:
        everything = model.VariableOption(text="All", value="$__all")
        variable.multi(True).include_all(True).all_value(".*").current(everything)
    return variable
