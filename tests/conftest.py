"""Checks against other people's software and real data. They need the release build, fitsverify, and
the folder of maps that SKYMAP_MAPS names."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BINARY = Path(__file__).parents[1] / "target/release/skymap"


@pytest.fixture(scope="session")
def maps():
    return Path(os.environ["SKYMAP_MAPS"]).resolve()


class Skymap:
    def __init__(self, folder):
        self.folder = folder
        self.output = folder / "significance.fits"
        self.summary = None
        self.alarms = []

    def run(self, *arguments):
        command = [BINARY.resolve(), "--json", "--overwrite", *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def __call__(self, *arguments, warning=""):
        """Run a job that must succeed, have fitsverify pass its output, and return the output's path."""
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        self.summary = json.loads(result.stdout)
        # Counts that are no sky fail the background check. Tests on real ones assert that they do not.
        checks = [self.summary, *self.summary["radii"]]
        self.alarms = [check["null"]["alarm"] for check in checks if check["null"]["alarm"]]
        is_weighted = self.summary["peak"] and not self.summary["global"]
        known = self.alarms + (["no exact test"] if is_weighted else [])
        said = [line for line in result.stderr.splitlines() if not any(words in line for words in known)]
        assert any(warning in line for line in said) if warning else said == []
        report = subprocess.run(["fitsverify", self.output], capture_output=True, text=True, check=False)
        assert "found 0 warning(s) and 0 error(s)" in report.stdout, report.stdout + report.stderr
        return self.output


@pytest.fixture
def skymap(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Skymap(tmp_path)
