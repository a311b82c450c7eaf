/* A snapshot's way from a server to kerf top. */
#include <string.h>

#include "base/clock.h"
#include "cli/top.h"
#include "support/unit.h"

#define ROUNDS 300

static void fill_name(uint64_t *seed, char *name, size_t size)
{
    static const char letters[] = "ab \"\\\n\033{";
    size_t length = random_below(seed, size);
    for (size_t i = 0; i < length; i++)
        name[i] = letters[random_below(seed, sizeof letters - 1)];
    name[length] = '\0';
}

static uint64_t some_limit(uint64_t *seed, uint64_t unit)
{
    return random_below(seed, 2) ? UNLIMITED : (1 + random_below(seed, 99)) * unit;
}

static void fill_device(uint64_t *seed, struct top_device *device, bool swaps)
{
    *device = (struct top_device){
        .index = (int)random_below(seed, 4) - 1,
        .total = random_next(seed) >> 1,
        .used = random_next(seed) >> 20,
        .resident = swaps ? random_next(seed) >> 20 : UNLIMITED,
        .swapped = swaps ? random_next(seed) >> 20 : UNLIMITED,
        .fixed = swaps ? random_next(seed) >> 20 : UNLIMITED,
        .memory_limit = some_limit(seed, MIB),
        .compute_limit = some_limit(seed, SETTING_ONE),
        .busy_ns = random_below(seed, 1000000) * NS_PER_MS,
        .busy = (double)random_below(seed, 101) / 100,
        .process_count = random_below(seed, 3),
        .processes = calloc(2, sizeof *device->processes),
    };
    assert_non_null(device->processes);
    fill_name(seed, device->uuid, sizeof device->uuid);
    for (size_t i = 0; i < device->process_count; i++) {
        struct top_process *process = &device->processes[i];
        process->pid = (int)random_below(seed, INT32_MAX);
        process->client = random_below(seed, 3);
        process->memory = random_next(seed) >> 20;
        fill_name(seed, process->command, sizeof process->command);
    }
}

/* The caller frees it. */
static char *as_json(const struct top_snapshot *snapshot)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_true(out && top_print_json(out, snapshot) && fclose(out) == 0);
    return text;
}

static char *random_json(uint64_t *seed)
{
    struct top_snapshot snapshot = {.tenant_count = random_below(seed, 3),
                                    .tenants = calloc(2, sizeof *snapshot.tenants)};
    assert_non_null(snapshot.tenants);
    for (size_t i = 0; i < snapshot.tenant_count; i++) {
        struct top_tenant *tenant = &snapshot.tenants[i];
        struct problem problem;
        fill_name(seed, tenant->name, sizeof tenant->name);
        fill_name(seed, tenant->enclosing, sizeof tenant->enclosing);
        if (random_below(seed, 2))
            assert_int_equal(
                settings_set_flag(&tenant->settings, SETTING_MEMORY, "8G,1=25%", &problem), 0);
        tenant->tokens = (double)random_below(seed, 9) - 1;
        tenant->rate = some_limit(seed, SETTING_ONE);
        tenant->state = random_below(seed, TOP_STATES);
        tenant->idle_ns = random_below(seed, 1000000) * NS_PER_MS;
        tenant->moving_ns = random_below(seed, 1000000) * NS_PER_MS;
        tenant->device_count = random_below(seed, 3);
        for (size_t device = 0; device < tenant->device_count; device++)
            fill_device(seed, &tenant->devices[device], tenant->state != TOP_FIXED);
    }
    char *text = as_json(&snapshot);
    top_free(&snapshot);
    return text;
}

static void a_snapshot_reads_back_as_it_was_written(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        char *text = random_json(&seed);
        struct top_snapshot back;
        assert_true(top_read_json(&back, text, strlen(text)));
        char *again = as_json(&back);
        assert_string_equal(again, text);
        top_free(&back);
        free(again);
        free(text);
    }
}

static void a_damaged_one_is_refused_or_prints_as_text(void **state)
{
    static const char marks[] = "-0919e.\"[]{},n";
    uint64_t seed = 2;
    unsigned accepted = 0, refused = 0;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        char *text = random_json(&seed), *shown = NULL;
        size_t size = strlen(text);
        text[random_below(&seed, size)] = marks[random_below(&seed, sizeof marks - 1)];
        struct top_snapshot back;
        bool whole = top_read_json(&back, text, size);
        ++*(whole ? &accepted : &refused);
        assert_true(whole || !back.tenant_count);
        FILE *out = open_memstream(&shown, &size);
        assert_non_null(out);
        top_print(out, &back, &(struct top_style){.columns = 100});
        assert_true(fclose(out) == 0 && !strchr(shown, '\033'));
        top_free(&back);
        free(shown);
        free(text);
    }
    assert_true(accepted > ROUNDS && refused > ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_reads_back_as_it_was_written),
        cmocka_unit_test(a_damaged_one_is_refused_or_prints_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
