"""Builds a unit with a pinned kustomize, from pinned files alone."""

import hashlib
import io
import json
import os
import platform
import subprocess
import tarfile
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from gpulab import versions
from gpulab.errors import GpulabError, Problem
from gpulab.files import write_atomically
from gpulab.manifests import Manifest, sources
from gpulab.manifests.kubeflow import pins
from gpulab.manifests.kubeflow.units import Unit
from gpulab.versions import Source


def program_source() -> Source:
    machine = f"{platform.system()} {platform.machine()}"
    if machine not in versions.KUSTOMIZE:
        fix = f"run Pulumi on one of {', '.join(versions.KUSTOMIZE)}, or set it to none"
        raise GpulabError(Problem("gpulab:platform.kubeflow", f"Kubeflow cannot be rendered on {machine}", fix))
    return versions.KUSTOMIZE[machine]


def build(unit: Unit) -> list[Manifest]:
    """Upstream's objects as they are."""
    fill_cache([unit])
    return sources.recall(_cached(unit))


def fill_cache(units: Sequence[Unit]) -> None:
    """Builds those that it lacks, on all cores."""
    if not (missing := [unit for unit in units if not _cached(unit).exists()]):
        return
    # Beside the cache, since /tmp may forbid running programs.
    sources.cache().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=sources.cache()) as tree, ThreadPoolExecutor(os.process_cpu_count()) as threads:
        command = prepare(missing, Path(tree))
        # The largest come last in the list, and should not run alone at the end.
        list(threads.map(lambda unit: _build(unit, command, tree), reversed(missing)))


def prepare(units: Sequence[Unit], tree: Path) -> list[str]:
    """Fills an empty folder with the program, its input and a folder for each unit. Returns the command that builds."""
    program, files = program_source(), pins.of(units)
    downloads = sources.fetch([program, *files])
    _lay_out(files, downloads, tree)
    for unit in units:
        folders = [f"../../{versions.KUBEFLOW}/{folder}" for folder in unit.folders]
        write_atomically(tree / "units" / unit.name / "kustomization.yaml", json.dumps({"resources": folders}), 0o644)
    return _unpack(downloads / program.path, tree)


def _cached(unit: Unit) -> Path:
    inputs = [program_source(), *pins.of([unit])]
    return sources.rendered(hashlib.sha256(repr((unit.folders, inputs)).encode()).hexdigest())


def _build(unit: Unit, command: list[str], tree: str) -> None:
    # Collecting garbage less often makes it faster.
    result = subprocess.run([*command, f"units/{unit.name}"], cwd=tree, env={"GOGC": "400"}, capture_output=True)
    if result.returncode:
        raise GpulabError(f"kustomize could not build {unit.name}: {result.stderr.decode().strip()}")
    sources.remember(_cached(unit), result.stdout)


def _lay_out(files: Sequence[Source], downloads: Path, tree: Path) -> None:
    for path in (source.path for source in files):
        content = (downloads / path).read_bytes()
        if path.endswith("/kustomization.yaml"):
            content = pins.localised(content.decode(), path).encode()
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_bytes(content)
    # A program that a ConfigMap embeds. It has a pin of its own, and pipelines.py puts it in.
    if (program := tree / versions.KUBEFLOW / versions.PIPELINES_SYNC_FILE).parent.exists():
        program.touch()


def _unpack(archive: Path, folder: Path) -> list[str]:
    """Returns the command that builds."""
    if archive.suffix == ".conda":
        with zipfile.ZipFile(archive) as package:
            content = package.read(f"pkg-{archive.stem}.tar.zst")
        member, verb = "bin/kustomize", "build"
    else:
        content, member, verb = archive.read_bytes(), "kubernetes/client/bin/kubectl", "kustomize"
    with tarfile.open(fileobj=io.BytesIO(content)) as files:
        packed = files.extractfile(member)
        assert packed
        program = folder / Path(member).name
        program.write_bytes(packed.read())
    program.chmod(0o700)
    return [str(program), verb]
