#include "analyzer/cli/selected_scope.h"

Scope *selected_scope(const Selection *selection)
{
	const GPtrArray *launches = selection->launches;
	Scope *scope = g_malloc(sizeof(*scope) + launches->len * sizeof(*scope->parts));

	*scope = (Scope){ selection->run, selection->from || selection->to, launches->len };
	for (unsigned l = 0; l < launches->len; l++)
		scope->parts[l] =
			(struct scope_part){ launches->pdata[l],
					     selection_range(selection, launches->pdata[l]) };
	return scope;
}
