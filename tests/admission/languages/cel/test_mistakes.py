"""What is refused when an expression is compiled, and how the refusal reads."""

import pytest

from admission.base.errors import PolicyError
from admission.languages.cel import KUBERNETES

ENVIRONMENT = KUBERNETES.extend(variables=["object"], fields={"variables": ["limit"]})

MISTAKES = {
    "empty": ("", "line 1, column 1: syntax error: the expression ends too early"),
    "unfinished": ("object.a &&\n", "line 1, column 12: syntax error: the expression ends too early"),
    "third line": ("true &&\n  // why\n  object..a", "line 3, column 10: syntax error: unexpected '.'"),
    "Windows line ends": ("true &&\r\n  )", "line 2, column 3: syntax error: unexpected ')'"),
    "columns count characters": ("'é😀' 1", "line 1, column 6: syntax error: unexpected '1'"),
    "single =": ("object.a = 1", "line 1, column 10: syntax error: unexpected '='; did you mean '=='?"),
    "Python's and": ("true and false", "line 1, column 6: syntax error: unexpected 'and'"),
    "curly quotes": ("object.a == “b”", "line 1, column 13: syntax error: unexpected '“'"),
    "open string": ("object.a == 'b", "line 1, column 13: syntax error: this string does not end; close it on the same line"),
    "regex escape": (r"'a'.matches('\d')", r"line 1, column 13: syntax error: \d is not an escape sequence (for a backslash, write two)"),
    "half a character": ("'\ud800'", "line 1, column 2: syntax error: this is not a Unicode character"),
    "reserved word": ("namespace == 'a'", "line 1, column 1: syntax error: 'namespace' is a reserved word"),
    "large int": ("1 + 9223372036854775808", "line 1, column 5: this number does not fit in 64 bits"),
    "large double": ("1e999", "line 1, column 1: syntax error: this number does not fit in a double"),
    "variable": ("true ||\n objet.a", "line 2, column 2: there is no variable 'objet'; did you mean 'object'?"),
    "variable out of its macro": ("[1].all(n, true) && n > 0", "line 1, column 21: there is no variable 'n'; use one of: object, variables"),
    "declared field": ("variables.limt", "line 1, column 11: variables has no field 'limt'; did you mean 'limit'?"),
    "method": ("object.a.startswith('b')", "line 1, column 10: there is no function 'startswith'; did you mean 'startsWith'?"),
    "function": ("quantiy('1')", "line 1, column 1: there is no function 'quantiy'; did you mean 'quantity'?"),
    "function of a library": ("sets.contain([], [])", "line 1, column 6: there is no function 'sets.contain'; did you mean 'sets.contains'?"),
    "method as a function": ("trim(object.a)", "line 1, column 1: there is no function 'trim'; write value.trim(...)"),
    "function as a method": ("object.a.int()", "line 1, column 10: there is no function 'int'; write int(value)"),
    "too many arguments": ("size(1, 2)", "line 1, column 1: size() takes 1 argument, not 2"),
    "too few arguments": ("'a'.replace('b')", "line 1, column 5: replace() takes 2 or 3 arguments, not 1"),
    "macro's arguments": ("[1].all(true)", "line 1, column 5: all() takes 2 or 3 arguments, not 1"),
    "macro's variable": ("[1].all(a.b, true)", "line 1, column 11: all() needs a simple name for its variable here"),
    "one name twice": ("[1].all(a, a, true)", "line 1, column 12: both variables are named 'a'; rename one"),
    "has on an index": ("has(object['a'])", "line 1, column 1: the argument of has() must select a field; write has(value.field), or 'key' in value"),
    "type": ("Objet{a: 1}", "line 1, column 1: there is no type 'Objet'; did you mean 'Object'?"),
    "field of a type": ("JSONPatch{pth: '/a'}", "line 1, column 11: JSONPatch has no field 'pth'; did you mean 'path'?"),
    "regex": ("object.a.matches('(')", "line 1, column 18: the regular expression '(' is invalid: missing ): ("),
    "length": ("1" + " " * 100_000, "line 1, column 1: the expression is past the limit of 100,000 characters"),
    "nesting": ("[" * 5000 + "]" * 5000, "line 1, column 65: the expression is nested past the limit of 128 levels"),
}  # fmt: skip


@pytest.mark.parametrize("source, message", MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_is_refused_with_its_place(source, message):
    with pytest.raises(PolicyError) as refusal:
        ENVIRONMENT.compile(source)
    assert str(refusal.value) == message
