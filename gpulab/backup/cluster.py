"""Brings a backup's etcd and keys back on one control plane."""

import asyncio
from collections.abc import Callable

from gpulab.backup import archive
from gpulab.backup.checks import Restore
from gpulab.backup.remote import Remote, Say
from gpulab.hosts import clock, reboot, shell
from gpulab.plan import host_setup

_SCRIPT = shell.script("restore")


def restore(wanted: Restore, backup: archive.Reader, before_pods_start: Callable[[], None], say: Say) -> None:
    plan, head = wanted.plan, wanted.plan.control_plane
    hosts = {node.name: Remote(plan.lab, node) for node in plan.nodes if node.seen}
    with hosts[head.name].stream("receive the snapshot", _SCRIPT, {"ACTION": "receive"}) as stream:
        backup.extract(archive.CLUSTER, stream)
    for name in wanted.leaving:
        say(f"{name}: leaving its present cluster; its volumes stay")
        say(hosts[name].run("leave its cluster", _SCRIPT, {"ACTION": "leave"}))
    taken = str(int(backup.contents.created.timestamp()))
    for node in plan.nodes:
        if node.membership and node is not head:
            say(hosts[node.name].run("leave its cluster", _SCRIPT, {"ACTION": "leave_if_newer", "TAKEN": taken}))

    say(f"{head.name}: installing Kubernetes {plan.lab.kubernetes}")
    _prepare(wanted, hosts[head.name])
    before_pods_start()
    say(f"{head.name}: starting the restored cluster")
    # With the tokens of the backup, Pulumi takes this for the cluster that it has in its state.
    identity = {"TOKEN": backup.contents.member["token"], "CLUSTER": backup.contents.member["cluster"]}
    hosts[head.name].run("start the cluster", _SCRIPT, {"ACTION": "start", **identity})


def _prepare(wanted: Restore, host: Remote) -> None:
    """As `pulumi up` does, whose next run puts the claim back."""
    node = wanted.plan.control_plane
    if node.seen and node.seen.condition.booted_in_the_past:
        asyncio.run(clock.set_to_ours(host.access))
    given = host_setup.to_stage(node.name, "", host_setup.bundle(wanted.plan, node))
    output = host.run("be prepared", shell.script("stage"), given)
    if reboot.announced(output):
        asyncio.run(reboot.wait_until_back(host.access))
