"""How much memory a process uses, in bytes."""
import re
from pathlib import Path


def _status(pid: int, key: str) -> int:
    found = re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024


def resident_memory(pid: int) -> int:
    return _status(pid, "VmRSS")


def peak_memory(pid: int) -> int:
    return _status(pid, "VmHWM")
