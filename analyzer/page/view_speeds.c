/* Bandwidth by size, against the profile's floors. */
#include "analyzer/page/sections.h"

#include <math.h>

enum { MOST_CURVES = 12, MOST_POINTS = 128, WIDTH = 260, HEIGHT = 130, SIZE_TICKS = 4 };

/* Powers of two. */
struct sizes {
	int first, last;
};

static double size_x(const struct sizes *sizes, double power)
{
	return WIDTH * (power - sizes->first) / (sizes->last - sizes->first);
}

static void show_speed(const struct plot *plot, const struct sizes *sizes,
		       const struct speed *speed)
{
	double x = size_x(sizes, log2(speed->size));

	if (!isnan(speed->floor))
		html(plot->page,
		     "<path class=floor d='M%.1f %.1fh20'><title>floor: %g GB/s</title></path>",
		     x - 10, plot_y(plot, speed->floor), speed->floor);
	html(plot->page,
	     "<circle class=%s cx=%.1f cy=%.1f r=4><title>%s: %.3g GB/s in %s calls, %s "
	     "%s</title></circle>",
	     speed->busbw < speed->floor ? "below" : "point", x, plot_y(plot, speed->busbw),
	     text_bytes(speed->size).text, speed->busbw, text_count(speed->count).text,
	     nt_name(&nt_algos, speed->algo), nt_name(&nt_protos, speed->proto));
}

static void show_curve(GString *page, const struct speed_curve *curve)
{
	const struct speed *all = (struct speed *)curve->speeds->data;
	unsigned count = curve->speeds->len, every = bands_of(count, MOST_POINTS).each;
	struct sizes sizes = { 64, 0 };
	struct plot plot = { page, WIDTH, HEIGHT };
	double highest = 0;

	for (unsigned i = 0; i < count; i++) {
		highest = fmax(highest, fmax(all[i].busbw, all[i].floor));
		sizes.first = MIN(sizes.first, (int)log2(all[i].size) - 1);
		sizes.last = MAX(sizes.last, (int)ceil(log2(all[i].size)) + 1);
	}
	html(page, "<figure><figcaption><b>%s</b> %d ranks on %u host%s%s</figcaption>",
	     nt_name(&nt_funcs, curve->func), curve->ranks, curve->hosts, text_plural(curve->hosts),
	     curve->below_floor ? ": below the floor" : "");
	plot_begin_values(&plot, "Bus bandwidth by size", 40, 26, highest, false);
	for (int power = MAX(sizes.first, 0); power <= sizes.last;
	     power += (sizes.last - sizes.first + SIZE_TICKS - 1) / SIZE_TICKS)
		html(page, "<path class=tick d='M%.1f %dv4'/><text class=mid x=%.1f y=%d>%s</text>",
		     size_x(&sizes, power), HEIGHT, size_x(&sizes, power), HEIGHT + 17,
		     text_bytes(ldexp(1, power)).text);
	for (unsigned i = 0, below = 0; i < count; i++)
		if (i % every == 0 || (all[i].busbw < all[i].floor && below++ < MOST_POINTS))
			show_speed(&plot, &sizes, &all[i]);
	plot_end(&plot);
	html(page, "</figure>");
}

static bool has_floor(const GPtrArray *curves)
{
	for (unsigned c = 0; c < curves->len; c++) {
		const GArray *speeds = ((struct speed_curve *)curves->pdata[c])->speeds;

		for (unsigned i = 0; i < speeds->len; i++)
			if (!isnan(g_array_index(speeds, struct speed, i).floor))
				return true;
	}
	return false;
}

void show_speeds(GString *page, const Postmortem *postmortem, const struct chapter *chapter)
{
	const GPtrArray *curves = chapter->speeds;

	if (!curves->len) {
		html(page, "<p class=none>No collective has GPU times on all its members, so no "
			   "bandwidth is known.</p>");
		return;
	}
	html(page, "<div class='panels speeds'>");
	for (unsigned c = 0; c < MIN(curves->len, MOST_CURVES); c++)
		show_curve(page, curves->pdata[c]);
	html(page, "</div><p class=note>Bus bandwidth in GB/s, from the median time after the last "
		   "member has arrived. ");
	if (!postmortem->profile)
		html(page, "<code>--profile</code> adds the floors for your hardware.");
	else if (has_floor(curves))
		html(page, "A red bar is the floor in the profile %s.", postmortem->profile_name);
	else
		html(page, "The profile %s has no floor for these sizes and ranks.",
		     postmortem->profile_name);
	if (curves->len > MOST_CURVES)
		html(page, " <code>ncclana stats</code> has %u more.", curves->len - MOST_CURVES);
	html(page, "</p>");
}
