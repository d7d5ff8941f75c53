"""gpulab as a stranger gets it: in a clean environment outside the checkout, from a wheel or from a Git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

ROOT = Path(__file__).parents[2]
WHEELHOUSE = ROOT / "venv/wheelhouse"


class Stranger:
    """A shell with an empty home. Of the checkout it has only `pulumi`, and the wheelhouse in place of PyPI."""

    def __init__(self, home):
        self.home, self.project = home, home / "lab"
        (home / "bin").mkdir()
        (home / "bin/pulumi").symlink_to(ROOT / "venv/bin/pulumi")
        (home / "bin/python3").symlink_to(Path(sys.executable).resolve())
        system = [folder for folder in os.get_exec_path() if not Path(folder, "gpulab").exists()]
        self.environment = {
            "HOME": str(home),
            "PATH": os.pathsep.join([str(self.project / "venv/bin"), str(home / "bin"), *system]),
            "XDG_CACHE_HOME": platformdirs.user_cache_dir(),
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(WHEELHOUSE),
            "PIP_NO_CACHE_DIR": "1",
        }

    def run(self, line, ok=True):
        """In the project, once there is one."""
        folder = self.project if (self.project / "Pulumi.yaml").exists() else self.home
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = subprocess.run(["bash", "-ec", line], cwd=folder, env=self.environment, text=True, **streams)
        assert (result.returncode == 0) == ok, result.stdout[-6000:]
        return result.stdout


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as one commit, so that edits count before they are committed."""
    assert WHEELHOUSE.exists(), "Run `make test-data` first"
    folder = tmp_path_factory.mktemp("repository")
    listing = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.org commit -qm all"
    subprocess.run(commit, shell=True, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session", params=["wheel", "git"])
def stranger(request, repository, tmp_path_factory):
    """From Git into the project's own venv, as the manual says; from a wheel into one elsewhere."""
    shell = Stranger(tmp_path_factory.mktemp(request.param))
    shell.source = request.param
    venv, source = ("lab/venv", f"git+{repository.as_uri()}") if shell.source == "git" else ("tools", "dist/*.whl")
    if shell.source == "wheel":
        shell.run(f"{sys.executable} -m pip wheel --no-deps --wheel-dir dist {repository}")
    shell.run(f"python3 -m venv {venv}; {venv}/bin/pip install --no-compile {source}")
    shell.run(f"{venv}/bin/gpulab init lab")
    yield shell
    shell.run("gpulab sandbox down")
    shutil.rmtree(shell.home)  # hundreds of megabytes
