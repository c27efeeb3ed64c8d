#include "formats/trace/names.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static const char *const funcs[] = { "Other",	  "AllReduce", "AllGather", "ReduceScatter",
				     "Broadcast", "Reduce",    "Send",	    "Recv",
				     "AlltoAll",  "Gather",    "Scatter" };
static const char *const types[] = { "Unknown",	       "ncclInt8",	 "ncclUint8",
				     "ncclFloat8e4m3", "ncclFloat8e5m2", "ncclFloat16",
				     "ncclBfloat16",   "ncclInt32",	 "ncclUint32",
				     "ncclFloat32",    "ncclInt64",	 "ncclUint64",
				     "ncclFloat64" };
static const unsigned char type_sizes[COUNT(types)] = { 1, 1, 1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 8 };
static const char *const algos[] = { "Unknown",	       "TREE",		"RING",
				     "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS",
				     "NVLS_TREE",      "PAT",		"COPY_ENGINE" };
static const char *const protos[] = { "Unknown", "LL", "LL128", "SIMPLE" };

const struct nt_vocabulary nt_funcs = { funcs, COUNT(funcs) };
const struct nt_vocabulary nt_types = { types, COUNT(types) };
const struct nt_vocabulary nt_algos = { algos, COUNT(algos) };
const struct nt_vocabulary nt_protos = { protos, COUNT(protos) };

const char *nt_name(const struct nt_vocabulary *vocabulary, unsigned value)
{
	return vocabulary->names[value < vocabulary->count ? value : 0];
}

unsigned nt_value(const struct nt_vocabulary *vocabulary, const char *name)
{
	for (unsigned value = 1; name && value < vocabulary->count; value++)
		if (strcmp(vocabulary->names[value], name) == 0)
			return value;
	return 0;
}

unsigned nt_type_size(unsigned type)
{
	return type_sizes[type < COUNT(types) ? type : 0];
}

static bool counts_one_share(unsigned func)
{
	return func == NT_ALL_GATHER || func == NT_REDUCE_SCATTER || func == NT_ALL_TO_ALL ||
	       func == NT_GATHER || func == NT_SCATTER;
}

uint64_t nt_operation_size(unsigned func, uint64_t bytes, int ranks)
{
	return counts_one_share(func) ? bytes * ranks : bytes;
}

double nt_bus_factor(unsigned func, int ranks)
{
	double others = (ranks - 1.0) / ranks;

	if (func == NT_ALL_REDUCE)
		return 2 * others;
	return counts_one_share(func) ? others : 1;
}
