"""The vault, automatic repairs and outboxes."""

from alerts.model import Alert, Scope
from alerts.templates import either

RULES = [
    Alert(
        name="TLSyncVaultNotCovering",
        comment="A vault that has just been turned on needs some time to read the queue.",
        scope=Scope.STREAM,
        severity="warning",
        wait="5m",
        expr="tlsync_vault_up == 0 or tlsync_vault_uncovered_records > 0",
        summary="A vault no longer holds all that is uncommitted",
        description="""
            If Kafka lost records of {{ $labels.stream }} now, the vault could not give all of them
            back.
        """,
        details=(
            either(
                "max(tlsync_vault_up{})",
                "It lacks records that a receiver has yet to commit.",
                "It takes no new records, as when it is full or its key is wrong.",
            ),
        ),
        command="vault status STREAM",
    ),
    Alert(
        name="TLSyncRepairFailed",
        scope=Scope.STREAM,
        severity="critical",
        expr="tlsync_repair_failed == 1 unless tlsync_held == 1",
        summary="An automatic repair could not finish",
        description="""
            A repair of {{ $labels.stream }} was refused or broke off, and a receiver still has its
            gap or its stop.
        """,
    ),
    Alert(
        name="TLSyncRelaySilent",
        scope=Scope.STREAM,
        severity="warning",
        wait="10m",
        expr="tlsync_silent_outboxes > 0",
        summary="The relay of an outbox is not heard",
        description="""
            An outbox of {{ $labels.stream }} may hold records that are not sent, and could not send
            lost ones again. Check that its relay runs.
        """,
    ),
]
