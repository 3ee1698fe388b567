"""The top of both dashboards: the worst state, how many are in trouble, and each receiver."""

from dashboards import links, problems, states
from dashboards.panels import PLAIN, Panel, ValueLabels, thresholds, tile, value_mappings
from dashboards.queries import RECEIVER, SIDECAR, STREAM, Selectors, max_by, queue_age, urls
from dashboards.tables import HIDDEN, Column, styled, table_panel

_ENFORCED: ValueLabels = {0: ("Not enforced", "red"), 1: ("Enforced", PLAIN)}
_IN_VAULT: ValueLabels = {0: ("No", "orange"), 1: ("Yes", PLAIN)}


def tiles(m: Selectors) -> list[Panel]:
    def receivers_in(names: str) -> str:
        return _count(m("receiver_state", f'state=~"{names}"'))

    def count(title: str, description: str, expr: str, colour: str, width: int) -> Panel:
        return tile(title, description, expr, width=width).thresholds(thresholds(colour))

    every = states.receiver_states(m)
    unknown = f"{every} == {states.RANK['unknown']} or {every} == {states.RANK['unwatched']}"
    enforced = f"({states.stop_enforced(m)} or {m('receiver_stopped')})"  # 0 with no stop.
    return [
        tile(
            "Worst state",
            'OK only if every receiver is, and "What to do" lists nothing.',
            problems.worst_state(m),
            width=5,
        ).mappings(value_mappings(states.WORDS)),
        count("Open gaps", "Gaps that have not ended.", _count(m("gaps_open")), "red", 3),
        count("Stopped", "Receivers whose stop is enforced.", _count(enforced), "orange", 2),
        count(
            "Stuck",
            "Receivers that are stalled or absent.",
            receivers_in("stalled|absent"),
            "orange",
            2,
        ),
        count(
            "Lagging", "Receivers that move, but are behind.", receivers_in("lagging"), "yellow", 2
        ),
        count(
            "Cannot tell",
            "Receivers whose state is unknown, or whose sidecar fell silent within the last hour."
            " The other counts may leave these out.",
            f"count({unknown}) or 0 * count({m('receiver_stopped')})",
            "purple",
            3,
        ),
        count(
            "Sidecars down",
            "Sidecars that neither answer a scrape nor push. One live replica is enough.",
            f"sum(1 - {max_by(states.reporting(m), SIDECAR)})",
            "red",
            3,
        ),
        count(
            "Alerts",
            "tlsync's alerts that fire, silenced or not. No data if this data source lacks the"
            " rules.",
            problems.firing_count(m),
            "orange",
            2,
        ),
        count(
            "Risks",
            "The doctor's checks that find a way to lose data.",
            f"sum({max_by(m('doctor_risk'), f'{STREAM}, check')})",
            "super-light-yellow",
            2,
        ),
    ]


def receivers(m: Selectors, *, height: int) -> Panel:
    table = table_panel(
        "Receivers, worst first",
        "The lost revisions are those of the oldest open gap. `?` is unknown. A stream's name"
        " leads to its dashboard, and a receiver's to the monitor page.",
        RECEIVER,
        _columns(m),
        height=height,
    )
    link = links.monitor_page("url", "Stream", "Receiver")
    return styled(table, {"Receiver": {"links": [link]}, "url": HIDDEN, "Sidecar": HIDDEN})


def _count(series: str) -> str:
    return f"sum({max_by(series, RECEIVER)})"


def _columns(m: Selectors) -> list[Column]:
    def revision(title: str, name: str) -> Column:
        # Samples are floats, so a revision above 2^53 would show wrong digits.
        exact = f"{m(name)} < 2^53 unless ignoring (origin) {m('gaps_open')} == 0"
        return Column(title, max_by(exact, RECEIVER), missing="-")

    oldest = queue_age(m("queue_oldest_timestamp_seconds"), m("queue_depth"))
    in_vault = f"{m('gap_in_vault')} unless {m('gaps_open')} == 0"
    # This column brings the label `url`, of the sidecar that holds the stop if there is one.
    stopped = (
        f"last_over_time({m('receiver_stopped')}[1h]) * on ({SIDECAR}) group_left (url) {urls(m)}"
    )
    sidecar = f"topk by ({RECEIVER}) (1, {max_by(stopped, f'{RECEIVER}, url')})"
    return [
        Column("State", states.receiver_states(m), labels=states.WORDS),
        revision("Lost after", "gap_after_revision"),
        revision("Lost through", "gap_through_revision"),
        Column("In the vault", max_by(in_vault, RECEIVER), labels=_IN_VAULT, missing="-"),
        Column("Stop", max_by(states.stop_enforced(m), RECEIVER), labels=_ENFORCED, missing="-"),
        Column("Queue", max_by(m("queue_depth"), RECEIVER), "locale"),
        Column("Oldest", max_by(oldest, RECEIVER), "s"),
        Column("Sidecar", sidecar),
    ]
