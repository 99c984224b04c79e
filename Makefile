# `make demo` (also with ARM=ur5e, SCENE=bin, SEED=N) and `make test` each set up all that they need.
PYTHON ?= python3
VENV := .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))
RUN := $(VENV)/bin/python -m

export OMP_NUM_THREADS := 1

.PHONY: demo test setup setup-tests setup-benchmarks lint unit-tests colcon node-tests kernels clean

demo: setup
	@$(RUN) ipoly_ros.nodes.demo $(if $(ARM),--arm $(ARM)) $(if $(SCENE),--scene $(SCENE)) \
		$(if $(SEED),--seed $(SEED))

test: lint unit-tests node-tests

setup:
	@scripts/setup.sh $(PYTHON) $(VENV)

# Also installs the linters, pytest, and the peers that tests and benchmarks compare with.
setup-tests setup-benchmarks:
	@scripts/setup.sh $(PYTHON) $(VENV) test

lint: setup-tests
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(VENV)/bin/lint-imports

unit-tests: setup-tests
	$(RUN) pytest test --ignore test/nodes

colcon: setup-tests
	$(RUN) colcon build --paths . --symlink-install

node-tests: colcon
	$(RUN) pytest test/nodes

# After the tests: lists what they compiled, for `make setup` and the nodes to compile ahead.
kernels:
	$(VENV)/bin/python scripts/record_kernels.py

clean:
	rm -rf .venv .venv-* build install log
