"""The three kinds of report. Each module has `content(scope)`."""
