"""Plays a page of the manual: runs its commands in one shell, and compares what they print.

In a `console` block, a line that starts with `$ ` is a command, which goes on while its lines end
in a backslash or a pipe. The lines up to the next command are its output, in which `…` stands for
any text. A block that opens with ```LANGUAGE title=NAME is a file to save.
"""
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from .wait import wait_until

BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
DONE = re.compile(r"\0(\d+)\n")


def tidy(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.splitlines()).strip("\n")


def is_printed(expected: str, output: str) -> bool:
    pattern = ".*?".join(map(re.escape, tidy(expected).split("…")))
    return re.fullmatch(pattern, tidy(output), re.S) is not None


class Shell:
    def __init__(self, folder: Path, environment: dict[str, str]):
        self.screen = folder / ".screen"
        with self.screen.open("ab") as screen:
            self.process = subprocess.Popen(["bash"], cwd=folder, env=environment, text=True,
                                            stdin=subprocess.PIPE, stdout=screen, stderr=screen,
                                            start_new_session=True)

    def __enter__(self) -> "Shell":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def run(self, command: str, expected: str) -> str:
        assert self.process.stdin
        os.truncate(self.screen, 0)
        self.process.stdin.write(f"{{ {command}\n}} </dev/null; printf '\\0%d\\n' $?\n")
        self.process.stdin.flush()
        wait_until(lambda: DONE.search(self.screen.read_text()), command)
        if command.endswith("&"):
            with suppress(TimeoutError):
                wait_until(lambda: is_printed(expected, self.output()), command)
        return self.output()

    def output(self) -> str:
        return DONE.sub("", self.screen.read_text())


def play(page: str, folder: Path, environment: dict[str, str]) -> list[tuple[str, str, str]]:
    """Each command, with what the page says that it prints and what it did."""
    played = []
    with Shell(folder, environment) as shell:
        for language, name, text in BLOCK.findall(page):
            if name:
                (folder / name).write_text(text)
            elif language == "console":
                played += [(command, expected, shell.run(command, expected))
                           for command, expected in COMMAND.findall(text)]
    return played
