import shutil

import pytest

from tests.support import ROOT


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, which holds meter.toml and week.csv."""
    work = tmp_path / "work"
    work.mkdir()
    for name in ("meter.toml", "week.csv"):
        shutil.copy(ROOT / "examples" / "meter" / name, work)
    monkeypatch.chdir(work)
    return work
