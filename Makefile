PYTHON ?= python3
BIN := .venv/bin

BUDGET ?= laptop
LOGGER ?= csv
LAUNCHER ?= basic
SEEDS ?=
ARGS ?=
OVERRIDES = budget=$(BUDGET) logger=$(LOGGER) launcher=$(LAUNCHER) $(if $(SEEDS),seed=$(SEEDS)) $(ARGS)

EXPERIMENTS := $(sort beyond causes objects photos $(basename $(notdir $(wildcard configs/experiment/*.yaml))))
REPRODUCTIONS := $(addprefix reproduce-,$(EXPERIMENTS))

.PHONY: help install train test pytest test-slow test-versions test-oldest test-newest lint benchmark gpu-check docs site reproduce

help:
	@echo 'make install      create .venv'
	@echo 'make train        train and test one network, such as ARGS="lifting=gaussian"'
	@echo 'make test         ruff, mypy, the import rules, the manual and the tests'
	@echo 'make test-slow    the few long tests that make test leaves out'
	@echo 'make test-versions  the tests on the oldest and on the newest dependencies'
	@echo 'make benchmark    time everything beside its peer'
	@echo 'make gpu-check    compare with the CPU, train each task and time, on a GPU'
	@echo 'make docs         redraw the tables and plots in docs/ from docs/results'
	@echo 'make site         build the manual and the reference into build/site'
	@echo 'make reproduce    every table and figure whose data is at hand, on one page'
	@for target in $(REPRODUCTIONS); do echo "make $$target"; done
	@echo 'Settings: BUDGET=smoke|laptop|paper SEEDS=0,1,2 LOGGER=wandb LAUNCHER=joblib|slurm ARGS="..."'

install: .venv/installed

# pip compiles bytecode on one core. Like pip, we skip the files that do not compile.
.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/(tests|debugpy|jedi|mypyc?)/' .venv/lib src || true
	touch $@

train: install
	@$(BIN)/python train.py $(OVERRIDES)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Side by side, because mypy uses one core.
test: install
	$(MAKE) --no-print-directory --jobs=2 pytest lint site

# The kernels are compiled first, or each worker would do it.
pytest: install
	$(BIN)/python -m morphoscale.ops.verification
	$(BIN)/pytest -q --numprocesses=2 --dist=worksteal -m "not slow"

test-slow: install
	$(BIN)/pytest -q --numprocesses=2 --dist=worksteal -m slow

# uv can resolve to the lowest versions, which pip cannot. It fetches a Python that is missing.
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.13
test-versions: test-oldest test-newest
test-oldest: PICK = --python $(OLDEST_PYTHON)
test-oldest: RESOLUTION = lowest-direct
test-newest: PICK = --python $(NEWEST_PYTHON)
test-newest: RESOLUTION = highest

test-oldest test-newest: install
	$(BIN)/uv venv --quiet --clear --seed $(PICK) .venv-$@
	$(BIN)/uv pip install --quiet --python .venv-$@ --resolution $(RESOLUTION) --editable ".[dev]"
	.venv-$@/bin/pytest -q --numprocesses=2 --dist=worksteal $(ARGS)

benchmark: install
	$(BIN)/python scripts/benchmark.py $(ARGS)

gpu-check: install
	$(BIN)/python scripts/gpu_check.py $(ARGS)
	$(BIN)/pytest -q tests/ops/test_backends.py

docs: install
	$(BIN)/python scripts/publish.py $(ARGS)

site: install
	$(BIN)/mkdocs build --strict

reproduce: install
	@$(BIN)/morphoscale-reproduce $(OVERRIDES)

# A pattern, so that it also takes an experiment of your own, with ARGS="--config-dir DIR".
reproduce-%: install
	@$(BIN)/morphoscale-reproduce experiment=$* $(OVERRIDES)
