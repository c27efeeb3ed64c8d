/* Other tools' files, as parts named KIND/FILE. What `import` takes, the other commands must read.
 */
#include "tests/fuzz/ncclana.h"

#include <string.h>

bool fuzz_input(const char *input, size_t size)
{
	g_autoptr(GArray) parts = fuzz_parts(input, size);
	const char *source = NULL;

	for (unsigned i = 0; i < parts->len; i++) {
		const struct part *part = &g_array_index(parts, struct part, i);

		if (!fuzz_is_inner_path(part->name))
			return false;
		fuzz_write(part->name, part->text, part->size);
		source = part->name;
	}
	if (!source)
		return false;

	g_autofree char *kind = g_strndup(source, strcspn(source, "/"));
	bool is_benchmark = g_str_equal(kind, "benchmark");

	if (!NCCLANA(import, kind, is_benchmark ? source : kind, "-o", "0"))
		return false;
	if (is_benchmark || g_str_equal(kind, "ldms"))
		g_assert(NCCLANA(report, "0", "--jobs=1"));
	else
		g_assert(NCCLANA(diagnose, "0", "--jobs=1"));
	return true;
}
