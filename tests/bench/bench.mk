# `make bench [ONLY=name,name] [QUICK=1] [WITH=runtime]` prints the table of speeds.

ifneq ($(filter bench,$(MAKECMDGOALS)),)
PACKAGES += cargo golang-go python3-ipykernel python3-jupyter-client python3-pip runsc
endif

.PHONY: bench

bench: $(BUILD)/codecell
	@CODECELL=$< PYTHONPATH=examples $(if $(WITH),tests/runtimes/with $(WITH)) $(PYTHON) -B tests/bench \
		$(if $(ONLY),--only $(ONLY)) $(if $(QUICK),--quick)
