"""Proof, on all nodes at once, that the cluster does its job."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

from gpulab import versions
from gpulab.cluster import channels, inventory
from gpulab.cluster.api import ApiError
from gpulab.cluster.inventory import Node
from gpulab.errors import GpulabError
from gpulab.manifests import Manifest, parts
from gpulab.manifests.device_plugin import RESOURCE
from gpulab.manifests.limits import LEAK_TEST
from gpulab.work import places
from gpulab.work.batch import Batch, script
from gpulab.work.places import Place

Verdict = Literal["ok", "failed", "not tried"]
Outcome = tuple[Verdict, str]

_PORT = 8080
_NOT_ROOT = {"runAsUser": 65534, "runAsGroup": 65534, "fsGroup": 65534, "runAsNonRoot": True}
_SMALL = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}}
_FIXES = {
    "service": "check kube-proxy's log on both nodes, and that no firewall drops the pod network between them",
    "dns": "check `kubectl -n kube-system get pods -l k8s-app=kube-dns`",
    "volume": "check the storage pods that `kubectl get pods -A` shows as not ready",
    "isolation": "NVIDIA's runtime is the default there; `pulumi up` puts containerd's configuration back",
    "cuda": "run `gpulab doctor`, then `pulumi up`; if it stays, read the device plugin's log on that node",
}


@dataclass(frozen=True)
class Result:
    node: str
    check: str
    verdict: Verdict
    detail: str
    fix: str | None = None


class Verification:
    def __init__(self, batch: Batch, framework: str | None, patience: float) -> None:
        self._batch, self._framework, self._patience = batch, framework, patience
        self._results: list[Result] = []
        self._gpu_pods = 0

    async def run(self) -> list[Result]:
        nodes = (await inventory.take(self._batch.api)).nodes
        live = [node for node in nodes if node.ready]
        for node in (node for node in nodes if not node.ready):
            self._results.append(Result(node.name, "node", "failed", "not Ready", "switch it on; run `gpulab doctor`"))
        idle_pools = [pool for pool in await places.of_pools(self._batch.api, nodes) if not pool.live_nodes]
        await asyncio.gather(
            self._network(live),
            *(self._record(node.name, "volume", self._volume(index, node)) for index, node in enumerate(live)),
            *(self._gpu_of_node(index, node) for index, node in enumerate(live)),
            *(self._gpu(f"pool{index}", pool.values[0], pool) for index, pool in enumerate(idle_pools)),
        )
        return sorted(self._results, key=lambda result: (result.node, result.check))

    async def _record(self, node: str, check: str, attempt: Awaitable[Outcome]) -> Verdict:
        try:
            verdict, detail = await attempt
        except GpulabError as error:
            verdict, detail = "failed", str(error)
        fix = _FIXES.get(check, "try another image with `gpulab run --image`") if verdict == "failed" else None
        self._results.append(Result(node, check, verdict, detail, None if "Fix:" in detail else fix))
        return verdict

    async def _start(self, suffix: str, place: Place, container: Manifest, **spec: Any) -> str:
        """Each pod ends by itself, should this process be killed."""
        idle = {"image": versions.BUSYBOX_IMAGE, "command": ["sleep", "3600"], "resources": _SMALL}
        taints = [{"key": key, "operator": "Exists"} for key in (RESOURCE, "node-role.kubernetes.io/control-plane")]
        return await self._batch.launch(
            suffix, idle | container, affinity=place.affinity, securityContext=_NOT_ROOT, tolerations=taints, **spec
        )

    async def _execute(self, pod: str, *command: str) -> tuple[int, str]:
        await self._batch.running(pod, self._patience)
        return await channels.output_of(self._batch.api, self._batch.path("pods", pod), *command)

    async def _check(self, pod: str, *arguments: str) -> Outcome:
        status, output = await self._execute(pod, "sh", "-c", script("checks.sh"), "checks", *arguments)
        return "failed" if status else "ok", output

    async def _network(self, nodes: list[Node]) -> None:
        """Each node calls a Service on the next, so that every node both sends and receives."""
        servers = await asyncio.gather(*(self._serve(index, node) for index, node in enumerate(nodes)))

        async def call(pod: str, peer: str, address: str) -> Outcome:
            await self._batch.running(peer, self._patience)
            return await self._check(pod, "service", f"{address}:{_PORT}", peer)

        checks = []
        for index, node in enumerate(nodes):
            (pod, _), (peer, address) = servers[index], servers[(index + 1) % len(nodes)]
            name = f"{peer}.{self._batch.namespace}.svc.cluster.local"
            checks += [
                self._record(node.name, "service", call(pod, peer, address)),
                self._record(node.name, "dns", self._check(pod, "dns", name, address)),
            ]
            if _has_gpu(node):
                checks.append(self._record(node.name, "isolation", self._check(pod, "isolation")))
        await asyncio.gather(*checks)

    async def _serve(self, index: int, node: Node) -> tuple[str, str]:
        container = {
            "command": ["sh", "-c", f"hostname >/tmp/index.html; httpd -p {_PORT} -h /tmp; sleep 3600"],
            "env": parts.environment(NVIDIA_VISIBLE_DEVICES="all"),  # as CUDA images set it
        }
        pod = await self._start(f"net{index}", places.of_nodes(node), container, marks={LEAK_TEST: "true"})
        spec = {"selector": {"gpulab.io/pod": pod}, "ports": [{"port": _PORT}]}
        return pod, (await self._batch.create("services", f"net{index}", spec))["spec"]["clusterIP"]

    async def _volume(self, index: int, node: Node) -> Outcome:
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = (await self._batch.create("persistentvolumeclaims", f"volume{index}", spec))["metadata"]["name"]
        volume = {"name": "data", "persistentVolumeClaim": {"claimName": claim}}
        mounts = {"volumeMounts": parts.mounts(data="/data")}
        pod = await self._start(f"volume{index}", places.of_nodes(node), mounts, volumes=[volume])
        outcome = await self._check(pod, "volume", "/data")
        api = self._batch.api
        bound = await api.request("GET", self._batch.path("persistentvolumeclaims", claim))
        with suppress(ApiError):  # only an administrator may; a class that retains volumes would keep this one
            path = f"/api/v1/persistentvolumes/{bound['spec']['volumeName']}"
            await api.request("PATCH", path, {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
        return outcome

    async def _gpu_of_node(self, index: int, node: Node) -> None:
        if not _has_gpu(node):
            self._results.append(Result(node.name, "cuda", "not tried", "the node has no GPU"))
        elif not node.gpus:
            cause = "the node offers no GPU: its device plugin is missing or failing"
            self._results.append(Result(node.name, "cuda", "failed", cause, _FIXES["cuda"]))
        elif node.used >= node.gpus:
            self._results.append(Result(node.name, "cuda", "not tried", "its GPUs are all in use"))
        else:
            await self._gpu(str(index), node.name, places.of_nodes(node))

    async def _gpu(self, suffix: str, name: str, place: Place) -> None:
        if price := place.price_of_growing_to(1):
            self._batch.tell(price)
        cuda = self._python(f"cuda{suffix}", place, place.images.base, "cuda_check.py")
        works = await self._record(name, "cuda", cuda) == "ok"
        if self._framework and works:
            image = getattr(place.images, self._framework)
            framework = self._python(f"{self._framework}{suffix}", place, image, f"{self._framework}_check.py")
            await self._record(name, self._framework, framework)
        elif self._framework:
            self._results.append(Result(name, self._framework, "not tried", "CUDA did not run"))

    async def _python(self, suffix: str, place: Place, image: str | None, program: str) -> Outcome:
        if not image:
            return "not tried", "there is no image for this board"
        # NVIDIA's runtime brings in the CUDA driver only on request; GKE mounts it outside the search path.
        environment = parts.environment(NVIDIA_DRIVER_CAPABILITIES="compute,utility", HOME="/tmp")
        if image == place.images.base:
            environment += parts.environment(LD_LIBRARY_PATH=_DRIVER_FOLDERS)
        container = {"image": image, "env": environment, "resources": {"limits": {RESOURCE: "1"}}}
        async with self._gpu_pod(suffix, place, container) as pod:
            if not pod:
                return "not tried", "the team's GPU quota is used up"
            _, output = await self._execute(pod, "python3", "-c", script(program))
        reports = [line for line in output.splitlines() if line.startswith('["')]
        if not reports:
            return "failed", output[-400:]
        verdict, detail = json.loads(reports[-1])
        return verdict, detail

    @asynccontextmanager
    async def _gpu_pod(self, suffix: str, place: Place, container: Manifest) -> AsyncIterator[str | None]:
        """Within a team's quota the nodes take turns. Yields None if other work holds all of it."""
        pod, retries = None, 0
        while not pod:
            try:
                pod = await self._start(suffix, place, container)
            except ApiError as error:
                if "exceeded quota" not in str(error):
                    raise
                # A quota counts a deleted pod for a moment longer.
                retries = 0 if self._gpu_pods else retries + 1
                if retries > 10:
                    yield None
                    return
                await asyncio.sleep(0.5)
        self._gpu_pods += 1
        try:
            yield pod
        finally:
            self._gpu_pods -= 1
            await self._batch.api.request("DELETE", self._batch.path("pods", pod))


_DRIVER_FOLDERS = "/usr/local/nvidia/lib64:/usr/lib/aarch64-linux-gnu/tegra:/usr/lib/aarch64-linux-gnu/nvidia"


def _has_gpu(node: Node) -> bool:
    return bool(node.gpus or "gpulab.io/gpu" in node.labels)
