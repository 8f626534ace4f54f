AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/tests $(DEPS_CFLAGS)
# Without contraction, every machine rounds a position the same way.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -Wall -Wextra -Wshadow -Wconversion -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wvla
AM_CXXFLAGS = -std=c++17 -Wall -Wextra
AM_LDFLAGS = -Wl,--as-needed
LDADD = libexpid.a $(DEPS_LIBS)

bin_PROGRAMS = expid
expid_SOURCES = src/cli/main.c
noinst_LIBRARIES = libexpid.a
nodist_libexpid_a_SOURCES = assets.c watch_library.c
EXTRA_PROGRAMS = bench/compat_chain

include src/sources.am
include tests/programs.am

assets.c: build-aux/embed $(ASSETS) $(SOURCE_READER) Makefile
	$(AM_V_GEN)(cd $(srcdir) && $(SHELL) build-aux/embed assets $(ASSETS) $(SOURCE_READER)) \
		>$@.tmp && mv $@.tmp $@

# This is loaded into other people's programs, so it never gets CFLAGS, which may ask for a
# sanitizer. It defines the functions that _FORTIFY_SOURCE would, and its dlopen needs -O2.
libwatch.so: $(WATCH_FILES) Makefile
	$(AM_V_CCLD)$(CC) -D_GNU_SOURCE -U_FORTIFY_SOURCE -I$(srcdir)/src $(AM_CFLAGS) -O2 -s -fPIC \
		-shared -fvisibility=hidden -fno-delete-null-pointer-checks -Wl,-z,now -o $@ \
		$(filter %.c,$^)

watch_library.c: build-aux/embed libwatch.so
	$(AM_V_GEN)$(SHELL) $(srcdir)/build-aux/embed watch_library libwatch.so >$@.tmp && mv $@.tmp $@

nodist_man1_MANS = expid.1
expid.1: expid$(EXEEXT)
	$(AM_V_GEN)./expid manual >$@.tmp && mv $@.tmp $@

CLEANFILES = assets.c libwatch.so watch_library.c expid.1

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = deploy/completion/expid
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = deploy/completion/_expid
systemdunitdir = $(prefix)/lib/systemd/system
dist_systemdunit_DATA = deploy/expid.service

# Compiled descriptors are kept in the source tree, so that building needs no protoc.
.PHONY: descriptors
descriptors:
	cd $(srcdir)/proto && for file in *.proto; do protoc -o "$${file%.proto}.binpb" "$$file"; done

EXTRA_DIST = $(ASSETS) $(WATCH_FILES) \
	.ci .clang-format .clang-tidy .dockerignore CHANGELOG.md README.md build-aux/embed dev \
	eslint.config.js package-lock.json package.json ruff.toml \
	clients debian deploy docker/Dockerfile docker/compose.yaml docs examples proto scripts \
	bench/commands.py bench/compat bench/compat_chain.py bench/dashboard.js bench/fill \
	bench/headline.py bench/idle.c bench/limits.py bench/load.lua bench/peer.py bench/rig.py \
	bench/crowd.py bench/equivalences.py bench/growth.py bench/launch.py bench/run \
	bench/transfer.py bench/width.py \
	tests/deploy tests/docs tests/formats tests/fuzz tests/load tests/page tests/resilience \
	tests/programs tests/support/python tests/support/suite.py tests/support/tools-env \
	tests/support/pytest tests/support/s3_server.py tests/support/trainers-env \
	tests/suites tests/vectors tests/api/conformance.py tests/api/export-1.jsonl \
	tests/api/export-1-merged.jsonl \
	tests/api/openlineage.py tests/compat/random_messages.py tests/compat/three.proto \
	tests/compat/two.proto

dist-hook:
	find $(distdir) \( -name __pycache__ -o -name '*.egg-info' \) -prune -exec chmod -R u+w {} \; \
		-exec rm -rf {} \;
