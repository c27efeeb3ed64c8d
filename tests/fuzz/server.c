#include "tests/fuzz/server.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <string.h>

enum { MOST_ANSWERS = 64 };

/* Kept on the handle, since replay talks to two servers. */
struct transfer {
	curl_write_callback write;
	void *answer;
	char *url;
	long status;
};

static GArray *answers;
static uint64_t used_answers;
static gint64 slept_us;

void server_answer_with(GArray *parts)
{
	answers = parts;
	used_answers = 0;
}

CURL *__wrap_curl_easy_init(void)
{
	return g_new0(struct transfer, 1);
}

void __wrap_curl_easy_cleanup(struct transfer *transfer)
{
	g_free(transfer->url);
	g_free(transfer);
}

CURLcode __wrap_curl_easy_setopt(struct transfer *transfer, CURLoption option, ...)
{
	va_list value;

	va_start(value, option);
	if (option == CURLOPT_WRITEFUNCTION)
		transfer->write = va_arg(value, curl_write_callback);
	if (option == CURLOPT_WRITEDATA)
		transfer->answer = va_arg(value, void *);
	if (option == CURLOPT_URL) {
		g_free(transfer->url);
		transfer->url = g_strdup(va_arg(value, char *));
	}
	va_end(value);
	return CURLE_OK;
}

CURLcode __wrap_curl_easy_getinfo(struct transfer *transfer, CURLINFO what, ...)
{
	va_list place;

	va_start(place, what);
	if (what == CURLINFO_RESPONSE_CODE)
		*va_arg(place, long *) = transfer->status;
	va_end(place);
	return CURLE_OK;
}

CURLcode __wrap_curl_easy_perform(struct transfer *transfer)
{
	const struct part *answer = NULL;

	for (unsigned i = 0; i < MIN(answers->len, MOST_ANSWERS); i++) {
		const struct part *part = &g_array_index(answers, struct part, i);
		uint64_t bit = UINT64_C(1) << i;
		char *path;
		long status = strtol(part->name, &path, 10);

		if (status < 200 || status > 599 || *path != ' ' ||
		    !strstr(transfer->url, path + 1))
			continue;
		answer = part;
		transfer->status = status;
		if (!(used_answers & bit)) {
			used_answers |= bit;
			break;
		}
	}
	if (!answer)
		return CURLE_COULDNT_CONNECT;
	transfer->write(answer->text, 1, answer->size, transfer->answer);
	return CURLE_OK;
}

/* Some settings load libraries or read files. */
int __wrap_rd_kafka_conf_set(void *settings, const char *key, const char *value, char *cause,
			     size_t room)
{
	return 0;
}

void *__wrap_rd_kafka_new(int kind, void *settings, char *cause, size_t room)
{
	g_strlcpy(cause, "no client in a fuzz target", room);
	return NULL;
}

void __wrap_g_usleep(gulong microseconds)
{
	slept_us += (gint64)microseconds;
}

gint64 __wrap_g_get_monotonic_time(void)
{
	return slept_us;
}
