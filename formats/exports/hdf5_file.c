#include "formats/exports/hdf5_file.h"

#include <errno.h>
#include <hdf5.h>
#include <string.h>

enum { CHUNK_ROWS = 32768, DEFLATE_LEVEL = 1, METADATA_CACHE_BYTES = 256 << 10 };

/* Any of the library's identifiers; negative after a failure. */
typedef hid_t Handle;

static void release(Handle *handle)
{
	int cause = errno;

	if (*handle > 0)
		H5Idec_ref(*handle);
	errno = cause;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Handle, release)

struct hdf5_file {
	Handle file, group;
	const struct sheet *sheet;
	char *rows; /* a chunk's worth */
	hsize_t waiting, written;
};

/* The library leaves errno as the system call that failed did. */
static bool worked(bool fine)
{
	if (!fine && !errno)
		errno = EIO;
	return fine;
}

/* Without times, the same run gives the same bytes. */
static Handle timeless(hid_t class)
{
	Handle properties = H5Pcreate(class);

	H5Pset_obj_track_times(properties, false);
	return properties;
}

Hdf5File *hdf5_create(const char *path)
{
	/* Its exit handler crashes on a file that could not be closed, as on a full disk. */
	H5dont_atexit();
	H5Eset_auto2(H5E_DEFAULT, NULL, NULL);

	g_auto(Handle) creation = timeless(H5P_FILE_CREATE), access = H5Pcreate(H5P_FILE_ACCESS);
	H5AC_cache_config_t cache = { .version = H5AC__CURR_CACHE_CONFIG_VERSION };

	H5Pget_mdc_config(access, &cache);
	cache.set_initial_size = true;
	cache.initial_size = cache.min_size = cache.max_size = METADATA_CACHE_BYTES;
	H5Pset_mdc_config(access, &cache);
	H5Pset_cache(access, 0, 0, 0, 1);
	H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
	/* Many parallel file systems have no locks. */
	H5Pset_file_locking(access, false, true);
	errno = 0;

	Hdf5File file = { H5Fcreate(path, H5F_ACC_TRUNC, creation, access) };

	return worked(file.file >= 0) ? g_memdup2(&file, sizeof(file)) : NULL;
}

static Handle text_type(void)
{
	Handle type = H5Tcopy(H5T_C_S1);

	H5Tset_size(type, H5T_VARIABLE);
	H5Tset_cset(type, H5T_CSET_UTF8);
	return type;
}

static bool set_attribute(Handle owner, const char *name, hid_t type, const void *value)
{
	g_auto(Handle) space = H5Screate(H5S_SCALAR);
	g_auto(Handle) attribute = H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT);

	return worked(attribute >= 0 && H5Awrite(attribute, type, value) >= 0);
}

static bool set_text(Handle owner, const char *name, const char *value)
{
	g_auto(Handle) type = text_type();
	g_autofree char *valid = g_utf8_make_valid(value, -1);

	return set_attribute(owner, name, type, &valid);
}

bool hdf5_set_text(Hdf5File *file, const char *name, const char *value)
{
	return set_text(file->file, name, value);
}

bool hdf5_set_number(Hdf5File *file, const char *name, int64_t value)
{
	return set_attribute(file->file, name, H5T_NATIVE_INT64, &value);
}

static Handle enum_type(hid_t base, const struct nt_vocabulary *vocabulary)
{
	Handle type = H5Tenum_create(base);

	for (unsigned value = 0; value < vocabulary->count; value++)
		H5Tenum_insert(type, vocabulary->names[value], &(uint8_t){ value });
	return type;
}

static Handle column_type(const struct sheet_column *column)
{
	/* What h5py reads as a bool. */
	static const char *const truths[] = { "FALSE", "TRUE" };

	switch (column->kind) {
	case SHEET_INT32:
		return H5Tcopy(H5T_NATIVE_INT32);
	case SHEET_INT64:
		return H5Tcopy(H5T_NATIVE_INT64);
	case SHEET_REAL:
		return H5Tcopy(H5T_NATIVE_DOUBLE);
	case SHEET_FLAG:
		return enum_type(H5T_NATIVE_INT8, &(struct nt_vocabulary){ truths, 2 });
	case SHEET_NAME:
		return enum_type(H5T_NATIVE_UINT8, column->vocabulary);
	case SHEET_TEXT:
		return text_type();
	default:
		return H5Tcopy(H5T_NATIVE_UINT64);
	}
}

/* A table that ends within its first chunk gets a chunk of its own size. */
static Handle create_dataset(const Hdf5File *file, const struct sheet_column *column, Handle type)
{
	g_auto(Handle) space = H5Screate_simple(1, &(hsize_t){ 0 }, &(hsize_t){ H5S_UNLIMITED });
	g_auto(Handle) creation = timeless(H5P_DATASET_CREATE);

	H5Pset_chunk(creation, 1, &(hsize_t){ MAX(file->waiting, 1) });
	if (column->kind != SHEET_TEXT) {
		H5Pset_shuffle(creation);
		H5Pset_deflate(creation, DEFLATE_LEVEL);
	}
	return H5Dcreate2(file->group, column->name, type, space, H5P_DEFAULT, creation,
			  H5P_DEFAULT);
}

static void *gather(const Hdf5File *file, const struct sheet_column *column, size_t size,
		    GPtrArray *texts)
{
	char *values = g_malloc(size * file->waiting);

	for (size_t i = 0; i < file->waiting; i++) {
		const void *field = file->rows + i * file->sheet->row_size + column->offset;

		if (column->kind == SHEET_TEXT) {
			const char *text = *(const char *const *)field;

			g_ptr_array_add(texts, g_utf8_make_valid(text ? text : "", -1));
			field = &texts->pdata[i];
		}
		memcpy(values + i * size, field, size);
	}
	return values;
}

static bool write_column(const Hdf5File *file, const struct sheet_column *column)
{
	g_auto(Handle) type = column_type(column);
	g_auto(Handle) dataset = file->written ? H5Dopen2(file->group, column->name, H5P_DEFAULT)
					       : create_dataset(file, column, type);

	if (dataset < 0 ||
	    (!file->written && column->units && !set_text(dataset, "units", column->units)) ||
	    H5Dset_extent(dataset, &(hsize_t){ file->written + file->waiting }) < 0)
		return false;
	if (!file->waiting)
		return true;

	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	g_autofree void *values = gather(file, column, H5Tget_size(type), texts);
	g_auto(Handle) source = H5Screate_simple(1, &file->waiting, NULL);
	g_auto(Handle) place = H5Dget_space(dataset);

	H5Sselect_hyperslab(place, H5S_SELECT_SET, &file->written, NULL, &file->waiting, NULL);
	return H5Dwrite(dataset, type, source, place, H5P_DEFAULT, values) >= 0;
}

static bool write_chunk(Hdf5File *file)
{
	errno = 0;
	for (size_t c = 0; c < file->sheet->column_count; c++)
		if (!worked(write_column(file, &file->sheet->columns[c])))
			return false;
	file->written += file->waiting;
	file->waiting = 0;
	return true;
}

bool hdf5_end(Hdf5File *file)
{
	bool fine = write_chunk(file);

	release(&file->group);
	g_free(file->rows);
	*file = (Hdf5File){ file->file };
	return fine;
}

bool hdf5_begin(Hdf5File *file, const struct sheet *sheet)
{
	g_auto(Handle) creation = timeless(H5P_GROUP_CREATE);

	/* Readers then list the columns in this order, not by name. */
	H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
	file->group = H5Gcreate2(file->file, sheet->name, H5P_DEFAULT, creation, H5P_DEFAULT);
	file->sheet = sheet;
	file->rows = g_malloc(CHUNK_ROWS * sheet->row_size);
	return worked(file->group >= 0);
}

bool hdf5_append(Hdf5File *file, const void *rows, size_t count)
{
	size_t size = file->sheet->row_size;

	for (size_t done = 0, part; done < count; done += part) {
		part = MIN(count - done, CHUNK_ROWS - file->waiting);
		memcpy(file->rows + file->waiting * size, (const char *)rows + done * size,
		       part * size);
		file->waiting += part;
		if (file->waiting == CHUNK_ROWS && !write_chunk(file))
			return false;
	}
	return true;
}

bool hdf5_finish(Hdf5File *file)
{
	Handle closing = file->file;

	file->file = 0;
	return worked(H5Fclose(closing) >= 0);
}

void hdf5_free(Hdf5File *file)
{
	release(&file->group);
	release(&file->file);
	g_free(file->rows);
	g_free(file);
}
