/* NCCL's functions, types, algorithms and protocols, as traces number them. Values only append. */
#ifndef NT_NAMES_H
#define NT_NAMES_H

#include <stdbool.h>
#include <stdint.h>

enum nt_func {
	NT_FUNC_OTHER,
	NT_ALL_REDUCE,
	NT_ALL_GATHER,
	NT_REDUCE_SCATTER,
	NT_BROADCAST,
	NT_REDUCE,
	NT_SEND,
	NT_RECV,
	NT_ALL_TO_ALL,
	NT_GATHER,
	NT_SCATTER,
	NT_FUNC_COUNT,
};

struct nt_vocabulary {
	const char *const *names;
	unsigned count;
	int stand_in; /* what a later version's values are read as, or NT_KEPT */
};

enum { NT_KEPT = -1 };

extern const struct nt_vocabulary nt_funcs, nt_types, nt_algos, nt_protos;

/* Name 0 stands for "none given, or not known to this version". */
const char *nt_name(const struct nt_vocabulary *vocabulary, unsigned value);
unsigned nt_value(const struct nt_vocabulary *vocabulary, const char *name);

/* Type 0 counts as one byte: it is how NCCL reports uint8. */
unsigned nt_type_size(unsigned type);

static inline bool nt_is_p2p(unsigned func)
{
	return func == NT_SEND || func == NT_RECV;
}

static inline bool nt_reduces(unsigned func)
{
	return func == NT_ALL_REDUCE || func == NT_REDUCE_SCATTER || func == NT_REDUCE;
}

static inline bool nt_is_rooted(unsigned func)
{
	return func == NT_BROADCAST || func == NT_REDUCE || func == NT_GATHER || func == NT_SCATTER;
}

/* No member of these can end before every member has started. */
static inline bool nt_is_barrier(unsigned func)
{
	return func == NT_ALL_REDUCE || func == NT_ALL_GATHER || func == NT_REDUCE_SCATTER;
}

/* The size as nccl-tests defines it, from count x element size. */
uint64_t nt_operation_size(unsigned func, uint64_t bytes, int ranks);

/* Bus bandwidth over algorithm bandwidth. */
double nt_bus_factor(unsigned func, int ranks);

#endif
