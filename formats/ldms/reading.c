#include "formats/ldms/reading.h"

#include <string.h>

enum { MOST_DECIMALS = 18, SHOWN = 40 };

/* A time before 2001 is a mistake, such as a number that a spreadsheet has shortened. */
#define EARLIEST_NS INT64_C(1000000000000000000)

const char *const identity_names[LDMS_IDENTITY_COUNT] = { "component_id", "job_id", "app_id" };

enum ldms_identity ldms_identity_named(const char *metric)
{
	enum ldms_identity identity = 0;

	while (identity < LDMS_IDENTITY_COUNT &&
	       g_ascii_strcasecmp(identity_names[identity], metric) != 0)
		identity++;
	return identity;
}

/* Digits of the fraction that do not fit are dropped. Returns the rest of the text, or NULL. */
static const char *parse_digits(const char *text, uint64_t *digits, int64_t *exponent)
{
	bool fraction = false, any = false, full = false;

	for (; g_ascii_isdigit(*text) || (*text == '.' && !fraction); text++) {
		uint64_t longer;

		if (*text == '.') {
			fraction = true;
			continue;
		}
		any = true;
		full = full || __builtin_mul_overflow(*digits, 10, &longer) ||
		       __builtin_add_overflow(longer, *text - '0', &longer);
		if (full && !fraction)
			return NULL;
		*digits = full ? *digits : longer;
		*exponent -= fraction && !full;
	}
	return any ? text : NULL;
}

bool parse_decimal(const char *text, uint64_t *digits, uint8_t *decimals)
{
	int64_t exponent = 0;
	gint64 written = 0;

	*digits = 0;
	text = parse_digits(text + (*text == '+'), digits, &exponent);
	if (!text ||
	    (*text && (g_ascii_tolower(*text) != 'e' ||
		       !g_ascii_string_to_signed(text + 1, 10, -400, 400, &written, NULL))))
		return false;
	for (exponent += written; exponent > 0; exponent--)
		if (__builtin_mul_overflow(*digits, 10, digits))
			return false;
	for (; exponent < -MOST_DECIMALS || (exponent < 0 && *digits % 10 == 0); exponent++)
		*digits /= 10;
	*decimals = -exponent;
	return true;
}

bool parse_time(const char *text, int64_t unit_ns, int64_t *ns, GError **error)
{
	uint64_t digits;
	uint8_t decimals;
	__int128 exact = 0;

	if (parse_decimal(text, &digits, &decimals))
		for (exact = (__int128)digits * unit_ns; decimals > 0; decimals--)
			exact /= 10;
	if (exact < EARLIEST_NS || exact > SOURCE_LATEST_NS)
		return source_refuse(error, "'%.*s' is not a Unix time from 2001 to 2100", SHOWN,
				     text);
	/* LDMS stamps microseconds; a double's further digits are noise. */
	*ns = ((int64_t)exact + 500) / 1000 * 1000;
	return true;
}

static bool check_name(const char *what, const char *name, GError **error)
{
	if (!name || !*name)
		return source_refuse(error, "the %s is missing", what);
	return strlen(name) <= LDMS_LONGEST_NAME ||
	       source_refuse(error, "the %s is longer than %d bytes", what, LDMS_LONGEST_NAME);
}

bool reading_add(struct reading *reading, const char *device, const char *metric, const char *text,
		 GError **error)
{
	struct ldms_value value = { ldms_identity_named(metric) < LDMS_IDENTITY_COUNT ? "" : device,
				    metric };
	bool negative = *text == '-';

	if (!*text)
		return true;
	if (!check_name("metric's name", metric, error) ||
	    (*device && !check_name("device's name", device, error)))
		return false;
	if (!parse_decimal(text + negative, &value.digits, &value.decimals)) {
		/* A text is no sample, but what is all digits and punctuation was meant as one. */
		if (!text[strspn(text, "0123456789.,'eE+- ")] && strpbrk(text, "0123456789"))
			return source_refuse(error,
					     "%s is '%.*s', not a plain number within 64 bits",
					     metric, SHOWN, text);
		reading->omissions->values++;
	} else if (negative && value.digits) {
		reading->omissions->values++;
	} else {
		g_array_append_val(reading->record.values, value);
	}
	return true;
}

bool reading_emit(struct reading *reading, GError **error)
{
	struct ldms_record *record = &reading->record;
	bool fine = check_name("host's name", record->host, error) &&
		    check_name("sampler's name", record->sampler, error) &&
		    reading->visit(reading->data, record, error);

	reading->records += record->values->len > 0;
	g_array_set_size(record->values, 0);
	return fine;
}
