PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench docs leaderboard verify

run: .venv/ready
	$(BIN)/benchmark run --scenario backscatter-qpsk --scenario ofdm-cdl-c-to-umi

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -rs --numprocesses 2 --dist worksteal

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# With the allocator settings that worker processes have, for the baselines too.
bench: .venv/ready
	MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456 $(BIN)/pytest -q bench --benchmark-columns=min,median,rounds

docs: .venv/ready
	$(BIN)/python -m benchmark.commands.keys > docs/scenario-keys.md

leaderboard: .venv/ready
	$(BIN)/benchmark run --scenario '*' --profile quick --out leaderboard
	$(BIN)/benchmark run --scenario '*' --profile standard --out leaderboard

verify: .venv/ready
	$(BIN)/benchmark leaderboard leaderboard --check
	$(BIN)/benchmark verify leaderboard --batches 1

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
