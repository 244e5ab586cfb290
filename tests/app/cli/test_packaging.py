import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_works_outside_the_checkout(tmp_path, folder, source):
    if source == "git" and not shutil.which("git"):
        pytest.skip("git is not installed")

    def run(*command, cwd=tmp_path, **options):
        return subprocess.run(
            command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True, **options
        ).stdout

    copy, site = tmp_path / "copy", tmp_path / "site"
    left_out = shutil.ignore_patterns(".*", "build", "data", "demo", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, copy, ignore=left_out)
    pip = (sys.executable, "-m", "pip", "-q")
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    if source == "wheel":
        run(*pip, "wheel", *offline, copy)
        package = next(tmp_path.glob("*.whl"))
    else:
        who = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        for step in (("init", "-q"), ("add", "."), (*who, "commit", "-qm", "copy")):
            run("git", *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    run(*pip, "install", *offline, "--target", site, package)
    assert {path.name for path in site.iterdir() if "dist-info" not in path.name} == {
        "bin",
        "primetime",
    }

    def modules(root, pattern):
        return {file.relative_to(root) for file in root.glob(pattern)}

    sources = {
        file.relative_to("app") if file.parts[0] == "app" else file
        for file in modules(copy, "*/**/*.py")
        if file.parts[0] not in ("tests", "benchmarks", "build")
    }
    assert modules(site / "primetime", "**/*.py") == sources
    for pattern in ("reports/html/page/*", "py.typed"):
        assert modules(site / "primetime", pattern) == modules(copy / "app", pattern) != set()

    # A new environment that borrows the libraries, but not the hook of the editable install.
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    paths = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    command = (
        tmp_path / "env/bin/python",
        site / "bin/primetime",
        "submit",
        folder,
        "--run",
        "decay",
    )
    assert "15 users, checked" in run(*command, env=os.environ | {"PYTHONPATH": paths})
