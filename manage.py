#!/usr/bin/env python
"""Django's own commands. The same as `gatehouse manage`."""

import sys

from portal.cli import main

if __name__ == "__main__":
    main(["manage", *sys.argv[1:]])
