/* A hardware profile. One that loads must load again from what is written of it. */
#include "formats/profile/profile.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

bool fuzz_input(const char *input, size_t size)
{
	g_autoptr(GError) error = NULL;

	fuzz_write("profile.yaml", input, size);

	g_autoptr(Profile) profile = profile_load("profile.yaml", &error);

	g_assert(!profile != !error);
	if (!profile)
		return false;

	g_autofree char *written = profile_to_yaml(profile);

	fuzz_write("written.yaml", written, strlen(written));

	g_autoptr(Profile) again = profile_load("written.yaml", &error);

	if (!again)
		g_error("%s", error->message);
	g_assert(again->limits->len == profile->limits->len);
	return true;
}
