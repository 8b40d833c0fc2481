"""Each example of docs/policy.md gives the results that it shows."""
import re

import pytest

from support import ROOT, Client

PAGE = (ROOT / "docs/policy.md").read_text()


def blocks(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


SECTIONS = {section.partition("\n")[0]: section for section in re.split(r"(?m)^#+ ", PAGE)
            if "\n--> " in section}


@pytest.fixture(scope="module")
def database(postgres):
    database = postgres.create_database(blocks("sql", PAGE)[-1])
    yield database
    database.drop()


@pytest.mark.parametrize("title", SECTIONS)
def test_example(database, make_rowfence, title):
    policy, = blocks("yaml", SECTIONS[title])
    usual = "" if policy.startswith("tenant_column") else "tenant_column: org_id\n"
    proxy = make_rowfence(database.url(), usual + policy).start()
    for session in blocks("sql", SECTIONS[title]):
        command, _, steps = session.removeprefix("-- rowfence ").partition("\n")
        with Client(proxy.run(*command.split(), status=0).stdout.strip(), False) as client:
            for sql, shown in re.findall(r"(.*;)\n((?:--> .*\n)+)", steps):
                client.must("BEGIN")
                reply = client.send(sql)
                client.must("ROLLBACK")
                results = re.findall("--> (.*)", shown)
                if reply.sqlstate:
                    assert reply.message.replace("  ", " ").startswith(results[0]), sql
                else:
                    assert [" | ".join(row) for row in reply.rows] == results, sql
