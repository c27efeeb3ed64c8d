#include "recorder/bench/launcher.h"

#include "recorder/bench/options.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Below the ports that Linux gives to outgoing connections. */
enum { FIRST_PORT = 20000, PORTS = 9000, ADDRESS_SIZE = 512 };

static long number_of(const char *variable)
{
	const char *text = getenv(variable);
	long number = text ? strtol(text, NULL, 10) : 0;

	return number > 0 && number < 1L << 31 ? number : 0;
}

/* The first of a list such as "gpu[007-009,012]x,login1". */
static void first_host(const char *list, char *host, size_t size)
{
	size_t length = 0;

	while (*list && *list != ',' && length + 1 < size) {
		if (*list != '[') {
			host[length++] = *list++;
			continue;
		}
		for (list++; *list >= '0' && *list <= '9' && length + 1 < size;)
			host[length++] = *list++;
		list += strcspn(list, "]");
		list += *list == ']';
	}
	host[length] = 0;
}

static void name_root(const struct place *place, bool torchrun, long local_processes)
{
	const char *hosts = getenv("SLURM_STEP_NODELIST");
	char host[256] = "", address[ADDRESS_SIZE];
	long port =
		FIRST_PORT + (number_of("SLURM_JOB_ID") * 31 + number_of("SLURM_STEP_ID")) % PORTS;

	if (torchrun && getenv("MASTER_ADDR") && number_of("MASTER_PORT")) {
		snprintf(host, sizeof(host), "%s", getenv("MASTER_ADDR"));
		port = number_of("MASTER_PORT") + 1; /* torchrun's own store has that one */
	} else if (local_processes == place->processes) {
		gethostname(host, sizeof(host) - 1);
	} else if (hosts && number_of("SLURM_STEP_NUM_TASKS") == place->processes) {
		first_host(hosts, host, sizeof(host));
	} else {
		give_up("give --root HOST:PORT, with the host of rank 0 and a free port");
	}
	snprintf(address, sizeof(address), strchr(host, ':') ? "[%s]:%ld" : "%s:%ld", host, port);
	setenv("NCCL_COMM_ID", address, 1);
}

struct place launcher_place(const char *root)
{
	/* The innermost launcher first. A batch script has a SLURM_PROCID, but no step. */
	static const struct {
		const char *rank, *size, *local_rank, *local_size;
	} launchers[] = {
		{ "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE" },
		{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
		  "OMPI_COMM_WORLD_LOCAL_SIZE" },
		{ "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS" },
		{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "" },
	};

	for (size_t i = 0; i < sizeof(launchers) / sizeof(*launchers); i++) {
		struct place place = { number_of(launchers[i].rank), number_of(launchers[i].size),
				       number_of(launchers[i].local_rank) };

		if (!getenv(launchers[i].rank) || !getenv(launchers[i].local_rank) ||
		    !place.processes)
			continue;
		if (place.process >= place.processes)
			give_up("%s is not below %s", launchers[i].rank, launchers[i].size);
		if (root)
			setenv("NCCL_COMM_ID", root, 1);
		else if (place.processes > 1 && !getenv("NCCL_COMM_ID"))
			name_root(&place, i == 0, number_of(launchers[i].local_size));
		return place;
	}
	return (struct place){ .processes = 1 };
}
