"""A GKE cluster's volumes, as the disks behind them and as manifests that bring them back in a later cluster."""

import math
from typing import Any

from gpulab.google.disks import Disk
from gpulab.limits import quantity

DRIVER = "pd.csi.storage.gke.io"


def is_clusters_own(volume: Any) -> bool:
    """A disk that someone brought along is not the cluster's to delete."""
    return bool(volume["metadata"].get("annotations", {}).get("pv.kubernetes.io/provisioned-by") == DRIVER)


def is_disk(volume: Any) -> bool:
    return bool(volume["spec"].get("csi", {}).get("driver") == DRIVER)


def disk_of(volume: Any, types: dict[str, str]) -> Disk:
    """`types` holds each storage class's disk type."""
    spec = volume["spec"]
    _, project, _, location, _, name = spec["csi"]["volumeHandle"].split("/")
    gb = math.ceil((quantity.parse(spec["capacity"]["storage"]) or 0) / 2**30)
    claim = "{namespace}/{name}".format_map(spec["claimRef"]) if "claimRef" in spec else "no claim"
    return Disk(project, location, name, types.get(spec.get("storageClassName"), ""), gb, claim)


def comeback(volume: Any) -> list[dict[str, Any]]:
    """The volume, reserved for a claim of its old name, and that claim. Deleting the claim will keep the disk."""
    spec, name = volume["spec"], volume["metadata"]["name"]
    kept = {key: value for key, value in spec.items() if key != "claimRef"}
    kept["persistentVolumeReclaimPolicy"] = "Retain"
    again = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": kept}
    if volume["status"]["phase"] != "Bound":
        return [again]
    kept["claimRef"] = {key: spec["claimRef"][key] for key in ("namespace", "name")}
    claim = {key: spec[key] for key in ("accessModes", "storageClassName", "volumeMode") if key in spec}
    claim |= {"volumeName": name, "resources": {"requests": spec["capacity"]}}
    return [again, {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": kept["claimRef"], "spec": claim}]
