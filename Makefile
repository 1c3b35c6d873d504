PYTHON ?= python3
BIN := .venv/bin
CHROMIUM := $(shell for name in "$$SPIDER_CHROMIUM" chromium chromium-browser google-chrome \
	google-chrome-stable chromium-headless-shell chrome-headless-shell; \
	do command -v "$$name" && break; done)
# Its name changes once Chromium has been installed, so that Playwright then follows.
READY := .venv/.run$(if $(CHROMIUM),-browser)

.PHONY: all run trace test lint format bench clean cleanall

all: $(READY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "spider needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

$(READY): setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(CHROMIUM),[browser])'
	@$(BIN)/python -m compileall -q spider
	@touch $@

.venv/.dev: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[browser,cluster,markdown,zim,test,lint]'
	@$(BIN)/python -m compileall -q spider
	@touch $@ $(READY)

# URL travels in the environment, unexpanded, so that neither make nor the shell reads its $, & or '.
unexport URL
run: export SPIDER_URL := $(value URL)
run: $(READY)
	@$(BIN)/spider crawl --or-demo $${SPIDER_URL:+"$$SPIDER_URL"} $(value ARGS)

trace: $(READY)
	@rm -rf Pages/.spider/traced
	@$(BIN)/spider demo --no-browser --latency 60ms --out Pages/.spider/traced --trace Pages/.spider/trace.json

# Most tests wait on a server or a browser, so four at a time fit on two cores. The slow ones
# stand together, so a worker that has run out takes over some of another's.
test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses 4 --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: .venv/.dev
	$(BIN)/python -m tests.bench $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find spider tests docs -name __pycache__ -prune -exec rm -rf {} +

cleanall: clean
	find Pages -mindepth 1 -maxdepth 1 ! -name .gitkeep -exec rm -rf {} +
