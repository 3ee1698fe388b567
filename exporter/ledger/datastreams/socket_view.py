"""Makes the picture of a one-partition log into that of a data stream."""

from collections.abc import Iterator
from shlex import join

from msgspec.structs import replace

from exporter.ledger.datastreams.socket_state import (
    PARTITION,
    Placing,
    PositionView,
    SocketView,
    shown,
)
from exporter.ledger.picture.views import ReceiverView, StreamView
from exporter.ledger.picture.wording import duration, listed
from exporter.ledger.settings import RECENT
from exporter.ledger.stream import StreamLedger

AT_MOST_ONCE = "atMostOnce"


def as_data_stream(view: StreamView, ledger: StreamLedger, now: float) -> StreamView:
    state, settings = ledger.state.socket, ledger.settings.socket
    if settings is None:
        return view
    described, quiet_for = state.described, now - (state.quiet_since or now)
    is_described = settings.rest and bool(described.problem or described.fingerprints is not None)
    socket = SocketView(
        position=shown(state.mark),
        change_at=state.change_at,
        silent=quiet_for >= settings.silent_after if view.up else None,
        halt=state.halt,
        orders=state.orders,
        rest_up=described.problem is None if is_described else None,
        status=described.status if is_described else None,
        quality=described.quality if is_described else None,
        config_changes=described.changes if is_described else None,
    )
    return replace(
        view,
        socket=socket,
        partitions=[],
        tail_lag=None,  # The service does not say how much it has yet to send.
        warnings=[*_warnings(ledger, socket, quiet_for, now), *view.warnings],
        receivers=[
            _receiver(each, ledger, each.name in settings.polled, now) for each in view.receivers
        ],
    )


def reconnect_command(stream: str, *options: str) -> str:
    words = [*options, "--", stream] if stream.startswith("-") else [stream, *options]
    return join(["tlsync", "reconnect", *words])


def _warnings(
    ledger: StreamLedger, view: SocketView, quiet_for: float, now: float
) -> Iterator[str]:
    state, described = ledger.state.socket, ledger.state.socket.described
    if view.silent:
        text = (
            f"The socket is alive, but no change has come for {duration(quiet_for)}."
            " Check the Extract, the trail and the service's log."
        )
        if not state.is_confirmed:
            text += f" None has come since it resumed from {view.position}, which may be lost."
        yield text
    if view.status not in (None, "running"):
        yield f"The service says that the data stream is {view.status}."
    if view.quality == AT_MOST_ONCE:
        yield (
            "Its qualityOfService is atMostOnce, so a receiver whose position is no longer retained"
            " skips records, and no one is told. Set exactlyOnce or atLeastOnce."
        )
    if view.config_changes and now - described.changed_at < RECENT:
        age = duration(now - described.changed_at)
        yield f"Its configuration changed {age} ago, in {listed(described.changed_keys)}."
    if view.rest_up is False:
        yield f"Its status or configuration cannot be read. {described.problem}"


def _receiver(
    view: ReceiverView, ledger: StreamLedger, is_polled: bool, now: float
) -> ReceiverView:
    state, own = ledger.state.socket, ledger.receivers[view.name].state
    placing = state.placings.get(view.name, Placing())
    fresh_since = now - ledger.settings.stale_after
    sockets = [report.socket for report in own.reports.since(fresh_since) if report.socket]
    rivalry = own.reports.rivalry if now - own.reports.rivalry_at < RECENT else None
    position = PositionView(
        position=shown(placing.latest),
        placed=view.commits_known and PARTITION in own.commits,
        has_rival=rivalry is not None if own.reports.position(fresh_since) or rivalry else None,
        connected=any(each.connected for each in sockets) if sockets else None,
        record_at=max(filter(None, (each.last_record_at for each in sockets)), default=None),
    )
    warnings, queue = list(view.warnings), view.queue
    if rivalry:
        warnings.append(
            f"Its instances {listed(list(rivalry))} both write its position, so either may go on"
            " from the other's and skip or repeat records. Stop one, or give each its own."
        )
    if position.connected is False:
        warnings.append("It reports that its own socket is not connected.")
    if position.placed and state.hole is not None and _is_before(ledger, placing, state.hole):
        queue = replace(queue, exact=False)
        warnings.append(
            "Its queue may be longer: it stands before records that the sidecar skipped."
        )
    is_read = not placing.problem and placing.read_at >= fresh_since
    return replace(
        view,
        position=position,
        warnings=warnings,
        queue=queue,
        committed_offsets={},
        checkpoint_up=is_read if is_polled else None,
    )


def _is_before(ledger: StreamLedger, placing: Placing, hole: int) -> bool:
    """Its offset may have gone over the metadata that follows the hole."""
    passed = ledger.topic.journal.records(PARTITION, hole, placing.offset)
    return all(record.mark is None for record in passed)
