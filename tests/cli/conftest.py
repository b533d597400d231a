from typing import NamedTuple

import pytest

from opweld.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def assert_refused(self, cause):
        assert (self.status, self.out) == (2, "")
        assert self.err.count("\n") == 1
        assert cause in self.err


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `opweld` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: Outcome(main(list(map(str, arguments))), *capsys.readouterr())
