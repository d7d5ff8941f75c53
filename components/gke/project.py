"""What a cluster needs of its project: APIs, a network with a way out, and an account for the nodes."""

from collections.abc import Sequence

import pulumi
import pulumi_gcp as gcp

from gpulab.config.gke import NODE_CIDR
from gpulab.plan.gke.model import GkePlan
from gpulab.plan.kubeflow_parts import WEBHOOK_PORTS

APIS = ("artifactregistry", "compute", "container", "iam", "logging", "monitoring")
NODE_ROLES = ("container.defaultNodeServiceAccount", "artifactregistry.reader")


class Project(pulumi.ComponentResource):
    """`ready` are the resources that must exist before the first node starts."""

    def __init__(self, plan: GkePlan, parent: pulumi.Resource) -> None:
        super().__init__("gpulab:index:GoogleProject", "project", None, pulumi.ResourceOptions(parent=parent))
        self._plan, self._project = plan, plan.lab.project
        apis = [self._api(name) for name in APIS]
        self.network = gcp.compute.Network(
            "network", project=self._project, name=plan.name, auto_create_subnetworks=False, opts=self._vital(apis)
        )
        self.subnetwork = self._subnetwork()
        self.account = gcp.serviceaccount.Account(
            "nodes",
            project=self._project,
            account_id=plan.node_account,
            display_name=f"Nodes of the cluster {plan.name}",
            opts=self._vital(apis),
        )
        self.ready: list[pulumi.Resource] = [self._nat(), self._webhooks(), *map(self._grant, NODE_ROLES)]
        self.register_outputs({})

    def _own(self, after: Sequence[pulumi.Resource] = ()) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self, depends_on=after, delete_before_replace=True)

    def _vital(self, after: Sequence[pulumi.Resource] = ()) -> pulumi.ResourceOptions:
        """Replacing one of these would take the cluster along."""
        return self._own(after).merge(pulumi.ResourceOptions(protect=self._plan.lab.gke.deletion_protection))

    def _api(self, name: str) -> pulumi.Resource:
        # Other things in the project may have come to need it.
        return gcp.projects.Service(
            name, project=self._project, service=f"{name}.googleapis.com", disable_on_destroy=False, opts=self._own()
        )

    def _subnetwork(self) -> gcp.compute.Subnetwork:
        """GKE adds the ranges for pods and Services itself."""
        return gcp.compute.Subnetwork(
            "subnetwork",
            project=self._project,
            name=self._plan.name,
            region=self._plan.lab.gke.region,
            network=self.network.id,
            ip_cidr_range=str(NODE_CIDR),
            private_ip_google_access=True,
            opts=self._vital(),
        )

    def _nat(self) -> pulumi.Resource:
        """Without it, private nodes can pull images from Google's registries only."""
        project, name, region = self._project, self._plan.name, self._plan.lab.gke.region
        router = gcp.compute.Router(
            "router",
            project=project,
            name=name,
            region=region,
            network=self.network.id,
            opts=self._own([self.subnetwork]),
        )
        return gcp.compute.RouterNat(
            "nat",
            project=project,
            name=name,
            region=region,
            router=router.name,
            nat_ip_allocate_option="AUTO_ONLY",
            source_subnetwork_ip_ranges_to_nat="ALL_SUBNETWORKS_ALL_IP_RANGES",
            # The fixed 64 ports a node would drop connections while it pulls many images or a data set.
            enable_dynamic_port_allocation=True,
            enable_endpoint_independent_mapping=False,
            opts=self._own(),
        )

    def _webhooks(self) -> pulumi.Resource:
        """GKE's own rule opens only 443 and 10250. The control plane's private address lies in the nodes' range."""
        return gcp.compute.Firewall(
            "webhooks",
            project=self._project,
            name=f"{self._plan.name}-webhooks",
            network=self.network.id,
            source_ranges=[str(NODE_CIDR)],
            target_service_accounts=[self.account.email],
            allows=[gcp.compute.FirewallAllowArgs(protocol="tcp", ports=list(map(str, WEBHOOK_PORTS)))],
            opts=self._own(),
        )

    def _grant(self, role: str) -> pulumi.Resource:
        # A binding would take the role from everyone else.
        return gcp.projects.IAMMember(
            role, project=self._project, role=f"roles/{role}", member=self.account.member, opts=self._own()
        )
