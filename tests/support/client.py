"""A libpq client that keeps all of a reply as text, so that two servers' replies compare."""
from dataclasses import dataclass, field
from typing import Any, Sequence

from psycopg import OperationalError, pq

CONNECTION_LOST = "lost"


def decode(value: bytes | None) -> str:
    return bytes(value or b"").decode(errors="replace")


@dataclass
class Reply:
    sqlstate: str = ""
    position: str = ""
    message: str = field(default="", compare=False)  # the whole error, and any notices
    tags: list[str] = field(default_factory=list)
    columns: list[tuple[str, int]] = field(default_factory=list)
    rows: list[tuple[str | None, ...]] = field(default_factory=list)  # sorted, by default
    transaction: int = 0


class Client:
    def __init__(self, url: str, sorts_rows: bool = True):
        self.sorts_rows = sorts_rows
        self.connection = pq.PGconn.connect(url.encode())
        if self.connection.status != pq.ConnStatus.OK:
            raise ConnectionError(decode(self.connection.error_message))
        self.notices: list[str] = []
        self.connection.notice_handler = self._keep_notice

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.finish()

    def send(self, sql: str, parameters: Sequence[str | None] = (), extended: bool = False,
             copy_data: str = "", types: Sequence[int] = ()) -> Reply:
        """Use the extended protocol when told to, or when there are parameters."""
        reply = Reply()
        try:
            if extended or parameters:
                values = [None if value is None else value.encode() for value in parameters]
                self.connection.send_query_params(sql.encode(), values, types or None)
            else:
                self.connection.send_query(sql.encode())
            while result := self.connection.get_result():
                self._collect(result, reply, copy_data)
        except OperationalError as error:
            reply.message += str(error)
        if self.connection.status != pq.ConnStatus.OK:
            reply.sqlstate = CONNECTION_LOST
            reply.message += decode(self.connection.error_message)
        reply.message += "".join(self.notices)
        self.notices.clear()
        if self.sorts_rows:
            reply.rows.sort(key=repr)
        reply.transaction = self.connection.transaction_status
        return reply

    def must(self, sql: str, copy_data: str = "") -> list[tuple[str | None, ...]]:
        reply = self.send(sql, copy_data=copy_data)
        if reply.sqlstate:
            raise RuntimeError(reply.message)
        return reply.rows

    def parses(self, sql: str) -> bool:
        return self.connection.prepare(b"", sql.encode()).status == pq.ExecStatus.COMMAND_OK

    def _keep_notice(self, result: Any) -> None:
        self.notices.append(decode(result.error_message))

    def _collect(self, result: Any, reply: Reply, copy_data: str) -> None:
        status = result.status
        if status == pq.ExecStatus.COPY_IN:
            self.connection.put_copy_data(copy_data.encode())
            self.connection.put_copy_end()
        elif status == pq.ExecStatus.COPY_OUT:
            while (line := self.connection.get_copy_data(0))[0] > 0:
                reply.rows.append((decode(bytes(line[1])),))
        elif status == pq.ExecStatus.FATAL_ERROR:
            reply.sqlstate = decode(result.error_field(pq.DiagnosticField.SQLSTATE))
            reply.position = decode(result.error_field(pq.DiagnosticField.STATEMENT_POSITION))
            reply.message = decode(result.error_message)
        else:
            columns = range(result.nfields)
            reply.tags.append(decode(result.command_status))
            reply.columns += [(decode(result.fname(c)), result.ftype(c)) for c in columns]
            for row in range(result.ntuples):
                values = (result.get_value(row, column) for column in columns)
                reply.rows.append(tuple(None if v is None else decode(v) for v in values))
