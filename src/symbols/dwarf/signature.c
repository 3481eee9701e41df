#include "symbols/dwarf/signature.h"

#include "symbols/arch/arch.h"
#include "symbols/arch/calling.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"

enum {
	FLOAT_REGISTERS = 8,
	GUESSED_ARGUMENTS = 6,
	LARGEST_RESULT_IN_REGISTERS = 16,
};

static const char *find_word(const char *name, const char *const *words, size_t count)
{
	const char *first = name + strlen(name);

	for (size_t i = 0; i < count; i++)
		for (const char *at = name; (at = strstr(at, words[i])) && at < first; at++) {
			const char *after = at + strlen(words[i]);

			if (!*after || (*after == '.' && (after[1] >= '0' && after[1] <= '9')))
				first = at;
		}
	return first;
}

size_t clone_base_length(const char *name)
{
	static const char *const marks[] = { ".isra", ".constprop", ".part",	   ".cold",
					     ".llvm", ".lto_priv",  ".localalias", ".specialized" };

	return (size_t)(find_word(name, marks, ARRAY_SIZE(marks)) - name);
}

/* Only these copies may take other arguments than the source gives them. */
static bool may_have_other_arguments(const char *name)
{
	static const char *const marks[] = { ".isra", ".constprop", ".part", ".specialized" };

	return *find_word(name, marks, ARRAY_SIZE(marks));
}

enum result_pointer result_pointer_for(uint64_t size, bool is_structure)
{
	if (!RESULT_ADDRESS_IS_ARGUMENT || (size && size <= LARGEST_RESULT_IN_REGISTERS))
		return RESULT_POINTER_NONE;
	/* A long vector or a complex number may have registers of its own. */
	return size && is_structure ? RESULT_POINTER_PRESENT : RESULT_POINTER_POSSIBLE;
}

struct argument_places argument_places_start(enum result_pointer result_pointer, bool is_go)
{
	return (struct argument_places){ .registers = operation_argument_registers(is_go) +
						      (result_pointer == RESULT_POINTER_PRESENT) };
}

void argument_places_assign(struct argument_places *places, struct parameter *parameter)
{
	bool is_float = parameter->kind == VALUE_FLOAT && parameter->size <= sizeof(uint64_t);

	places->is_lost |= !is_float && !value_is_integer(parameter->kind);
	if (places->is_lost || (is_float && places->floats_used++ < FLOAT_REGISTERS))
		return;
	parameter->has_place = true;
	if (!is_float && *places->registers != NO_REGISTER) {
		parameter->place = place_in_register(*places->registers++);
		return;
	}
	parameter->place = (struct place){ ENTRY_CFA_OFFSET + places->stack_used, REGISTER_SP,
					   NO_REGISTER, .is_in_memory = true };
	places->stack_used += (int64_t)sizeof(uint64_t);
}

struct signature signature_guess(bool is_go)
{
	struct argument_places places = argument_places_start(RESULT_POINTER_NONE, is_go);
	struct parameter unknown = { .kind = VALUE_UNKNOWN, .size = sizeof(uint64_t) };
	struct signature signature = { .result = unknown };

	if (RESULT_ADDRESS_IS_ARGUMENT && !is_go)
		signature.result_pointer = RESULT_POINTER_POSSIBLE;
	while (signature.parameters.count < GUESSED_ARGUMENTS) {
		argument_places_assign(&places, &unknown);
		vec_push(&signature.parameters, unknown);
	}
	return signature;
}

static struct parameter parameter_of_type(const char *type)
{
	static const struct {
		const char *name;
		enum value_kind kind;
		uint8_t size;
	} builtin[] = {
		{ "char const*", VALUE_TEXT, 8 },
		{ "char*", VALUE_TEXT, 8 },
		{ "bool", VALUE_UNSIGNED, 1 },
		{ "char", (char)-1 < 0 ? VALUE_SIGNED : VALUE_UNSIGNED, 1 },
		{ "signed char", VALUE_SIGNED, 1 },
		{ "unsigned char", VALUE_UNSIGNED, 1 },
		{ "short", VALUE_SIGNED, 2 },
		{ "unsigned short", VALUE_UNSIGNED, 2 },
		{ "char16_t", VALUE_UNSIGNED, 2 },
		{ "int", VALUE_SIGNED, 4 },
		{ "unsigned int", VALUE_UNSIGNED, 4 },
		{ "wchar_t", VALUE_SIGNED, 4 },
		{ "char32_t", VALUE_UNSIGNED, 4 },
		{ "long", VALUE_SIGNED, 8 },
		{ "unsigned long", VALUE_UNSIGNED, 8 },
		{ "long long", VALUE_SIGNED, 8 },
		{ "unsigned long long", VALUE_UNSIGNED, 8 },
		{ "float", VALUE_FLOAT, 4 },
		{ "double", VALUE_FLOAT, 8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(builtin); i++)
		if (!strcmp(type, builtin[i].name))
			return (struct parameter){ .kind = builtin[i].kind,
						   .size = builtin[i].size };

	/* A name alone may be that of an enum or of a class. */
	bool is_pointer = text_ends_with(type, "*") || text_ends_with(type, "&") ||
			  (text_ends_with(type, ")") && strstr(type, "(*)"));
	return (struct parameter){ .kind = is_pointer ? VALUE_POINTER : VALUE_OTHER, .size = 8 };
}

/* The last of `marks` before `end` that is outside all brackets, or NULL. */
static const char *find_outside_brackets(const char *start, const char *end, const char *marks)
{
	int depth = 0;

	while (end-- > start) {
		if (!depth && strchr(marks, *end))
			return end;
		depth += (*end == ')' || *end == '>') - (*end == '(' || *end == '<');
	}
	return NULL;
}

/* Mangling does not tell a class from a namespace, but only a class has these members. */
static bool is_class(const struct object_file *file, const char *mangled, const char *scope,
		     size_t length)
{
	bool found = false;

	vec_foreach(symbol, &file->symbols.symbols) {
		const char *other = symbol_name(&file->symbols, symbol);

		if (found || !text_starts_with(other, "_ZN") ||
		    strncmp(other + 3 + (other[3] == 'K'), mangled + 3 + (mangled[3] == 'K'), 3) !=
			    0)
			continue;

		char *name = demangle(other);
		const char *own = find_outside_brackets(scope, scope + length - 2, ":");
		own = own ? own + 1 : scope;
		if (!strncmp(name, scope, length)) {
			const char *member = name + length;
			size_t own_length = strcspn(own, "<:");

			found = (other[3] == 'K' && !strstr(member, "::")) || member[0] == '~' ||
				(!strncmp(member, own, own_length) && member[own_length] == '(');
		}
		free(name);
	}
	return found;
}

/* The last brackets may instead be a Rust tuple, or part of the type of a template's result. */
static bool holds_parameters(const char *name, const char *open, const char *close)
{
	char *before = xstrndup(name, (size_t)(open - name));
	bool follows_name = !text_ends_with(before, " ") &&
			    (!text_ends_with(before, ")") || text_ends_with(before, "operator()"));

	free(before);
	return follows_name && !strpbrk(close, ">:");
}

/* Only a template's name starts with the type of its result. `open` is its parameters' bracket. */
static bool is_named_with_plain_result(const char *name, const char *open)
{
	const char *space = open > name && open[-1] == '>' && !strstr(name, "operator")
				    ? find_outside_brackets(name, open, " ")
				    : NULL;
	char *type = xstrndup(name, space ? (size_t)(space - name) : 0);
	bool is_plain = !strcmp(type, "void") || parameter_of_type(type).kind != VALUE_OTHER;

	free(type);
	return is_plain;
}

/* Returns the register after the last that the parameters take, if that is known. */
static uint8_t place_parameters(struct signature *signature)
{
	struct argument_places places = argument_places_start(signature->result_pointer, false);

	vec_foreach(parameter, &signature->parameters)
		argument_places_assign(&places, parameter);
	return places.is_lost ? NO_REGISTER : *places.registers;
}

/* `spare` is a register that only a hidden argument can account for, or NO_REGISTER. */
static bool signature_from_name(struct signature *signature, const struct object_file *file,
				const char *mangled, uint8_t *spare)
{
	char *name = demangle(mangled), *close = strrchr(name, ')');
	const char *open = close ? find_outside_brackets(name, close, "(") : NULL;

	if (!open || !text_starts_with(mangled, "_Z") || !holds_parameters(name, open, close)) {
		free(name);
		return false;
	}

	const char *member = find_outside_brackets(name, open, ":");
	bool is_nested = strchr("NZT", mangled[2]), is_const = text_starts_with(mangled, "_ZNK");
	bool has_this = is_const || (is_nested && member &&
				     is_class(file, mangled, name, (size_t)(member + 1 - name)));

	*signature = (struct signature){ SIGNATURE_FROM_NAME,
					 .result = { .kind = VALUE_UNKNOWN, .size = 8 } };
	if (RESULT_ADDRESS_IS_ARGUMENT && !demangle_is_structor(mangled) &&
	    !is_named_with_plain_result(name, open))
		signature->result_pointer = RESULT_POINTER_POSSIBLE;
	for (char *end = close; end > open + 1;) {
		char *comma = (char *)(find_outside_brackets(open + 1, end, ",") ?: open);

		*end = '\0';
		vec_insert(&signature->parameters, 0, parameter_of_type(text_trim(comma + 1)));
		end = comma;
	}
	if (has_this)
		vec_insert(&signature->parameters, 0,
			   (struct parameter){ "this", VALUE_POINTER, .size = 8 });
	if (is_nested && !is_const)
		signature->assumption =
			has_this ? "it looks like a method, so arg0 is `this`"
				 : "it looks like a function in a namespace, so it has no `this`";

	uint8_t next = place_parameters(signature);
	*spare = is_nested && !has_this ? NO_REGISTER : next;
	free(name);
	return true;
}

static void settle_result_pointer(struct signature *signature, struct object_file *file,
				  uint64_t entry, uint8_t spare)
{
	struct function_code code = function_code_read(file, entry);

	if (calling_returns_constant(&code)) {
		signature->result_pointer = RESULT_POINTER_NONE;
	} else if (spare != NO_REGISTER && calling_takes_register(&code, spare)) {
		signature->result_pointer = RESULT_POINTER_PRESENT;
		place_parameters(signature);
	}
	function_code_free(&code);
}

struct signature signature_of(struct object_file *file, uint64_t entry)
{
	const struct symbol *symbol = symbol_table_find(&file->symbols, entry);
	const char *name = symbol ? symbol_name(&file->symbols, symbol) : "";
	struct signature signature = { 0 };
	struct debug_info *info = object_file_borrow_dwarf(file);
	bool has_types = signature_from_dwarf(&signature, file, info, entry);
	char *problem = NULL;
	uint8_t spare = NO_REGISTER;

	if (info && !has_types)
		text_replace(&problem, debug_info_problem(info, entry));
	object_file_return_dwarf(file, info);
	if (has_types)
		return signature;
	if (!signature_from_name(&signature, file, name, &spare))
		signature = signature_guess(file->is_go);
	signature.problem = problem;
	if (may_have_other_arguments(name))
		vec_foreach(parameter, &signature.parameters)
			parameter->has_place = false;
	else if (signature.result_pointer == RESULT_POINTER_POSSIBLE)
		settle_result_pointer(&signature, file, entry, spare);
	return signature;
}

void signature_free(struct signature *signature)
{
	vec_free(&signature->parameters);
	text_replace(&signature->problem, NULL);
}
