/* How ncclrec-bench ends when something is wrong. */
#ifndef BENCH_GIVE_UP_H
#define BENCH_GIVE_UP_H

enum { EXIT_WRONG = 1, EXIT_TROUBLE = 2 };

/* Prints one line, and exits with EXIT_TROUBLE without waiting for the other ranks. */
_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
