/* ASan takes longer to set up a decoder's buffers than most inputs take, so decoders are reused. */
#include "formats/trace/decode.h"

#include <glib.h>

typeof(nt_decoder_new) __real_nt_decoder_new, __wrap_nt_decoder_new;
typeof(nt_decoder_free) __wrap_nt_decoder_free;

static GQueue idle = G_QUEUE_INIT;
G_LOCK_DEFINE_STATIC(idle);

struct nt_decoder *__wrap_nt_decoder_new(void)
{
	G_LOCK(idle);

	struct nt_decoder *decoder = g_queue_pop_head(&idle);

	G_UNLOCK(idle);
	return decoder ? decoder : __real_nt_decoder_new();
}

void __wrap_nt_decoder_free(struct nt_decoder *decoder)
{
	G_LOCK(idle);
	g_queue_push_head(&idle, decoder);
	G_UNLOCK(idle);
}
