#include "analyzer/diagnose/hang.h"
#include "analyzer/text/units.h"

enum { MOST_LINKS = 4 };

/* On sockets a send also stays on the wire when the receiver has stopped taking data. Then the
 * receiver holds data that its GPU has not consumed, or has no receive posted. */
static bool receiver_is_ready(const Waits *waits, const struct comm *comm,
			      const struct nt_transfer *send)
{
	const struct tail *tail = waits->waiters[comm->members[send->peer]->index].tail;
	bool seen = false;

	for (unsigned i = 0; i < tail->transfers->len; i++) {
		const struct nt_transfer *recv =
			&g_array_index(tail->transfers, struct nt_transfer, i);
		const struct membership *own = rank_membership(tail->rank, recv->comm);

		if (recv->is_send || !own || own->comm != comm || recv->peer != send->rank ||
		    recv->channel != send->channel)
			continue;
		if (recv->open_steps > recv->wired_steps)
			return true;
		seen |= recv->open_steps > 0;
	}
	return !seen;
}

static bool is_reported(GPtrArray *findings, const struct rank *sender, const struct rank *receiver)
{
	for (unsigned i = 0; i < findings->len; i++) {
		const struct finding *finding = findings->pdata[i];

		if (g_str_equal(finding->kind, "stalled_link") && finding->rank == sender->number &&
		    finding->peer == receiver->number)
			return true;
	}
	return false;
}

static void report(const Waits *waits, const struct blockage *blockage,
		   const struct nt_transfer *send, const struct rank *carrier, GPtrArray *findings)
{
	const struct comm *comm = blockage->operation.comm;
	const struct rank *sender = comm->members[send->rank],
			  *receiver = comm->members[send->peer];
	struct finding *finding =
		finding_add(findings, "stalled_link", SEVERITY_CRITICAL, waits->launch, sender);
	g_autofree char *from = rank_words(sender, true), *to = rank_words(receiver, true);
	g_autofree char *what = operation_words(&blockage->operation);

	finding_set_peer(finding, receiver);
	finding_set_comm(finding, comm);
	finding->since_ns = blockage->since_ns;
	finding->exclude_host = true;
	finding->summary =
		g_strdup_printf("A send from %s to %s never completed, on channel %d of %s.", from,
				to, send->channel, what);
	finding_evidence(finding,
			 "Every member had started the operation. The send was handed to the "
			 "network after %u that completed.",
			 send->steps);
	if (carrier != sender)
		finding_evidence(finding, "It went through the network card of rank %d (PXN).",
				 carrier->number);
	cite_blockage(finding, waits, blockage);
	finding->next_step = g_strdup_printf(
		"Check the network ports of %s and %s and the path between them (ibstat, error "
		"counters, the switches' logs). Restart without one of the two.",
		sender->host, receiver->host);
}

static bool has_member(const struct blockage *blockage, int member)
{
	for (enum stance stance = INSIDE; stance <= THROUGH; stance++)
		for (unsigned i = 0; i < blockage->members[stance]->len; i++)
			if (g_array_index(blockage->members[stance], int, i) == member)
				return true;
	return false;
}

static unsigned examine(const Waits *waits, const struct blockage *blockage, unsigned room,
			GPtrArray *findings)
{
	const struct comm *comm = blockage->operation.comm;
	unsigned found = 0;

	for (int m = 0; m < comm->size; m++) {
		const struct waiter *carrier =
			comm->members[m] ? &waits->waiters[comm->members[m]->index] : NULL;

		for (unsigned i = 0; carrier && !carrier->is_gone && !carrier->is_busy &&
				     i < carrier->tail->transfers->len && found < room;
		     i++) {
			const struct nt_transfer *send =
				&g_array_index(carrier->tail->transfers, struct nt_transfer, i);
			const struct membership *own =
				rank_membership(carrier->tail->rank, send->comm);

			if (!send->is_send || !send->wired_steps || send->channel < 0 || !own ||
			    own->comm != comm || !has_member(blockage, send->rank) ||
			    !has_member(blockage, send->peer) ||
			    !receiver_is_ready(waits, comm, send) ||
			    is_reported(findings, comm->members[send->rank],
					comm->members[send->peer]))
				continue;
			report(waits, blockage, send, carrier->tail->rank, findings);
			found++;
		}
	}
	return found;
}

unsigned find_stalled_links(const Waits *waits, GPtrArray *findings)
{
	unsigned found = 0;

	for (unsigned b = 0; b < waits->blockages->len; b++) {
		const struct blockage *blockage = waits->blockages->pdata[b];

		if (blockage->is_reached && blockage->is_certain && !blockage->is_explained &&
		    !blockage_awaits_someone(blockage))
			found += examine(waits, blockage, MOST_LINKS - found, findings);
	}
	return found;
}
