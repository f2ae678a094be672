PYTHON ?= python$(shell cat .python-version)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test lint install wheels docs story check-install images check-images check-manifests

demo: install | data/sample
	.venv/bin/dvc repro
	@echo
	@.venv/bin/flawline status
	@echo "Report: outputs/evidence/report.html"

test: install
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

install: .venv/.installed

wheels: install
	.venv/bin/pip wheel --no-deps --wheel-dir dist . ./edge

docs: install
	.venv/bin/python docs/params.py

check-install: install
	.venv/bin/pytest tests/install/check_install.py

story: install
	.venv/bin/python benchmarks/drift_story.py outputs/story

images:
	components/build-images.sh $(IMAGES)

check-images: install
	components/build-images.sh cpu station
	.venv/bin/pytest tests/kubeflow/check_images.py

check-manifests: install
	.venv/bin/pytest tests/kubeflow/check_manifests.py

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	.venv/bin/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

data/sample: | install
	.venv/bin/flawline sample $@
