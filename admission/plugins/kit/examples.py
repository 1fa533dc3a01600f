"""An example config for each built-in plugin that has settings."""

from functools import cache
from pathlib import Path

from admission.documents.yaml import load_value
from admission.values import JsonObject


@cache
def example_configs() -> JsonObject:
    examples: JsonObject = load_value(Path(__file__).with_suffix(".yaml").read_text("utf-8"))
    return examples
