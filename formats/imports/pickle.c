#include "formats/imports/pickle.h"

#include <math.h>
#include <string.h>

enum opcode {
	MARK = 0x28,
	EMPTY_TUPLE = 0x29,
	STOP = 0x2e,
	BINFLOAT = 0x47,
	BININT = 0x4a,
	BININT1 = 0x4b,
	BININT2 = 0x4d,
	NONE = 0x4e,
	BINUNICODE = 0x58,
	EMPTY_LIST = 0x5d,
	APPEND = 0x61,
	APPENDS = 0x65,
	BINGET = 0x68,
	LONG_BINGET = 0x6a,
	BINPUT = 0x71,
	LONG_BINPUT = 0x72,
	SETITEM = 0x73,
	TUPLE = 0x74,
	SETITEMS = 0x75,
	EMPTY_DICT = 0x7d,
	PROTO = 0x80,
	TUPLE1 = 0x85,
	TUPLE2 = 0x86,
	TUPLE3 = 0x87,
	NEWTRUE = 0x88,
	NEWFALSE = 0x89,
	LONG1 = 0x8a,
	SHORT_BINUNICODE = 0x8c,
	MEMOIZE = 0x94,
	FRAME = 0x95,
};

static const uint8_t argument_sizes[256] = {
	[BINFLOAT] = 8, [BININT] = 4, [BININT1] = 1,	      [BININT2] = 2,	 [BINUNICODE] = 4,
	[BINGET] = 1,	[BINPUT] = 1, [LONG_BINGET] = 4,      [LONG_BINPUT] = 4, [PROTO] = 1,
	[LONG1] = 1,	[FRAME] = 8,  [SHORT_BINUNICODE] = 1,
};

struct value {
	json_t *json;
	uint32_t weight; /* the values in it, and itself */
	uint8_t depth;
	bool sealed; /* it lies in another or is used twice: changing it now could make a cycle */
};

/* The stack and the memo hold indexes of values, the marks heights of the stack. */
struct machine {
	const uint8_t *at, *end;
	GArray *values, *stack, *marks, *memo;
	const char *problem;
};

static bool stop(struct machine *machine, const char *problem)
{
	machine->problem = problem;
	return false;
}

static bool too_many(struct machine *machine)
{
	return stop(machine, "more values than the limit of 8,388,608");
}

static bool malformed(struct machine *machine)
{
	return stop(machine, "the pickle is damaged");
}

static const uint8_t *take(struct machine *machine, uint64_t size)
{
	if (size > (uint64_t)(machine->end - machine->at)) {
		stop(machine, "the pickle is cut short");
		return NULL;
	}
	machine->at += size;
	return machine->at - size;
}

static uint64_t little_endian(const uint8_t *bytes, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, bytes, size);
	return GUINT64_FROM_LE(number);
}

static uint32_t *slot(GArray *array, size_t index)
{
	return &g_array_index(array, uint32_t, index);
}

static struct value *stacked(const struct machine *machine, size_t height)
{
	return &g_array_index(machine->values, struct value, *slot(machine->stack, height));
}

static bool append(struct machine *machine, GArray *array, uint32_t number)
{
	g_array_append_val(array, number);
	return array->len <= PICKLE_MOST_VALUES || too_many(machine);
}

static bool push(struct machine *machine, json_t *json)
{
	struct value value = { json, 1 + json_string_length(json) / 64 };

	g_array_append_val(machine->values, value);
	if (machine->values->len > PICKLE_MOST_VALUES || json_ration_exceeded())
		return too_many(machine);
	return append(machine, machine->stack, machine->values->len - 1);
}

static bool push_text(struct machine *machine, uint64_t size)
{
	const uint8_t *bytes = take(machine, size);
	g_autofree char *text = bytes ? g_utf8_make_valid((const char *)bytes, (gssize)size) : NULL;

	return text && push(machine, json_string_nocheck(text));
}

static bool push_long(struct machine *machine, uint64_t size)
{
	const uint8_t *bytes = take(machine, size);
	uint64_t sign;

	if (!bytes)
		return false;
	if (size > 8)
		return stop(machine, "a number has more than 64 bits");
	sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
	return push(machine,
		    json_integer((json_int_t)((little_endian(bytes, size) ^ sign) - sign)));
}

static bool push_float(struct machine *machine, uint64_t reversed)
{
	uint64_t bits = GUINT64_SWAP_LE_BE(reversed);
	double real;

	memcpy(&real, &bits, sizeof(real));
	return push(machine, isfinite(real) ? json_real(real) : json_null());
}

/* Picklers number the memo from 0 up. */
static bool remember(struct machine *machine, uint64_t index)
{
	if (!machine->stack->len || index > machine->memo->len)
		return malformed(machine);

	uint32_t top = *slot(machine->stack, machine->stack->len - 1);

	if (index == machine->memo->len)
		return append(machine, machine->memo, top);
	*slot(machine->memo, index) = top;
	return true;
}

static bool recall(struct machine *machine, uint64_t index)
{
	if (index >= machine->memo->len)
		return malformed(machine);
	g_array_index(machine->values, struct value, *slot(machine->memo, index)).sealed = true;
	return append(machine, machine->stack, *slot(machine->memo, index));
}

/* The number of values above the last mark, which it removes; SIZE_MAX without one. */
static size_t since_mark(struct machine *machine)
{
	GArray *marks = machine->marks;
	size_t height = marks->len ? *slot(marks, marks->len - 1) : SIZE_MAX;

	if (height > machine->stack->len)
		return SIZE_MAX;
	g_array_set_size(marks, marks->len - 1);
	return machine->stack->len - height;
}

/* Moves the top `count` values into the container below them. */
static bool fill(struct machine *machine, json_type type, size_t count)
{
	size_t height = machine->stack->len, first = height - count;
	struct value *container = count < height ? stacked(machine, first - 1) : NULL;

	if (!container || json_typeof(container->json) != type ||
	    (type == JSON_OBJECT && count % 2))
		return malformed(machine);
	if (container->sealed)
		return stop(machine, "a list or dictionary holds itself");
	for (size_t i = first; i < height; i++) {
		struct value *item = stacked(machine, i);

		container->weight += item->weight;
		container->depth = MAX(container->depth, item->depth + 1);
		if (container->weight > PICKLE_MOST_VALUES || json_ration_exceeded())
			return too_many(machine);
		if (container->depth > PICKLE_MOST_DEPTH)
			return stop(machine, "nested deeper than the limit of 32");
		if (type == JSON_ARRAY)
			json_array_append(container->json, item->json);
		else if ((i - first) % 2)
			json_object_set_nocheck(container->json,
						json_string_value(stacked(machine, i - 1)->json),
						item->json);
		else if (!json_is_string(item->json))
			return stop(machine, "a dictionary's key is not a text");
		item->sealed = true;
	}
	g_array_set_size(machine->stack, first);
	return true;
}

static bool push_tuple(struct machine *machine, size_t count)
{
	size_t height = machine->stack->len;

	if (count > height)
		return malformed(machine);
	if (!push(machine, json_array()))
		return false;
	g_array_insert_vals(machine->stack, height - count,
			    &(uint32_t){ *slot(machine->stack, height) }, 1);
	g_array_set_size(machine->stack, height + 1);
	return fill(machine, JSON_ARRAY, count);
}

static bool perform(struct machine *machine, enum opcode opcode, uint64_t argument)
{
	switch (opcode) {
	case PROTO:
	case FRAME:
		return true;
	case MARK:
		return append(machine, machine->marks, machine->stack->len);
	case NONE:
		return push(machine, json_null());
	case NEWTRUE:
	case NEWFALSE:
		return push(machine, json_boolean(opcode == NEWTRUE));
	case BININT:
	case BININT1:
	case BININT2:
		return push(machine, json_integer((int32_t)argument));
	case LONG1:
		return push_long(machine, argument);
	case BINFLOAT:
		return push_float(machine, argument);
	case BINUNICODE:
	case SHORT_BINUNICODE:
		return push_text(machine, argument);
	case EMPTY_DICT:
		return push(machine, json_object());
	case EMPTY_LIST:
	case EMPTY_TUPLE:
		return push(machine, json_array());
	case TUPLE1:
	case TUPLE2:
	case TUPLE3:
		return push_tuple(machine, opcode - TUPLE1 + 1);
	case TUPLE:
		return push_tuple(machine, since_mark(machine));
	case APPEND:
	case APPENDS:
		return fill(machine, JSON_ARRAY, opcode == APPEND ? 1 : since_mark(machine));
	case SETITEM:
	case SETITEMS:
		return fill(machine, JSON_OBJECT, opcode == SETITEM ? 2 : since_mark(machine));
	case BINPUT:
	case LONG_BINPUT:
	case MEMOIZE:
		return remember(machine, opcode == MEMOIZE ? machine->memo->len : argument);
	case BINGET:
	case LONG_BINGET:
		return recall(machine, argument);
	default:
		return stop(machine, "the pickle holds more than plain data, and is not read");
	}
}

static bool run(struct machine *machine)
{
	for (const uint8_t *opcode; (opcode = take(machine, 1));) {
		size_t size = argument_sizes[*opcode];

		if (*opcode == STOP && machine->at != machine->end)
			return stop(machine, "more follows the pickle's end");
		if (*opcode == STOP)
			return machine->stack->len == 1 || malformed(machine);
		if (!take(machine, size) ||
		    !perform(machine, *opcode, little_endian(opcode + 1, size)))
			break;
	}
	return false;
}

static void clear_value(void *value)
{
	json_decref(((struct value *)value)->json);
}

json_t *pickle_read(const uint8_t *bytes, size_t size, GError **error)
{
	g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(struct value));
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) memo = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct machine machine = { bytes, bytes + size, values, stack, marks, memo };

	g_array_set_clear_func(values, clear_value);
	if (run(&machine))
		return json_incref(stacked(&machine, 0)->json);
	source_refuse(error, "byte %td: %s", machine.at - bytes, machine.problem);
	return NULL;
}
