"""Where the sources and the build under test are."""
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
BUILD = ROOT / os.environ.get("ROWFENCE_BUILD", "build")
PROGRAM = BUILD / "rowfence"
