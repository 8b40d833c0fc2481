"""`rowfence verify`: the verdict on a text as the server would get it."""
import json

import pytest

from support import Rowfence

OWN = "SELECT id FROM public.orders WHERE orders.tenant_id = 7"
ALL = "SELECT id FROM public.orders"
CONFIRMED = [
    OWN, f"EXPLAIN (COSTS OFF) {OWN}", f"EXPLAIN (VERBOSE, ANALYZE false, COSTS OFF) ({OWN})",
    f"DECLARE c SCROLL CURSOR WITH HOLD FOR {OWN}", f"COPY ({OWN}) TO STDOUT (FORMAT csv)",
    f"PREPARE p (int, numeric(5, 2)) AS {OWN} AND id = $1", "EXECUTE p (1, 'a')", "EXECUTE p",
    "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", "ROLLBACK TO SAVEPOINT a", "END",
    "COMMIT AND CHAIN", "SET LOCAL TIME ZONE 'UTC'", "SET search_path TO public", "RESET ALL",
    "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "SET SESSION AUTHORIZATION DEFAULT",
    "SET lock_timeout = '1s'", "SHOW TRANSACTION ISOLATION LEVEL", "FETCH 2 FROM c", "CLOSE ALL",
    "SET CONSTRAINTS ALL DEFERRED", "DISCARD ALL", "UNLISTEN *", "DEALLOCATE p",
    f"{OWN} AND id IN ({', '.join(map(str, range(500_000)))})",
]
REJECTED = [
    ALL, f"EXPLAIN (COSTS OFF) {ALL}", f"DECLARE c CURSOR FOR {ALL}", f"COPY ({ALL}) TO STDOUT",
    f"PREPARE p AS {ALL}", "EXECUTE p (upper(3))", "PREPARE p (int) AS SELECT upper($1)",
    "PREPARE p (regclass) AS SELECT 1", f"EXPLAIN {OWN}", f"EXPLAIN (COSTS OFF, COSTS) {OWN}",
    f"EXPLAIN (ANALYZE, COSTS OFF) {OWN}", f"EXPLAIN (SETTINGS, COSTS OFF) {OWN}",
    "EXPLAIN (COSTS OFF) CREATE TABLE t AS SELECT 1", "SELECT 1 INTO t", "DROP TABLE events",
    "DO 'BEGIN END'", "LOCK orders", "COPY orders TO STDOUT", "COPY orders FROM STDIN",
    f"COPY ({OWN}) TO 'out'", f"COPY ({OWN}) TO PROGRAM 'true'", "SET ROLE app",
    "SET SESSION AUTHORIZATION app", "SET search_path TO internal", "SET rowfence.tenants = '{9}'",
    "SET standard_conforming_strings = off", "SET client_min_messages = log", "SET NAMES 'SJIS'",
    "SET statement_timeout = 0", "BEGIN READ WRITE", "RESET transaction_read_only", "SHOW ALL",
    "SET TRANSACTION SNAPSHOT '1'", "SHOW data_directory", "COMMIT PREPARED 'x'",
    "PREPARE TRANSACTION 'x'", "SET CONSTRAINTS api_keys_pkey DEFERRED", "LISTEN x",
    "DELETE FROM public.events WHERE events.tenant_id = 7",
    f"{ALL} WHERE tenant_id IN ({'7, ' * 50} 9)",
]


@pytest.fixture(scope="module")
def verifier(module_shop):
    with Rowfence(module_shop.url()) as instance:
        yield instance


@pytest.mark.parametrize("statements, confirmed", [(CONFIRMED, True), (REJECTED, False)],
                         ids=["confirmed", "rejected"])
def test_each_statement_gets_a_line(verifier, statements, confirmed):
    done = verifier.run("verify", "--tenant", 7, "--json", input=";\n".join(statements),
                        status=int(not confirmed))
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(sql[:80], verdict) for sql, verdict in zip(statements, verdicts, strict=True)
            if verdict["confirmed"] != confirmed or verdict["sqlstate"]
            and not sql.startswith("PREPARE TRANSACTION")] == []


def test_it_says_why_and_runs_nothing(verifier, module_shop):
    before = module_shop.execute("TABLE events")
    delete = verifier.run("rewrite", "--tenant", 7, "--write", "DELETE FROM events").stdout
    done = verifier.run("verify", "--tenant", 7, "--write", delete, status=0)
    assert done.stdout == "confirmed\n"
    assert module_shop.execute("TABLE events") == before
    done = verifier.run("verify", "--tenant", 9, OWN, status=1)
    assert "without the tenant's filter" in done.stdout
    assert '"nothing" does not exist' in verifier.run("verify", "--tenant", 7, "SELECT nothing",
                                                      status=1).stdout
