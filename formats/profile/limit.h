/* The `limits` list of a profile. */
#ifndef FORMATS_PROFILE_LIMIT_H
#define FORMATS_PROFILE_LIMIT_H

#include "formats/profile/fields.h"

value_reader read_limits; /* appends to a GArray of struct profile_limit */

#endif
