PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PERCENT ?= 100
# The allocator settings that worker processes have.
ALLOCATOR := MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456
# Where the site's links find the code and the manual: a URL, or a path from build/site.
REPOSITORY ?= ../..

.PHONY: run test pytest lint bench docs site leaderboard standard-board quick-board paper-board weights verify minimum

# For each task the bound, our best entry and the papers' main methods. The other entries' published rows join them.
# `make run ENTRIES=` computes every entry.
ENTRIES := oracle semi-blind cmnet-dtl svm hybrid full-finetune no-transfer hybrid-idd lmmse-ml ls-lmmse
SCENARIOS := backscatter-qpsk ofdm-cdl-c-to-umi pusch-umi-to-double-tdl

run: .venv/ready
	$(BIN)/benchmark run $(addprefix --scenario ,$(SCENARIOS)) $(addprefix --entry ,$(ENTRIES))

# The linters use one core, so they run beside the tests.
test: .venv/ready
	$(MAKE) --no-print-directory --jobs 2 lint pytest

# Compiled first, since each of the tests' processes would do it again where Python is told to write no bytecode.
pytest: .venv/ready
	$(BIN)/python -m compileall -q benchmark detectors receivers
	$(ALLOCATOR) OMP_NUM_THREADS=1 $(BIN)/pytest -q -rs --numprocesses 2 --dist worksteal

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/ready
	$(ALLOCATOR) $(BIN)/pytest -q tests/speed --benchmark-columns=min,median,rounds

docs: .venv/ready
	$(BIN)/python -m benchmark.leaderboard.publishing.keys > docs/scenario-keys.md
	$(BIN)/python -m benchmark.leaderboard.publishing.pages

# The published board as a site, with all the figures and tables that are too large to commit. Open build/site/index.html.
site: .venv/ready
	rm -rf build/site/*
	$(BIN)/benchmark leaderboard leaderboard --out build/site --repository '$(REPOSITORY)'

# Hours on 2 cores; it goes on from the records that are there. Headline scenarios come first.
leaderboard: standard-board quick-board

# leaderboard/publishing/manifest.py says what each runs. The paper profile needs a GPU.
standard-board quick-board paper-board: .venv/ready
	$(BIN)/python -m benchmark.leaderboard.publishing.manifest $(@:-board=)

# After any change to a built-in entry. It trains only what the headline rows lack.
weights: .venv/ready
	$(ALLOCATOR) $(BIN)/python -m benchmark.leaderboard.publishing.weights

verify: .venv/ready
	$(BIN)/benchmark leaderboard leaderboard --check
	$(BIN)/benchmark verify leaderboard --batches 1 --percent $(PERCENT)

# The main job and the command's other entrances, with every dependency but torch at its declared minimum.
minimum: .venv-minimum/ready
	.venv-minimum/bin/python tests/minimum.py check

.venv-minimum/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv-minimum
	$(PYTHON) tests/minimum.py pins > .venv-minimum/pins.txt
	.venv-minimum/bin/pip install --quiet --constraint .venv-minimum/pins.txt --editable '.[cluster]'
	touch $@

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/ready: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
