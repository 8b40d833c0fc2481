"""The cache by shape against the real parser: a hit must be the very plan that a miss would make.

ROWFENCE_SHAPE_ROUNDS lengthens the run, and ROWFENCE_SEED varies it.
"""
import os
import random
import re
import subprocess

import pytest

from support import BUILD, SHOP
from support.cases import all_cases

ROUNDS = int(os.environ.get("ROWFENCE_SHAPE_ROUNDS", "8"))
SEED = int(os.environ.get("ROWFENCE_SEED", "1"))

# Blind to context on purpose, so that it also changes comments, names and dollar quotes.
LITERAL = re.compile(r"'(?:[^']|'')*'|(?<![\w$])\d+(?:\.\d+)?")
STRINGS = ["''", "'a'", "'it''s'", "'\\'", "'%x_\\'", "'é€'", "'\x01\x02'", "'7'", "'open'", "'--'",
           "'*/ api_keys /*'", "'$$'", "'\"'", "'\n'", "'api_keys'", "'orders'", "'orders_id_seq'",
           "'search_path'", "'role'", "'{1,2}'", "'2026-01-01'", "'_f1'", "'\udcff'"]
INTEGERS = ["0", "1", "2", "7", "8", "25", "007", "32768", "2147483647"]
NUMBERS = ["2147483648", "2147483649", "4294967296", "9223372036854775807", "9223372036854775808",
           "9223372036854775809", "0.5", "1" + "0" * 400 + ".0"]
FRAGMENTS = ["{}", "{}", "{}", "{}", " ", " ", "\n", ",", "+", "-", "*", "/", ".", "::text", "e",
             "E", "x", "U&", "N", "$", "$$", "$1", "'", '"', "--", "/*", "*/", "\\", "(", ")", ";",
             " UESCAPE ", "::float(", "::varchar(", " FROM orders ", " WHERE id = ", " ORDER BY ",
             " GROUP BY ", " interval ", "é", "\x0c"]


def like(chance, literal):
    if literal.startswith("'"):
        return chance.choice(STRINGS)
    return chance.choice(INTEGERS if "." not in literal and chance.random() < 0.8 else NUMBERS)


def variations(chance, sql):
    yield sql
    for _ in range(ROUNDS if LITERAL.search(sql) else 0):
        yield LITERAL.sub(lambda found: like(chance, found[0]) if chance.random() < 0.6
                          else found[0], sql)


@pytest.fixture
def verdicts(rowfence):
    def verdicts(texts):
        done = subprocess.run([BUILD / "shape-check", rowfence.config], check=True, text=True,
                              input="".join(f"{text}\0" for text in texts), stdout=subprocess.PIPE,
                              errors="surrogateescape", env=rowfence.environment())
        judged = list(zip(texts, done.stdout.split(), strict=True))
        assert not [text for text, verdict in judged if verdict == "DIFFERENT"]
        return [verdict for _, verdict in judged]
    return verdicts


def test_every_case_with_other_literals(verdicts):
    chance = random.Random(SEED)
    steps = dict.fromkeys(step for case in all_cases() if case.dataset == SHOP
                          for step in case.steps if not step.startswith("\\"))
    texts = list(dict.fromkeys(text for step in steps for text in variations(chance, step)))
    assert verdicts(texts).count("hit") > 200


def test_jumbled_tokens_with_other_literals(verdicts):
    chance = random.Random(SEED)
    texts = []
    for _ in range(ROUNDS * 400):
        template = "SELECT " + "".join(chance.choices(FRAGMENTS, k=chance.randint(1, 6)))
        kinds = [chance.choice([STRINGS, INTEGERS, NUMBERS]) for _ in range(6)]
        texts += [template.format(*map(chance.choice, kinds)) for _ in range(3)]
    assert verdicts(list(dict.fromkeys(texts))).count("hit") > 100


@pytest.mark.parametrize("template", [
    "SELECT * FROM orders WHERE id = {0}",
    "SELECT * FROM customers WHERE email = 'u{0}@x' ORDER BY id LIMIT {0}",
    "SELECT * FROM orders o JOIN order_items i ON i.order_id = o.id WHERE o.total > {0}.5",
    "UPDATE orders SET total = total + {0} WHERE id = {0}",
    "INSERT INTO order_items (order_id, product_id, note) VALUES ({0}, 1, 'n{0}')",
])
def test_everyday_statements_hit(verdicts, template):
    assert verdicts([template.format(n) for n in (1, 23456)]) == ["miss", "hit"]
