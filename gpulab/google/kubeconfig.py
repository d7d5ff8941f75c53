"""A GKE cluster's kubeconfig. It holds no secret: Google's plugin gets a token for whoever runs it."""

import shlex
import shutil
from collections.abc import Iterator
from typing import Any

from gpulab.cluster import kubeconfig
from gpulab.errors import Problem

PLUGIN = "gke-gcloud-auth-plugin"
LOG_IN = "run `gcloud auth application-default login`"
_INSTALL = f"run `gcloud components install {PLUGIN}`, or install the package google-cloud-cli-{PLUGIN}"
_USER = {
    "exec": {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": PLUGIN,
        # The identity that Pulumi built the cluster with. By default the plugin takes gcloud's, which may differ.
        "args": ["--use_application_default_credentials"],
        "installHint": f"{PLUGIN} is missing: {_INSTALL}",
    }
}


def for_endpoint(stack: str, host: str) -> str:
    """The DNS endpoint has a public certificate, and the cluster's own authority would be refused."""
    return kubeconfig.of_stack(stack, {"server": f"https://{host}"}, _USER)


def for_member(admin_kubeconfig: str, email: str, team: str) -> dict[str, Any]:
    """Google's front end takes no client certificate. A member comes as their Google account, which the team names."""
    return kubeconfig.of_member(admin_kubeconfig, email, team, _USER)


def let_in_command(project: str, email: str) -> str:
    """The role gets a member past Google's front end, and grants nothing inside the cluster."""
    role = "--role=roles/container.clusterViewer"
    return shlex.join(["gcloud", "projects", "add-iam-policy-binding", project, f"--member=user:{email}", role])


def problems(blocking: bool = True) -> Iterator[Problem]:
    if not shutil.which(PLUGIN):
        yield Problem("this machine", f"{PLUGIN} is not on PATH, and the cluster's login needs it", _INSTALL, blocking)
