/* A host's /proc, /sys and /etc, as parts named by their paths, for `doctor` and the sampler. */
#include "recorder/sampler/machine.h"
#include "recorder/sampler/node.h"
#include "tests/fuzz/ncclana.h"

#include <unistd.h>

/* The sampler's readings go nowhere. */
void __wrap_batch_add(struct batch *batch, const char *source, const char *device,
		      const char *metric, uint64_t digits, uint8_t decimals)
{
	g_assert(source && device && metric);
}

void __wrap_recording_host_fact(Recording *recording, const char *section, const char *key,
				const char *value)
{
	g_assert(section && key);
}

void __wrap_recording_host_number(Recording *recording, const char *section, const char *key,
				  uint64_t value)
{
	g_assert(section && key);
}

static void plug_device(const char *class_file)
{
	g_autofree char *folder = g_path_get_dirname(class_file);
	g_autofree char *address = g_path_get_basename(folder);
	g_autofree char *target = g_canonicalize_filename(folder, NULL);
	g_autofree char *link = g_build_filename("sys/bus/pci/devices", address, NULL);

	g_mkdir_with_parents("sys/bus/pci/devices", 0700);
	(void)!symlink(target, link);
}

bool fuzz_input(const char *input, size_t size)
{
	g_autoptr(GArray) parts = fuzz_parts(input, size);

	for (unsigned i = 0; i < parts->len; i++) {
		const struct part *part = &g_array_index(parts, struct part, i);

		if (!fuzz_is_inner_path(part->name))
			continue;
		fuzz_write(part->name, part->text, part->size);
		if (g_str_has_prefix(part->name, "sys/devices/") &&
		    g_str_has_suffix(part->name, "/class"))
			plug_device(part->name);
	}
	machine_describe(NULL, ".");
	node_sample(&(struct batch){ 0 }, ".");
	return NCCLANA(doctor, "--root=.");
}
