AC_INIT([functop], [0.1.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([.autotools])
AM_INIT_AUTOMAKE([foreign subdir-objects no-define -Wall -Wno-portability -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux*], [BPF_ARCH=x86], [aarch64-*linux*], [BPF_ARCH=arm64],
  [AC_MSG_ERROR([functop runs on x86-64 and arm64 Linux, not on $host])])
AC_SUBST([BPF_ARCH])
AM_CONDITIONAL([ARM64], [test "$BPF_ARCH" = arm64])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])],
  [AS_IF([test "$enableval" = yes], [AC_SUBST([WERROR], [-Werror])])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])],
  [AS_IF([test "$enableval" = yes],
    [AC_SUBST([SANITIZE], ["-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
     AC_DEFINE([SANITIZED], [1], [A sanitizer has replaced malloc.])])])
AC_ARG_ENABLE([static-binary],
  [AS_HELP_STRING([--enable-static-binary], [link one file that needs no libraries])])
AM_CONDITIONAL([STATIC_BINARY], [test "$enable_static_binary" = yes])
AC_ARG_WITH([zsh-completion-dir],
  [AS_HELP_STRING([--with-zsh-completion-dir=DIR], [default: DATADIR/zsh/site-functions])],
  [], [with_zsh_completion_dir='${datadir}/zsh/site-functions'])
AC_SUBST([zshcompletiondir], [$with_zsh_completion_dir])
AC_SUBST([systemdunitdir], ['${prefix}/lib/systemd/system'])
AC_SUBST([bashcompletiondir], ['${datadir}/bash-completion/completions'])

dnl Everything is checked before anything fails, so that one run names all that is missing.
missing=
dnl FUNCTOP_MISSING(what, Debian's package, Fedora's package)
AC_DEFUN([FUNCTOP_MISSING], [missing="$missing
  $1 (Debian, Ubuntu: $2; Fedora: $3)"])

dnl FUNCTOP_LIBRARY(pkg-config module, Debian's package, Fedora's package)
AC_DEFUN([FUNCTOP_LIBRARY], [
  AC_MSG_CHECKING([for $1])
  AS_IF([$PKG_CONFIG --exists "$1" 2>/dev/null],
    [AC_MSG_RESULT([yes]); modules="$modules m4_bpatsubst([$1], [ .*])"],
    [AC_MSG_RESULT([no]); FUNCTOP_MISSING([$1], [$2], [$3])])])

AC_ARG_VAR([PKG_CONFIG], [the pkg-config program])
AC_PATH_TOOL([PKG_CONFIG], [pkg-config], [false])
AS_IF([test "$PKG_CONFIG" = false], [FUNCTOP_MISSING([pkg-config], [pkg-config], [pkgconf])])

FUNCTOP_LIBRARY([ncursesw], [libncurses-dev], [ncurses-devel])
FUNCTOP_LIBRARY([libbpf >= 1.1], [libbpf-dev], [libbpf-devel])
FUNCTOP_LIBRARY([libelf], [libelf-dev], [elfutils-libelf-devel])
FUNCTOP_LIBRARY([libdw], [libdw-dev], [elfutils-devel])
FUNCTOP_LIBRARY([libunwind-generic], [libunwind-dev], [libunwind-devel])
FUNCTOP_LIBRARY([libtraceevent], [libtraceevent-dev], [libtraceevent-devel])
FUNCTOP_LIBRARY([libzstd], [libzstd-dev], [libzstd-devel])
FUNCTOP_LIBRARY([liblzma], [liblzma-dev], [xz-devel])
FUNCTOP_LIBRARY([zlib], [zlib1g-dev], [zlib-devel])
FUNCTOP_LIBRARY([libdeflate], [libdeflate-dev], [libdeflate-devel])
FUNCTOP_LIBRARY([json-c >= 0.14], [libjson-c-dev], [json-c-devel])
FUNCTOP_LIBRARY([capstone], [libcapstone-dev], [capstone-devel])
AC_CHECK_LIB([iberty], [rust_demangle_callback], [],
  [FUNCTOP_MISSING([libiberty], [libiberty-dev], [binutils-devel])])
AC_CHECK_HEADERS([libiberty/demangle.h])
dnl Only the header: the library is loaded when it is first needed.
AC_CHECK_HEADER([elfutils/debuginfod.h], [],
  [FUNCTOP_MISSING([debuginfod.h], [libdebuginfod-dev], [elfutils-debuginfod-client-devel])])
AC_SEARCH_LIBS([dlopen], [dl])

AC_ARG_VAR([CLANG], [the compiler for BPF programs])
AC_CHECK_PROG([CLANG], [clang], [clang])
AS_IF([test -z "$CLANG"], [FUNCTOP_MISSING([clang], [clang], [clang])])
AC_ARG_VAR([BPFTOOL], [the program that makes C headers of BPF objects])
dnl Ubuntu's in /usr/sbin is a wrapper, which fails unless the running kernel's tools are installed.
AC_CACHE_CHECK([for bpftool], [ac_cv_path_BPFTOOL],
  [AC_PATH_PROGS_FEATURE_CHECK([BPFTOOL], [bpftool],
    [AS_IF(["$ac_path_BPFTOOL" version >/dev/null 2>&1],
      [ac_cv_path_BPFTOOL=$ac_path_BPFTOOL ac_path_BPFTOOL_found=:])],
    [ac_cv_path_BPFTOOL=no], [$PATH:/usr/sbin:$(printf %s: /usr/lib/linux-tools/*)/sbin])])
BPFTOOL=$ac_cv_path_BPFTOOL
AS_IF([test "$BPFTOOL" = no],
  [FUNCTOP_MISSING([bpftool], [bpftool or linux-tools-generic], [bpftool])])
AC_CHECK_PROG([INFOCMP], [infocmp], [infocmp])
AS_IF([test -z "$INFOCMP"], [FUNCTOP_MISSING([infocmp], [ncurses-bin], [ncurses])])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these are missing:$missing
On Debian and Ubuntu, ./bootstrap build installs them.])])

dnl Warnings in other people's headers are not ours to fix.
AC_SUBST([LIBRARY_CFLAGS], [$($PKG_CONFIG --cflags-only-I $modules | sed 's/-I/-isystem /g')])
dnl Capstone is loaded when it is first needed.
AC_SUBST([LIBRARY_LIBS], [$($PKG_CONFIG --libs $modules | sed 's/-lcapstone//')])
AS_IF([test "$enable_static_binary" = yes], [
  AC_DEFINE([STATIC_BINARY], [1], [No library can be loaded at run time.])
  LIBRARY_LIBS="-Wl,--start-group $($PKG_CONFIG --static --libs $modules) -Wl,--end-group"
  AC_MSG_CHECKING([for static libraries])
  saved_libs=$LIBS
  LIBS="-static $LIBRARY_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes])],
    [AC_MSG_ERROR([some are missing, and config.log names them. On Debian and Ubuntu, the -dev packages and libbz2-dev hold them all.])])
  LIBS=$saved_libs])
dnl With a BPF target, clang knows neither a sysroot nor where Debian keeps <asm/...>.
AC_SUBST([BPF_INCLUDES], [$($CC $CPPFLAGS -E -v - </dev/null 2>&1 |
  sed -n '/^#include </,/^End/s/^ \(.*\)/-idirafter \1/p' | tr '\n' ' ')])

AC_ARG_VAR([ONLY], [make check runs only tests whose names hold one of these words])
AC_SUBST([CMOCKA_LIBS], [$($PKG_CONFIG --libs cmocka 2>/dev/null)])
AM_CONDITIONAL([HAVE_CMOCKA], [test -n "$CMOCKA_LIBS"])
AS_IF([test -z "$CMOCKA_LIBS"],
  [AC_MSG_NOTICE([make check will skip the unit tests: cmocka is missing (libcmocka-dev, libcmocka-devel)])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
