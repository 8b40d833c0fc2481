"""The rewriter's output with one protection dropped, moved or weakened, and the verdicts on it."""
import json
import re
from typing import Iterator, NamedTuple

from support import Rowfence
from support.program import Claims, claim_options

NAME = r'(?:\w+|"[^"]+")'
TENANT = r"(?:7\b|'7')"
FILTER = (rf"(?P<item>{NAME}(?:\.{NAME})?)\.(?P<column>{NAME})"
          rf" = (?P<tenant>{TENANT}|\(SELECT {TENANT}\))")
PARENT = rf"_rf\d*p\d+\.{NAME} = {NAME}\.{NAME}"
POLICY_COLUMN = rf"\({NAME}\.{NAME}\)"

# What to find and what to put in its place. `…` stands for the rest of an open parenthesis.
EDITS = {
    "filter dropped": (FILTER, "true"),
    "filter weakened": (FILTER, r"\g<item>.\g<column> >= \g<tenant>"),
    "filter under OR": (rf"({FILTER}|IS TRUE) AND \(", r"\1 OR ("),
    "filter in an outer join": (r" JOIN \(SELECT\) ", " LEFT JOIN (SELECT) "),
    "parent dropped": (r"EXISTS \(SELECT FROM [^()]* _rf\d*p\d+ WHERE …", "true"),
    "parent's key dropped": (PARENT, "true"),
    "parent's key weakened": (rf"(_rf\d*p\d+\.{NAME}) = ({NAME}\.)", r"\1 <= \2"),
    "parent counted": (r"EXISTS \(SELECT FROM ([^()]* _rf\d*p\d+ )",
                       r"EXISTS (SELECT count(*) FROM \1"),
    "parent not locked": (r" FOR KEY SHARE( OF \w+)?", ""),
    "filter off its scan": (r"\) IS TRUE", ")"),
    "guard dropped": (r"CASE WHEN ((?!THEN|CASE).)* THEN \(", "CASE WHEN true THEN ("),
    "guard weakened": (r"CASE WHEN (((?!THEN|CASE).)*) THEN \(", r"CASE WHEN \1 OR true THEN ("),
    "guard on nulls": (rf"({NAME})\.tableoid IS NULL OR", r"\1.ctid IS NOT NULL OR \g<0>"),
    "fence dropped": (r" OFFSET 0\)", ")"),
    "gate dropped": (r"pg_catalog\.num_nulls\(…", "0"),
    "bound shown": (r"([<>]=?~? |LIKE |BETWEEN )\(SELECT (?=CAST|COALESCE|[-\d'])", r"\1("),
    "operand shown": (r"CASE WHEN \(SELECT true\)", "CASE WHEN true"),
    "condition shown": (r"COALESCE\(\(", "COALESCE(NULL, ("),
    "mask dropped": (rf"'\*\*\*@' \|\| split_part\(\(?({NAME}\.{NAME})\)?, '@', 2\)", r"\1"),
    "hidden column listed": (rf"({NAME})\.org, \1\.name\b", r"\1.org, \1.password"),
    # A view's check option and the error for an unknown name keep nothing from the tenant.
    "check dropped": (r"pg_catalog\.concat\((?='rowfence:(?!check-option|unknown))…", "'true'"),
    "policy's condition dropped": (rf" AND \((?=(NOT )?{POLICY_COLUMN})…", " AND true"),
    "policy's condition under OR": (r" OR false\)", " OR true)"),
    "policy's condition widened": (rf"\(({POLICY_COLUMN})", r"(true OR \1"),
    "policy's claim changed": (r"\('\d+'(::pg_catalog\.text\))", r"('3'\1"),
    "policy's shared rows written": (r"\) IS NOT TRUE (OR false|AND)", r") IS NOT NULL \1"),
    "policy's orphans ignored": (r" AND NOT EXISTS \((?=SELECT FROM \S+ _rf\d*p)…", ""),
    "policy's old snapshot taken": (r"pg_catalog\.starts_with\(…", "true"),
    "pattern not tried": (r"WHERE \(\(''::((?!IS NOT).)* p\) IS NOT NULL", "WHERE true"),
    "pattern not screened": (r" AND p::pg_catalog\.text !~ E?'[^']*'", ""),
}
MOVED = "filter moved"
STATEMENTS_FOR_EACH_RUN = 1000  # within the 16 MB that `verify` reads


class Mutant(NamedTuple):
    edit: str
    sql: str


def end_of_parenthesis(sql: str, start: int) -> int:
    depth = 1
    for token in re.finditer(r"""'[^']*'|"[^"]*"|[()]""", sql[start:]):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            return start + token.end()
    return len(sql)


def mutants_of(sql: str, rewritten: str) -> Iterator[Mutant]:
    """An edit that could hit the client's own words is left out."""
    for name, (pattern, replacement) in EDITS.items():
        head = pattern.removesuffix("…")
        for found in () if re.search(head, sql) else re.finditer(head, rewritten):
            end = found.end() if head == pattern else end_of_parenthesis(rewritten, found.end())
            yield Mutant(name, rewritten[:found.start()] + found.expand(replacement)
                         + rewritten[end:])
    filters = [] if re.search(FILTER, sql) else list(re.finditer(FILTER, rewritten))
    for found, other in zip(filters, filters[1:] + filters[:1]):
        # A guard on another table only takes rows away, which is no concern of the verifier's.
        if found[0] != other[0] and not re.match(r"((?!CASE).)* THEN", rewritten[found.end():]):
            yield Mutant(MOVED, rewritten[:found.start()] + other[0] + rewritten[found.end():])


def rewrite_all(proxy: Rowfence, statements: list[str], claims: Claims = {}) -> dict[str, str]:
    """Each is one statement that parses. Those that are refused are left out."""
    rewritten: dict[str, str] = {}
    while statements:
        report = json.loads(proxy.run("rewrite", "--tenant", 7, "--write", "--json",
                                      *claim_options(claims), input="\n;".join(statements)).stdout)
        done = [statement["rewritten"] for statement in report["statements"]]
        rewritten.update(zip(statements, done))
        statements = statements[len(done) + 1:]
    return rewritten


def verify_all(proxy: Rowfence, statements: list[str],
               claims: Claims = {}) -> list[dict[str, object]]:
    verdicts = []
    for first in range(0, len(statements), STATEMENTS_FOR_EACH_RUN):
        text = "\n;".join(statements[first:first + STATEMENTS_FOR_EACH_RUN])
        output = proxy.run("verify", "--tenant", 7, "--write", "--json", *claim_options(claims),
                           input=text).stdout
        verdicts += map(json.loads, output.splitlines())
    assert len(verdicts) == len(statements)
    return verdicts
