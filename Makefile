PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs wheel

demo: $(VENV)/.installed
	$(BIN)/gramian demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

# Builds dist/*.whl, installs it in an empty environment outside the checkout, and runs the demo.
wheel: | $(BIN)/python
	rm -f dist/gramian-*.whl
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	set -eu; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; cd "$$folder"; \
	"$(CURDIR)/$(BIN)/python" -m venv env; \
	env/bin/python -m pip install --quiet --no-compile "$(CURDIR)"/dist/gramian-*.whl; \
	test -f env/lib/*/site-packages/gramian/py.typed; \
	env/bin/gramian demo --output report.html; \
	test -s report.html

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
