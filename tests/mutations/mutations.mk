# `make test-mutations` switches each protection off in a scratch copy of the source, and checks
# that its containment test then fails. ONLY='pattern' picks tests by name.

.PHONY: test-mutations check-mutations

test-mutations: $(BUILD)/e2e-tests
	python3 tests/mutations/run.py $< '$(or $(ONLY),*)'

check-mutations: $(BUILD)/e2e-tests
	python3 tests/mutations/run.py $<
