"""Read tests, and the files that they and `apply` name, from disk."""

from collections.abc import Iterable
from pathlib import Path

from admission.base.errors import Invalid, PolicyError
from admission.cluster.queries import Cluster
from admission.documents.document import Document
from admission.documents.folders import find_files, read_path
from admission.offline.checks import Check
from admission.offline.context import Setting
from admission.offline.formats import Context, File, SuiteFile, UserInfo, Values, parse_file
from admission.offline.suite import Report, Row, Suite, run_suite
from admission.releases.gathering import gather_policies
from admission.values import JsonObject

TEST_FILE = "kyverno-test.yaml"


def find_tests(paths: Iterable[Path], file_name: str = TEST_FILE) -> list[Path]:
    """The test files below folders, hidden ones included. A file that is named outright is always one."""
    named = set(paths)
    names = {file_name, file_name.replace(".yaml", ".yml")}
    found = find_files(sorted(named), hidden=True, exclude=[".git/"]).files
    return [path for path in found if path.name in names or path in named or path.is_dir()]


def run_file(path: Path, *, lenient: bool = False, behind: Cluster | None = None) -> Report:
    """A test that cannot load gives one row, with its error."""
    whole = Report()
    try:
        documents = read_documents([path])
        if not documents:
            raise PolicyError(
                "the file holds no test", fix="give policies, resources and results", place=str(path)
            )
        for document in documents:
            report = run_suite(load_suite(document, path), lenient=lenient, behind=behind)
            whole.rows += report.rows
            whole.warnings += (*map(str, document.warnings), *report.warnings)
    except (Invalid, PolicyError) as problem:
        whole.rows.append(Row(str(path), error=str(problem)))
    return whole


def load_suite(document: Document, path: Path) -> Suite:
    spec = parse_file(SuiteFile, document)
    try:
        checks = [Check(check, ("checks", index)) for index, check in enumerate(spec.checks)]
    except PolicyError as error:
        raise document.locate(error) from None
    if not (spec.results or checks):
        raise document.locate(PolicyError("the test expects nothing", fix="add results"))

    def beside(*names: str) -> list[Path]:
        return [path.parent / name for name in names if name]

    # One path at a time keeps the order that the test lists them in.
    gathered = [gather_policies([one]) for one in dict.fromkeys(beside(*spec.policies, *spec.exceptions))]
    if errors := [error for one in gathered for error in one.errors]:
        raise Invalid(errors)
    sources = [entry.clone_source_resource for entry in spec.results]
    setting = load_setting(
        spec.values or read_file(Values, *beside(spec.variables)),
        read_file(UserInfo, *beside(spec.userinfo)),
        beside(
            spec.context, *spec.cluster_resources, *spec.param_resources, *spec.target_resources, *sources
        ),
    )
    expected = {
        name for entry in spec.results for name in (entry.patched_file, entry.generated_resource) if name
    }
    return Suite(
        str(path),
        [policy for one in gathered for policy in one.documents],
        [resource for resource in read_documents(beside(*spec.resources)) if resource.kind],
        spec.results,
        setting,
        read_documents(beside(spec.json_payload)),
        {name: [one.body for one in read_documents(beside(name))] for name in sorted(expected)},
        checks,
    )


def load_setting(
    values: Values, user: UserInfo, cluster_files: Iterable[Path], overrides: JsonObject | None = None
) -> Setting:
    """`cluster_files` hold manifests, or Kyverno's Context and ClusterResource wrappers around them."""
    objects: list[JsonObject] = []
    images: list[JsonObject] = []
    for document in read_documents(cluster_files):
        if document.group not in ("cli.kyverno.io", "") or (document.api_version == "v1"):
            objects.append(document.body)
            continue
        spec = parse_file(Context, document).spec
        definitions = read_documents(Path(document.source).parent / name for name in spec.crds)
        objects += (*spec.resources, *(one.body for one in definitions))
        images += spec.images
    return Setting(values, user, objects, images, overrides or {})


def read_file(model: type[File], path: Path | None = None) -> File:
    """The one document of a values or user info file. With no file, or an empty one, the defaults."""
    documents = read_documents([path] if path else [])
    if len(documents) > 1:
        raise documents[1].locate(PolicyError("the file holds a second document", fix="merge the two"))
    return parse_file(model, documents[0]) if documents else model()


def read_documents(paths: Iterable[Path]) -> list[Document]:
    """Raises Invalid with every mistake."""
    contents = [read_path(file) for path in dict.fromkeys(paths) for file in find_files([path]).files]
    if errors := [error for one in contents for error in one.errors]:
        raise Invalid(errors)
    return [document for one in contents for document in one.documents]
