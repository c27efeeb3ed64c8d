/* Writes tables into an HDF5 file, one after another: a group for each, with a compressed 1-D
 * dataset for each column. What returns false or NULL sets errno. */
#ifndef FORMATS_EXPORTS_HDF5_FILE_H
#define FORMATS_EXPORTS_HDF5_FILE_H

#include "formats/exports/sheet.h"

#include <glib.h>

typedef struct hdf5_file Hdf5File;

Hdf5File *hdf5_create(const char *path);

/* Attributes of the root. */
bool hdf5_set_text(Hdf5File *file, const char *name, const char *value);
bool hdf5_set_number(Hdf5File *file, const char *name, int64_t value);

bool hdf5_begin(Hdf5File *file, const struct sheet *sheet);

/* The rows' texts are borrowed until the table ends. */
bool hdf5_append(Hdf5File *file, const void *rows, size_t count);
bool hdf5_end(Hdf5File *file);

/* Closes the file. */
bool hdf5_finish(Hdf5File *file);

void hdf5_free(Hdf5File *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hdf5File, hdf5_free)

#endif
