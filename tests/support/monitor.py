"""The two ends of monitoring: a scraper, and a receiver for the webhook."""
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .ports import free_port
from .wait import wait_until


class Metrics:
    def __init__(self) -> None:
        self.port = free_port()
        self.settings = {"listen": f"127.0.0.1:{self.port}"}

    def get(self, path: str, method: str = "GET") -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def values(self) -> dict[str, float]:
        """By name and labels, without the common prefix."""
        lines = self.get("/metrics")[1].splitlines()
        samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        return {name.removeprefix("rowfence_"): float(value) for name, value in samples}

    def wait_for(self, name: str, value: float) -> None:
        wait_until(lambda: self.values().get(name) == value, f"{name} to be {value}")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        if status == 204:
            self.server.alerts.append(alert)
        self.server.may_answer.wait(60)
        self.send_response(status)
        self.end_headers()


class Webhook(ThreadingHTTPServer):
    """Gives the `statuses` first, and then accepts."""

    def __init__(self, *statuses: int):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook-secret"
        self.statuses = list(statuses)
        self.alerts: list[dict] = []
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()
