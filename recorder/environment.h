/* The environment variables that may enter a trace. A list of whole names, never a prefix, so
 * that a token cannot get in by being called NCCL_SOMETHING. */
#ifndef REC_ENVIRONMENT_H
#define REC_ENVIRONMENT_H

/* Ends in NULL. */
extern const char *const recorded_variables[];

#endif
