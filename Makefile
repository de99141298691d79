PYTHON ?= python3
BIN = .venv/bin
INSTALLED = .venv/installed
PYTEST = $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo lab test test-full lint

demo: $(INSTALLED)-plain
	$(BIN)/gpfdask demo

lab: $(INSTALLED)-lab
	$(BIN)/jupyter lab notebooks

test: lint
	$(PYTEST)

# Kernels check no bounds unless they are told to, so the quick tests run again with checks.
test-full: lint
	$(PYTEST) -m "full or not full"
	NUMBA_BOUNDSCHECK=1 $(PYTEST)

lint: $(INSTALLED)-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED)-lab: EXTRAS = [lab]
$(INSTALLED)-dev: EXTRAS = [dev]
$(INSTALLED)-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".$(EXTRAS)"
	touch $@
