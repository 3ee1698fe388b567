"""The annotations, in Prometheus's template language.

Each annotation is a template of its own, so each looks up the sidecar's URL. A `query` runs at
every evaluation of an active alert, so it should select only the series of that alert.
"""

from collections.abc import Mapping

from alerts.model import Alert, Scope
from exporter.config.schema import DEFAULT_LISTEN

_NAMES = {
    Scope.RECEIVER: ("stream", "receiver"),
    Scope.STREAM: ("stream",),
    Scope.SIDECAR: (),
    Scope.UNWATCHED_STREAM: ("stream",),
    Scope.NO_SIDECAR: (),
}

# Quotes a word for a shell, unless it needs none.
_QUOTE = (
    r"""{{ define "quote" }}{{ reReplaceAll `'` `'\''` . | """
    r"""reReplaceAll `^(.*[^\w./:-].*)$` `'$1'` }}{{ end -}}"""
)


def annotations(alert: Alert) -> dict[str, list[str]]:
    """Each as its lines. An empty line is a line break in the text, and the others are joined."""
    url, anchor = _set_url(alert.scope), alert.name.lower()
    link, command = _link(alert.scope), _command(alert)
    text = [" ".join(alert.description.split()), *alert.details]
    if "$own" in "".join(text):
        text.insert(0, _set_own(alert.scope))
    # Many pagers show only the description. The command is last and on its own line, to be copied.
    ending = ["", f"Monitor page: {link}", "", "Run:", "", command]
    return {
        "summary": [alert.summary],
        "description": [*url, _QUOTE, *text, *ending],
        "command": [*url, _QUOTE, command],
        "monitor_url": [*url, link],
        "runbook_url": [*url, "{{ $url }}/docs/runbook.md#" + anchor],
        "runbook": [f"docs/runbook.md#{anchor}"],
    }


def query(expr: str) -> str:
    """A pipeline that runs `expr`, in which `{}` selects the alert's own receiver or stream."""
    return f"query (printf `{expr.replace('{}', '%[1]s')}` $own)"


def for_each(expr: str, sentence: str) -> str:
    """The sentence for each series of `expr`. It may use that series' `.Labels` and `.Value`."""
    return "{{- range " + query(expr) + " }} " + sentence + " {{- end }}"


def either(expr: str, if_true: str, if_zero: str) -> str:
    """One of two sentences, by the value of `expr`. Neither while that is not known."""
    return for_each(expr, "{{- if .Value }} " + if_true + " {{- else }} " + if_zero + " {{- end }}")


def in_words(label: str, words: Mapping[str, str]) -> str:
    """A label's value, and what it means."""
    cases = " {{- else ".join(
        f'if eq {label} "{value}" }}}}: {text}' for value, text in words.items()
    )
    return "`{{ " + label + " }}` {{- " + cases + " {{- end }}"


def _selector(*labels: str) -> tuple[str, str]:
    """A format for `printf`, and its arguments."""
    matchers = ",".join(f"{label}=%[{place}]q" for place, label in enumerate(labels, 1))
    return "{" + matchers + "}", " ".join(f"$labels.{label}" for label in labels)


def _set_own(scope: Scope) -> str:
    selector, values = _selector("job", "instance", *_NAMES[scope])
    return "{{ $own := printf `" + selector + "` " + values + " -}}"


def _set_url(scope: Scope) -> list[str]:
    """Sets `$url` to the sidecar's present URL, or the last one seen, or else to a guess."""
    guess = 'print "http://" $labels.instance'
    sidecar, values = _selector("job", "instance")
    last = f"instance:tlsync_url_info:last{sidecar}"
    match scope:
        case Scope.RECEIVER | Scope.STREAM:
            # An alert with no `for` may fire before the URL has been recorded.
            stream, values = _selector("job", "instance", "stream")
            lookup = f"printf `tlsync_url_info{stream} or on () {last}` {values}"
        case Scope.SIDECAR:
            lookup = f"printf `{last}` {values}"
        case Scope.UNWATCHED_STREAM:
            guess = f'"http://{DEFAULT_LISTEN}"'
            stream, values = _selector("job", "stream")
            lookup = (
                f"printf `last_over_time(tlsync_url_info{stream}[1h]) or on () label_replace("
                f'last_over_time(tlsync_up{stream}[1h]), "url", "http://$1", "instance", "(.*)")`'
                f" {values}"
            )
        case Scope.NO_SIDECAR:
            guess = f'"http://{DEFAULT_LISTEN}"'
            lookup = "`last_over_time(instance:tlsync_url_info:last[1d])`"
    return [
        "{{ $url := " + guess + " -}}",
        "{{ range query (" + lookup + ') | sortByLabel "url" -}}',
        "{{ $url = .Labels.url }}{{ end -}}",
    ]


def _link(scope: Scope) -> str:
    names = "&".join(name + "={{ urlquery $labels." + name + " }}" for name in _NAMES[scope])
    return "{{ $url }}/" + (f"?{names}" if names else "")


def _command(alert: Alert) -> str:
    words = alert.command.split() or ["status", *map(str.upper, _NAMES[alert.scope])]
    verb = " ".join(word for word in words if word.islower())
    names = [f"$labels.{word.lower()}" for word in words if word.isupper()]
    command = f"tlsync {verb} --url " + '{{ template "quote" $url }}'
    if names:
        # Only where a name looks like an option, as no option can be added after `--`.
        dashes = " ".join(f'(match "^-" {name})' for name in names)
        command += " {{- if or " + dashes + " }} --{{ end }}"
    return command + "".join(' {{ template "quote" ' + name + " }}" for name in names)
