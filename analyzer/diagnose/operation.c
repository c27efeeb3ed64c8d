#include "analyzer/diagnose/operation.h"

#include "analyzer/text/units.h"

#include <inttypes.h>

struct operation operation_from(const struct op_batch *batch, size_t row)
{
	const struct op_shape *shape = &batch->shapes[batch->shape[row]];
	struct operation operation = { shape->comm, shape->comm_rank, shape->keys };

	operation.row.id = batch->id[row];
	operation.row.seq = batch->seq[row];
	operation.row.sent = batch->sent ? batch->sent[row] : 0;
	operation.row.issue_ns = batch->issue_ns[row];
	operation.row.start_ns = batch->start_ns[row];
	operation.row.duration_ns = batch->end_ns[row] - batch->start_ns[row];
	return operation;
}

struct operation operation_seen_by(const struct operation *operation, const struct rank *rank)
{
	struct operation seen = *operation;

	if (!nt_is_p2p(seen.row.func) || seen.comm->members[seen.comm_rank] == rank)
		return seen;
	seen.row.func = seen.row.func == NT_SEND ? NT_RECV : NT_SEND;
	seen.row.peer = operation->comm_rank;
	seen.comm_rank = operation->row.peer;
	return seen;
}

char *comm_words(const struct comm *comm)
{
	if (comm->name)
		return g_strdup_printf("communicator %s (%s)", comm->name,
				       text_comm(comm->id).text);
	return g_strdup_printf("communicator %s", text_comm(comm->id).text);
}

char *operation_words(const struct operation *operation)
{
	const struct nt_operation *row = &operation->row;
	const struct comm *comm = operation->comm;
	uint64_t size =
		row->sent +
		nt_operation_size(row->func, row->count * nt_type_size(row->type), comm->size);
	g_autofree char *where = comm_words(comm);
	GString *words = g_string_new(NULL);

	g_string_printf(words, "%s #%" PRIu64, nt_name(&nt_funcs, row->func), row->seq);
	if (size)
		g_string_append_printf(words, " of %s", text_bytes(size).text);
	if (nt_is_p2p(row->func) && row->peer >= 0 && row->peer < comm->size &&
	    comm->numbers[row->peer] >= 0)
		g_string_append_printf(words, " %s rank %d", row->func == NT_SEND ? "to" : "from",
				       comm->numbers[row->peer]);
	g_string_append_printf(words, " in %s", where);
	return g_string_free(words, FALSE);
}

char *operation_arguments(const struct operation *operation)
{
	const struct nt_operation *row = &operation->row;
	GString *words = g_string_new(nt_name(&nt_funcs, row->func));

	/* NCCL reports a gather or a broadcast in bytes, whatever the caller's type. */
	if (row->numbering != NT_BY_EXCHANGE)
		g_string_append_printf(words, " of %" PRIu64 " %s", row->count,
				       nt_type_size(row->type) == 1 && !nt_reduces(row->func)
					       ? "bytes"
					       : nt_name(&nt_types, row->type));
	if (nt_is_rooted(row->func) && row->peer >= 0)
		g_string_append_printf(words, " with root %d", row->peer);
	return g_string_free(words, FALSE);
}

char *rank_words(const struct rank *rank, bool gpu)
{
	if (!rank_fact(rank, "host"))
		return g_strdup_printf("rank %d", rank->number);
	if (gpu && rank->gpu_bus_id)
		return g_strdup_printf("rank %d (%s, GPU %s)", rank->number, rank->host,
				       rank->gpu_bus_id);
	return g_strdup_printf("rank %d (%s)", rank->number, rank->host);
}

char *capitalised(char *text)
{
	text[0] = g_ascii_toupper(text[0]);
	return text;
}

void operation_mend(Parcel *parcel, const struct launch *launch, struct operation *operation)
{
	operation->comm = carry_comm(parcel, launch, operation->comm);
}

void operations_carry(Parcel *parcel, const struct launch *launch, GArray *operations)
{
	carry_array(parcel, operations);
	for (unsigned i = 0; i < operations->len; i++)
		operation_mend(parcel, launch, &g_array_index(operations, struct operation, i));
}
