"""Regenerate the tables of built-in resources and of their merge rules from a kube-apiserver.

    python -m devtools.schemas KUBECONFIG [--kubectl PROGRAM]

Start the server with `--runtime-config=api/all=true --feature-gates=AllAlpha=true,AllBeta=true` and no
custom resources, so that it serves every built-in version and nothing else.
"""

import argparse
import json
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from admission.values import Json, JsonObject

Fetch = Callable[[str], Json]

FOLDER = Path(__file__).resolve().parents[1] / "admission" / "kube" / "schemas"


def api_paths(fetch: Fetch) -> Iterator[tuple[str, str, str]]:
    """Each group, version and URL path, with a group's preferred version ahead of its others."""
    yield "", "v1", "api/v1"
    for group in fetch("/apis")["groups"]:
        for version in group["versions"]:
            yield group["name"], version["version"], f"apis/{version['groupVersion']}"


def resource_rows(fetch: Fetch) -> Iterator[list[Json]]:
    for group, version, path in api_paths(fetch):
        served = sorted(fetch(f"/{path}")["resources"], key=lambda entry: entry["name"])
        for entry in served:
            if "/" not in (name := entry["name"]):
                below = {
                    other["name"].partition("/")[2]: other["kind"]
                    for other in served
                    if other["name"].startswith(f"{name}/")
                }
                yield [group, version, entry["kind"], name, entry["namespaced"], below]


def short(name: str) -> str:
    return name.rpartition("/")[2].removeprefix("io.k8s.").removeprefix("api.")


def referenced(schema: JsonObject) -> str | None:
    reference = schema.get("allOf", [schema])[0].get("$ref")
    return short(reference) if reference else None


def field_facts(schema: JsonObject, types: JsonObject) -> JsonObject:
    """How one field merges, in the terms of `admission.kube.schemas.Shape`."""
    facts: JsonObject = {}
    if map_type := schema.get("x-kubernetes-map-type"):
        facts["atomic"] = map_type == "atomic"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return {**facts, "values": inner} if (inner := referenced(values)) else facts
    if inner := referenced(schema.get("items", schema)):
        facts["type"] = inner
    if "items" not in schema:
        return facts
    merged = "merge" in schema.get("x-kubernetes-patch-strategy", "")
    patch_key = schema.get("x-kubernetes-patch-merge-key")
    if merged:
        facts["patchKey"] = patch_key or ""
    implied = "atomic" if not merged else "map" if patch_key else "set"
    if (list_type := schema.get("x-kubernetes-list-type", implied)) != "atomic":
        facts["list"] = list_type
    if list_type == "map":
        properties = types[facts["type"]]["properties"]
        keys = schema.get("x-kubernetes-list-map-keys", [patch_key])
        facts["keys"] = {key: properties.get(key, {}).get("default") for key in keys}
    return facts


def type_facts(types: JsonObject) -> JsonObject:
    """The types in or below which something merges otherwise than by default, with only those fields."""
    fields = {
        name: {key: field_facts(field, types) for key, field in schema.get("properties", {}).items()}
        for name, schema in types.items()
    }
    atomic = {name for name, schema in types.items() if schema.get("x-kubernetes-map-type") == "atomic"}
    kept = set(atomic)

    def pruned(name: str) -> JsonObject:
        useful = {
            key: {fact: v for fact, v in facts.items() if fact not in ("type", "values") or v in kept}
            for key, facts in fields[name].items()
        }
        return {key: facts for key, facts in useful.items() if facts}

    while found := {name for name in types.keys() - kept if pruned(name)}:
        kept |= found
    return {name: {"atomic": name in atomic, "fields": pruned(name)} for name in sorted(kept)}


def merge_rules(fetch: Fetch) -> JsonObject:
    types = {
        short(name): schema
        for _, _, path in api_paths(fetch)
        for name, schema in fetch(f"/openapi/v3/{path}")["components"]["schemas"].items()
    }
    roots = {
        f"{gvk['group']}/{gvk['version']}/{gvk['kind']}".removeprefix("/"): name
        for name, schema in sorted(types.items())
        for gvk in schema.get("x-kubernetes-group-version-kind", ())
        if referenced(schema.get("properties", {}).get("metadata", {}))
        == "apimachinery.pkg.apis.meta.v1.ObjectMeta"
    }
    return {"kinds": roots, "types": type_facts(types)}


def compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))


def one_a_line(entries: Iterable[str], brackets: str) -> str:
    """Compact, yet a new Kubernetes version shows as a readable diff."""
    return brackets[0] + "\n" + ",\n".join(entries) + "\n" + brackets[1]


def render(fetch: Fetch) -> dict[str, str]:
    """The text of each generated file, by name."""
    sections = (
        compact(section) + ":" + one_a_line((f"{compact(k)}:{compact(v)}" for k, v in table.items()), "{}")
        for section, table in merge_rules(fetch).items()
    )
    return {
        "resources.json": one_a_line(map(compact, resource_rows(fetch)), "[]") + "\n",
        "merging.json": one_a_line(sections, "{}") + "\n",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kubeconfig")
    parser.add_argument("--kubectl", default="kubectl")
    options = parser.parse_args()

    def fetch(path: str) -> Json:
        command = [options.kubectl, "--kubeconfig", options.kubeconfig, "get", "--raw", path]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    for name, text in render(fetch).items():
        (FOLDER / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
