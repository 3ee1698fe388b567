"""GoldenGate Data Streams. No other stream has these series."""

from alerts.model import Alert, Scope
from alerts.templates import in_words

_HALTS = {
    "credentials": "the service refuses the sidecar's login",
    "position": "the service refuses the sidecar's position, whose trail may be purged",
    "size": "a message is larger than socket.max_message",
}

RULES = [
    Alert(
        name="TLSyncSocketHalted",
        scope=Scope.STREAM,
        severity="critical",
        wait="1m",
        expr="tlsync_socket_halted == 1",
        summary="A sidecar has given up connecting to a data stream",
        description="{{ $labels.instance }} no longer tries to read {{ $labels.stream }}.",
        details=(f"The cause is {in_words('$labels.cause', _HALTS)}.",),
    ),
    Alert(
        name="TLSyncSocketSilent",
        comment="""
            The sidecar has waited `silent_after` already. `for` lets a restarted one catch up.
        """,
        scope=Scope.STREAM,
        severity="warning",
        wait="1m",
        expr="tlsync_socket_silent == 1 unless tlsync_held == 1",
        summary="A data stream is connected, but nothing comes",
        description="""
            The socket of {{ $labels.stream }} is alive, and has carried no change for its
            silent_after. The Extract or its trail may have stopped.
        """,
    ),
    Alert(
        name="TLSyncStreamNotRunning",
        scope=Scope.STREAM,
        severity="warning",
        wait="5m",
        expr="tlsync_datastream_running == 0 unless tlsync_held == 1",
        summary="GoldenGate says that a data stream is not running",
        description="GoldenGate lists {{ $labels.stream }} as paused, stopped or the like.",
    ),
    Alert(
        name="TLSyncAtMostOnce",
        scope=Scope.STREAM,
        severity="warning",
        wait="5m",
        expr="tlsync_datastream_at_most_once == 1",
        summary="A data stream may skip records silently",
        description="""
            The qualityOfService of {{ $labels.stream }} is atMostOnce. A receiver whose position is
            no longer retained goes on without what it missed.
        """,
    ),
    Alert(
        name="TLSyncStreamReconfigured",
        scope=Scope.STREAM,
        severity="warning",
        expr="""
            increase(tlsync_datastream_config_changes_total[15m]) > 0
            unless last_over_time(tlsync_held[15m]) == 1
        """,
        summary="A data stream's configuration has changed",
        description="{{ $labels.stream }} may now carry other tables or fields.",
    ),
    Alert(
        name="TLSyncPositionContested",
        scope=Scope.RECEIVER,
        severity="warning",
        expr="tlsync_position_contested == 1 unless tlsync_receiver_quiet == 1",
        summary="Two instances write one receiver's position",
        description="""
            Two instances of {{ $labels.receiver }} on {{ $labels.stream }} move its position
            alternately, so records may be skipped or applied twice.
        """,
    ),
    Alert(
        name="TLSyncReceiverDisconnected",
        scope=Scope.RECEIVER,
        severity="warning",
        wait="5m",
        expr="tlsync_receiver_socket_connected == 0 unless tlsync_receiver_quiet == 1",
        summary="A receiver reports that its socket is down",
        description="""
            {{ $labels.receiver }} has not been connected to {{ $labels.stream }} for 5 minutes.
        """,
    ),
]
