PYTHON ?= python3
export PATH := $(CURDIR)/venv/bin:$(PATH)
SHELL := bash

.PHONY: bench demo test test-fast test-long lint reference workflows venv sandbox test-data wheel

demo: sandbox ## Build a cluster on four simulated Jetson Nanos (needs root)
	@python -m tools.demo

test: lint workflows test-data ## Linters, type checker and every tier (needs root)
	pytest -m "not long"

test-fast: lint ## Linters, type checker and unit tests
	pytest tests/unit

test-long: test-data ## Scenarios that take minutes each (needs root)
	@python -m gpulab.sandbox.build --large
	pytest -m long

bench: test-data venv/bin/ansible-playbook ## Time gpulab against its baselines; SUITES picks some (needs root)
	@python -m gpulab.sandbox.build 1.34.0
	@tools/install-host-packages.sh iptables
	@python -m benchmarks.ansible
	unshare --net python -m benchmarks $(SUITES)

venv/bin/ansible-playbook: | venv
	@pip install --quiet --editable '.[bench]'

lint: venv/installed
	ruff check
	ruff format --check
	mypy
	mypy policy
	lint-imports
	find . -name venv -prune -o -name '*.sh' -exec shellcheck .ci/run {} +

wheel: venv/installed ## Build the package into dist/
	pip wheel --quiet --no-deps --wheel-dir dist .

reference: venv/installed ## Rewrite the stack file's JSON Schema and reference page from the models
	python -m tools.reference docs

workflows: venv/bin/actionlint
	actionlint

venv/bin/actionlint: | venv/installed
	GOBIN=$(CURDIR)/venv/bin go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12

venv: venv/installed ## The Python environment, with `gpulab` and `pulumi`
	@python -m tools.get_pulumi

venv/installed: pyproject.toml
	@echo "Installing Python packages into venv/"
	@$(PYTHON) -m venv venv
	@venv/bin/pip install --quiet --editable '.[dev]'
	@touch $@

# Everything is fetched here, since the demo and the tests run with no uplink.
sandbox: venv
	@tools/install-host-packages.sh
	@python -m gpulab.sandbox.build

test-data: sandbox venv/wheelhouse
	@python -m tests.upstream

# For the tests of installing gpulab: its dependencies at this venv's versions, which suit this venv's Pulumi.
venv/wheelhouse: venv/installed | venv
	@rm -rf $@ $@.new
	@pip wheel --quiet --wheel-dir $@.new --constraint <(pip freeze --exclude-editable) . hatchling
	@rm $@.new/gpulab-*.whl
	@mv $@.new $@
