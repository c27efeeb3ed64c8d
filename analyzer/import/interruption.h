/* An importer need not look for signals: one ends the program at once, and its draft with it. */
#ifndef ANALYZER_IMPORT_INTERRUPTION_H
#define ANALYZER_IMPORT_INTERRUPTION_H

#define uninterrupted(error) true

#endif
