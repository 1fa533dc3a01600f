import logging

import pytest

from portal.base.process_logging import FORMATS, logging_config


@pytest.mark.parametrize("name", FORMATS)
def test_text_cannot_forge_a_line(name):
    formatter = logging_config()["formatters"][name]["()"]()
    record = logging.makeLogRecord({"msg": "%s is bad", "args": ("é\nERROR forged\r\x1b[2J",)})
    first, *others = lines = formatter.format(record).split("\n")
    assert "é" in first
    assert all(line.isprintable() for line in lines)
    assert all(line.startswith("  ") for line in others)
