"""A stretch of network in front of a PostgreSQL, on which things can go wrong."""
import ctypes
import socket
import struct
import threading
import time
from contextlib import suppress

SO_ATTACH_FILTER, BPF_RETURN = 26, 6


class Forwarder:
    """`mode` is pass, drop (closes everything), swallow (leaves new connections unanswered) or
    hang (also passes nothing more on the old ones)."""

    def __init__(self, port: int):
        self.mode, self.target = "pass", port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.sockets = [self.listener]
        self.openings: list[bytes] = []  # the first eight bytes of each connection that passed
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> "Forwarder":
        return self

    def __exit__(self, *_: object) -> None:
        self._cut(*self.sockets)
        for end in self.sockets:
            end.close()

    def lose_packets(self, port: int) -> None:
        """Of the connection that the server sees as coming from this port. None is acknowledged."""
        index, = (index for index, end in enumerate(self.sockets) if end.getsockname()[1] == port)
        time.sleep(0.2)  # for the last acknowledgement, or our retransmissions would show life
        accept_nothing = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, 0))
        self.sockets[index - 1].setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                                           struct.pack("HP", 1, ctypes.addressof(accept_nothing)))

    def _accept(self) -> None:
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                self.sockets.append(client)
                if self.mode == "drop":
                    self._cut(client)
                elif self.mode == "pass":
                    self.openings.append(client.recv(8, socket.MSG_PEEK))
                    server = socket.create_connection(("127.0.0.1", self.target))
                    self.sockets.append(server)
                    for ends in (client, server), (server, client):
                        threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and self.mode not in ("hang", "drop"):
                sink.sendall(data)
        if self.mode != "hang":
            self._cut(source, sink)

    @staticmethod
    def _cut(*ends: socket.socket) -> None:
        for end in ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
