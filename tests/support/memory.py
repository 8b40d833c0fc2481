"""How much memory a process has used."""
import re
from pathlib import Path


def peak_memory(pid: int) -> int:
    """The most that it has had resident, in bytes."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024
