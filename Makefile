PYTHON ?= python3
BIN := .venv/bin

# Modules are compiled when first imported. With this set, every process would do that again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long pytest lint coverage bench trials windows browser

demo: .venv/installed browser
	@$(BIN)/ledger demo

test: lint pytest

# More workers than a small machine has cores, because many tests wait for a page or a process.
pytest: browser
	$(BIN)/pytest -q -n 5 --dist worksteal -m "not long"

test-long: browser
	$(BIN)/pytest -q -n 3 --dist worksteal -m long

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

coverage: .venv/installed browser
	$(BIN)/coverage run -m pytest -q
	$(BIN)/coverage report --skip-covered --show-missing --fail-under 98

bench: .venv/installed browser
	$(BIN)/pip install -q -r requirements/bench.txt
	$(BIN)/python -m benchmarks $(ARGS)

trials: .venv/installed browser
	$(BIN)/pip install -q -r requirements/trials.txt
	$(BIN)/python -m trials $(ARGS)

windows: .venv/installed
	@sh scripts/windows-python.sh $(BIN)
	$(BIN)/python -m trials windows $(ARGS)

browser: .venv/installed
	@sh scripts/install-browser.sh $(BIN)

.venv/installed: pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "error: $(PYTHON) is not Python 3.11 or later. Name one: make PYTHON=python3.11 $(MAKECMDGOALS)" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --no-deps --no-compile -r requirements/dev.txt
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	@touch $@
