"""What gpulab's objects have in common. Its own add-ons all live in kube-system, under the label `k8s-app`."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from gpulab.manifests import Manifest

NAMESPACE = "kube-system"
RBAC = "rbac.authorization.k8s.io"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
ON_CONTROL_PLANE_TOO = {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}


def manifest(api_version: str, kind: str, name: str, namespace: str | None = NAMESPACE, **body: Any) -> Manifest:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def rule(group: str, resources: str, verbs: str) -> dict[str, list[str]]:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def grant(account: str, kind: str, rules: list[dict[str, list[str]]]) -> list[Manifest]:
    """A Role or ClusterRole, bound to the service account of the same name."""
    namespace = NAMESPACE if kind == "Role" else None
    return [
        manifest(f"{RBAC}/v1", kind, account, namespace, rules=rules),
        manifest(
            f"{RBAC}/v1",
            f"{kind}Binding",
            account,
            namespace,
            roleRef={"apiGroup": RBAC, "kind": kind, "name": account},
            subjects=[{"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE}],
        ),
    ]


def workload(kind: str, name: str, config: Manifest, pod: dict[str, Any], **spec: Any) -> Manifest:
    """`config` becomes the volume "config", and its pods restart when it changes."""
    labels = {"k8s-app": name}
    digest = hashlib.sha256(json.dumps(config["data"]).encode()).hexdigest()[:16]
    volumes = [{"name": "config", "configMap": {"name": config["metadata"]["name"]}}, *pod.get("volumes", [])]
    template = {
        "metadata": {"labels": labels, "annotations": {"gpulab.io/config": digest}},
        "spec": {"priorityClassName": "system-node-critical"} | pod | {"volumes": volumes},
    }
    return manifest("apps/v1", kind, name, spec={"selector": {"matchLabels": labels}, "template": template} | spec)


def storage_class(name: str, provisioner: str, is_default: bool, **body: Any) -> Manifest:
    item = manifest(
        "storage.k8s.io/v1", "StorageClass", name, None, provisioner=provisioner, reclaimPolicy="Delete", **body
    )
    item["metadata"]["annotations"] = {DEFAULT_CLASS: str(is_default).lower()}
    return item


def privileged_namespace(name: str) -> Manifest:
    item = manifest("v1", "Namespace", name, None)
    item["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "privileged"}
    return item


def priority_quota(namespace: str) -> Manifest:
    """Some managed clusters admit critical pods outside kube-system only where a quota names their classes."""
    critical = ["system-node-critical", "system-cluster-critical"]
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": critical}]}
    return manifest(
        "v1", "ResourceQuota", "critical-pods", namespace, spec={"hard": {"pods": "1k"}, "scopeSelector": scope}
    )


def kept(item: Manifest) -> Manifest:
    """Stays when its release goes."""
    metadata = item["metadata"]
    annotations = (metadata.get("annotations") or {}) | {"helm.sh/resource-policy": "keep"}
    return item | {"metadata": metadata | {"annotations": annotations}}


def affinity_for(wanted: Mapping[str, Iterable[str]]) -> dict[str, Any]:
    """A pod's, for nodes that have one of the values for each label."""
    return {"nodeAffinity": _node_affinity([_one_of_each(wanted)])}


def on_any_of(selectors: Iterable[Mapping[str, str]]) -> dict[str, Any]:
    """A node affinity."""
    return _node_affinity([_one_of_each({key: [value] for key, value in own.items()}) for own in selectors])


def on_none_of(selectors: Iterable[Mapping[str, str]]) -> dict[str, Any]:
    return _node_affinity(
        [[{"key": k, "operator": "NotIn", "values": [v]} for own in selectors for k, v in own.items()]]
    )


def _one_of_each(wanted: Mapping[str, Iterable[str]]) -> list[Any]:
    return [{"key": key, "operator": "In", "values": list(values)} for key, values in wanted.items()]


def _node_affinity(terms: list[list[Any]]) -> dict[str, Any]:
    required = {"nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}
    return {"requiredDuringSchedulingIgnoredDuringExecution": required}


def host_path(name: str, path: str, kind: str = "DirectoryOrCreate") -> dict[str, Any]:
    return {"name": name, "hostPath": {"path": path, "type": kind}}


def mounts(**paths: str) -> list[dict[str, str]]:
    return [{"name": name, "mountPath": path} for name, path in paths.items()]


def environment(**values: str) -> list[dict[str, Any]]:
    return [{"name": name, "value": value} for name, value in values.items()]


def from_pod(**fields: str) -> list[dict[str, Any]]:
    return [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in fields.items()]


def readiness(path: str, port: int) -> dict[str, Any]:
    return {"httpGet": {"path": path, "port": port}, "periodSeconds": 2, "timeoutSeconds": 5}
