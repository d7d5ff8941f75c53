"""Waits until gates open, and says what is missing meanwhile."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass

from gpulab.cluster import pods
from gpulab.cluster.api import FAILURES, Api, ApiError
from gpulab.cluster.gates import Gate, Rollout, troubles_in
from gpulab.errors import GpulabError, reason_of
from gpulab.manifests import flannel
from gpulab.manifests.device_plugin import RESOURCE, RUNTIME_CLASS

_LINES_SHOWN = 12


async def wait(
    kubeconfig: str, what: str, gates: Sequence[Gate], minutes: float, report: Callable[[str], None]
) -> None:
    """Gates are asked in order, so that a later one may count on the earlier ones."""
    started, reported, api = time.monotonic(), "", await Api.connect(kubeconfig)
    for index, gate in enumerate(gates):
        while missing := await _missing(api, gate):
            waited = time.monotonic() - started
            if waited > minutes * 60:
                missing += [
                    line
                    for later in gates[index + 1 :]
                    if type(later) is type(gate)
                    for line in await _missing(api, later)
                ]
                raise GpulabError(_timed_out(what, minutes, missing))
            if missing[0] != reported:
                report(f"waiting: {(reported := missing[0])}")
            # Keen at first; a long wait is for an image, and a board's API server has other work.
            await asyncio.sleep(min(0.2 + waited / 20, 3))


async def _missing(api: Api, gate: Gate) -> list[str]:
    try:
        return [line async for line in gate.missing(api)]
    except FAILURES as error:
        return [f"the API server: {reason_of(error)}"]


def _timed_out(what: str, minutes: float, missing: list[str]) -> str:
    lines = list(dict.fromkeys(missing))
    more = [f"and {len(lines) - _LINES_SHOWN} more"] if len(lines) > _LINES_SHOWN else []
    fix = (
        "Fix: mend what these lines and `gpulab doctor` name, then run `pulumi up` again, which carries on from here."
        " If images are still on their way, raise gpulab:platform.waitMinutes"
    )
    return "\n  ".join([f"{what} is not ready after {minutes:g} min:", *lines[:_LINES_SHOWN], *more, fix])


@dataclass(frozen=True)
class NodesReady:
    names: Sequence[str]

    async def missing(self, api: Api) -> AsyncIterator[str]:
        nodes = {node["metadata"]["name"]: node for node in await api.items("/api/v1/nodes")}
        for name in self.names:
            if name not in nodes:
                yield f"{name} has not registered"
            elif not pods.is_ready(nodes[name]):
                yield f"{name} is not Ready: {pods.condition(nodes[name], 'Ready').get('message')}"


class SystemPods:
    """Pods reach each other, and Services by name, on the nodes that joined last too."""

    async def missing(self, api: Api) -> AsyncIterator[str]:
        apps = "/apis/apps/v1/namespaces/kube-system"
        for kind, app in (("daemonsets", "kube-proxy"), ("daemonsets", flannel.NAME), ("deployments", "kube-dns")):
            for workload in await api.items(f"{apps}/{kind}"):
                if workload["spec"]["selector"].get("matchLabels", {}).get("k8s-app") == app:
                    async for line in Rollout(f"{apps}/{kind}/{workload['metadata']['name']}").missing(api):
                        yield line


@dataclass(frozen=True)
class GpusOffered:
    gpus: Mapping[str, int]
    pods_in: str | None = None  # the namespace of the pods that offer them

    async def missing(self, api: Api) -> AsyncIterator[str]:
        nodes = {node["metadata"]["name"]: node for node in await api.items("/api/v1/nodes")}
        offered = {name: int(node["status"]["allocatable"].get(RESOURCE, 0)) for name, node in nodes.items()}
        short = [name for name, gpus in self.gpus.items() if offered.get(name, 0) != gpus]
        for name in short:
            yield f"{name} offers {offered.get(name, 0)} of {self.gpus[name]} GPUs"
        async for line in troubles_in(api, self.pods_in if short else None):
            yield line


class GpuPodsGetTheRuntime:
    async def missing(self, api: Api) -> AsyncIterator[str]:
        limits = {RESOURCE: "1", "cpu": "10m", "memory": "16Mi"}
        container = {"name": "trial", "image": "trial", "resources": {"limits": limits}}
        pod = {"metadata": {"generateName": "trial-"}, "spec": {"containers": [container]}}
        try:
            admitted = await api.request("POST", "/api/v1/namespaces/default/pods", pod, dryRun="All")
        except ApiError as error:
            if "exceeded quota" in str(error):  # by GPU pods that were admitted before
                return
            raise
        if admitted["spec"].get("runtimeClassName") != RUNTIME_CLASS:
            yield "the admission policy for GPU pods is not in force"
