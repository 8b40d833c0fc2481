"""scripts/check-layers, on small source trees."""
import subprocess

import pytest

from support.paths import ROOT

LAYERS = """# Architecture

```
a drawing < of something else
```

## Layers

```
common < parser < rewrite < proxy, runner < cli
rewrite: text < analyse < emit
proxy/session: queue < driver
```
"""
CLEAN = {
    "common/buf.h": "",
    "parser/tree.h": "#include <pg_query.h>",
    "rewrite/text/literals.c": "node->a_const->sval->sval",
    "rewrite/text/literals.h": "parser/tree.h",
    "rewrite/analyse/query.h": "",
    "rewrite/analyse/query.c": "rewrite/analyse/query.h rewrite/analyse/from.h",
    "rewrite/analyse/from.h": "node->string->sval",
    "rewrite/analyse/from.c": "rewrite/analyse/query.h rewrite/text/literals.h",
    "rewrite/emit/edits.h": "",
    "rewrite/emit/emit.c": "rewrite/emit/edits.h rewrite/analyse/query.h",
    "rewrite/rewrite.h": "",
    "rewrite/rewrite.c": "rewrite/emit/edits.h",
    "proxy/session/queue.h": "common/buf.h",
    "proxy/session/driver.h": "proxy/session/queue.h",
    "runner/run.h": "",
    "cli/main.c": "runner/run.h common/buf.h",
    "tests/unit/any.c": "cli/main.h rewrite/emit/edits.h",
}


def check(root, changes, layers=LAYERS):
    """A file's content is C, or else the headers that it includes."""
    for name, content in (CLEAN | changes).items():
        if content.endswith(".h"):
            content = "".join(f'#include "{header}"\n' for header in content.split())
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    (root / "docs").mkdir()
    (root / "docs/architecture.md").write_text(layers)
    done = subprocess.run([ROOT / "scripts/check-layers", root], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_a_tree_that_keeps_the_rules_passes(tmp_path):
    assert check(tmp_path, {}) == (0, "")


@pytest.mark.parametrize("changes, fault", [
    ({"common/up.c": "runner/run.h"}, "common may not include runner/run.h"),
    ({"common/up.c": "#include <pg_query/pg_query.pb-c.h>"}, "since parser is not below it"),
    ({"proxy/peer.c": "runner/run.h"}, "proxy may not include runner/run.h"),
    ({"rewrite/text/up.c": "rewrite/analyse/query.h"}, "text may not include rewrite/analyse"),
    ({"proxy/session/queue.c": "proxy/session/driver.h"}, "queue may not include"),
    ({"stray/new.c": ""}, "stray/new.c: its folder has no place"),
    ({"rewrite/stray/new.c": ""}, "rewrite/stray/new.c: its folder has no place"),
    ({"common/up.c": "../runner/run.h"}, "../runner/run.h is not the path of a source"),
    ({"runner/run.c": "runner/job.h", "runner/job.h": "", "runner/job.c": "runner/run.h"},
     "cycle: runner/job -> runner/run -> runner/job"),
    ({"rewrite/analyse/from.c": "rewrite/rewrite.h", "rewrite/rewrite.c": "rewrite/analyse/from.h"},
     "cycle: rewrite/analyse/ -> rewrite/rewrite -> rewrite/analyse/"),
    ({"cli/edit.c": "rewrite/emit/edits.h"}, "cli/edit.c: only emit/ edits the text"),
    ({"rewrite/analyse/peek.c": "\nnode->a_const->sval"}, "peek.c:2: read a literal's value"),
    ({"rewrite/emit/peek.c": "literal->sval->sval"}, "peek.c:1: read a literal's value"),
    ({"rewrite/emit/peek.c": "constant->ival->ival"}, "peek.c:1: read a literal's value"),
])
def test_each_kind_of_fault_is_named(tmp_path, changes, fault):
    status, output = check(tmp_path, changes)
    assert status == 1 and fault in output


@pytest.mark.parametrize("old, new, fault", [
    ("## Layers", "## Levels", "no fenced block"),
    ("queue < driver", "queue < gone < driver", "proxy/session/gone has no sources"),
    ("queue < driver", "queue < driver < queue", "proxy/session/queue lies below itself"),
])
def test_the_block_itself_is_checked(tmp_path, old, new, fault):
    status, output = check(tmp_path, {}, LAYERS.replace(old, new))
    assert status == 1 and fault in output
