"""A GeneratingPolicy's `template`: YAML whose values may hold CEL between `((` and `))`.

The YAML is parsed first, so that no value of a request can add a field or a document.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from admission.base.errors import PolicyError
from admission.documents.scalars import resolve
from admission.documents.schema import Spec
from admission.documents.yaml import load_values
from admission.languages.cel import Meter, Program, to_json
from admission.languages.jmespath.text import to_text
from admission.languages.kubernetes_cel.activation import Activation, blame
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.languages.kubernetes_cel.mutations import with_whole_numbers
from admission.values import Json, Path

Render = Callable[[Activation, Meter], Json]

_OPENING = re.compile(r"\\?\(\(")
_STRING_OR_BRACKET = re.compile(r"""\"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[()"']""", re.DOTALL)


class Template(Spec):
    value: str
    interpolate: Literal["none", "cel"] = "none"

    def documents(self, path: Path) -> list[Json]:
        try:
            documents = [one for one in load_values(self.value, [], _plain) if one is not None]
        except PolicyError as error:
            raise PolicyError(f"line {error.line}: {error.cause}", fix=error.fix, path=path) from None
        if not documents or not all(type(one) is dict or self.is_computed(one) for one in documents):
            fix = "write manifests, with --- between them"
            raise PolicyError("the template must describe one object or more", fix=fix, path=path)
        return documents

    def is_computed(self, value: Json) -> bool:
        return self.interpolate == "cel" and type(value) is str and "((" in value

    def compile(self, compiler: Compiler, path: Path) -> Render:
        """Gives the list of its documents."""
        documents = self.documents(path)
        if self.interpolate == "none":
            return lambda activation, meter: documents
        try:
            return _compile(documents, compiler, path)
        except ValueError as error:
            raise PolicyError(str(error), fix=r"for the brackets themselves, write \((", path=path) from None


def _plain(text: str) -> Json:
    """Kyverno reads templates as YAML 1.2, where `yes` and `on` are text."""
    value = resolve(text)
    return text if type(value) is bool and text.lower() not in ("true", "false") else value


def _compile(value: Json, compiler: Compiler, path: Path) -> Render:
    if type(value) is dict:
        if computed := [key for key in value if "((" in key.replace("\\((", "")]:
            cause = f"the key {computed[0]!r} holds a placeholder"
            raise PolicyError(
                cause, fix="compute the whole map, as in labels: (( variables.labels ))", path=path
            )
        fields = {key.replace("\\((", "(("): _compile(item, compiler, path) for key, item in value.items()}
        return lambda activation, meter: {key: render(activation, meter) for key, render in fields.items()}
    if type(value) is list:
        items = [_compile(item, compiler, path) for item in value]
        return lambda activation, meter: [render(activation, meter) for render in items]
    if type(value) is not str or "((" not in value:
        return lambda activation, meter: value
    pieces = [compiler.compile(text, path) if is_cel else text for text, is_cel in _pieces(value) if text]
    if len(pieces) == 1 and isinstance(pieces[0], Program):
        return partial(_result, pieces[0])
    return partial(_joined, pieces)


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Each says whether it is an expression. Raises ValueError."""
    position = 0
    while opening := _OPENING.search(text, position):
        yield text[position : opening.start()], False
        position = opening.end()
        if opening[0] != "((":
            yield "((", False
            continue
        end = _closing(text, position)
        if not (expression := text[position:end].strip()):
            raise ValueError("a placeholder is empty")
        yield expression, True
        position = end + len("))")
    yield text[position:], False


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0 and text.startswith("))", token.start()):
            return token.start()
        if depth < 0 or token[0] in ('"', "'"):
            break
    raise ValueError(f"the placeholder {text[start - 2 : start + 60]!r} does not end in ))")


def _result(program: Program, activation: Activation, meter: Meter) -> Json:
    return with_whole_numbers(to_json(activation.run(program), meter))


def _joined(pieces: list[Program | str], activation: Activation, meter: Meter) -> str:
    texts = [piece if isinstance(piece, str) else _as_text(piece, activation, meter) for piece in pieces]
    meter.charge_text(sum(map(len, texts)))
    return "".join(texts)


def _as_text(program: Program, activation: Activation, meter: Meter) -> str:
    value = _result(program, activation, meter)
    if value is None or type(value) in (dict, list):
        raise blame(program, "inside other text, a placeholder must give text, a number or a boolean")
    return to_text(value)
