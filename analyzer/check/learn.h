/* Makes a profile from good runs. */
#ifndef ANALYZER_LEARN_H
#define ANALYZER_LEARN_H

#include "analyzer/check/figures.h"
#include "formats/profile/profile.h"

/* Adds limits that leave `margin`, a fraction, below the worst of each group of like figures. */
void learn_limits(Profile *profile, const Figures *figures, double margin);

#endif
