"""The conformance data and captured reviews that lie beside the checkout."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def missing(what):
    """Skip for want of a part, except in CI, where that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing", pytrace=False)
    pytest.skip(f"{what} is missing", allow_module_level=True)


def shared(*parts):
    """A path below ../shared. Works at module level too, for parametrising."""
    if not SHARED.is_dir():
        missing("the folder ../shared")
    return SHARED.joinpath(*parts)
