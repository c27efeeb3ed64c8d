/* Takes libFuzzer's place in an ordinary build: runs the target once on each file. */
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room)
{
	return size;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		g_autofree char *input = NULL;
		size_t size;

		if (!g_file_get_contents(argv[i], &input, &size, NULL))
			return 2;
		LLVMFuzzerTestOneInput((const uint8_t *)input, size);
	}
	return 0;
}
