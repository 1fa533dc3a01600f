"""The expression languages of policies, each compiled to Python callables."""
