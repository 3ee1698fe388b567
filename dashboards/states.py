"""A state as a number that grows with urgency, so that `max` finds the worst."""

from dashboards.panels import ValueLabels
from dashboards.queries import RECEIVER, SIDECAR, Selectors, max_by
from exporter.status.views import State

_LABELS = {
    State.OK: ("OK", "green"),
    State.WAITING: ("Waiting", "blue"),
    "risk": ("At risk", "super-light-yellow"),
    "warning": ("Warning", "yellow"),
    State.LAGGING: ("Lagging", "yellow"),
    State.UNKNOWN: ("Unknown", "purple"),
    "critical": ("Critical", "orange"),
    "unwatched": ("Not watched", "purple"),
    State.STALLED: ("Stalled", "orange"),
    State.ABSENT: ("Absent", "orange"),
    State.STOPPED: ("Stopped", "orange"),
    "told to stop": ("Told to stop", "orange"),
    "stopped at a gap": ("Gap, stopped", "light-red"),
    State.GAP: ("Gap", "red"),
    "passed": ("Gap passed", "dark-red"),
}
RANK = {state: rank for rank, state in enumerate(_LABELS, start=1)}
WORDS: ValueLabels = {RANK[state]: label for state, label in _LABELS.items()}


def receiver_states(m: Selectors) -> str:
    stopped, enforced, gaps = m("receiver_stopped"), stop_enforced(m), m("gaps_open")
    conditions = {
        # `or` keeps the first of two series with the same labels, so the worse comes first.
        "passed": f"{m('gaps_passed')} > 0",
        "stopped at a gap": f"{enforced} == 1 and {gaps} > 0",
        "told to stop": f"{enforced} == 0 unless {gaps} > 0",
        # Keep showing a receiver for an hour after its sidecar stops reporting it.
        "unwatched": f"last_over_time({stopped}[1h]) unless on ({RECEIVER}) {stopped}",
    }
    for state in State:
        conditions[state] = m("receiver_state", f'state="{state}"') + " == 1"
    # The state `stopped` covers every stop, enforced or not.
    conditions[State.STOPPED] = f"{enforced} == 1 unless {gaps} > 0"
    # A sidecar that only observes still has its gap after another has stopped the receiver.
    is_open = f"{conditions[State.GAP]} or {enforced} == 0 and {gaps} > 0"
    conditions[State.GAP] = f"({is_open}) unless on ({RECEIVER}) {enforced} == 1"
    return max_by("\nor ".join(ranked(*each) for each in conditions.items()), RECEIVER)


def stop_enforced(m: Selectors) -> str:
    return f"({m('stop_enforced')} unless {m('receiver_stopped')} == 0)"


def reporting(m: Selectors) -> str:
    """1 for each process that answers its scrape or pushes in time, as `tlsync:reporting` is.

    The overview includes those that have never answered.
    """
    due = m.process("tlsync_next_push_timestamp_seconds")
    pushes = f"time() - max by ({SIDECAR}, replica) (last_over_time({due}[1h])) < bool 30"
    if m.one_stream:
        return m.watching(f"({m.process('up')} or {pushes})")
    scrapes = m.process("up", 'job=~".*tlsync.*"')
    return f"{scrapes} or {pushes}"


def has_leader(m: Selectors, *matchers: str) -> str:
    return max_by(m.watching(m.process("tlsync_leader", *matchers)), SIDECAR)


def ranked(state: str, condition: str) -> str:
    return f"({condition}) * 0 + {RANK[state]}"
