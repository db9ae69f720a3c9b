# `make test-parity [PART=quick] [ONLY='glob']` runs everyday commands bare and confined, and
# compares them. `make deps test-parity` first installs what they need from Debian.

ifneq ($(filter test-parity,$(MAKECMDGOALS)),)
PACKAGES += cmake fontconfig fonts-dejavu-core make man-db perl pipx tzdata
ifneq ($(PART),quick)
PACKAGES += chromium default-jdk-headless graphviz libreoffice-writer maven patchelf rbenv ruby
endif
endif

.PHONY: test-parity

test-parity: $(BUILD)/codecell
	@CODECELL=$< $(PYTHON) -B tests/parity --only '$(or $(ONLY),*)' --part $(or $(PART),all)
