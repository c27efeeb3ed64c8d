/* Who wrote a trace: its file's name, and the table of facts. */
#ifndef REC_IDENTITY_H
#define REC_IDENTITY_H

#include "recorder/writer/lane.h"

enum { MAX_FACTS = 160 };

struct fact_list {
	struct nt_fact rows[MAX_FACTS];
	size_t count;
	char text[24 << 10];
	size_t used;
};

/* On the job's thread, once: the environment is not safe to read while the job may change it. */
void identity_start(const struct process *process);

void identity_name(struct lane *lane);
void identity_facts(const struct lane *lane, struct fact_list *facts);

#endif
