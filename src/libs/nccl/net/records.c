#include "libs/nccl/net/records.h"

_Static_assert(sizeof(struct invitation) == 64 && sizeof(struct greeting) == 56 &&
                   sizeof(struct label) == 24,
               "a record has no padding");

bool records_endpoint_is_valid(const struct endpoint *endpoint)
{
    return (endpoint->version == 4 || endpoint->version == 6) && endpoint->port;
}

bool records_invitation_is_valid(const struct invitation *invitation)
{
    return invitation->magic == RECORDS_MAGIC && records_endpoint_is_valid(&invitation->endpoint);
}

bool records_secrets_match(const uint8_t *one, const uint8_t *other)
{
    volatile uint8_t difference = 0;
    for (int i = 0; i < SECRET_SIZE; i++)
        difference |= one[i] ^ other[i];
    return !difference;
}

bool records_greeting_is_valid(const struct greeting *greeting, const struct secrets *secrets)
{
    return greeting->magic == RECORDS_MAGIC &&
           records_secrets_match(greeting->secret, secrets->caller) &&
           greeting->purpose <= PURPOSE_DISMISS && greeting->size <= RANKS_MAX &&
           greeting->rank < greeting->size && records_endpoint_is_valid(&greeting->endpoint);
}
