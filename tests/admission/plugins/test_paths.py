"""Every built-in plugin's `paths` are true: what they leave out changes nothing."""

from dataclasses import replace

import pytest

from admission.cluster.no_cluster import NoCluster
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Phase
from admission.plugins.kit.updates import only_changes_ownership
from admission.releases.installed_plugins import catalogue
from admission.values import with_value
from tests.admission.plugins.all_tables import TABLES
from tests.support.engine import chain, release_of

CALL_OTHERS = {"GenericAdmissionWebhook", "MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"}
"""They hand the whole request to another webhook."""


def declared_part(value, paths, path):
    """The value without the fields that the rule does not notice."""
    if type(value) is list:
        return [declared_part(item, paths, (*path, index)) for index, item in enumerate(value)]
    if type(value) is not dict:
        return value
    kept = (key for key in value if paths.notices((*path, key)))
    return {key: declared_part(value[key], paths, (*path, key)) for key in kept}


def with_what_differs(pruned, review, root):
    """An update of finalizers or owners alone is let through, so pruning must not make or unmake one."""
    whole = review.request[root]
    pruned = with_value(pruned, ("metadata", "finalizers"), whole["metadata"].get("finalizers"))
    return pruned | {"unread": only_changes_ownership(review) or root}


def outcome(release, review, example):
    results = decide(release, review, example.cluster or NoCluster()).results
    # A patch that adds a map which the pruned object lacks is another patch with the same effect.
    return [(replace(result.outcome, object=None), bool(result.patch)) for result in results]


def runs(name):
    for title, example in TABLES[name].items():
        release = release_of(chain({"plugin": name, "config": example.config}))
        rules = release.steps[-1].program.rules
        for rule in rules:
            after = example.becomes if rule.phase is Phase.VALIDATE else None
            review = manifest_review(after or example.manifest, rule.phase, **example.request)
            siblings = [one for one in rules if one.phase is rule.phase]
            covering = [
                one for one in siblings if any(target.accepts(review.route) for target in one.targets)
            ]
            if rule in (covering or siblings):
                yield title, example, release, rule, review


@pytest.mark.parametrize("name", sorted(TABLES.keys() - CALL_OTHERS))
def test_the_declared_paths_alone_give_the_same_outcome(name):
    for title, example, release, rule, review in runs(name):
        assert not rule.paths.can_reveal(("object", "data", "password"))
        pruned = {
            root: declared_part(review.request[root], rule.paths, (root,))
            for root in ("object", "oldObject")
            if review.request.get(root)
        }
        if len(pruned) == 2:
            pruned = {root: with_what_differs(obj, review, root) for root, obj in pruned.items()}
        assert outcome(release, review.replace(**pruned), example) == outcome(release, review, example), title


def changed_paths(before, after, path):
    if type(after) is dict and type(before) in (dict, type(None)):
        for key in {*after, *(before or {})}:
            yield from changed_paths((before or {}).get(key), after.get(key), (*path, key))
    elif type(before) is type(after) is list and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from changed_paths(*pair, (*path, index))
    elif before != after:
        yield path


@pytest.mark.parametrize("name", [n for n in sorted(TABLES) if Phase.MUTATE in catalogue()[n].phases])
def test_a_mutator_sets_only_what_it_declares(name):
    for title, example, release, rule, review in runs(name):
        if rule.phase is Phase.MUTATE and name not in CALL_OTHERS:
            after = decide(release, review, example.cluster or NoCluster()).object
            written = ReadPaths(rule.paths.written)
            changed = changed_paths(review.object, after, ("object",))
            assert [path for path in changed if not written.can_reveal(path)] == [], title
