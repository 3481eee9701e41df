#include "sources/probes/probe_readings.h"

#include "base/units.h"
#include "sources/probes/kernel_signature.h"
#include "symbols/dwarf/dwarf_path.h"

_Static_assert((int)MOST_PATH_LOADS == PROBE_MAX_LOADS &&
		       LONGEST_COMPARED_TEXT < PROBE_KEY_SIZE - 1,
	       "what can be written can be read");

struct reader {
	const struct probe_spec *spec;
	struct planned_function *function;
	const struct target_entry *entry;
	const struct signature *signature;
	struct error *error;
};

static bool is_go(const struct reader *reader)
{
	return reader->entry->file && reader->entry->file->is_go;
}

static bool refuse_name(const struct reader *reader, const char *wanted)
{
	const char *name = reader->function->target->name;
	const struct signature *signature = reader->signature;
	text_buffer names = { 0 };

	vec_foreach(parameter, &signature->parameters)
		if (*parameter->name)
			text_append_item(&names, "%s", parameter->name);
	if (signature->problem)
		error_format(
			reader->error, true,
			"cannot look for '%s' among the parameters of %s, so use arg0, arg1...: %s",
			wanted, name, signature->problem);
	else if (signature->source == SIGNATURE_FROM_NOTE)
		error_format(reader->error, true,
			     "the arguments of %s have no names; use arg0, arg1...", name);
	else if (signature->source != SIGNATURE_FROM_TYPES)
		error_format(reader->error, true,
			     "%s has no debug information to find '%s' in; use arg0, arg1...", name,
			     wanted);
	else
		error_format(reader->error, true, "%s has no parameter '%s'; it has %s", name,
			     wanted, names.count ? names.items : "none with a name");
	vec_free(&names);
	return false;
}

/* For arguments whose places do not come from their types. */
static void note_result_pointer(const struct reader *reader)
{
	const struct signature *signature = reader->signature;

	if (signature->result_pointer == RESULT_POINTER_POSSIBLE)
		notes_add(&reader->function->notes,
			  "if it returns a structure, arg0 may be a hidden pointer and its "
			  "arguments start at arg1");
	else if (signature->result_pointer == RESULT_POINTER_PRESENT)
		notes_add(&reader->function->notes,
			  "it returns its result through a hidden pointer, which is not counted as "
			  "an argument");
}

/* With a type, argN may also stand for a register that the signature does not mention. */
static bool find_parameter(const struct reader *reader, const struct expression_spec *argument,
			   struct parameter *found, size_t *position)
{
	const struct signature *signature = reader->signature;
	struct argument_places places =
		argument_places_start(signature->result_pointer, is_go(reader));
	const char *name = reader->function->target->name;
	bool is_static = signature->source == SIGNATURE_FROM_NOTE;
	uint64_t index = 0;

	vec_foreach(parameter, &signature->parameters) {
		*found = *parameter;
		*position = (size_t)(parameter - signature->parameters.items);
		if (!strcmp(parameter->name, argument->name))
			return true;
	}
	if (!text_starts_with(argument->name, "arg") ||
	    !text_to_number(argument->name + 3, 63, &index))
		return refuse_name(reader, argument->name);
	*position = index;
	if (index < signature->parameters.count) {
		*found = signature->parameters.items[index];
		if (!argument->suffix || found->has_place || found->kind == VALUE_FLOAT ||
		    is_static)
			return true;
	} else if (is_static || (!argument->suffix && signature->source != SIGNATURE_GUESSED)) {
		return error_reject(reader->error, "%s has %zu parameter%s, counted from arg0",
				    name, signature->parameters.count,
				    units_plural(signature->parameters.count));
	}
	if (signature->source != SIGNATURE_GUESSED)
		notes_add(&reader->function->notes,
			  "the type of %s is unknown, so it is read by its position",
			  argument->name);
	note_result_pointer(reader);
	*found = (struct parameter){ .kind = VALUE_UNKNOWN, .size = sizeof(uint64_t) };
	for (uint64_t i = 0; i <= index; i++)
		argument_places_assign(&places, found);
	return true;
}

static bool refuse_float(const struct reader *reader, const struct expression_spec *spec)
{
	return error_reject(
		reader->error,
		"%s of %s is a floating-point number in a register that the kernel does not "
		"show to a probe; one in memory can be read, such as a field of a structure",
		spec->name, reader->function->target->name);
}

static bool find_start(const struct reader *reader, const struct expression_spec *spec,
		       struct parameter *start, size_t *position)
{
	const char *name = reader->function->target->name;

	if (!find_parameter(reader, spec, start, position))
		return false;
	/* Without types, a register for whole numbers is all that a position can stand for. */
	if (start->kind == VALUE_FLOAT ? !start->has_place || is_go(reader)
				       : spec->suffix == SUFFIX_REAL && !*spec->path &&
						 reader->signature->source != SIGNATURE_FROM_NOTE)
		return refuse_float(reader, spec);
	if (!start->has_place && reader->signature->source == SIGNATURE_FROM_NOTE)
		return error_reject(
			reader->error,
			"%s of %s cannot be read: its place is in a form that functop does not "
			"know, or is a variable without a symbol; the note says \"%s\"",
			spec->name, name, reader->entry->operands);
	if (!start->has_place && start->kind == VALUE_OTHER && *spec->path)
		return error_reject(reader->error,
				    "%s of %s is passed by value, and a probe reads fields only "
				    "through a pointer",
				    spec->name, name);
	if (!start->has_place || (start->kind == VALUE_OTHER && !spec->size && !*spec->path))
		return error_reject(
			reader->error,
			"%s of %s is not a plain integer or pointer, follows one that is "
			"not, or was optimised away; write argN:i32 or the like to read "
			"the Nth argument register",
			spec->name, name);
	return true;
}

/* Without types, the suffix can still say what a pointer points to. */
static bool follow_untyped(const struct reader *reader, const struct expression_spec *spec,
			   struct value_path *path)
{
	uint64_t size = spec->size ?: sizeof(void *), index = strtoull(spec->path + 1, NULL, 10);

	if (*spec->path != '[' || strchr(spec->path, ']')[1] || !spec->suffix ||
	    index > INT32_MAX / size)
		return error_reject(
			reader->error,
			"the type of %s is not known in %s, so %s cannot be followed; %s"
			"%s[N]:u32 or the like reads the Nth such value where it points",
			spec->name, reader->function->target->name, spec->text,
			reader->entry->operands ? "" : "install the debug information, or ",
			spec->name);
	*path = (struct value_path){
		{ (int32_t)(index * size) }, 1, (uint8_t)size, 0, (uint8_t)(8 * size),
		.kind = VALUE_UNKNOWN
	};
	return true;
}

static bool follow_path(const struct reader *reader, const struct expression_spec *spec,
			const struct parameter *start, size_t position, struct value_path *path)
{
	const struct target_entry *entry = reader->entry;

	*path = (struct value_path){ .bit_size = (uint8_t)(8 * start->size), .kind = start->kind };
	if (!*spec->path)
		return true;
	if (reader->signature->source != SIGNATURE_FROM_TYPES || start->kind == VALUE_UNKNOWN)
		return follow_untyped(reader, spec, path);
	if (entry->file)
		return dwarf_path_follow(path, entry->file, entry->address, position, spec->name,
					 spec->path, reader->error);
	return kernel_path_follow(path, reader->function->target->module, entry->symbol, position,
				  spec->name, spec->path, reader->error);
}

/* Changes the path's kind and width as the suffix says. */
static bool apply_suffix(const struct reader *reader, const struct expression_spec *spec,
			 struct value_path *path)
{
	bool is_real = path->kind == VALUE_FLOAT;

	if (spec->suffix == SUFFIX_TEXT && !path->array_size && (is_real || path->bit_size != 64))
		return error_reject(reader->error,
				    "%s is not a pointer, so it has no string to read", spec->text);
	if (spec->size && (path->array_size || (is_real && (spec->suffix != SUFFIX_REAL ||
							    path->bit_size != 8 * spec->size))))
		return error_reject(
			reader->error,
			"%s is %s, and cannot be read as another type; leave the suffix out",
			spec->text, is_real ? "a floating-point number" : "an array of characters");
	if (spec->suffix == SUFFIX_TEXT) {
		path->kind = VALUE_TEXT;
	} else if (spec->suffix) {
		path->kind = spec->suffix == SUFFIX_REAL     ? VALUE_FLOAT
			     : spec->suffix == SUFFIX_SIGNED ? VALUE_SIGNED
							     : VALUE_UNSIGNED;
		path->bit_size = (uint8_t)MIN(path->loads ? path->bit_size : 64, 8 * spec->size);
	} else if (path->kind == VALUE_UNKNOWN) {
		notes_add(&reader->function->notes,
			  "%s is read as 64 bits; if it is an int, write %s:i32", spec->name,
			  spec->name);
	}
	return path->kind != VALUE_FLOAT || path->bit_size == 32 || path->bit_size == 64 ||
	       error_reject(reader->error, "%s is neither a float nor a double", spec->text);
}

static struct probe_expression expression_of(const struct reader *reader,
					     const struct value_path *path)
{
	uint8_t bit_size = path->array_size ? 64 : path->bit_size;
	struct probe_expression expression = {
		.text_size =
			(uint16_t)(MIN(path->array_size ?: UINT64_MAX, PROBE_KEY_SIZE - 1) + 1),
		.form = path->kind == VALUE_TEXT    ? EXPRESSION_TEXT
			: path->kind != VALUE_FLOAT ? EXPRESSION_WHOLE
			: bit_size == 32	    ? EXPRESSION_FLOAT
						    : EXPRESSION_DOUBLE,
		.loads = path->loads,
		.last_size = path->size,
		.left_shift = (uint8_t)(64 - bit_size - path->first_bit),
		.right_shift = (uint8_t)(64 - bit_size),
		.is_signed = path->kind == VALUE_SIGNED || path->kind == VALUE_UNKNOWN ||
			     path->kind == VALUE_FLOAT,
		.is_in_kernel = !reader->entry->file,
	};

	memcpy(expression.offsets, path->offsets, sizeof(expression.offsets));
	return expression;
}

/* A pointer to characters is a string if `may_be_text`, and else an address. */
static bool plan_reading(const struct reader *reader, const struct expression_spec *spec,
			 bool may_be_text, struct reading *reading, enum value_kind *kind)
{
	struct value_path path;
	size_t position = 0;

	*kind = VALUE_NONE;
	if (!*spec->name)
		return true;
	if (!find_start(reader, spec, &reading->start, &position) ||
	    !follow_path(reader, spec, &reading->start, position, &path) ||
	    !apply_suffix(reader, spec, &path))
		return false;
	if (path.kind == VALUE_TEXT && !may_be_text && (path.array_size || spec->suffix))
		return error_reject(reader->error, "%s is a string, where a number is needed",
				    spec->text);
	if (path.kind == VALUE_TEXT && !may_be_text)
		path.kind = VALUE_POINTER;
	*kind = path.kind;
	reading->expression = expression_of(reader, &path);
	return true;
}

static uint64_t hash_of_text(const char *text)
{
	struct probe_key key = { 0 };

	memcpy(key.text, text, strlen(text));
	return key_text_hash(&key);
}

static bool plan_limit(const struct reader *reader, const struct probe_expression *tested)
{
	const struct limit_spec *limit = &reader->spec->limit;
	const char *name = reader->spec->tested.text;
	uint64_t *planned = &reader->function->limit;

	if (limit->kind == LIMIT_TEXT) {
		*planned = hash_of_text(limit->text);
		return tested->form == EXPRESSION_TEXT ||
		       error_reject(reader->error,
				    "%s is a number, so 'if' cannot compare it with text", name);
	}
	if (tested->form == EXPRESSION_FLOAT || tested->form == EXPRESSION_DOUBLE) {
		double real = tested->form == EXPRESSION_FLOAT ? (float)limit->real : limit->real;

		memcpy(planned, &real, sizeof(real));
		*planned = real_order(*planned);
		return true;
	}
	*planned = limit->whole;
	if (limit->kind == LIMIT_REAL)
		return error_reject(reader->error,
				    "%s is a whole number, so 'if' needs one to compare it with",
				    name);
	return !limit->is_negative || tested->is_signed ||
	       error_reject(
		       reader->error,
		       "%s is unsigned, and never negative; write %s:i%d to read it with a sign",
		       name, name, 64 - tested->right_shift / 8 * 8);
}

static enum argument_form key_form_of(enum value_kind kind, const struct probe_expression *key)
{
	if (kind == VALUE_FLOAT)
		return key->form == EXPRESSION_FLOAT ? ARGUMENT_FLOAT : ARGUMENT_DOUBLE;
	return kind == VALUE_TEXT      ? ARGUMENT_TEXT
	       : kind == VALUE_POINTER ? ARGUMENT_ADDRESS
	       : key->is_signed	       ? ARGUMENT_SIGNED
				       : ARGUMENT_UNSIGNED;
}

static bool plan_expressions(const struct reader *reader, struct readings *readings)
{
	const struct probe_spec *spec = reader->spec;
	struct planned_function *function = reader->function;
	struct expression_spec compared = spec->tested;
	enum value_kind sum, hist, tested, by;

	/* Text in quotes says as much as the suffix would. */
	if (spec->limit.kind == LIMIT_TEXT && !compared.suffix)
		compared.suffix = SUFFIX_TEXT;
	if (!plan_reading(reader, &spec->sum, false, &readings->sum, &sum) ||
	    !plan_reading(reader, &spec->hist, false, &readings->hist, &hist) ||
	    !plan_reading(reader, &compared, spec->limit.kind == LIMIT_TEXT, &readings->tested,
			  &tested) ||
	    !plan_reading(reader, &spec->by, true, &readings->by, &by) ||
	    (tested && !plan_limit(reader, &readings->tested.expression)))
		return false;
	if (hist == VALUE_FLOAT)
		notes_add(&function->notes,
			  "the histogram has %s without what follows its decimal point",
			  spec->hist.text);
	function->key_form = key_form_of(by, &readings->by.expression);
	function->measures |= (sum == VALUE_FLOAT ? MEASURE_REAL_SUM
			       : sum		  ? MEASURE_SUM
						  : 0) |
			      (hist ? MEASURE_HIST : 0) | (by ? MEASURE_KEY : 0) |
			      (readings->sum.expression.is_signed ? MEASURE_SUM_IS_SIGNED : 0) |
			      (readings->hist.expression.is_signed ? MEASURE_HIST_IS_SIGNED : 0);
	return true;
}

static uint32_t register_bit(const struct parameter *parameter)
{
	return parameter->has_place && !parameter->place.is_in_memory && parameter->place.base < 32
		       ? 1U << parameter->place.base
		       : 0;
}

bool probe_readings_plan(struct readings *readings, const struct probe_spec *spec,
			 struct planned_function *function, const struct target_entry *entry,
			 const struct signature *signature, struct error *error)
{
	const struct reader reader = { spec, function, entry, signature, error };
	size_t kept = probe_spec_keeps_calls(spec)
			      ? MIN(signature->parameters.count, PROBE_MAX_ARGUMENTS)
			      : 0;

	*readings = (struct readings){ 0 };
	if (!plan_expressions(&reader, readings))
		return false;
	/* Such a probe shows the arguments of its latest calls, even if no clause names one. */
	if (kept && signature->source != SIGNATURE_FROM_TYPES) {
		if (signature->assumption)
			notes_add(&function->notes, "%s", signature->assumption);
		note_result_pointer(&reader);
	}
	readings->registers =
		register_bit(&readings->sum.start) | register_bit(&readings->hist.start) |
		register_bit(&readings->tested.start) | register_bit(&readings->by.start);
	for (size_t i = 0; i < kept; i++) {
		readings->arguments[i] = signature->parameters.items[i];
		readings->arguments[i].has_place &=
			readings->arguments[i].kind != VALUE_FLOAT || !is_go(&reader);
		readings->registers |= register_bit(&readings->arguments[i]);
	}
	return true;
}

struct probe_operand parameter_operand(const struct parameter *parameter, uint32_t frame_size)
{
	struct probe_operand operand = site_operand(parameter->place, frame_size);
	enum value_kind kind = parameter->kind;

	operand.size = parameter->has_place && (value_is_integer(kind) || kind == VALUE_FLOAT)
			       ? parameter->size
			       : 0;
	operand.is_signed = parameter_is_signed(parameter);
	operand.text = kind == VALUE_TEXT			     ? TEXT_FOR_SURE
		       : kind == VALUE_UNKNOWN || kind == VALUE_WORD ? TEXT_MAYBE
								     : TEXT_NEVER;
	return operand;
}

static struct probe_expression placed(const struct reading *reading, uint32_t frame_size)
{
	struct probe_expression expression = reading->expression;

	if (expression.form)
		expression.start = site_operand(reading->start.place, frame_size);
	return expression;
}

void probe_readings_fill(const struct readings *readings, struct probe_site *site)
{
	site->sum = placed(&readings->sum, site->frame_size);
	site->hist = placed(&readings->hist, site->frame_size);
	site->tested = placed(&readings->tested, site->frame_size);
	site->by = placed(&readings->by, site->frame_size);
	for (size_t i = 0; i < PROBE_MAX_ARGUMENTS; i++)
		site->arguments[i] = parameter_operand(&readings->arguments[i], site->frame_size);
}
