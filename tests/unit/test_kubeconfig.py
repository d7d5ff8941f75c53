import json

import pytest
import yaml

from gpulab.cluster import kubeconfig
from gpulab.errors import GpulabError

ADMIN_CONF = "clusters: [{cluster: {server: x, certificate-authority-data: CA}}]\nusers: [{user: {token: T}}]"


def credentials(stack, server):
    return json.loads(kubeconfig.renamed(ADMIN_CONF, stack, server))


def test_other_clusters_stay_and_ours_is_renewed(tmp_path):
    path = tmp_path / ".kube/config"
    for stack, server in (("lab", "https://old"), ("other", "https://other"), ("lab", "https://new")):
        kubeconfig.merge_into(path, credentials(stack, server))
    merged = yaml.safe_load(path.read_text())
    servers = {entry["name"]: entry["cluster"]["server"] for entry in merged["clusters"]}
    assert servers == {"gpulab-other": "https://other", "gpulab-lab": "https://new"}
    assert merged["current-context"] == "gpulab-lab"
    assert path.stat().st_mode & 0o777 == 0o600


def test_only_the_providers_copies_of_this_stacks_key_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    files = {"1234567": ["lab"], "2345678": ["other"], "3456789": ["other", "lab"], "2": ["lab"], "": ["lab"]}
    for number, stacks in files.items():
        for stack in stacks:
            kubeconfig.merge_into(tmp_path / f"kubeconfig{number}", credentials(stack, "https://x"))
    (tmp_path / "kubeconfig4567890").write_text("my notes")
    before = set(tmp_path.iterdir())
    kubeconfig.remove_providers_copies("lab")
    assert before - set(tmp_path.iterdir()) == {tmp_path / "kubeconfig1234567"}


def test_a_file_that_is_no_kubeconfig_is_left_alone(tmp_path):
    (path := tmp_path / "notes").write_text("my notes")
    with pytest.raises(GpulabError, match="left alone"):
        kubeconfig.merge_into(path, credentials("lab", "https://x"))
    assert path.read_text() == "my notes"
