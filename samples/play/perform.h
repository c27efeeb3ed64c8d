/* Turns the open transcript's lines into calls. */
#ifndef SAMPLES_PERFORM_H
#define SAMPLES_PERFORM_H

/* On the calling thread, each line as soon as it has been read. */
void perform_in_order(void);
/* Each @N on a thread of its own, ordered only by cause and effect. */
void perform_on_threads(void);

#endif
