#include "recorder/bench/place.h"

#include "recorder/bench/give_up.h"
#include "recorder/launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Below the ports that Linux gives to outgoing connections. */
enum { FIRST_PORT = 20000, PORTS = 9000, ADDRESS_SIZE = 512 };

static long number_in(const char *text)
{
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

static void name_root(const struct launcher *launcher, int processes)
{
	const char *hosts = setting("SLURM_STEP_NODELIST"), *master = setting("MASTER_ADDR");
	char host[256] = "", address[ADDRESS_SIZE];
	long port =
		FIRST_PORT + (number_in(launcher->job) * 31 + number_in(launcher->step)) % PORTS;
	long master_port = number_in(setting("MASTER_PORT"));

	if (strcmp(launcher->name, "torchrun") == 0 && master && master_port) {
		snprintf(host, sizeof(host), "%s", master);
		port = master_port + 1; /* torchrun's own store has that one */
	} else if (number_in(setting("OMPI_COMM_WORLD_LOCAL_SIZE")) == processes ||
		   number_in(setting("MPI_LOCALNRANKS")) == processes) {
		gethostname(host, sizeof(host) - 1);
	} else if (hosts && number_in(setting("SLURM_STEP_NUM_TASKS")) == processes) {
		first_host(hosts, host, sizeof(host));
	} else {
		give_up("give --root HOST:PORT, with the host of rank 0 and a free port");
	}
	snprintf(address, sizeof(address), strchr(host, ':') ? "[%s]:%ld" : "%s:%ld", host, port);
	setenv("NCCL_COMM_ID", address, 1);
}

struct place place_find(const char *root)
{
	struct launcher launcher;

	launcher_read(&launcher);
	if (!launcher.name)
		return (struct place){ .processes = 1 };
	/* srun's PMI gives a rank and a size, but no local rank. */
	const char *local = launcher.local_rank ? launcher.local_rank : setting("SLURM_LOCALID");
	struct place place = { number_in(launcher.rank), number_in(launcher.world_size),
			       number_in(local) };

	if (place.process >= place.processes || (!local && place.processes > 1))
		give_up("the variables of %s give a rank, but no fitting size and local rank",
			launcher.name);
	if (root)
		setenv("NCCL_COMM_ID", root, 1);
	else if (place.processes > 1 && !setting("NCCL_COMM_ID"))
		name_root(&launcher, place.processes);
	return place;
}
