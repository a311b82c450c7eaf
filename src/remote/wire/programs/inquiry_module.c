/* All that lib/kerf/libkerf_inquiry.so exports. */
#include "remote/wire/inquiry.h"

int kerf_inquiry_ask(const struct session_options *options, struct question question,
                     struct inquiry_answer *answer, struct wire_error *error)
{
    return inquiry_ask(options, question, answer, error);
}
