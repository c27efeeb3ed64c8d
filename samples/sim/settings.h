/* Named settings read from text into a struct, for the command line and for --fault. */
#ifndef SIM_SETTINGS_H
#define SIM_SETTINGS_H

enum setting_type {
	FLAG,	  /* bool */
	TEXT,	  /* const char * */
	INTEGER,  /* int */
	WIDE,	  /* int64_t */
	REAL,	  /* double */
	DURATION, /* int64_t, in nanoseconds */
	CHOICE,	  /* int: an index into `choices` */
};

struct setting {
	const char *name;
	enum setting_type type;
	unsigned offset;
	double least, most;
	const char *help;
	const char *const *choices; /* ends in NULL */
};

/* A bad value ends the program, with `label` in the message. */
void setting_read(const struct setting *setting, const char *label, const char *text, void *into);
int choice_read(const char *const *choices, const char *label, const char *text);

#endif
