/* Where a tenant's files lie. */
#include "share/ledger/places.h"

#include <string.h>
#include <unistd.h>

#include "support/unit.h"

/* A server hides this folder from its workers, so a stray byte would leave it open. */
static void the_empty_name_gives_the_folder_above_all_tenants(void **state)
{
    char root[] = "/tmp/kerf-places-XXXXXX", folder[PLACE_MAX], expected[PLACE_MAX];
    struct problem problem;
    assert_non_null(mkdtemp(root));
    memset(folder, 'x', sizeof folder);
    assert_int_equal(place_of_tenant(root, "", folder, &problem), 0);
    snprintf(expected, sizeof expected, "%s/kerf-%u/", root, geteuid());
    assert_memory_equal(folder, expected, strlen(expected) + 1);
    assert_int_equal(rmdir(folder), 0);
    assert_int_equal(rmdir(root), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_empty_name_gives_the_folder_above_all_tenants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
