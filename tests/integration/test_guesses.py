"""No error tells a right guess at a hidden value from a wrong one.

scripts/differential runs the same comparison at length, with any seed.
"""
import itertools

import pytest

from differential.guesses.comparison import FAILED, LEAK, POLICY, RAN, SCHEMA, compare_all
from differential.guesses.generator import generated
from support import Client, Rowfence

STATEMENTS = 1500
BARE_FILTERS = """
    CREATE SCHEMA filtered;
    CREATE VIEW filtered.people AS SELECT * FROM people WHERE org = 7;
    CREATE VIEW filtered.teams AS SELECT * FROM teams WHERE org = 7;
    SET search_path = filtered, public
"""


@pytest.fixture(scope="module")
def database(postgres):
    made = postgres.create_database(SCHEMA)
    yield made
    made.drop()


def test_no_statement_tells_the_guesses_apart(database):
    with Rowfence(database.url(), POLICY) as proxy, \
            Client(proxy.start().token(write=True)) as client:
        outcomes = compare_all(client, itertools.islice(generated(1), STATEMENTS))
    assert not outcomes.examples, str(outcomes)
    assert min(outcomes.verdicts[FAILED], outcomes.verdicts[RAN]) > STATEMENTS / 4, str(outcomes)


def test_it_finds_out_a_filter_that_has_no_other_protection(database):
    on_people = (statement for statement in generated(1) if "people x" in str(statement))
    with Client(database.url()) as client:
        client.must(BARE_FILTERS)
        outcomes = compare_all(client, itertools.islice(on_people, 400), examples=0)
    assert outcomes.verdicts[LEAK] > 5, str(outcomes)
