from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import World, claim, storage_class, updating


def default(name, year=2024, mark="storageclass.kubernetes.io/is-default-class", value="true"):
    return storage_class(name, {"annotations": {mark: value}, "creationTimestamp": f"{year}-01-01T00:00:00Z"})


def row(classes, chosen=None, given=None, **rest):
    becomes = chosen and claim(spec={"storageClassName": chosen})
    return Example(given or claim(), becomes=becomes, cluster=World(*classes), **rest)


EXAMPLES = {
    "no default": row([storage_class("a")]),
    "one default": row([storage_class("a"), default("b")], "b"),
    "beta annotation": row([default("a", mark="storageclass.beta.kubernetes.io/is-default-class")], "a"),
    "only exactly true": row([default("a", value="True")]),
    "the newest wins": row([default("a"), default("b", 2025), default("c")], "b"),
    "then the first by name": row([default("b"), default("a")], "a"),
    "own class": row([default("a")], given=claim(spec={"storageClassName": "b"})),
    "no class": row([default("a")], given=claim(spec={"storageClassName": ""})),
    "annotated class": row(
        [default("a")], given=claim(annotations={"volume.beta.kubernetes.io/storage-class": ""})
    ),
    "update": row([default("a")], request=updating(claim())),
}
