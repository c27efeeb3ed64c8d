#include "recorder/bench/options.h"

#include "recorder/bench/functions.h"
#include "recorder/bench/give_up.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
	"Usage: ncclrec-bench [OPTION]...\n\n"
	"Times NCCL's collectives and send/receive over a range of sizes, and checks their "
	"results.\n"
	"Alone it uses every GPU that it sees; under srun, mpirun or torchrun, one for each "
	"process.\n\n"
	"  -b, --min SIZE         the first size (8)\n"
	"  -e, --max SIZE         the last, if the GPUs have room for it (8G)\n"
	"  -f, --factor N         from one size to the next (4)\n"
	"  -n, --iterations N     timed calls at each size (20)\n"
	"  -w, --warmups N        calls before those (3)\n"
	"  -g, --gpus N           GPUs of this process\n"
	"      --functions LIST   some of all_reduce, all_gather, reduce_scatter, broadcast, "
	"reduce,\n"
	"                         alltoall and sendrecv, with commas between them (all)\n"
	"      --root HOST:PORT   where rank 0 listens; needed only under mpirun on several hosts\n"
	"      --timeout SECONDS  gives up on a size, or on connecting, after this long (600)\n"
	"      --version          prints it\n\n"
	"Exit status: 0 fine, 1 a result was wrong, 2 it could not run.\n";

/* K, M and G multiply by 1024, as in nccl-tests. */
static double whole_number(const char *option, const char *text, double least, double most)
{
	static const char prefixes[] = "KMG";
	char *unit;
	double number = strtod(text, &unit);
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

	if (prefix) {
		number *= pow(1024, prefix - prefixes + 1);
		unit += strcmp(unit + 1, "iB") == 0 ? 3 : 1;
	}
	if (!isdigit((unsigned char)*text) || *unit || number < least || number > most ||
	    number != floor(number))
		give_up("--%s takes a whole number from %.0f to %.0f, not '%s'", option, least,
			most, text);
	return number;
}

static unsigned chosen_functions(char *list)
{
	unsigned chosen = 0;

	for (const char *name; (name = strsep(&list, ","));) {
		unsigned i = 0;

		while (i < FUNCTION_COUNT && strcmp(functions[i].name, name) != 0)
			i++;
		if (i == FUNCTION_COUNT)
			give_up("unknown function '%s'; --help lists them", name);
		chosen |= 1U << i;
	}
	return chosen;
}

struct options options_parse(int argc, char **argv)
{
	static const struct option names[] = {
		{ "min", required_argument, NULL, 'b' },
		{ "max", required_argument, NULL, 'e' },
		{ "factor", required_argument, NULL, 'f' },
		{ "iterations", required_argument, NULL, 'n' },
		{ "warmups", required_argument, NULL, 'w' },
		{ "gpus", required_argument, NULL, 'g' },
		{ "functions", required_argument, NULL, 'F' },
		{ "root", required_argument, NULL, 'R' },
		{ "timeout", required_argument, NULL, 'T' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct options options = { .min_bytes = 8,
				   .max_bytes = (size_t)8 << 30,
				   .factor = 4,
				   .iterations = 20,
				   .warmups = 3,
				   .timeout_s = 600,
				   .functions = ~0U };

	for (int option; (option = getopt_long(argc, argv, "b:e:f:n:w:g:h", names, NULL)) != -1;) {
		switch (option) {
		case 'b':
			options.min_bytes = whole_number("min", optarg, 1, 0x1p40);
			break;
		case 'e':
			options.max_bytes = whole_number("max", optarg, 1, 0x1p40);
			break;
		case 'f':
			options.factor = whole_number("factor", optarg, 2, 1 << 20);
			break;
		case 'n':
			options.iterations = whole_number("iterations", optarg, 1, 1e6);
			break;
		case 'w':
			options.warmups = whole_number("warmups", optarg, 0, 1e6);
			break;
		case 'g':
			options.gpus = whole_number("gpus", optarg, 1, 1024);
			break;
		case 'T':
			options.timeout_s = whole_number("timeout", optarg, 1, 1e6);
			break;
		case 'F':
			options.functions = chosen_functions(optarg);
			break;
		case 'R':
			options.root = optarg;
			break;
		case 'V':
			puts("ncclrec-bench " NCCLREC_VERSION);
			exit(EXIT_SUCCESS);
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		default:
			exit(EXIT_TROUBLE);
		}
	}
	if (optind < argc)
		give_up("unexpected argument '%s'", argv[optind]);
	if (options.min_bytes > options.max_bytes)
		give_up("--min is above --max");
	return options;
}
