# `make` builds build/codecell. docs/development.md describes the other targets.

PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3

# Of libssl only the headers are needed: it is loaded when a collector is reached over HTTPS.
LIBRARIES := libcjson libmd libbsd libseccomp libuv zlib
LIBRARY_PACKAGES := libc6-dev libcjson-dev libbsd-dev libmd-dev libseccomp-dev libuv1-dev libssl-dev \
	zlib1g-dev
PACKAGES := gcc pkg-config $(LIBRARY_PACKAGES) bubblewrap git python3

# These ask tools that `make deps` may have yet to install, so each is worked out on first use.
once = $(eval $(1) := $$(shell $(2) 2>/dev/null))$($(1))
TARGET_TRIPLE = $(call once,TARGET_TRIPLE,$(CC) -dumpmachine)
LIBRARY_CFLAGS = $(call once,LIBRARY_CFLAGS,$(PKG_CONFIG) --cflags $(LIBRARIES))
LIBRARY_LIBS = $(call once,LIBRARY_LIBS,$(PKG_CONFIG) --libs $(LIBRARIES))

LANGUAGE := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Isrc
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-missing-field-initializers

# A distribution's own flags come later and so win, but a macro must not be defined twice.
FORTIFY = $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
HARDENING_x86_64 := -fcf-protection=full
HARDENING_aarch64 := -mbranch-protection=standard
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection $(FORTIFY) \
	$(HARDENING_$(firstword $(subst -, ,$(TARGET_TRIPLE))))

ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) $(HARDENING) $(LIBRARY_CFLAGS) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(CFLAGS) $(LDFLAGS)
LDLIBS = $(LIBRARY_LIBS) -lm

SOURCES := $(filter-out src/static_guest/%,$(sort $(wildcard src/*/*.c)))
EMBEDDED := $(sort $(wildcard schemas/*.json schemas/tools/*.json profiles/*.json profiles/*/*.json \
	src/sandbox/*.apparmor src/sandbox/*.json src/remote/*.json src/sandbox/*.py src/sandbox/*.cjs src/guest/python/*.py \
	src/guest/bash/* src/guest/node/* src/sandbox/tools/*.py src/sandbox/tools/*.cjs)) $(BUILD)/statx.so \
	$(BUILD)/static-guest
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

.PHONY: all demo deps libraries install uninstall clean always
.DELETE_ON_ERROR:

all: $(BUILD)/codecell

$(BUILD)/codecell: $(call objects,src/main.c) $(BUILD)/libcodecell.a
	@echo "LD $@"
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/libcodecell.a: $(call objects,$(SOURCES)) $(BUILD)/obj/embedded_files.o
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c $(BUILD)/flags.stamp
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(ALL_CFLAGS) $(if $(WERROR),-Werror) -MMD -MP -c -o $@ $<

$(BUILD)/obj/embedded_files.o: src/base/embed.sh $(EMBEDDED) $(BUILD)/flags.stamp $(BUILD)/files.stamp
	@mkdir -p $(@D)
	@BUILD=$(BUILD) sh src/base/embed.sh $(EMBEDDED) >$(@:.o=.c)
	@$(CC) $(ALL_CFLAGS) -c -o $@ $(@:.o=.c)

# Without CFLAGS: it is loaded into other programs, which have no sanitizer.
$(BUILD)/statx.so: src/sandbox/preload/statx.c $(BUILD)/flags.stamp
	@$(CC) $(LANGUAGE) $(WARNINGS) $(filter --sysroot%,$(CFLAGS)) -O2 -fPIC -shared -nostartfiles -s \
		-Wl,-z,noseparate-code -o $@ $<

# The guest for images, which may have any C library or none. It links only what it uses of these,
# and has no sanitizer. Only a dynamic program can look up a user, so that must not be among it.
GUEST_SOURCES := $(sort $(wildcard src/static_guest/*.c src/guest/*.c src/protocol/*.c)) \
	$(patsubst %,src/base/%.c,beneath buf dir error fd pass path pathmap procfs reset strv utf8 util) \
	src/limits/proc_sample.c src/net/address.c src/net/host.c src/net/port_table.c
GUEST_CFLAGS = $(LANGUAGE) $(WARNINGS) $(HARDENING) $(LIBRARY_CFLAGS) $(filter --sysroot%,$(CFLAGS)) -O2 \
	-ffunction-sections -fdata-sections

$(BUILD)/obj/static/%.o: %.c $(BUILD)/flags.stamp
	@mkdir -p $(@D)
	@$(CC) $(GUEST_CFLAGS) $(if $(WERROR),-Werror) -MMD -MP -c -o $@ $<

$(BUILD)/static-guest: $(patsubst %.c,$(BUILD)/obj/static/%.o,$(GUEST_SOURCES)) src/base/embed.sh \
		$(filter src/guest/%,$(EMBEDDED)) $(BUILD)/files.stamp
	@echo "LD $@"
	@BUILD=$(BUILD) sh src/base/embed.sh $(filter src/guest/%,$^) >$(BUILD)/obj/static/embedded_files.c
	@$(CC) $(GUEST_CFLAGS) -static-pie -s -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections,--wrap=getpwuid \
		-o $@ $(filter %.o,$^) $(BUILD)/obj/static/embedded_files.c

# No file's time shows that a flag changed or a file went, so these hold the lists themselves
# and are written only when they differ.
$(BUILD)/flags.stamp: STAMP = $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(LDLIBS)
$(BUILD)/files.stamp: STAMP = $(SOURCES) $(EMBEDDED) $(TEST_SOURCES)
$(BUILD)/flags.stamp $(BUILD)/files.stamp: always | libraries
	@mkdir -p $(@D)
	@now='$(subst ','\'',$(STAMP))'; [ "$$now" = "$$(cat $@ 2>/dev/null)" ] || printf %s "$$now" >$@

# $(call need,TEST,WHAT) stops the build unless the shell command TEST succeeds.
need = $(1) >/dev/null 2>&1 || { echo "$(2) is missing. On Debian or Ubuntu, \`make deps\` installs" \
	"it; docs/development.md lists what other systems need." >&2; exit 1; }

libraries:
	@$(call need,$(CC) --version,A C compiler ($(CC)))
	@case '$(TARGET_TRIPLE)' in *musl*) echo "codecell needs glibc 2.34 or later, and $(CC) builds for" \
		"musl. Build and run it on a system or in an image that has glibc." >&2; exit 1;; esac
	@$(call need,$(PKG_CONFIG) --version,$(PKG_CONFIG))
	@for name in $(LIBRARIES) libssl; do $(call need,$(PKG_CONFIG) --exists $$name,The library $$name); done

APT = $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive \
	apt-get -qq -o DPkg::Lock::Timeout=300

deps:
	@command -v apt-get >/dev/null || { echo "\`make deps\` needs apt. docs/development.md lists" \
		"what other systems need." >&2; exit 1; }
	@missing=$$(for name in $(PACKAGES) $(EXTRA_PACKAGES); do \
		dpkg-query -W -f '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; \
	done); \
	if [ -n "$$missing" ]; then \
		echo Installing $$missing; \
		$(APT) update; \
		$(APT) install -y --no-install-recommends $$missing; \
	fi

# Whatever is asked for along with `deps` waits for it, under -j too.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
libraries $(filter-out deps,$(MAKECMDGOALS)): | deps
endif

demo: $(BUILD)/codecell
	@CODECELL=$< $(PYTHON) -B examples/exchange.py

DESTINATION = "$(DESTDIR)$(PREFIX)"
MAN_PAGE := share/man/man1/codecell.1
BASH_COMPLETION := share/bash-completion/completions/codecell
FISH_COMPLETION := share/fish/vendor_completions.d/codecell.fish
ZSH_COMPLETION := share/zsh/site-functions/_codecell

install: $(BUILD)/codecell
	install -D -m 755 $< $(DESTINATION)/bin/codecell
	install -D -m 644 src/packaging/codecell.1 $(DESTINATION)/$(MAN_PAGE)
	install -D -m 644 src/packaging/completion.bash $(DESTINATION)/$(BASH_COMPLETION)
	install -D -m 644 src/packaging/completion.fish $(DESTINATION)/$(FISH_COMPLETION)
	install -D -m 644 src/packaging/completion.zsh $(DESTINATION)/$(ZSH_COMPLETION)

uninstall:
	rm -f $(addprefix $(DESTINATION)/,bin/codecell $(MAN_PAGE) $(BASH_COMPLETION) \
		$(FISH_COMPLETION) $(ZSH_COMPLETION))

clean:
	rm -rf $(BUILD)

include src/packaging/deb.mk tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
