PYTHON ?= python3
BEACON_REFERENCE_DATA ?= ../shared/data
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal
ESA := $(BEACON_REFERENCE_DATA)/esa
NASA := $(BEACON_REFERENCE_DATA)/nasa_series

.PHONY: run test test-slow lint model-esa model-public model-simulated data benchmarks

run: .venv/installed
	$(BIN)/beacon app

test: .venv/installed
	$(PYTEST) -m "not slow"

test-slow: .venv/installed
	$(PYTEST) -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Test tools come with the first run, so that no later target needs the network.
.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@

model-esa: .venv/installed
	$(BIN)/beacon train $(ESA)/test_data.csv.gz --outcomes $(ESA)/test_data_private.csv --base-rate 0.021 \
		--also $(NASA)/hubble.csv.gz --also $(NASA)/icesat2.csv.gz --names "ESA,NASA Hubble,NASA ICESat-2" \
		--description "Trained on an extract of ESA's Collision Avoidance Challenge test set (14 of its 103 columns, nothing inside 2 days, enriched with high-risk events), and on the series of Hubble and ICESat-2 from NASA's CARA Analysis Tools, which reach TCA and hold only Pcs and heights. A public audit of ESA's archive (MinhXorbit/conjunction-pc-audit, citing Uriot and others) says that ESA removed the events that needed a manoeuvre. If so, this model has seen too few of the worst." \
		--output models/esa

model-public: .venv/installed
	$(BIN)/beacon train $(BEACON_REFERENCE_DATA)/public/cdm_public_history.csv.gz \
		--description "Trained on Space-Track's public summaries from December 2024 to February 2026, issued by the US Space Force through Space-Track.org and joined from the daily copies in datumgeek/orbital-eye (MIT). Space-Track's user agreement restricts passing its data on, so this bundle holds no row, id or name of it." \
		--output models/public

model-simulated: .venv/installed
	$(BIN)/beacon simulate --events 150000 --seed 1 --output build/simulated_seed_1.parquet
	$(BIN)/beacon train build/simulated_seed_1.parquet --threshold -5 --splits 4 \
		--description "Trained on simulated traffic, for the demo. It says nothing about real data." \
		--output models/simulated

data: .venv/installed
	$(BIN)/python scripts/build_data.py

benchmarks: .venv/installed
	$(BIN)/pip install --quiet -e ".[bench]"
	$(BIN)/python -m benchmarks
