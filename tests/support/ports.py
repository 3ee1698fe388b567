"""Loopback ports that stay free while their server is down."""

import secrets
import socket

# Below the ephemeral range, or an outgoing connection could take the port of a restarting server.
PORTS = range(20_000, 32_000)

_claims = []


def free_port():
    while True:
        address = ("127.0.0.1", secrets.choice(PORTS))
        # Holding the UDP port of the same number keeps parallel test processes from choosing it.
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(address)
            with socket.socket() as trial:
                trial.bind(address)
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return address[1]
