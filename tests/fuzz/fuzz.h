/* What the fuzz targets share. A target is one file that defines fuzz_input(). */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Gives one input to the product. True if it was accepted, as every seed must be. */
bool fuzz_input(const char *input, size_t size);

/* An input of several files has a line "==> NAME" before each. */
struct part {
	char *name;
	char *text; /* ends in a zero byte, and may hold others */
	size_t size;
};
GArray *fuzz_parts(const char *input, size_t size);

/* The working directory is an empty folder for each input. Makes the folders above the file. */
void fuzz_write(const char *path, const void *bytes, size_t size);

/* Letters, digits and a few marks between slashes, so that it stays in the working directory. */
bool fuzz_is_inner_path(const char *path);

/* A target may define this, to change an input in ways that keep its own form. */
__attribute__((weak)) void fuzz_change(GRand *random, GString *input);

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

#endif
