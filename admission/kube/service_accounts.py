"""How the apiserver names a service account as a user."""

_PREFIX = "system:serviceaccount:"


def account_username(namespace: str, name: str) -> str:
    return f"{_PREFIX}{namespace}:{name}"


def account_groups(namespace: str) -> list[str]:
    """Without `system:authenticated`, which only a real request adds."""
    return ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"]


def split_account(username: str) -> tuple[str, str]:
    """The namespace and the name. Both are empty for a user who is no service account."""
    namespace, colon, name = username.removeprefix(_PREFIX).partition(":")
    return (namespace, name) if colon and username.startswith(_PREFIX) else ("", "")
