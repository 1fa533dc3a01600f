"""`gatehouse serve`, installed where no checkout is in reach."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from devtools.environment import ORIGINAL_ENVIRONMENT
from tests.support.reviews import captured
from tests.support.shared import ROOT


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, env=ORIGINAL_ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """The files as they are now, committed or not."""
    folder = tmp_path / "repository"
    ignored = shutil.ignore_patterns(".venv", ".git", ".gatehouse", ".*_cache", "__pycache__", "tests")
    shutil.copytree(ROOT, folder, ignore=ignored)
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    for arguments in (["init"], ["add", "--all"], [*identity, "commit", "--message=Everything"]):
        run("git", *arguments, cwd=folder)
    return folder


def wheel(repository):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", f"--wheel-dir={repository.parent}", repository)
    return next(repository.parent.glob("*.whl"))


def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_gatehouse_decides_and_serves_its_pages(new_gatehouse, repository, tmp_path, source):
    venv.create(environment := tmp_path / "venv")
    python = environment / "bin/python"
    run(sys.executable, "-m", "pip", f"--python={python}", "install", "--no-deps", source(repository))
    shutil.rmtree(repository)
    # This lends the dependencies. The .pth files among them, one of which names the checkout, are not read.
    [site] = environment.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-I", "-c", "import portal; print(portal.__file__)").startswith(str(site))

    server = new_gatehouse("--workers=1", command=[environment / "bin/gatehouse"])
    server.publish(ROOT / "examples")
    assert server.review(captured("pod-create-privileged"))["allowed"] is False
    page = server.portal.get("/admin/store/release/0/rollback/").raise_for_status().text
    files = set(re.findall(r'"(/static/[^"]+)"', page))
    assert "/static/gatehouse/portal.css" in files
    assert {server.portal.get(file).status_code for file in files} == {200}
    server.stop()
