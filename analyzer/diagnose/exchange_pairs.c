/* Compares what each rank sent to a peer in all-to-alls with what that peer expected. */
#include "analyzer/diagnose/ballot.h"
#include "analyzer/diagnose/mismatch.h"
#include "analyzer/run/keys.h"
#include "analyzer/text/units.h"

#include <inttypes.h>

/* One direction of one pair over one window of exchanges; the arrays are by is_send. */
struct ledger {
	uint64_t window;
	int source, destination;
	uint64_t count[2], bytes[2], last_exchange[2];
	int64_t end_ns;
};

struct comm_ledgers {
	GMutex lock;
	GHashTable *open;
	struct ledger first_wrong; /* if end_ns is set */
};

struct books {
	const struct launch *launch;
	struct comm_ledgers *comms;
};

static unsigned ledger_hash(const void *key)
{
	const struct ledger *ledger = key;

	return (ledger->window * 65599 + ledger->source) * 65599 + ledger->destination;
}

static int ledger_order(const struct ledger *a, const struct ledger *b)
{
	if (a->window != b->window)
		return ORDER(a->window, b->window);
	return a->source != b->source ? a->source - b->source : a->destination - b->destination;
}

static gboolean same_ledger(const void *a, const void *b)
{
	return ledger_order(a, b) == 0;
}

static void audit(void *key, void *value, void *data)
{
	const struct ledger *ledger = key;
	struct comm_ledgers *comm = data;
	bool same_messages = ledger->count[0] == ledger->count[1] &&
			     ledger->last_exchange[0] == ledger->last_exchange[1];

	if (same_messages && ledger->bytes[0] != ledger->bytes[1] &&
	    (!comm->first_wrong.end_ns || ledger_order(ledger, &comm->first_wrong) < 0))
		comm->first_wrong = *ledger;
}

static void enter(struct comm_ledgers *comm, int own_rank, const struct nt_messages *row)
{
	struct ledger wanted = { row->last_exchange / NT_EXCHANGE_WINDOW,
				 row->is_send ? own_rank : row->peer,
				 row->is_send ? row->peer : own_rank };
	struct ledger *ledger = g_hash_table_lookup(comm->open, &wanted);
	int side = row->is_send != 0;

	if (!ledger)
		g_hash_table_add(comm->open, ledger = g_memdup2(&wanted, sizeof(wanted)));
	ledger->count[side] += row->count;
	ledger->bytes[side] += row->bytes;
	ledger->last_exchange[side] = MAX(ledger->last_exchange[side], row->last_exchange);
	ledger->end_ns = MAX(ledger->end_ns, row->end_ns);
	if (MIN(ledger->last_exchange[0], ledger->last_exchange[1]) % NT_EXCHANGE_WINDOW ==
	    NT_EXCHANGE_WINDOW - 1) {
		audit(ledger, NULL, comm);
		g_hash_table_remove(comm->open, ledger);
	}
}

static bool counts_every_message(const struct rank *rank)
{
	return rank && !rank->last.dropped_operations && !rank->last.dropped_events;
}

static void on_messages(void *data, const struct rank *rank, const struct nt_messages *rows,
			size_t count)
{
	for (const struct nt_messages *row = rows; row < rows + count && counts_every_message(rank);
	     row++) {
		const struct membership *own = rank_membership(rank, row->comm);
		struct comm_ledgers *comm;

		if (!own || row->peer < 0 || row->peer >= own->comm->size ||
		    !counts_every_message(own->comm->members[row->peer]) ||
		    own->comm->notes & NT_NOTE_HIDDEN_REPLAYS)
			continue;
		comm = &((struct books *)data)->comms[own->comm->index];
		g_mutex_lock(&comm->lock);
		enter(comm, own->rank, row);
		g_mutex_unlock(&comm->lock);
	}
}

static void carry_first_wrong(Parcel *parcel, void *data, const struct comm *comm)
{
	struct comm_ledgers *ledgers = &((struct books *)data)->comms[comm->index];

	g_hash_table_foreach(ledgers->open, audit, ledgers);
	CARRY(parcel, ledgers->first_wrong);
}

static void books_free(void *data)
{
	struct books *books = data;

	for (unsigned c = 0; c < books->launch->comms->len; c++) {
		g_hash_table_unref(books->comms[c].open);
		g_mutex_clear(&books->comms[c].lock);
	}
	g_free(books->comms);
	g_free(books);
}

const struct visitor_kind exchange_pairs_kind = { exchange_pairs_begin, books_free,
						  .carry_comm = carry_first_wrong };

struct visitor exchange_pairs_begin(const struct launch *launch)
{
	struct books *books = g_new(struct books, 1);

	*books = (struct books){ launch, g_new0(struct comm_ledgers, launch->comms->len) };
	for (unsigned c = 0; c < launch->comms->len; c++)
		books->comms[c].open =
			g_hash_table_new_full(ledger_hash, same_ledger, g_free, NULL);
	return (struct visitor){ books, .messages = on_messages, .kind = &exchange_pairs_kind };
}

static void report(const struct comm *comm, const struct ledger *ledger, GPtrArray *findings)
{
	struct finding *finding = mismatch_of_pair(findings, comm, ledger->source,
						   ledger->destination, ledger->end_ns);
	g_autofree char *sender = rank_words(comm->members[ledger->source], false);
	g_autofree char *receiver = rank_words(comm->members[ledger->destination], false);
	g_autofree char *where = comm_words(comm);

	finding->summary = g_strdup_printf(
		"In an all-to-all, %s sent %s another size than that rank expected.", sender,
		receiver);
	finding_evidence(finding,
			 "Over %" PRIu64 " exchange%s up to #%" PRIu64 " in %s, it sent %" PRIu64
			 " bytes and %" PRIu64 " were expected.",
			 ledger->count[1], text_plural(ledger->count[1]), ledger->last_exchange[1],
			 where, ledger->bytes[1], ledger->bytes[0]);
}

void exchange_pairs_end(void *data, GPtrArray *findings, int64_t *since_ns)
{
	struct books *books = data;

	for (unsigned c = 0; c < books->launch->comms->len; c++) {
		struct comm_ledgers *comm = &books->comms[c];

		g_hash_table_foreach(comm->open, audit, comm);
		if (comm->first_wrong.end_ns && !since_ns[c]) {
			report(books->launch->comms->pdata[c], &comm->first_wrong, findings);
			since_ns[c] = comm->first_wrong.end_ns;
		}
	}
	books_free(books);
}
