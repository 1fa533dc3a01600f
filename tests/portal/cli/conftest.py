import textwrap

import pytest
from click.testing import CliRunner

from admission.documents.yaml import dump_value
from portal.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`run("apply p.yaml -r r.yaml", files)` in a folder of these files: bytes, text, a body or several."""
    monkeypatch.chdir(tmp_path)

    def invoke(command, files=None, input=None):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(as_bytes(content))
        return CliRunner().invoke(main, command.split(), input=input, catch_exceptions=False)

    return invoke


def as_bytes(content):
    if isinstance(content, list):
        return b"---\n".join(map(as_bytes, content))
    if isinstance(content, dict):
        return dump_value(content).encode()
    return textwrap.dedent(content).encode() if isinstance(content, str) else content
