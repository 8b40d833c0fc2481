"""SQL text that remembers its parts, so that it can be varied and shrunk without a parser."""
import re
from typing import Callable, Iterator

OPEN, CLOSE = "\x01", "\x02"
MARKS = re.compile(f"{OPEN}.|{CLOSE}")
LITERAL = re.compile(f"{OPEN}([ITP])([^{CLOSE}]*){CLOSE}")

# A part is a condition, an integer, a text, a FROM item, a query or something optional. Any part
# can give way to a part of the same kind inside it, and some to a constant.
SIMPLEST = {"c": ["true", "false"], "i": ["1"], "t": ["'a'"], "f": [], "q": [], "o": [""]}


def mark(kind: str, text: str) -> str:
    """`kind` is a key of SIMPLEST, I or T for an integer or a text, or P for a fixed literal."""
    return f"{OPEN}{kind}{text}{CLOSE}"


def plain(marked: str) -> str:
    return MARKS.sub("", marked)


def replace_literals(marked: str, replace: Callable[[str, str, str], str]) -> str:
    """`replace` is given the kind, the literal, and the SQL before it."""
    return LITERAL.sub(lambda found: replace(found[1], found[2], plain(marked[:found.start()])),
                       marked)


def parts(marked: str) -> list[tuple[int, int, str]]:
    """The start, end and kind of each part, the longest first."""
    found, starts = [], []
    for sign in MARKS.finditer(marked):
        if sign[0] != CLOSE:
            starts.append(sign.start())
        else:
            start = starts.pop()
            found.append((start, sign.end(), marked[start + 1]))
    return sorted(found, key=lambda part: part[0] - part[1])


def simplifications(marked: str) -> Iterator[str]:
    every = [part for part in parts(marked) if part[2] in SIMPLEST]
    for start, end, kind in every:
        inner = [marked[s:e] for s, e, k in reversed(every) if k == kind and start < s < end]
        for replacement in SIMPLEST[kind] + inner:
            if len(plain(replacement)) < len(plain(marked[start:end])):
                yield marked[:start] + replacement + marked[end:]


def shrink(marked: str, still_fails: Callable[[str], bool], most_tries: int = 600) -> str:
    tried: set[str] = set()
    while len(tried) < most_tries:
        for candidate in simplifications(marked):
            if candidate not in tried and len(tried) < most_tries:
                tried.add(candidate)
                if still_fails(candidate):
                    marked = candidate
                    break
        else:
            break
    return marked
