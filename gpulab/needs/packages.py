"""The packages that packages.sh installs on a host which lacks them. apt adds their dependencies."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

from gpulab.plan.host_setup import kubernetes_repository
from gpulab.plan.model import Node, Plan


@dataclass(frozen=True)
class Package:
    architecture: str
    source: str  # a repository's URL, or the name of the host's own
    name: str
    version: str = ""  # any will do


def of(plan: Plan) -> list[Package]:
    return sorted({package for node in plan.nodes for package in _of_node(plan, node)}, key=astuple)


def _of_node(plan: Plan, node: Node) -> Iterator[Package]:
    lab, architecture = plan.lab, node.facts.architecture
    kubernetes = kubernetes_repository(lab)
    yield from (Package(architecture, kubernetes, name, lab.kubernetes) for name in ("kubeadm", "kubectl", "kubelet"))
    yield from (Package(architecture, kubernetes, name) for name in ("cri-tools", "kubernetes-cni"))
    for name in ("conntrack", "containerd", "iptables", "systemd-timesyncd"):
        yield Package(architecture, "the distribution", name)
    if lab.floating_on(node.host):
        yield Package(architecture, "the distribution", "keepalived")
    if node.gpu_kind:
        nvidia = f"{lab.mirrors.nvidia_packages}/stable/deb/{architecture}"
        yield Package(architecture, "JetPack" if node.gpu_kind == "tegra" else nvidia, "nvidia-container-toolkit")
