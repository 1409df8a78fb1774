PYTHON ?= python3
EXPORT ?= examples
VENV   ?= .venv
BIN    := $(VENV)/bin

.PHONY: run test lint golden bench lock

run: $(VENV)/.ready
	@$(BIN)/flowx-rules derive "$(EXPORT)" --format text

test: lint
	$(BIN)/pytest -n auto --dist loadfile --rule-coverage

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Rewrites the golden cases' expectations and the generated pages. Read the diff before you commit it.
golden: $(VENV)/.ready
	$(BIN)/flowx-rules rules test tests/golden --update
	$(BIN)/flowx-rules rules list --format markdown > docs/relations.md
	$(BIN)/python tests/limits_page.py > docs/limits.md

# BENCH takes exports and options: make bench BENCH=--help
bench: $(VENV)/.ready
	@$(BIN)/python -m compileall -q flowx_rules
	@PYTHONPATH=tests $(BIN)/python -m bench $(BENCH)

# Run it after a change of dependencies, in a checkout that has been set up.
lock:
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.15 --upgrade \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(VENV)/.ready: pyproject.toml requirements.lock
	@echo "Setting up $(VENV) ..."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.lock -e .
	@$(BIN)/python -m compileall -q flowx_rules
	@touch $@
