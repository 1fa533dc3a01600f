from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import build, right
from tests.admission.plugins.world import World, updating

NAME, GROUP = "BuildByStrategy", "build.openshift.io"
PLACE = ["spec.strategy"]
DOCKER = {"dockerStrategy": {}}
STRATEGIES = {
    "docker": DOCKER,
    "optimizeddocker": {"dockerStrategy": {"imageOptimizationPolicy": "SkipLayers"}},
    "source": {"sourceStrategy": {}},
    "custom": {"customStrategy": {}},
    "jenkinspipeline": {"jenkinsPipelineStrategy": {}},
}
REQUEST = manifest(f"{GROUP}/v1", "BuildRequest")
RUNS = {"group": "x.io", "resource": "runs", "field": "spec.mode", "subresources": {"root": "privileged"}}


def row(subject, *granted, refused=(), objects=(), name="web", **request):
    grants = [right("create", f"builds/{one}", GROUP, name=name) for one in granted]
    return Example(subject, None, list(refused), request=request, cluster=World(*objects, grants=grants))


def through(resource, subresource):
    return {"resource": {"group": GROUP, "version": "v1", "resource": resource}, "subResource": subresource}


def run(mode, grants, refused):
    subject = manifest("x.io/v1", "Run", {"mode": mode})
    return Example(subject, {"resources": [RUNS]}, refused, cluster=World(grants=grants))


PRIVILEGED = [right("create", "runs/privileged", "x.io", name="web")]
EXAMPLES = {
    **{name: row(build(strategy), name) for name, strategy in STRATEGIES.items()},
    **{
        f"every right but {name}": row(build(strategy, "Build"), *(STRATEGIES.keys() - {name}), refused=PLACE)
        for name, strategy in STRATEGIES.items()
    },
    "no optimization": row(build({"dockerStrategy": {"imageOptimizationPolicy": "None"}}), "docker"),
    "by type alone": row(build({"type": "Docker"}), "docker"),
    "two strategies": row(build(DOCKER | STRATEGIES["custom"]), "docker", refused=PLACE),
    "unknown": row(build({"type": "Magic"}), *STRATEGIES, refused=PLACE),
    "generateName": row(build(DOCKER, generateName="web-"), "docker", name="web-"),
    "an update": row(build(DOCKER, labels={"a": "b"}), refused=PLACE, **updating(build(DOCKER))),
    "of finalizers and owners": row(
        build(DOCKER, finalizers=["a"], ownerReferences=[{"uid": "1"}]), **updating(build(DOCKER))
    ),
    "details": row(build(DOCKER, "Build"), **updating(build(kind="Build"), "details")),
    "another subresource": row(
        build(DOCKER, "Build"), refused=PLACE, **updating(build(kind="Build"), "status")
    ),
    "the right to another name": row(build(DOCKER), "docker", name="other", refused=PLACE),
    "instantiate": row(REQUEST, "docker", objects=[build(DOCKER)], **through("buildconfigs", "instantiate")),
    "clone": row(REQUEST, refused=PLACE, objects=[build(DOCKER, "Build")], **through("builds", "clone")),
    "clone of nothing": row(REQUEST, "docker", refused=["metadata.name"], **through("builds", "clone")),
    "another kind": run("root", PRIVILEGED, []),
    "without its right": run("root", [], ["spec.mode"]),
    "with an unknown value": run("other", PRIVILEGED, ["spec.mode"]),
}
