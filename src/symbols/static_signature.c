#include "symbols/static_signature.h"

#include "symbols/arch/operand_text.h"
#include "symbols/elf/static_probes.h"

/* Spaces part the operands, but on arm64 also what is in brackets. */
static size_t operand_length(const char *text)
{
	size_t length = strcspn(text, " [");

	return text[length] == '['
		       ? length + strcspn(text + length, "]") + (strchr(text + length, ']') != NULL)
		       : length;
}

static bool count_from_site(struct place *place, const struct object_file *file, uint64_t site,
			    const char *variable)
{
	uint64_t address = static_probes_find_variable(file->fd, variable)
				   ?: static_probes_find_variable(file->debug_fd, variable);

	place->base = REGISTER_IP;
	place->offset = (int64_t)((uint64_t)place->offset + address - site);
	return address;
}

/* "-4@" is four bytes with a sign, and "8f@" a double. Without a size it is a whole register. */
static struct parameter parameter_of(const struct object_file *file, uint64_t site,
				     const char *text)
{
	const char *mark = strchr(text, '@');
	long size = mark ? strtol(text, NULL, 10) : (long)sizeof(uint64_t);
	struct parameter parameter = { .size = (uint8_t)(size < 0 ? -(unsigned long)size
								  : (unsigned long)size) };
	char *variable;
	enum operand_kind kind =
		operand_text_parse(mark ? mark + 1 : text, &parameter.place, &variable);

	if (kind == OPERAND_IN_FLOAT_REGISTER || (mark > text && mark[-1] == 'f'))
		parameter.kind = VALUE_FLOAT;
	else
		parameter.kind = size < 0		    ? VALUE_SIGNED
				 : size == sizeof(uint64_t) ? VALUE_WORD
							    : VALUE_UNSIGNED;
	parameter.has_place =
		kind == OPERAND_PLACE && parameter.size && parameter.size <= sizeof(uint64_t) &&
		(!variable || count_from_site(&parameter.place, file, site, variable)) &&
		parameter.place.offset == (int32_t)parameter.place.offset;
	free(variable);
	return parameter;
}

struct signature static_signature_of(const struct object_file *file, uint64_t address,
				     const char *operands)
{
	struct signature signature = { .source = SIGNATURE_FROM_NOTE };

	while (*(operands += strspn(operands, " "))) {
		char *operand = xstrndup(operands, operand_length(operands));

		vec_push(&signature.parameters, parameter_of(file, address, operand));
		operands += strlen(operand);
		free(operand);
	}
	return signature;
}
