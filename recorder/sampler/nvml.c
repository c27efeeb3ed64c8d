#include "recorder/sampler/nvml.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

static struct nvml loaded = { .status = NV_NO_LIBRARY };

static void load(void)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return;
#define RESOLVE(ours, theirs, parameters) loaded.ours = dlsym(library, theirs);
	NV_FUNCTIONS(RESOLVE)
	loaded.error_string = dlsym(library, "nvmlErrorString");
	loaded.status = loaded.init ? loaded.init() : NV_NO_FUNCTION;
}

const struct nvml *nvml_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return &loaded;
}

const char *nvml_error(const struct nvml *nvml, int result)
{
	const char *text = nvml->error_string ? nvml->error_string(result) : NULL;

	if (result == NV_NO_LIBRARY)
		return "libnvidia-ml.so.1 cannot be loaded";
	return text ? text : "an unknown error";
}
