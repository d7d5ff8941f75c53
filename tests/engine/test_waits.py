"""When a wait runs out, its error says why. The scheduler and the controllers are real, and so are their words."""

import asyncio

import httpx2
import pytest

from gpulab.cluster import gates, readiness
from gpulab.errors import GpulabError
from gpulab.manifests import parts
from tests.engine.control_plane import control_plane, until
from tests.engine.kubelets import Kubelets

FATES = {
    "unknown-image": {"reason": "ImagePullBackOff", "message": "manifest unknown"},
    "stuck": {"reason": "ContainerCreating"},
}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        kubelets = Kubelets(plane)
        kubelets.fate = lambda pod: FATES.get(pod["spec"]["containers"][0]["image"], "Running")
        kubelets.add_node("small", memory_gb=4)
        kubelets.add_node("reserved", taints=[{"key": "reserved", "effect": "NoSchedule"}])
        yield plane


def deploy(plane, name, kind="Deployment", container=None, **pod):
    pod["containers"] = [{"name": "main", "image": name} | (container or {})]
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    item = parts.manifest("apps/v1", kind, name, "default", spec=spec)
    plane.kubectl("create", "-f", "-", input=item)
    return [*gates.implied_by([item])]


def complaint(plane, wanted):
    try:
        asyncio.run(readiness.wait(plane.kubeconfig.read_text(), "the part", wanted, 0, print))
    except GpulabError as error:
        return str(error)
    return ""


def pods_of(plane, name):
    return plane.items("/api/v1/namespaces/default/pods", labelSelector=f"app={name}")


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("unknown-image", {}, "on small: ImagePullBackOff (unknown-image): manifest unknown"),
        ("greedy", {"container": {"resources": {"requests": {"memory": "8Gi"}}}}, "Insufficient memory"),
        ("intruder", {"nodeSelector": {"kubernetes.io/hostname": "reserved"}}, "untolerated taint"),
        ("nameless", {"serviceAccountName": "nobody"}, 'serviceaccount "nobody" not found'),
    ],
)
def test_the_reason_is_told(plane, name, settings, reason):
    wanted = deploy(plane, name, **settings)
    until(lambda: reason in complaint(plane, wanted), 60)


def test_a_warning_event_and_then_a_lack_of_memory_are_told(plane):
    wanted = deploy(plane, "stuck")
    (pod,) = until(lambda: [pod for pod in pods_of(plane, "stuck") if pod["status"].get("containerStatuses")])
    subject = {"kind": "Pod", **{key: pod["metadata"][key] for key in ("namespace", "name", "uid")}}
    event = {"involvedObject": subject, "type": "Warning", "reason": "FailedMount", "message": "no secret tls"}
    plane.call("POST", "/api/v1/namespaces/default/events", {"metadata": {"name": "mount"}, **event})
    until(lambda: "FailedMount: no secret tls" in complaint(plane, wanted), 60)

    killed = pod["status"]["containerStatuses"][0] | {
        "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
    }
    plane.call(
        "PATCH",
        f"{gates.path_of(pod | {'apiVersion': 'v1', 'kind': 'Pod'})}/status",
        {"status": {"containerStatuses": [killed]}},
    )
    assert "main ran out of memory" in complaint(plane, wanted)


def test_a_claim_that_gets_no_volume_is_told(plane):
    wanted = [gates.Binds("no-such-class", "kube-public")]
    until(lambda: '"no-such-class" not found' in complaint(plane, wanted), 60)


def test_a_node_that_is_off_holds_up_nothing(plane):
    on_reserved = {"nodeSelector": {"kubernetes.io/hostname": "reserved"}, "tolerations": [{"operator": "Exists"}]}
    wanted = deploy(plane, "agent", "DaemonSet", {"image": "stuck"}, **on_reserved)
    until(lambda: "on reserved: starting" in complaint(plane, wanted), 60)
    plane.call(
        "PATCH", "/api/v1/nodes/reserved/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    )
    until(lambda: not complaint(plane, wanted), 60)


def test_a_failure_without_a_message_is_named(plane):
    class Silent:
        async def missing(self, api):
            raise httpx2.ConnectTimeout("")
            yield

    assert "the API server: ConnectTimeout" in complaint(plane, [Silent()])
