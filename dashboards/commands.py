"""PromQL that writes the command for each problem into the label `command`."""

from dashboards.queries import joined, labelled

# A pattern of alerts' names, and their command: $1 is the stream, $2 the receiver or the merge, and
# $3 the sidecar's address. A later line overrides an earlier one.
_COMMANDS = {
    r"\w+": "tlsync status --url $3",
    r"TLSync(?:Gap\w*|Stopped|StopForgotten)": "tlsync recover $1 $2 --url $3",
    r"TLSyncMerge\w+": "tlsync job why $2 --url $3",
    "TLSync(?:Stalled|Absent|Lagging|Unknown|FreshnessBurn)": "tlsync status $1 $2 --url $3",
    "TLSyncLossRisk": "tlsync doctor $1 --url $3",
}


def with_command(series: str) -> str:
    """Needs the labels `alertname`, `stream`, `name` and `url`."""
    for label in ("stream", "name", "url"):
        series = _with_shell_word(series, label)
    # No name holds a tab.
    series = joined(series, "words", "\t", "alertname", "stream_word", "name_word", "url_word")
    for alerts, command in _COMMANDS.items():
        series = labelled(series, "command", command, "words", f"{alerts}\t(.*)\t(.*)\t(.+)")
    return series


def _with_shell_word(series: str, label: str) -> str:
    """Quote a label for the shell, as `LABEL_word`.

    PromQL cannot escape characters, so a name that neither kind of quote can hold, or that would
    pass for an option, becomes a placeholder.
    """
    spellings = {
        ".+": label.upper(),
        r'([^-"$`\\!][^"$`\\!]*)': '"$1"',
        "([^-'][^']*)": "'$1'",
        r"(\w[\w.:/@-]*)": "$1",
    }
    for pattern, word in spellings.items():
        series = labelled(series, f"{label}_word", word, label, pattern)
    return series
