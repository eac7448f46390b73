"""What `tests/` and `loadtests/` share: scripted engines, servers, traffic and services."""

from pathlib import Path

ROOT = Path(__file__).parents[1]  # of the repository
