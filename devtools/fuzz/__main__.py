"""`python -m devtools.fuzz TARGET [libFuzzer's flags, folders and files]`"""

import sys

import atheris

with atheris.instrument_imports(include=["admission"]):
    from devtools.fuzz.targets import TARGETS

# Short inputs run out of choices at once, so the length is not raised by degrees.
FLAGS = ("-max_len=512", "-len_control=0", "-timeout=20", "-rss_limit_mb=1024")

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"Name a target: {', '.join(TARGETS)}")
atheris.Setup([sys.argv[0], *FLAGS, *sys.argv[2:]], TARGETS[sys.argv[1]])
atheris.Fuzz()
