import pytest

from admission.base.duration import format_duration, parse_duration, try_duration

CASES = {  # text: (nanoseconds, as Go prints it)
    "0": (0, "0s"),
    "10s": (10 * 10**9, "10s"),
    "1h": (3600 * 10**9, "1h0m0s"),
    "-1.5m": (-90 * 10**9, "-1m30s"),
    "1m1ms": (60_001_000_000, "1m0.001s"),
    ".25s": (250_000_000, "250ms"),
    "+1500ns": (1500, "1.5µs"),
    "1.9ns": (1, "1ns"),
    "2562047h47m16.854775807s": (2**63 - 1, "2562047h47m16.854775807s"),
}


@pytest.mark.parametrize("text, expected", CASES.items())
def test_parse_and_format(text, expected):
    nanoseconds = parse_duration(text)
    assert (nanoseconds, format_duration(nanoseconds)) == expected


@pytest.mark.parametrize("text", ["", "-", "1", "00", "s", ".s", "1d", "1h30", "1h 30m", "1Mi", "2562048h"])
def test_not_a_duration(text):
    assert try_duration(text) is None
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)
