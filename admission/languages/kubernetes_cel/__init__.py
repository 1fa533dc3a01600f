"""What every kind of CEL policy is made of: variables, conditions, validations, mutations and params.

A `Compiler` turns the expressions of one rule into programs. They run on an `Activation`, which holds
one request's values and the door.
"""
