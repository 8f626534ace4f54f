AC_INIT([expid], [0.2.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_SUBST([ARFLAGS], [cr])
AC_PROG_RANLIB

PKG_CHECK_MODULES([DEPS], [jansson >= 2.14 libmicrohttpd >= 0.9.75 libpq >= 14 libcrypto >= 3.0
                           libcurl >= 7.85 yaml-0.1 libarchive libutf8proc zlib])
AC_SEARCH_LIBS([lmmh_x86_32], [murmurhash], [], [AC_MSG_ERROR([libmurmurhash is missing])])
AC_CHECK_LIB([farmhash], [main], [], [AC_MSG_ERROR([libfarmhash is missing])])
# Only toml++'s headers are used. The one file that calls it is C++, and the rest links as C.
PKG_CHECK_EXISTS([tomlplusplus >= 3.3], [], [AC_MSG_ERROR([toml++ is missing])])
LIBS="$LIBS -lstdc++ -lm"
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN(['make check' needs cmocka])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
