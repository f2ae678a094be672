PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test lint install wheels

demo: install | data/sample
	.venv/bin/dvc repro
	@echo
	@.venv/bin/flawline status
	@echo "Report: outputs/evidence/report.html"

test: install
	.venv/bin/pytest

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

install: .venv/.installed

wheels: install
	.venv/bin/pip wheel --no-deps --wheel-dir dist .

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

data/sample: | install
	.venv/bin/flawline sample $@
