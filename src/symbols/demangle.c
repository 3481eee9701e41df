#include "symbols/demangle.h"

#include "base/text.h"

/* libiberty.h declares its own allocators under our names, and demangle.h includes it. */
#define LIBIBERTY_H
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>
#else
#include <ansidecl.h>
#include <demangle.h>
#endif

static void append_piece(const char *piece, size_t length, void *buffer)
{
	vec_append((text_buffer *)buffer, piece, length);
}

char *demangle(const char *name)
{
	if (!text_starts_with(name, "_Z") && !text_starts_with(name, "_R"))
		return xstrdup(name);

	const char *suffix = strchrnul(name, '@');
	char *mangled = xstrndup(name, (size_t)(suffix - name));
	text_buffer plain = { 0 };

	/* Rust first: its older names are also valid C++ ones, with a hash on the end. */
	if (!rust_demangle_callback(mangled, 0, append_piece, &plain)) {
		plain.count = 0;
		if (!cplus_demangle_v3_callback(mangled, DMGL_PARAMS | DMGL_ANSI, append_piece,
						&plain)) {
			plain.count = 0;
			suffix = name;
		}
	}
	text_append(&plain, "%s", suffix);
	free(mangled);
	return text_finish(&plain);
}

bool demangle_is_structor(const char *name)
{
	return is_gnu_v3_mangled_ctor(name) || is_gnu_v3_mangled_dtor(name);
}
