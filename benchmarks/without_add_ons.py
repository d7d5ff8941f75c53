"""The real program without its platform, so that it does what the playbook does."""

import pulumi

from components.engine import end_quickly_and_quietly
from components.targets import plan_target
from gpulab.plan import host_setup

host_setup.add_on_images = lambda plan, node: []
end_quickly_and_quietly()
pulumi.export("kubeconfig", plan_target().build().kubeconfig)
