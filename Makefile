# Each target installs what it lacks. docs/contributing.md describes them all.

PYTHON ?= python3
WHEEL_PYTHON ?= $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())')
WERROR ?= OFF
FUZZ_SECONDS ?= 600

# Large downloads are kept outside the checkout.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/poolkit
FULL := $(CACHE)/full
NEWEST := $(CACHE)/newest
ONNXRUNTIME := $(CACHE)/onnxruntime-1.24.2
ONEDNN := $(CACHE)/onednn-3
HIGHWAY := $(CACHE)/highway-1.4
DETECTRON2 := $(CACHE)/detectron2-0.6
MMCV := $(CACHE)/mmcv-2.2

# Sanitized builds compile the kernels for one target only.
ONE_SIMD_TARGET := -DPOOLKIT_SIMD_TARGETS=$(if $(filter x86_64,$(shell uname -m)),avx2,neon)

export PYTHONPATH := $(CURDIR)/build/release/python
# Without cached bytecode, each import of PyTorch takes several times as long.
unexport PYTHONDONTWRITEBYTECODE
# For .ci/timed-shell.
export MAKE_TARGET = $@
# Tests ask for more memory than there is, and expect an error.
export ASAN_OPTIONS := allocator_may_return_null=1
export TSAN_OPTIONS := allocator_may_return_null=1

# Python compiles the few modules that are imported, which is sooner done than all of them.
pip_install = .venv/bin/pip install --quiet --disable-pip-version-check --no-compile
STUBS := bindings/python/poolkit/_native.pyi
stubs = .venv/bin/python -m nanobind.stubgen --quiet --module poolkit._native --output-file $1
configure = cmake --preset $1 --log-level=WARNING -DPOOLKIT_WERROR=$(WERROR) $2 >/dev/null
check_cuda = scripts/check-cuda-build.sh build/$1 -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$(CURDIR)/scripts/cached-compile.sh"
build_wheel = ONNXRUNTIME_ROOT="$(ONNXRUNTIME)" scripts/build-wheel.sh "$(CACHE)"
ctest = GTEST_BRIEF=1 ctest --test-dir build/$1 --output-on-failure --no-tests=error --parallel 2

# $(call test_preset,<preset>,<CMake options>,<ctest options>)
define test_preset
$(call configure,$1,$2)
cmake --build build/$1
$(call ctest,$1) $3
endef

.PHONY: demo wheel test test-cpp test-python test-all bench stubs clean

demo: PYTHONPATH := $(CURDIR)/build/demo/python
demo: environment
	$(call configure,demo)
	cmake --build build/demo
	.venv/bin/python examples/demo.py $(if $(IMAGE),"$(IMAGE)") --out build/demo.png

# Both kinds have the same file name, so each has a folder.
wheel: onnxruntime-headers
	$(build_wheel) $(WHEEL_PYTHON) $(if $(filter 1,$(CUDA)),dist/cuda -Ccmake.define.POOLKIT_CUDA=ON,dist)

test: test-cpp test-python

test-cpp: release-build
	$(call ctest,release)

test-python: release-build
	.venv/bin/python -m pytest -q tests/python tests/cli tests/release/test_released_python.py

# The slowest come first, for `make --jobs`.
CHECKS := test-asan test-torch lint test-newest test-onnx test-tsan test-cuda test-install test-peers test-docs
.PHONY: $(CHECKS)

# A thread that spins while it waits for work takes a core from the check beside it.
test test-wheel $(CHECKS): export OMP_WAIT_POLICY = passive

test-all: WERROR = ON
test-all: $(CHECKS)

bench: full-build full-environment
	$(FULL)/bin/python -m bench operators $(ARGS)

stubs: release-build
	$(call stubs,$(STUBS))

clean:
	rm -rf build dist .venv

# ---- The parts of test-all ----

lint: full-build full-environment
	git ls-files '*.h' '*.c' '*.cc' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror
	$(call stubs,build/_native.pyi) && diff build/_native.pyi $(STUBS)
	shellcheck .ci/* scripts/*.sh
	$(FULL)/bin/ruff check
	$(FULL)/bin/ruff format --check
	env -u PYTHONPATH $(FULL)/bin/mypy --cache-dir="$(CACHE)/mypy"
	$(FULL)/bin/python scripts/check_layers.py
	$(FULL)/bin/python scripts/tidy.py build/release "$(CACHE)/tidy"

test-asan: full-packages
	$(call test_preset,asan,$(ONE_SIMD_TARGET))

# ThreadSanitizer cannot see OpenMP's synchronisation, so threads come from the tests' own executor.
test-tsan: export OMP_NUM_THREADS = 1
test-tsan: export GTEST_FILTER = -OpenMp.*
test-tsan: full-packages
	$(call test_preset,tsan,$(ONE_SIMD_TARGET))

TORCH_TESTS := tests/torch tests/release/test_released_torch.py
ONNX_TESTS := tests/onnx tests/release/test_released_onnx.py

test-torch: full-build full-environment
	$(FULL)/bin/python -m pytest -q $(TORCH_TESTS)

test-peers test-docs test-install: test-%: full-build full-environment
	$(FULL)/bin/python -m pytest -q tests/$*

# The kernels run in an emulator on the host, and are compiled by nvcc if it is installed.
test-cuda: full-build
	$(call ctest,release) --tests-regex cuda_emulation
	$(call check_cuda,cuda) -DPOOLKIT_WERROR=ON -DCMAKE_CUDA_ARCHITECTURES=90-real

test-onnx: full-build full-environment
	$(call ctest,release) --tests-regex onnxruntime
	$(FULL)/bin/python -m pytest -q $(ONNX_TESTS)

test-newest: full-build newest-environment
	$(NEWEST)/bin/python -m pytest -q $(TORCH_TESTS) $(ONNX_TESTS)

# ---- Checks too slow or too large for CI ----

.PHONY: test-wheel test-oracles test-huge test-clang test-highway test-arm test-nvcc gpu-kit fuzz

# Each library needs a PyTorch of its own. mmcv imports OpenCV, but does not depend on it.
test-oracles: full-build full-environment
	@scripts/conda-package.sh "$(DETECTRON2)" 'detectron2=0.6=cpu_py312*'
	@scripts/conda-package.sh "$(MMCV)" 'mmcv=2.2.0=cpu_py311*' 'py-opencv=4.*=headless*'
	"$(DETECTRON2)/bin/python" tests/peers/record_rotated.py detectron2 build/oracles
	"$(MMCV)/bin/python" tests/peers/record_rotated.py mmcv build/oracles
	RECORDED_RESULTS=build/oracles $(FULL)/bin/python -m pytest -q tests/peers/test_rotated_peer.py

# The oldest Python; the stable ABI's wheel on the newest; then beside PyTorch and ONNX Runtime.
test-wheel: WHEELS := build/wheel-test
test-wheel: onnxruntime-headers full-environment
	rm -rf $(WHEELS)
	$(build_wheel) 3.10 $(WHEELS)/oldest
	scripts/test-wheel.sh "$(CACHE)" 3.10 $(WHEELS)/oldest/*.whl
	$(build_wheel) 3.12 $(WHEELS)/stable
	scripts/test-wheel.sh "$(CACHE)" 3.15 $(WHEELS)/stable/*.whl
	$(build_wheel) $(WHEEL_PYTHON) $(WHEELS)/own
	.venv/bin/pip install --quiet --no-deps --target $(WHEELS)/installed $(WHEELS)/own/*.whl
	PYTHONPATH="$(CURDIR)/$(WHEELS)/installed" $(FULL)/bin/python -m pytest -q \
	  tests/peers/test_openmp.py tests/peers/test_*_peer.py tests/onnx --ignore tests/onnx/test_export.py

test-huge: configured
	cmake --build build/release --target huge_test
	build/release/tests/huge/huge_test

test-clang: clang-packages
	$(call test_preset,clang)

test-highway: packages
	@scripts/conda-package.sh "$(HIGHWAY)" libhwy=1.4
	$(call test_preset,highway,-DHIGHWAY_INCLUDE_DIR="$(HIGHWAY)/include")

# The cross-compiler must see Highway's headers, but none of the host's others. acl_installed
# runs the programs that it compiles without the emulator.
test-arm: packages
	@scripts/install-packages.sh g++-aarch64-linux-gnu qemu-user
	mkdir -p build/arm/include && ln -sfn /usr/include/hwy build/arm/include/hwy
	$(call test_preset,arm,,--exclude-regex acl_installed)

# The oldest supported toolkit and the newest, each for all of its default architectures.
test-nvcc: test-nvcc-12.0 test-nvcc-13.3
test-nvcc-%: packages
	@scripts/conda-package.sh "$(CACHE)/nvcc-$*" cuda-nvcc-impl=$* cuda-cudart-static
	CUDACXX="$(CACHE)/nvcc-$*/bin/nvcc" $(call check_cuda,nvcc-$*) \
	  -DCUDAToolkit_ROOT="$(CACHE)/nvcc-$*/targets/$(shell uname -m)-linux"

# What scripts/test-on-gpu.sh needs besides the checkout, for a machine without a network.
gpu-kit: environment
	rm -rf build/gpu-kit && mkdir -p build/gpu-kit/highway
	cp -r /usr/include/hwy build/gpu-kit/highway
	cp -r /usr/src/googletest build/gpu-kit
	$(pip_install) --target build/gpu-kit/python "$$(grep ^nanobind requirements/basic.txt)"

fuzz: clang-packages
	$(call configure,fuzz,$(ONE_SIMD_TARGET))
	cmake --build build/fuzz --target poolkit_fuzzer
	mkdir -p build/fuzz/corpus
	cd build/fuzz && tests/fuzz/poolkit_fuzzer corpus -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	  -max_len=256 -len_control=0

# ---- What the targets above stand on ----

.PHONY: packages full-packages clang-packages configured release-build full-build
.PHONY: environment full-environment newest-environment onnxruntime-headers

packages:
	@scripts/install-packages.sh g++ cmake ninja-build ccache libhwy-dev libgtest-dev \
	  python3-dev python3-venv

full-packages: packages
	@scripts/install-packages.sh git clang-format clang-tidy-22 pkgconf shellcheck

clang-packages: packages
	@scripts/install-packages.sh clang libomp-dev libclang-rt-dev

.venv/bin/pip: | packages
	$(PYTHON) -m venv .venv

environment: .venv/complete
.venv/complete: requirements/basic.txt .venv/bin/pip | packages
	$(pip_install) -r requirements/basic.txt
	touch $@

# uv installs PyTorch's several gigabytes far sooner than pip.
.venv/bin/uv: | environment
	$(pip_install) uv

full-environment newest-environment: %-environment: .venv/bin/uv
	.venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python "$(CACHE)/$*"
	.venv/bin/uv pip install --python "$(CACHE)/$*" -r requirements/$*.txt

onnxruntime-headers:
	@scripts/conda-package.sh "$(ONNXRUNTIME)" 'onnxruntime-cpp=1.24.2=*cpu'

configured: environment
	$(call configure,release)

release-build: configured
	cmake --build build/release

# build/release again, with the ONNX Runtime plug-in, the benchmarks and the CUDA emulator.
full-build: environment full-packages onnxruntime-headers
	@scripts/conda-package.sh "$(ONEDNN)" 'onednn=3.*=omp*'
	$(call configure,release,-DPOOLKIT_ONNXRUNTIME=ON -DONNXRUNTIME_ROOT="$(ONNXRUNTIME)" \
	  -DPOOLKIT_BENCHMARKS=ON -DPOOLKIT_BENCHMARK_ONEDNN=ON -Ddnnl_ROOT="$(ONEDNN)" \
	  -DPOOLKIT_CUDA_EMULATION=ON)
	cmake --build build/release
