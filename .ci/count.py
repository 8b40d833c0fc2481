"""Prints how many tests passed and how many failed in those of the JUnit reports that exist."""
import sys
from pathlib import Path
from xml.etree import ElementTree

passed = failed = 0
for report in filter(Path.exists, map(Path, sys.argv[1:])):
    for case in ElementTree.parse(report).iter("testcase"):
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            failed += 1
        elif "skipped" not in outcomes:
            passed += 1
print(passed, failed)
