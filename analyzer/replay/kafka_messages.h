#ifndef ANALYZER_REPLAY_KAFKA_MESSAGES_H
#define ANALYZER_REPLAY_KAFKA_MESSAGES_H

#include "analyzer/replay/kafka.h"

#include <stdint.h>

/* Sends the node samples of every struct shipment, one message for each host, sampler, device and
 * time, and counts them in `messages`. With `kafka` NULL it only counts. */
bool kafka_publish(Kafka *kafka, GPtrArray *shipments, uint64_t *messages, GError **error);

#endif
