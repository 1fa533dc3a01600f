"""PostgreSQL refuses a NUL in text and in JSON, and one such row would hold up its whole batch."""

from admission.values import Json


def without_nul(text: str) -> str:
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def json_without_nul(value: Json) -> Json:
    if type(value) is dict:
        return {json_without_nul(key): json_without_nul(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(json_without_nul, value))
    return without_nul(value) if type(value) is str else value
