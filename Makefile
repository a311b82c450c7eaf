# A thin front for CMake. Each target first installs what it lacks (scripts/setup).

CMAKE_FLAGS ?=
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
PYTHON := build/deps/venv/bin/python
comma := ,
# Tests need programs that are built as their flags say, also in a shell that has run `kerf env`.
unexport NVCC_PREPEND_FLAGS
built_here = $(and $(wildcard build/deps/cuda/bin/nvcc),$(shell command -v cmake),\
	$(shell grep -sxF 'CMAKE_HOME_DIRECTORY:INTERNAL=$(CURDIR)' build/CMakeCache.txt))

# $(call build,FOLDER,CMAKE FLAGS,TARGETS)
define build
	@test -f $(1)/build.ninja || cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2) $(CMAKE_FLAGS)
	@cmake --build $(1) -j $(JOBS) --target $(3)
endef
ctest = @scripts/skips ctest --test-dir $(1) -j $(JOBS) --output-on-failure --no-tests=error $(if $(ONLY),-R '$(ONLY)')

.PHONY: all demo test test-asan test-tsan test-frameworks test-gpu carry install package bench soak fuzz record lint format clean
.NOTPARALLEL:

all:
	@scripts/setup build
	$(call build,build,,all)

demo: all
	$(call build,build,,examples)
	@scripts/demo

test:
	@scripts/setup test
	$(call build,build,,all tests)
	$(call ctest,build)

test-asan:
	@scripts/setup test
	$(call build,build/asan,-DKERF_SANITIZE=address$(comma)undefined,all tests)
	$(call ctest,build/asan)

test-tsan:
	@scripts/setup test
	$(call build,build/tsan,-DKERF_SANITIZE=thread,all tests)
	$(call ctest,build/tsan)

test-frameworks: all
	@scripts/setup test
	$(call build,build,,count_waits)
	@scripts/skips scripts/test-frameworks $(if $(ONLY),-k '$(ONLY)')

carry: all
	$(call build,build,,tests)
	@scripts/carry

# A tree that was built elsewhere is run as it is. These three come from the command line only, since
# other tools use such names in the environment.
test-gpu: DEVICE = native
test-gpu: PARTS =
test-gpu: LOGS = build/test-gpu
test-gpu:
	@test -x build/carried/bin/kerf -a -z "$(built_here)" || \
		{ $(MAKE) --no-print-directory all && scripts/test-gpu --probe '$(DEVICE)' && \
		$(MAKE) --no-print-directory carry; }
	@scripts/test-gpu --parts '$(PARTS)' --only '$(ONLY)' --logs '$(LOGS)' '$(DEVICE)'

install: all
	DESTDIR='$(DESTDIR)' cmake --install build --prefix '$(PREFIX)'

package: all
	cpack --config build/CPackConfig.cmake -B build/package

bench:
	@scripts/setup test
	$(call build,build,,all benches)
	@$(PYTHON) bench/run.py $(ONLY)

soak:
	@scripts/setup test
	$(call build,build,,all tests)
	@scripts/soak

fuzz:
	@scripts/setup lint
	$(call build,build/fuzz,-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DKERF_FUZZ=ON -DKERF_SANITIZE=address$(comma)undefined,fuzzers)
	@scripts/fuzz $(ONLY)

record: all
	PYTHONPATH=api $(PYTHON) -B scripts/interface.py

lint:
	@scripts/setup lint
	$(call build,build,,api_headers)
	@scripts/lint

format:
	@scripts/setup lint
	@scripts/lint --fix

clean:
	@test ! -d build || find build/ -mindepth 1 -maxdepth 1 ! -name deps -exec rm -rf {} +
