/* What kerf serve reads from the ledgers for kerf clients and kerf top: see server_options. */
#ifndef KERF_CLI_SURVEY_H
#define KERF_CLI_SURVEY_H

#include "remote/server/server.h"

void survey_memory(struct survey *survey);
bool survey_top(const struct survey *survey, FILE *json);

#endif
