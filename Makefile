PYTHON ?= python3
# The tests start many processes, and each would otherwise compile the source anew.
unexport PYTHONDONTWRITEBYTECODE
BIN := $(CURDIR)/.venv/bin
PIP := "$(BIN)/python" -m pip install --quiet --constraint constraints.txt

.PHONY: install demo test test-llm lint types check

install: .venv/.installed

.venv/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tabthink needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The product alone, which is all that the demo needs.
.venv/.product: pyproject.toml constraints.txt | .venv/bin/python
	$(PIP) --editable .
	touch $@

.venv/.installed: pyproject.toml constraints.txt | .venv/bin/python
	$(PIP) --editable '.[dev,ray]'
	touch $@ .venv/.product

demo: .venv/.product
	"$(BIN)/tabthink" demo

test: install
	"$(BIN)/pytest" -q -rs --numprocesses 2 --dist loadfile

test-llm: install
	"$(BIN)/pytest" -q -s -m live tests/live

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/lint-imports"

# Through a link, because mypy needs the package's folder to be named tabthink.
types: install
	mkdir -p .venv/types && ln -sfn "$(CURDIR)" .venv/types/tabthink
	cd .venv/types && "$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" -p tabthink

check: lint types test
