"""The dashboards: their variables, and the order of their sections."""

from itertools import count
from pathlib import Path

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from dashboards import links
from dashboards.panels import DATASOURCE, Panel
from dashboards.queries import Selectors, many, one
from dashboards.sections import (
    changes,
    completeness,
    connections,
    datastreams,
    fleet,
    gaps,
    glance,
    history,
    latency,
    prevention,
    progress,
    rejects,
    repairs,
    reports,
    sidecar,
    todo,
    volume,
)

Rows = dict[str, list[Panel]]


def generate() -> dict[Path, str]:
    boards = {
        "overview": _overview(),
        "stream": _stream(),
        "changes": _detail("changes", "database changes", changes.panels()),
        "datastreams": _detail("datastreams", "GoldenGate Data Streams", datastreams.panels()),
        "merges": _detail("merges", "completeness and daily merges", completeness.panels()),
    }
    encode = JSONEncoder(sort_keys=True, indent=1).encode
    return {
        Path(__file__).with_name(f"{name}.json"): encode(board) + "\n"
        for name, board in boards.items()
    }


def _overview() -> model.Dashboard:
    board = _board("overview", "overview", "Is anything lost or stuck, and what is to do?", many)
    panels = [
        *glance.tiles(many),
        todo.panel(many, height=9),
        glance.receivers(many, height=7),
        *fleet.panels(),
    ]
    return _filled(board, panels, folded={})


def _stream() -> model.Dashboard:
    first_screen = [
        *glance.tiles(one),
        todo.panel(one, height=7),
        glance.receivers(one, height=5),
        *history.panels(),
    ]
    folded: Rows = {
        "Gaps and stops": gaps.panels(),
        "Vault and repairs": repairs.panels(),
        "Progress": progress.panels(),
        "Before anything is lost": prevention.panels(),
        "Latency": latency.panels(),
        "Volume": volume.panels(),
        "Duplicates, unreadable records and dead letters": rejects.panels(),
        "Connections": connections.panels(),
        "Inside receivers that report": reports.panels(),
        "The sidecar": sidecar.panels(),
    }
    return _filled(_board("stream", "stream", "One stream in depth.", one), first_screen, folded)


def _detail(name: str, subject: str, panels: list[Panel]) -> model.Dashboard:
    """A dashboard of what only some streams have."""
    board = _board(name, subject, f"One stream's {subject}.", one)
    return _filled(board, [todo.panel(one, height=6), *panels], folded={})


def _board(name: str, title: str, description: str, m: Selectors) -> build.Dashboard:
    return (
        build.Dashboard(f"tlsync {title}")
        .uid(f"tlsync-{name}")
        .description(description)
        .tags(["tlsync", links.ONE_STREAM_TAG] if m.one_stream else ["tlsync"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .links([*(links.of_one_stream() if m.one_stream else links.of_overview())])
        .with_variable(
            build.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(_variable("job", "tlsync_up", several=not m.one_stream))
        .with_variable(_variable("instance", f"tlsync_up{{{m.matcher('job')}}}"))
        .with_variable(_variable("stream", m.process("tlsync_up"), several=not m.one_stream))
        .with_variable(_variable("receiver", m.process("tlsync_gaps_open", m.matcher("stream"))))
        .with_variable(_url_variable(m))
    )


def _filled(board: build.Dashboard, panels: list[Panel], folded: Rows) -> model.Dashboard:
    ids = count(1)
    for panel in panels:
        board.with_panel(panel.id(next(ids)))
    for title, own in folded.items():
        row = build.Row(title).id(next(ids)).collapsed(True)
        for panel in own:
            row.with_panel(panel.id(next(ids)))
        board.with_row(row)
    return board.build()


def _url_variable(m: Selectors) -> build.QueryVariable:
    """A sidecar's address, for the links at the top."""
    variable = _variable("url", m("url_info"), several=False).hide(model.VariableHide.HIDE_VARIABLE)
    variable.build().skip_url_sync = True  # Or a dashboard's address could set where links lead.
    return variable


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
