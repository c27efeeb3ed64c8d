#include "recorder/sampler/machine.h"

#include "recorder/sampler/tree.h"
#include "recorder/sampler/vocabulary.h"

#include <string.h>
#include <sys/utsname.h>

/* Takes the value over. */
static void store(Recording *recording, const char *key, char *value)
{
	recording_host_fact(recording, SECTION_MACHINE, key, value);
	g_free(value);
}

static char *os_name(const char *root)
{
	g_autofree char *release = tree_text(root, "etc/os-release");
	g_autofree char *quoted = text_field(release, "PRETTY_NAME", '=');

	return quoted ? g_shell_unquote(quoted, NULL) : NULL;
}

/* The x86-64 level, as archspec names it. Other CPUs list no "flags". */
static char *microarchitecture(const char *cpuinfo)
{
	static const char *const levels[][9] = {
		{ "cx16", "popcnt", "sse4_1", "sse4_2", "ssse3" },
		{ "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe" },
		{ "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl" },
	};
	g_autofree char *line = text_field(cpuinfo, "flags", ':');
	g_auto(GStrv) flags = line ? g_strsplit(line, " ", 0) : NULL;

	if (!flags)
		return NULL;
	for (size_t level = 0; level < G_N_ELEMENTS(levels); level++)
		for (const char *const *flag = levels[level]; *flag; flag++)
			if (!g_strv_contains((const char *const *)flags, *flag))
				return level ? g_strdup_printf("x86_64_v%zu", level + 1)
					     : g_strdup("x86_64");
	return g_strdup("x86_64_v4");
}

static void describe_cpus(Recording *recording, const char *root)
{
	g_autofree char *cpuinfo = tree_text(root, "proc/cpuinfo");
	unsigned count = 0;

	if (!cpuinfo)
		return;
	store(recording, "microarch", microarchitecture(cpuinfo));
	store(recording, "cpu", text_field(cpuinfo, "model name", ':'));
	for (const char *at = cpuinfo; (at = strstr(at, "processor\t")); at++)
		count += at == cpuinfo || at[-1] == '\n';
	if (count)
		recording_host_number(recording, SECTION_MACHINE, "cpus", count);
}

static gboolean append_rate(void *rate, void *count, void *text)
{
	g_string_append_printf(text, "%s%u x %s", ((GString *)text)->len ? ", " : "",
			       GPOINTER_TO_UINT(count), (char *)rate);
	return FALSE;
}

static int by_text(const void *a, const void *b, void *unused)
{
	return strcmp(a, b);
}

static void count_active_ports(GTree *rates, const char *root, const char *adapter)
{
	g_autofree char *folder = tree_path(root, "sys/class/infiniband/%s/ports", adapter);
	g_auto(GStrv) ports = tree_names(folder, ".");

	for (char **port = ports; port && *port; port++) {
		g_autofree char *state = tree_text(folder, "%s/state", *port);
		g_autofree char *rate = tree_text(folder, "%s/rate", *port);

		if (rate && state && strstr(state, "ACTIVE"))
			g_tree_insert(
				rates, g_strdup(rate),
				GUINT_TO_POINTER(GPOINTER_TO_UINT(g_tree_lookup(rates, rate)) + 1));
	}
}

/* "8 x 400 Gb/sec (4X NDR)": the active RDMA ports. */
static char *active_ports(const char *root)
{
	g_auto(GStrv) adapters = tree_names(root, "sys/class/infiniband");
	g_autoptr(GTree) rates = g_tree_new_full(by_text, NULL, g_free, NULL);
	GString *text;

	if (!adapters)
		return NULL;
	for (char **adapter = adapters; *adapter; adapter++)
		count_active_ports(rates, root, *adapter);
	text = g_string_new(g_tree_nnodes(rates) ? "" : "none active");
	g_tree_foreach(rates, append_rate, text);
	return g_string_free(text, FALSE);
}

void machine_describe(Recording *recording, const char *root)
{
	g_autofree char *meminfo = tree_text(root, "proc/meminfo");
	g_autofree char *memory_kib = text_field(meminfo, "MemTotal", ':');
	struct utsname system;

	store(recording, "os", os_name(root));
	store(recording, "kernel", tree_text(root, "proc/sys/kernel/osrelease"));
	if (uname(&system) == 0)
		store(recording, "arch", g_strdup(system.machine));
	describe_cpus(recording, root);
	if (memory_kib)
		recording_host_number(recording, SECTION_MACHINE, "memory_bytes",
				      g_ascii_strtoull(memory_kib, NULL, 10) * 1024);
	store(recording, "nics", active_ports(root));
}
