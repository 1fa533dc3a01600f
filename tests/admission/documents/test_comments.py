"""Comments stay with their document, and with their field."""

import pytest

from admission.documents.comments import with_comments
from admission.documents.reader import read_text

FILES = {  # name: (the file, the text of each document)
    "before": ("# a\n---\nx: 1\n", ["# a\n\nx: 1\n"]),
    "on the separator": ("x: 1\n--- # b\ny: 2\n", ["x: 1\n", "# b\ny: 2\n"]),
    "between": ("x: 1\n---\n# b\n---\ny: 2\n", ["x: 1\n", "# b\n\ny: 2\n"]),
    "after": ("x: |+\n  t\n---\n\n  # z\n", ["x: |+\n  t\n# z\n"]),
    "none": ("---\nx: 1\n---\n", ["x: 1\n"]),
    "before JSON": ('# a\n---\n{"x": 1}\n', ["x: 1\n"]),
}


@pytest.mark.parametrize("text, kept", FILES.values(), ids=list(FILES))
def test_comments_around_separators_are_kept(text, kept):
    documents = read_text(text).documents
    assert [document.text for document in documents] == kept
    assert [read_text(one).documents[0].body for one in kept] == [document.body for document in documents]


def test_lines_keep_their_numbers():
    [document] = read_text("\n# a\n---\n\n# b\n---\n\nx: 1\ny: 2\n").documents
    assert document.line(("y",)) == 9


EDITS = {  # name: (the text, the new value, the new text)
    "a value": ("# top\na: 1 # why\n# end\n", {"a": 2}, "# top\na: 2  # why\n# end\n"),
    "no comment": ("a: '# x'\nb: |\n  # y\n", {"a": "# x"}, "a: '# x'\n"),
    "after a block": ("a: | # h\n  t\n# b\nb: 1\n", {"a": "t\n", "b": 2}, "a: |  # h\n  t\n# b\nb: 2\n"),
    "an item leaves": (
        "l:\n# x\n- name: x\n# y\n- name: z\n",
        {"l": [{"name": "z"}]},
        "l:\n# y\n- name: z\n",
    ),
}


@pytest.mark.parametrize("text, value, written", EDITS.values(), ids=list(EDITS))
def test_comments_follow_an_edit(text, value, written):
    assert with_comments(value, text) == written


def test_a_comment_never_changes_a_value():
    value = {"a": "word " * 60 + "end"}
    text = with_comments(value, "a: 1 # why\n")
    assert (text.startswith("# why\n"), read_text(text).documents[0].body) == (True, value)
