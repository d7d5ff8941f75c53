"""The random seed of all passwords. It lives in the cluster, with a copy for the volumes that outlive a cluster."""

import base64
import re
import secrets
from pathlib import Path

from gpulab.cluster.api import FAILURES, Api
from gpulab.errors import GpulabError, Problem, reason_of
from gpulab.files import write_atomically
from gpulab.manifests.parts import NAMESPACE

NAME = "gpulab-seed"
LABELS = {"gpulab.io/keep": "true"}  # a control plane that is reset keeps it with the volumes


def copy_of(stack: str) -> Path:
    return Path(".gpulab", f"{stack}.seed")


async def obtain(kubeconfig: str, copy: Path) -> str:
    """The cluster's seed, or else the copy's, or else a new one."""
    try:
        secret = await (await Api.connect(kubeconfig)).find(f"/api/v1/namespaces/{NAMESPACE}/secrets/{NAME}")
    except FAILURES as error:
        cause = f"the seed of the passwords could not be read: {reason_of(error)}"
        raise GpulabError(Problem("the API server", cause, "run `pulumi up` again once it answers")) from None
    if secret:
        return base64.b64decode(secret["data"]["seed"]).decode()
    if not copy.exists():
        return secrets.token_hex(32)
    if not re.fullmatch("[0-9a-f]{64}", seed := copy.read_text(errors="replace").strip()):
        raise GpulabError(Problem(str(copy), "this is not a seed", "restore it, or delete it to get new passwords"))
    return seed


def keep(seed: str, copy: Path) -> None:
    """A copy of another seed may be the only key to an earlier cluster's databases."""
    if copy.exists() and (earlier := copy.read_text().strip()) != seed:
        write_atomically(copy.with_suffix(f".seed.{secrets.token_hex(4)}"), earlier, 0o600)
    write_atomically(copy, seed, 0o600)
