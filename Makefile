PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint kernels-workflow kernels-others

demo: .venv/.base
	$(BIN)/offloom demo

# Bytecode and kernels are compiled once here, or every process that a test starts would do it.
test: .venv/.dev
	$(BIN)/python -m compileall -q -j 0 src
	$(MAKE) --jobs 2 kernels-workflow lint kernels-others
	$(BIN)/pytest -n 2 --dist loadfile

kernels-workflow: .venv/.dev
	$(BIN)/python -m tests.compile_kernels workflow

kernels-others: .venv/.dev
	$(BIN)/python -m tests.compile_kernels ris dispatch

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[cluster,dev,exact,run,serve,train]"
	-$(BIN)/python -m compileall -qq -j 0 .venv/lib
	touch $@ .venv/.base
