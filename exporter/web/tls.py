"""Serves a renewed certificate without a restart."""

import ssl

import structlog

from exporter.config.web import TlsConfig

log = structlog.get_logger()


def renewing_context(tls: TlsConfig) -> ssl.SSLContext:
    versions = _versions(tls)
    first = current = tls.context()

    def on_hello(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        nonlocal versions, current
        if (latest := _versions(tls)) != versions:
            versions = latest
            try:
                current = tls.context()
                log.info("certificates renewed")
            except ValueError as error:  # As when the key is written a moment after.
                log.warning("certificates not renewed", cause=str(error))
        connection.context = current

    first.sni_callback = on_hello  # It is called for a client that sends no name, too.
    return first


def _versions(tls: TlsConfig) -> list[tuple[int, int, int]]:
    try:
        stats = [file.stat() for file in tls.files.values()]
    except OSError:
        return []
    return [(stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats]
