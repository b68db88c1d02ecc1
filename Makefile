PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

INSTALLED := .venv/.installed

.PHONY: repro test lint schemas lock

repro: $(INSTALLED)  ## build release/candidate from params.yaml
	@git rev-parse --git-dir >/dev/null 2>&1 || .venv/bin/dvc config --local core.no_scm true
	.venv/bin/dvc repro

test: $(INSTALLED)
	.venv/bin/pytest

lint: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

schemas: $(INSTALLED)  ## export the pydantic models to schemas/
	.venv/bin/python -m causalmint.schemas schemas

lock:  ## resolve pyproject.toml afresh into requirements.lock; torch keeps its locked version
	rm -rf .scratch/lock
	$(PYTHON) -m venv .scratch/lock
	.scratch/lock/bin/pip install $$(grep '^torch==' requirements.lock) -e '.[dev]'
	.scratch/lock/bin/pip freeze --exclude-editable | sed 's/+[a-z0-9]*$$//' \
		| grep -v -E '^(nvidia-|cuda-|triton)' > .scratch/lock/frozen
	mv .scratch/lock/frozen requirements.lock
	rm -rf .scratch/lock

$(INSTALLED): requirements.lock pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -r requirements.lock -e '.[dev]'
	touch $@
