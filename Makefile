# A sourced ROS 2 installation is used if there is one, with the Python it was built for. Otherwise
# `setup` installs ROS 2 Jazzy wheels, on the Python in .python-version or on `PYTHON=...`.

.PHONY: setup demo test lint bench generated
BIN := .venv/bin
LINUX := $(filter Linux,$(shell uname))
RUN := $(if $(LINUX),scripts/ros-env python,$(BIN)/python)

setup:
	@scripts/setup

demo: setup
	@$(RUN) -m $(if $(LINUX),imu_skeleton_tracking.ros.demo,imu_skeleton_tracking demo)

# ROS installs pytest plugins that do not load in a current pytest.
test: setup
	@scripts/setup-python test train
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(RUN) -m pytest -p xdist.plugin \
		--numprocesses auto --maxprocesses 4 --dist loadgroup $(ARGS)

lint:
	@scripts/setup-python lint train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup
	@scripts/setup-python bench train
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/gait.py
	$(BIN)/python benchmarks/encoders.py
	$(BIN)/python benchmarks/speed.py
	$(if $(LINUX),$(RUN) benchmarks/node.py)
	$(BIN)/python benchmarks/commands.py

# The files that derive from the parameter declarations.
generated: setup
	$(BIN)/python scripts/write_parameters.py
