"""Plain clients of `rowfence mcp`, which can also send what an SDK would not."""
import http.client
import itertools
import json
import select
import ssl
import subprocess
from dataclasses import dataclass
from typing import Any

from .ports import accepts_connections, free_port
from .postgres import Database
from .program import Rowfence
from .wait import wait_until

STATELESS = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": {}}
_ids = itertools.count(1)


def request(method: str, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": next(_ids), "method": method, "params": params}


def tool_call(name: str, **arguments: Any) -> dict[str, Any]:
    return request("tools/call", name=name, arguments=arguments)


def cancellation(of: dict[str, Any]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "method": "notifications/cancelled",
            "params": {"requestId": of["id"]}}


class Tools:
    def ask(self, message: Any) -> Any:
        raise NotImplementedError

    def listed(self) -> dict[str, Any]:
        return {tool["name"]: tool for tool in self.ask(request("tools/list"))["result"]["tools"]}

    def call(self, name: str, **arguments: Any) -> Any:
        return self.ask(tool_call(name, **arguments))["result"]

    def text(self, name: str, fails: bool = False, **arguments: Any) -> str:
        result = self.call(name, **arguments)
        assert result["isError"] == fails, result
        return str(result["content"][0]["text"])

    def query(self, sql: str, *params: Any) -> Any:
        result = self.call("query", sql=sql, params=params)
        assert not result["isError"], result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def rows(self, sql: str, *params: Any) -> Any:
        return self.query(sql, *params)["rows"]

    def refusal(self, sql: str, *params: Any) -> str:
        return self.text("query", fails=True, sql=sql, params=params)

    def run(self, code: str, language: str = "shell") -> Any:
        result = self.call("run_code", language=language, code=code)
        ran = result["structuredContent"]
        assert result["isError"] == (ran.get("exit_code") != 0)
        return ran


class Stdio(Tools):
    def __init__(self, rowfence: Rowfence, *arguments: object, **options: Any):
        with rowfence.log_path.open("a") as log:
            self.process = rowfence.spawn("mcp", *arguments, stdin=subprocess.PIPE, stderr=log,
                                          stdout=subprocess.PIPE, text=False, bufsize=0, **options)
        self.unread = b""

    def send(self, message: Any) -> None:
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")

    def receive(self) -> Any:
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], 60)[0], "no answer"
            more = self.process.stdout.read(1 << 16)
            assert more, "the server has ended"
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return json.loads(line)

    def ask(self, message: Any) -> Any:
        self.send(message)
        return self.receive()


@dataclass
class Http(Tools):
    port: int
    bearer: str | None = None
    tls: ssl.SSLContext | None = None

    def send(self, message: Any, headers: dict[str, str] | None = None, method: str = "POST",
             path: str = "/mcp") -> http.client.HTTPConnection:
        connection = (http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls,
                                                  timeout=60) if self.tls else
                      http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))
        usual = {"Content-Type": "application/json",
                 "Accept": "application/json, text/event-stream"}
        if self.bearer is not None:
            usual["Authorization"] = f"Bearer {self.bearer}"
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        connection.request(method, path, body, usual | (headers or {}))
        return connection

    def post(self, *arguments: Any, **options: Any) -> "Answer":
        return answer_on(self.send(*arguments, **options))

    def ask(self, message: Any) -> Any:
        answer = self.post(message)
        assert answer.status == 200, answer
        return answer.body


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: Any


def answer_on(connection: http.client.HTTPConnection) -> Answer:
    response = connection.getresponse()
    body = response.read()
    connection.close()
    is_json = response.headers["Content-Type"] == "application/json"
    return Answer(response.status, response.headers, json.loads(body) if is_json else body)


def listen(rowfence: Rowfence, *arguments: object, **options: Any) -> int:
    """Start `mcp --listen`, and return its port."""
    port = free_port()
    with rowfence.log_path.open("a") as log:
        server = rowfence.spawn("mcp", "--listen", f"127.0.0.1:{port}", *arguments, stdout=log,
                                stderr=log, **options)
    wait_until(lambda: server.poll() is not None
               or f"127.0.0.1:{port}/mcp" in rowfence.log and accepts_connections(port), "mcp")
    assert server.poll() is None, rowfence.log
    return port


def busy(database: Database, condition: str = "wait_event = 'PgSleep'") -> bool:
    """Whether another of the database's connections sleeps, whatever its application_name."""
    return bool(database.execute("SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
                                 f" AND pid <> pg_backend_pid() AND {condition}", user="postgres"))


def wait_for_sleep(database: Database) -> None:
    wait_until(lambda: busy(database), "pg_sleep")


def wait_for_no_sleep(database: Database) -> None:
    """It gives up before statement_timeout could have been the cause."""
    wait_until(lambda: not busy(database), "the end of pg_sleep", timeout=10)
