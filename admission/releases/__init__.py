"""Documents in, a compiled release out: their kinds, linking, and the checks before publishing."""
