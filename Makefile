BIN = .venv/bin
UV_VERSION = 0.14.1
UV = .uv/bin/uv
PYTHON_VERSION = $(shell cat .python-version)

.PHONY: demo test lint docs bundles lock

demo: .venv/installed
	$(BIN)/monai-ssl demo

# Waiting OpenMP threads would spin on the core that the other worker needs.
test: .venv/installed
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/mkdocs build

bundles: .venv/installed
	rm -rf bundles
	$(BIN)/monai-ssl bundles --out bundles

lock: | $(UV)
	$(UV) pip compile setup.cfg --extra test --extra label --universal --python-version $(PYTHON_VERSION) --upgrade --quiet \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock

# Any python3 can install uv, which then finds or downloads the version in .python-version.
$(UV):
	cd / && python3 -m venv $(CURDIR)/.uv
	.uv/bin/pip install --quiet uv==$(UV_VERSION)

# The lock file is applied as constraints, so that a CPU build of torch installs no CUDA package.
.venv/installed: setup.cfg requirements.lock .python-version | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode --constraint requirements.lock --editable ".[test,label]"
	$(UV) pip install --quiet --python .venv --no-deps monailabel==0.8.5
	touch $@
