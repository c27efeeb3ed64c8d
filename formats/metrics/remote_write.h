/* The body of a remote-write 1.0 request: protobuf in one snappy block. */
#ifndef METRICS_REMOTE_WRITE_H
#define METRICS_REMOTE_WRITE_H

#include "formats/metrics/series.h"

#include <glib.h>

/* The headers that go with such a body, up to a NULL. */
extern const char *const remote_write_headers[];

typedef struct remote_write RemoteWrite;

RemoteWrite *remote_write_new(void);
void remote_write_free(RemoteWrite *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemoteWrite, remote_write_free)

/* False, with nothing added, if the request is too full for it. An empty one takes any series. */
bool remote_write_add(RemoteWrite *request, const struct metric_series *series);

/* Returns the body, and leaves the request empty. */
GBytes *remote_write_finish(RemoteWrite *request);

#endif
