"""Logging a crash where Secrets may be at hand."""

import logging
import traceback


def log_crash(log: logging.Logger, what: str, error: BaseException) -> None:
    """The error's own text may quote a Secret, so the log gets only its type and frames."""
    frames = "".join(traceback.format_tb(error.__traceback__, limit=-12))
    log.error("%s crashed with %s\n%s", what, type(error).__name__, frames)
