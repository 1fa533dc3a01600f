"""Results of `test` and `apply` in the forms that people and other tools read."""
