"""Kyverno's CEL kinds, of the group policies.kyverno.io.

`policy.PolicySpec` holds the fields that they share, and `policy.assemble` makes a program of one, given
the function that compiles the kind's own part. `autogen` and `libraries` can also be used alone.
"""
