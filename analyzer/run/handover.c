#include "analyzer/run/handover.h"

#include "analyzer/run/reader.h"

/* What the lead takes in at once, from all processes together. */
enum { GATHERED_BYTES = 256 << 20 };

struct letter {
	unsigned rank, home;
	struct nt_messages row;
};

struct mailbag {
	const Division *division;
	GArray **letters; /* by this process's ranks */
};

struct mailbag *mailbag_new(const Division *division)
{
	struct mailbag *mailbag = g_new(struct mailbag, 1);

	*mailbag = (struct mailbag){ division, g_new(GArray *, division->rank_count) };
	for (size_t r = 0; r < division->rank_count; r++)
		mailbag->letters[r] = g_array_new(FALSE, FALSE, sizeof(struct letter));
	return mailbag;
}

void mailbag_free(struct mailbag *mailbag)
{
	for (size_t r = 0; r < mailbag->division->rank_count; r++)
		g_array_unref(mailbag->letters[r]);
	g_free(mailbag->letters);
	g_free(mailbag);
}

size_t mailbag_take(struct mailbag *mailbag, const struct rank *rank, struct nt_messages *rows,
		    size_t count)
{
	const Division *division = mailbag->division;
	size_t left = 0;

	for (size_t i = 0; i < count; i++) {
		const struct membership *own = rank_membership(rank, rows[i].comm);
		unsigned self = division->team->self;
		struct letter letter = { rank->index,
					 own ? division_home(division, own->comm) : self, rows[i] };

		if (letter.home == self)
			rows[left++] = letter.row;
		else
			g_array_append_val(mailbag->letters[division_place(division, rank)],
					   letter);
	}
	return left;
}

bool mailbag_is_empty(const struct mailbag *mailbag)
{
	for (size_t r = 0; r < mailbag->division->rank_count; r++)
		if (mailbag->letters[r]->len)
			return false;
	return true;
}

void mailbag_deliver(struct mailbag *mailbag, const struct audience *audience)
{
	const Division *division = mailbag->division;
	g_autofree Parcel *parcels = g_new0(Parcel, division->team->size);

	for (size_t r = 0; r < division->rank_count; r++) {
		for (unsigned i = 0; i < mailbag->letters[r]->len; i++) {
			struct letter *letter =
				&g_array_index(mailbag->letters[r], struct letter, i);

			CARRY(&parcels[letter->home], *letter);
		}
		g_array_set_size(mailbag->letters[r], 0);
	}

	g_auto(Parcel) received = team_exchange(division->team, parcels);

	for (struct letter letter; parcel_has_more(&received);) {
		CARRY(&received, letter);
		for (const struct visitor *visitor = audience->visitors;
		     visitor < audience->visitors + audience->count; visitor++)
			if (visitor->messages)
				visitor->messages(visitor->data,
						  division->launch->ranks->pdata[letter.rank],
						  &letter.row, 1);
	}
}

struct damage {
	unsigned rank, segment, frames;
	uint64_t offset;
	bool is_gone;
};

static GArray *segments_of(const struct launch *launch, unsigned rank)
{
	return ((struct rank *)launch->ranks->pdata[rank])->segments;
}

static void post_damage(const Division *division, Parcel *parcel)
{
	const struct launch *launch = division->launch;

	for (unsigned r = 0; r < launch->ranks->len; r++) {
		/* The lead may have read more on its own. */
		if (division->team->self != TEAM_LEAD &&
		    division->team->self != division_owner(division, launch->ranks->pdata[r]))
			continue;
		for (unsigned s = 0; s < segments_of(launch, r)->len; s++) {
			const struct segment *segment =
				&g_array_index(segments_of(launch, r), struct segment, s);
			struct damage damage = { r, s, segment->damaged_frames,
						 segment->first_damage, segment->is_gone };

			if (damage.frames)
				CARRY(parcel, damage);
		}
	}
}

bool share_damage(const Division *division, GError **error)
{
	g_auto(Parcel) parcel = { 0 };
	g_autoptr(GError) unshared = NULL;

	post_damage(division, &parcel);
	team_share(division->team, &parcel);
	for (struct damage damage; parcel_has_more(&parcel);) {
		CARRY(&parcel, damage);

		struct segment *segment = &g_array_index(segments_of(division->launch, damage.rank),
							 struct segment, damage.segment);

		if (damage.is_gone && !segment->is_gone && division->team->self == TEAM_LEAD &&
		    !unshared && file_is_here(segment->path))
			fail(&unshared, "%s: " NOT_SHARED, segment->path);
		if (unshared)
			continue;
		segment->is_gone |= damage.is_gone;
		segment_note_damage(segment, damage.frames, damage.offset);
	}
	return team_agree(division->team, unshared, error);
}

/* The launch's ranks are numbered first, then its communicators. */
static void carry_subject(Parcel *parcel, const struct launch *launch,
			  const struct audience *audience, unsigned subject)
{
	CARRY(parcel, subject);
	for (const struct visitor *visitor = audience->visitors;
	     visitor < audience->visitors + audience->count; visitor++) {
		const struct visitor_kind *kind = visitor->kind;

		if (subject < launch->ranks->len && kind->carry_rank)
			kind->carry_rank(parcel, visitor->data, launch->ranks->pdata[subject]);
		else if (subject >= launch->ranks->len && kind->carry_comm)
			kind->carry_comm(parcel, visitor->data,
					 launch->comms->pdata[subject - launch->ranks->len]);
	}
}

static GArray *subjects_to_hand_over(const Division *division)
{
	GArray *subjects = g_array_new(FALSE, FALSE, sizeof(unsigned));

	if (division->team->self == TEAM_LEAD)
		return subjects;
	for (size_t r = 0; r < division->rank_count; r++)
		g_array_append_val(subjects, division->ranks[r]->index);
	for (unsigned c = 0; c < division->comms->len; c++) {
		const struct comm *comm = division->comms->pdata[c];
		unsigned subject = division->launch->ranks->len + comm->index;

		if (division_home(division, comm) == division->team->self)
			g_array_append_val(subjects, subject);
	}
	return subjects;
}

void gather_visitors(const Division *division, const struct audience *audience)
{
	g_autoptr(GArray) subjects = subjects_to_hand_over(division);

	for (unsigned next = 0; team_any(division->team, next < subjects->len);) {
		g_auto(Parcel) parcel = { 0 };

		while (next < subjects->len && parcel.size < GATHERED_BYTES / division->team->size)
			carry_subject(&parcel, division->launch, audience,
				      g_array_index(subjects, unsigned, next++));
		team_gather(division->team, &parcel);
		while (parcel_has_more(&parcel))
			carry_subject(&parcel, division->launch, audience, 0);
	}
}

const struct comm *carry_comm(Parcel *parcel, const struct launch *launch, const struct comm *comm)
{
	unsigned number = comm && !parcel->incoming ? comm->index + 1 : 0;

	CARRY(parcel, number);
	return number ? launch->comms->pdata[number - 1] : NULL;
}
