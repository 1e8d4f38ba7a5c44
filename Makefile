PYTHON ?= python3
BIN := .venv/bin

BUDGET ?= laptop
LOGGER ?= csv
LAUNCHER ?= basic
SEEDS ?=
ARGS ?=
OVERRIDES = budget=$(BUDGET) logger=$(LOGGER) launcher=$(LAUNCHER) $(if $(SEEDS),seed=$(SEEDS)) $(ARGS)

EXPERIMENTS := $(sort beyond objects photos $(basename $(notdir $(wildcard configs/experiment/*.yaml))))
REPRODUCTIONS := $(addprefix reproduce-,$(EXPERIMENTS))

.PHONY: help install train test pytest lint benchmark gpu-check docs reproduce

help:
	@echo 'make install      create .venv'
	@echo 'make train        train and test one network, such as ARGS="lifting=gaussian"'
	@echo 'make test         ruff, mypy, the import rules and the tests'
	@echo 'make benchmark    time everything beside its peer'
	@echo 'make gpu-check    compare with the CPU, train each task and time, on a GPU'
	@echo 'make docs         redraw the tables and Fig. 2 in docs/ from docs/results'
	@echo 'make reproduce    every table and figure whose data is at hand, on one page'
	@for target in $(REPRODUCTIONS); do echo "make $$target"; done
	@echo 'Settings: BUDGET=smoke|laptop|paper SEEDS=0,1,2 LOGGER=wandb LAUNCHER=joblib|slurm ARGS="..."'

install: .venv/installed

# pip compiles bytecode on one core. Like pip, we skip the files that do not compile.
.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib || true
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
	$(MAKE) --no-print-directory --jobs=2 lint pytest

pytest: install
	$(BIN)/pytest -q --numprocesses=2 --dist=worksteal

benchmark: install
	$(BIN)/python scripts/benchmark.py $(ARGS)

gpu-check: install
	$(BIN)/python scripts/gpu_check.py $(ARGS)

docs: install
	$(BIN)/python scripts/publish.py $(ARGS)

reproduce: install
	@$(BIN)/morphoscale-reproduce $(OVERRIDES)

# A pattern, so that it also takes an experiment of your own, with ARGS="--config-dir DIR".
reproduce-%: install
	@$(BIN)/morphoscale-reproduce experiment=$* $(OVERRIDES)
