"""What the rows of a database's change stream show."""

from alerts.model import Alert, Scope
from alerts.templates import for_each

RULES = [
    Alert(
        name="TLSyncSchemaChanged",
        comment="One alert a stream, since one migration alters many tables.",
        scope=Scope.STREAM,
        severity="warning",
        expr="""
            count without (table) (increase(tlsync_schema_changes_total[15m]) > 0)
            unless last_over_time(tlsync_quiet[15m]) == 1
            unless last_over_time(tlsync_held[15m]) == 1
        """,
        summary="A table's schema has changed at the source",
        description="""
            The schema of {{ $value }} of the tables on {{ $labels.stream }} changed in the last 15
            minutes. A receiver may reject the new rows, or drop a column.
        """,
        details=(
            for_each(
                "topk(1, increase(tlsync_schema_changes_total{}[15m]) > 0)",
                "The table with the most is {{ .Labels.table }}.",
            ),
        ),
    ),
    Alert(
        name="TLSyncDisorder",
        scope=Scope.STREAM,
        severity="warning",
        expr="""
            count without (table) (increase(tlsync_disorder_total[15m]) > 0)
            unless last_over_time(tlsync_quiet[15m]) == 1
        """,
        summary="Changes arrive out of order",
        description="""
            In {{ $value }} of the tables on {{ $labels.stream }}, a change came after a later one.
            A receiver may have overwritten a row with an older one.
        """,
        details=(
            for_each(
                "topk(1, increase(tlsync_disorder_total{}[15m]) > 0)",
                "The table with the most is {{ .Labels.table }}.",
            ),
        ),
    ),
    Alert(
        name="TLSyncWrongFormat",
        scope=Scope.STREAM,
        severity="warning",
        wait="5m",
        expr="tlsync_wrong_format == 1 unless ignoring (looks_like) tlsync_quiet == 1",
        summary="A stream is not in its configured format",
        description="""
            The records of {{ $labels.stream }} look like {{ $labels.looks_like }}. Until its format
            says so, they are not checked.
        """,
    ),
]
