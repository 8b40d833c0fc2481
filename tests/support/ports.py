"""Loopback ports that stay free until a test's server binds them."""
import random
import socket

# Below the kernel's ephemeral range, so that no outgoing connection takes one meanwhile.
PORTS = range(20000, 32000)

_claims: dict[int, socket.socket] = {}


def free_port() -> int:
    """Claim a port against other test processes, by an abstract socket that bears its number."""
    while True:
        port = random.SystemRandom().choice(PORTS)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0rowfence-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims[port] = claim
        return port


def release_port(port: int) -> None:
    _claims.pop(port).close()


def accepts_connections(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
