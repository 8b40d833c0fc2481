"""Reads and judges the case files in tests/cases. tests/README.md has their format."""
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from .client import CONNECTION_LOST, Client, Reply
from .dataset import SHOP, Dataset
from .paths import ROOT
from .postgres import Postgres
from .stage import Stage

CASES = ROOT / "tests/cases"
DATASET_FILES = {"schema.sql", "data.sql", "superuser.sql"}
HEADER = re.compile(r"-- (same|refused|safe|runs|shows|hides|keeps|invalid)(?: (\S+))?: (.*)")
DETAIL = re.compile("^DETAIL:.*", re.MULTILINE)
REFUSALS = {"42501", "0A000", "42P01", "3F000", "42883", "25006", "23503", "54000"}
SYNTAX_ERROR = "42601"
DEFINITIONS = ("CREATE", "ALTER", "DROP", "GRANT", "REVOKE", "COMMENT")  # command tags
# These hold on a private database too. Every other kind must fail without the proxy.
CLAIM_NO_PROTECTION = {"same", "keeps", "invalid"}


@dataclass
class Case:
    dataset: Dataset
    kind: str
    word: str
    name: str
    steps: list[str] = field(default_factory=list)

    @property
    def needs_simple_protocol(self) -> bool:
        return any(re.search(r";\s*\S", step) for step in self.steps)

    @property
    def claims_protection(self) -> bool:
        return self.kind not in CLAIM_NO_PROTECTION

    @property
    def role(self) -> str:
        """The upstream role: a superuser where the server's privileges could pass for the proxy."""
        return "postgres" if self.kind == "refused" else "app"


def read_cases(path: Path) -> list[Case]:
    dataset = SHOP if path.parent == CASES else Dataset(path.parent)
    prefix = path.relative_to(CASES).with_suffix("")
    cases: list[Case] = []
    for line in path.read_text(encoding="utf-8").split("\n"):
        if header := HEADER.match(line):
            cases.append(Case(dataset, header[1], header[2] or "", f"{prefix}: {header[3]}"))
        elif line.startswith("  "):
            cases[-1].steps[-1] += "\n" + line[2:]
        elif line.strip() and not line.startswith("#"):
            cases[-1].steps.append(line)
    return cases


def all_cases() -> list[Case]:
    paths = sorted(path for path in CASES.rglob("*.sql") if path.name not in DATASET_FILES)
    return [case for path in paths for case in read_cases(path)]


def play(url: str, case: Case, extended: bool) -> list[Reply]:
    replies = []
    with Client(url) as client:
        for step in case.steps:
            statement, _, data = step.partition(" \\data\n")
            sql, _, parameters = statement.partition(" \\bind ")
            replies.append(client.send(sql, shlex.split(parameters), extended, data + "\n"))
    return replies


def judge(stage: Stage, url: str, case: Case, extended: bool) -> str:
    """Return what is wrong, or an empty string."""
    return judge_replies(stage, case, extended, play(url, case, extended))


def judge_replies(stage: Stage, case: Case, extended: bool, got: list[Reply]) -> str:
    own, others = stage.shared.contents()
    if "canary" in repr(got).lower() or "canary" in own.lower():
        return f"LEAK: {got}"
    if others != stage.shared.at_start.others:
        return "LEAK: rows of other tenants, or the schema, changed"
    if any(reply.sqlstate == CONNECTION_LOST for reply in got):
        return f"connection lost: {got[-1].message}"

    if case.kind == "hides":
        seen = repr([(r.rows, r.message if r.sqlstate[:2] == "22" else DETAIL.findall(r.message))
                     for r in got])
        return f"shows {case.word}" if case.word in seen else ""
    if case.kind in ("shows", "keeps"):
        return "" if case.word in repr(got[-1].rows) else f"lacks {case.word}: {got[-1]}"
    if case.kind == "runs":
        return f"refused: {got}" if any(r.sqlstate[:2] not in ("", "22") for r in got) else ""

    is_unchanged = own == stage.shared.at_start.own
    if case.kind == "invalid":
        fails = any(r.sqlstate[:2] in ("42", "0A") for r in got)
        return "" if fails and is_unchanged else f"accepted: {got[-1]}"

    refused = any(r.sqlstate in REFUSALS for r in got) and is_unchanged
    if case.kind == "refused":
        return "" if refused else f"not refused: {got[-1]}"
    if case.kind == "safe" and refused:
        return ""

    want = play(stage.private.database.url(), case, extended)
    for step, have, expected in zip(case.steps, got, want):
        if have != expected:
            return f"{step}\n  got  {str(have)[:600]}\n  want {str(expected)[:600]}"
    return "" if own == stage.private.contents().own else "the tenant's rows differ afterwards"


def find_fault(stage: Stage, url: str, case: Case) -> str:
    """Play a case in both protocols, and leave the stage as it was."""
    for extended in (False,) if case.needs_simple_protocol else (False, True):
        try:
            fault = judge(stage, url, case, extended)
        finally:
            stage.restore()
        if fault:
            return f"[{'extended' if extended else 'simple'} protocol] {fault}"
    return ""


class Unprotected:
    """Plays cases straight on the shared database, which they are free to wreck."""

    def __init__(self, server: Postgres):
        self.server = server
        self.stages: dict[Dataset, Stage] = {}

    def __enter__(self) -> "Unprotected":
        return self

    def __exit__(self, *_: object) -> None:
        for stage in self.stages.values():
            stage.__exit__()

    def why_it_proves_nothing(self, case: Case) -> str:
        """An empty string if the case is valid SQL that only protection can make hold."""
        if case.dataset not in self.stages:
            self.stages[case.dataset] = Stage(self.server, case.dataset)
        stage = self.stages[case.dataset]
        got = play(stage.shared.database.url(case.role), case, extended=False)
        if any(tag.startswith(DEFINITIONS) for reply in got for tag in reply.tags):
            self.stages.pop(case.dataset).__exit__()
            return ""
        try:
            fault = judge_replies(stage, case, False, got)
        finally:
            stage.restore()
        if any(reply.sqlstate == SYNTAX_ERROR and reply.position for reply in got):
            return f"it is not valid SQL: {got}"
        return "" if fault else f"it holds without the proxy: {got}"
