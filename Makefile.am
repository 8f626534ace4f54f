AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/tests $(DEPS_CFLAGS)
# Without contraction, every machine rounds a position the same way.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -Wall -Wextra -Wshadow -Wconversion -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wvla
AM_LDFLAGS = -Wl,--as-needed
LDADD = libexpid.a $(DEPS_LIBS)

bin_PROGRAMS = expid
expid_SOURCES = src/cli/main.c

noinst_LIBRARIES = libexpid.a
libexpid_a_SOURCES =
nodist_libexpid_a_SOURCES = assets.c

# Files compiled into the binary.
ASSETS =
assets.c: build-aux/embed $(ASSETS) Makefile
	$(AM_V_GEN)(cd $(srcdir) && $(SHELL) build-aux/embed $(ASSETS)) >$@.tmp && mv $@.tmp $@
CLEANFILES = assets.c
EXTRA_DIST = build-aux/embed $(ASSETS)

check_PROGRAMS =
TESTS = $(check_PROGRAMS)
check_LIBRARIES = libtest.a
libtest_a_SOURCES = tests/support/test.c tests/support/test.h
TEST_LIBS = libtest.a $(LDADD) $(CMOCKA_LIBS)
AM_TESTS_ENVIRONMENT = EXPID_SOURCE='$(abs_srcdir)' EXPID_PROGRAM='$(abs_builddir)/expid'; \
	export EXPID_SOURCE EXPID_PROGRAM;

include mk/core.am
include mk/identity.am
include mk/files.am
include mk/compat.am
include mk/client.am
include mk/launch.am
include mk/api.am
include mk/search.am
include mk/page.am
include mk/transfer.am
include mk/ops.am
include mk/manual.am
include mk/deploy.am
