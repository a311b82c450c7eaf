/* Sizes, settings from each source, ceilings, and the chain of tenants. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/size.h"
#include "share/settings/tenancy.h"
#include "support/unit.h"

#define DEVICE_BYTES (16 * GIB)
#define VARIABLES(...) ((char *[]){__VA_ARGS__, NULL})

static struct problem problem;
static struct tenancy tenancy;

static void assert_problem_mentions(const char *words)
{
    if (!strstr(problem.text, words))
        fail_msg("\"%s\" lacks \"%s\"", problem.text, words);
}

static struct settings from_text(const char *text)
{
    struct settings settings = {0};
    if (settings_read_text(&settings, text, strlen(text), "file", &problem))
        fail_msg("%s", problem.text);
    return settings;
}

static const struct settings *resolve(const struct settings *flags, char *const *environment)
{
    if (tenancy_resolve(&tenancy, flags, environment, &problem))
        fail_msg("%s", problem.text);
    return &tenancy.own;
}

static uint64_t memory_of(const struct settings *settings, int index)
{
    return limits_memory(&settings->limits, index, DEVICE_BYTES);
}

static void sizes_read_as_people_type_them(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"4Gi", 4 * GIB},
        {"0.5g", 512 * MIB},
        {"4 GB", 4 * GIB},
        {" 4 gib\r\n", 4 * GIB},
        {"4096", 4096},
        {"7B", 7},
        {".25k", 256},
        {"1.T", KIB * GIB},
        {"1e3", 1000},
        {"0", 0},
        {"0.000001", 1},
        {"1e-999k", 1},
        {"+3m", 3 * MIB},
        {"18446744073709551615", UINT64_MAX},
        {"1.00000000000000000000000000001K", KIB},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t bytes;
        assert_int_equal(size_parse(cases[i].text, &bytes), 0);
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void what_is_no_size_is_refused(void **state)
{
    static const char *const wrong[] = {"",     "lots", "-1",  "4X",  "4 G B", "1.2.3",
                                        "G",    ".",    "nan", "inf", "4GG",   "0x10",
                                        "1,5G", "4i",   "1e",  "4 4"};
    static const char *const large[] = {"18446744073709551616", "16777216T", "1e999"};
    uint64_t bytes;
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_int_equal(size_parse(wrong[i], &bytes), -EINVAL);
    for (size_t i = 0; i < ARRAY_SIZE(large); i++)
        assert_int_equal(size_parse(large[i], &bytes), -ERANGE);
}

static void sizes_are_shown_rounded(void **state)
{
    char text[SIZE_TEXT_MAX];
    assert_string_equal(size_format(1023, text), "1023 B");
    assert_string_equal(size_format(1536 * MIB, text), "1.5 GiB");
    assert_string_equal(size_format(UINT64_MAX, text), "16.0 EiB");
}

static void an_unreadable_value_names_its_setting_and_changes_nothing(void **state)
{
    static char *const wrong[] = {
        "KERF_MEMORY=lots",
        "KERF_MEMORY=",
        "KERF_MEMORY=1,5G",
        "KERF_MEMORY=101%",
        "KERF_MEMORY=32=1G",
        "KERF_MEMORY_32=1G",
        "CUDA_MEM_QUOTA_MB=-5",
        "CUDA_DEVICE_MEMORY_LIMIT_0=1x",
        "CUDA_DEVICE_SM_LIMIT=101",
        "CUDA_CORE_RATE=fast",
        "CUDA_CORE_CAPACITY=nan",
        "KERF_WEIGHT=0.001",
        "KERF_ON_LIMIT=maybe",
        "KERF_DENY_CODE=0",
        "KERF_LOG=loud",
        "KERF_TENANT=two\nlines",
        "KERF_TENANCY=2|",
        "GPU_CORE_UTILIZATION_POLICY=off",
    };
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
        char name[64];
        snprintf(name, strcspn(wrong[i], "=") + 1, "%s", wrong[i]);
        assert_int_equal(tenancy_resolve(&tenancy, NULL, VARIABLES(wrong[i]), &problem), -EINVAL);
        assert_problem_mentions(name);
    }
    struct settings flags = from_text("memory = 1G");
    assert_int_equal(settings_set_flag(&flags, SETTING_MEMORY, "2G,1=x", &problem), -EINVAL);
    assert_problem_mentions("--memory");
    assert_int_equal(memory_of(&flags, 0), GIB);
}

static void a_flag_beats_our_variable_which_beats_the_compatible_ones(void **state)
{
    char *const all[] = {"KERF_MEMORY=2G", "CUDA_DEVICE_MEMORY_LIMIT_1=512m",
                         "CUDA_MEM_QUOTA_MB=1024.5", NULL};
    struct settings flags = from_text("memory = 25%"), no_limit = from_text("memory = 0");
    assert_int_equal(memory_of(resolve(&flags, all), 1), 4 * GIB);
    assert_int_equal(memory_of(resolve(&no_limit, all), 1), UNLIMITED);
    assert_int_equal(memory_of(resolve(NULL, all), 1), 2 * GIB);
    assert_int_equal(memory_of(resolve(NULL, all + 1), 1), 512 * MIB);
    assert_int_equal(memory_of(resolve(NULL, all + 1), 0), GIB + 512 * KIB);
    assert_int_equal(memory_of(resolve(NULL, all + 1), -1), 512 * MIB);
}

static void defaults_follow_the_source_of_a_limit(void **state)
{
    const struct settings none = {0}, rate = from_text("rate = 5");
    const uint64_t *value = tenancy.own.limits.value;
    assert_int_equal(resolve(NULL, VARIABLES("CUDA_CORE_RATE=5"))->log, LOG_LEVEL_CALLS);
    assert_int_equal(value[SETTING_ON_LIMIT], ON_LIMIT_DENY);
    assert_int_equal(value[SETTING_COUNT_OVERHEAD], 0);
    assert_int_equal(resolve(&rate, VARIABLES("CUDA_CORE_RATE=5"))->log, LOG_LEVEL_DENIALS);
    assert_int_equal(value[SETTING_ON_LIMIT], 0);
    assert_int_equal(resolve(NULL, VARIABLES("CUDA_DEVICE_SM_LIMIT=30"))->log, LOG_LEVEL_DENIALS);
    assert_int_equal(value[SETTING_COUNT_OVERHEAD], TOGGLE_ON);
    assert_int_equal(limits_compute(&tenancy.own.limits, 0), 30 * SETTING_ONE);
    resolve(&none, VARIABLES("GPU_CORE_UTILIZATION_POLICY=DISABLE", "CUDA_DEVICE_SM_LIMIT_0=30"));
    assert_int_equal(limits_compute(&tenancy.own.limits, 0), UNLIMITED);
    assert_int_equal(resolve(NULL, VARIABLES("LIBCUDA_LOG_LEVEL=0"))->log, LOG_LEVEL_OFF);
    assert_int_equal(tenancy.depth, 0);
}

static void the_file_reads_the_same_however_it_was_saved(void **state)
{
    static const char *const forms[] = {
        "\xef\xbb\xbfmemory=4G\r\nmemory_1=1G\r\non-limit=deny\r\nprefill-pass=on\r\ntenant=a b",
        "# ours\n\n  MEMORY-1 = '1 GiB' # small\nMemory:\t\"4096m\"\n; also\nON_LIMIT\u00a0Deny\n"
        "--prefill-pass\ntenant = a b   # the team; memory = 1M\n",
        "memory=4G ; memory for a=b\nmemory_1=1G ; memory: little\n; rate = 1\non-limit=deny ;\n"
        "prefill-pass ; 'it\ntenant=a b",
        "export KERF_MEMORY=4G,1=1G\rKERF_ON_LIMIT=deny\rprefill_pass=YES\rKERF_TENANT=\"a b\"\r",
    };
    struct settings plain =
        from_text("memory=4G,1=1G\non-limit=deny\nprefill-pass=on\ntenant=a b\n");
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        struct settings read = from_text(forms[i]);
        assert_memory_equal(&read.limits, &plain.limits, sizeof plain.limits);
        assert_string_equal(read.tenant, "a b");
    }
}

static void a_wrong_line_is_named_with_its_number(void **state)
{
    static const char *const cases[][2] = {
        {"rate=1\r\n\r\nmemroy = 4G", "file, line 3: unknown key \"memroy\""},
        {"\nmemory = lots", "file, line 2: memory: cannot read \"lots\""},
        {"memory", "line 1: memory: cannot read"},
        {"memory = \"4G", "line 1: memory: the quotes"},
        {"tenant =", "line 1: tenant: the value is missing"},
        {"compute = 50 ; memory = 64M", "line 1: memory follows a \";\""},
        {"compute = '50' ;half; and ; KERF_MEMORY: 64M", "KERF_MEMORY follows"},
        {"rate = 5 ; memory = lots", "memory follows"},
        {"rate_1 = 5", "unknown key \"rate_1\""},
    };
    struct settings settings = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *text = cases[i][0];
        assert_int_equal(settings_read_text(&settings, text, strlen(text), "file", &problem),
                         -EINVAL);
        assert_problem_mentions(cases[i][1]);
    }
    assert_int_equal(settings_read_text(&settings, "\xff\xfem\0e\0", 6, "file", &problem), -EINVAL);
    assert_problem_mentions("UTF-16");
    assert_int_equal(settings_read_file(&settings, "/dev/zero", &problem), -EFBIG);
    assert_int_equal(settings_read_file(&settings, "/", &problem), -EISDIR);
}

static struct settings random_settings(uint64_t *seed)
{
    static const char *const lines[] = {
        "memory=%u",   "memory=%uM",    "memory=%u%%",    "memory_1=%u.5G", "memory_2=%u%%",
        "compute=%u",  "compute_1=%u",  "rate=%u.25",     "rate=%u",        "burst=%u",
        "weight=%u.5", "deny-code=1%u", "tenant=a;|=:%u",
    };
    struct settings settings = {0};
    for (uint64_t count = random_below(seed, 8); count; count--) {
        char line[64];
        const char *form = lines[random_below(seed, ARRAY_SIZE(lines))], *hole = strstr(form, "%u");
        int length = snprintf(line, sizeof line, "%.*s%u%s", (int)(hole - form), form,
                              (unsigned)random_below(seed, 100), hole + 2 + (hole[2] == '%'));
        assert_int_equal(settings_read_text(&settings, line, length, "line", &problem), 0);
    }
    return settings;
}

static void a_ceiling_leaves_the_lower_of_each_limit(void **state)
{
    for (uint64_t seed = 1, round = 0; round < 5000; round++) {
        struct limits own = random_settings(&seed).limits, ceiling = random_settings(&seed).limits;
        struct limits both = own;
        limits_tighten(&both, &ceiling);
        for (int index = 0; index < 4; index++) {
            assert_int_equal(limits_memory(&both, index, DEVICE_BYTES),
                             min_u64(limits_memory(&own, index, DEVICE_BYTES),
                                     limits_memory(&ceiling, index, DEVICE_BYTES)));
            assert_int_equal(limits_compute(&both, index),
                             min_u64(limits_compute(&own, index), limits_compute(&ceiling, index)));
        }
        assert_int_equal(amount_or_unlimited(both.value[SETTING_RATE]),
                         min_u64(amount_or_unlimited(own.value[SETTING_RATE]),
                                 amount_or_unlimited(ceiling.value[SETTING_RATE])));
        assert_true(limits_burst(&both) <= limits_burst(&ceiling));
    }
}

struct environment {
    size_t count;
    char *entries[SETTING_COUNT + 4];
    char text[SETTING_COUNT + 3][4 * SETTING_TEXT_MAX];
};

static int collect(void *context, const char *name, const char *value)
{
    struct environment *environment = context;
    char *entry = environment->text[environment->count];
    snprintf(entry, sizeof environment->text[0], "%s=%s", name, value);
    environment->entries[environment->count++] = entry;
    environment->entries[environment->count] = NULL;
    return 0;
}

static void hand_down(struct environment *environment)
{
    environment->count = 0;
    assert_int_equal(tenancy_export(&tenancy, NULL, collect, environment), 0);
}

static void a_child_finds_exactly_the_tenants_of_its_parent(void **state)
{
    static struct environment environment;
    static struct tenancy parent;
    for (uint64_t seed = 2, round = 0; round < 1000; round++) {
        struct settings flags = random_settings(&seed);
        resolve(&flags, round % 3 ? environment.entries : NULL);
        hand_down(&environment);
        parent = tenancy;
        resolve(NULL, environment.entries);
        assert_false(tenancy.extended);
        assert_int_equal(tenancy.depth, parent.depth);
        for (unsigned level = 0; level < parent.depth; level++) {
            assert_string_equal(tenancy.levels[level].tenant, parent.levels[level].tenant);
            assert_memory_equal(&tenancy.levels[level].limits, &parent.levels[level].limits,
                                sizeof(struct limits));
        }
    }
}

static void a_nested_flag_holds_even_where_it_equals_the_enclosing_limit(void **state)
{
    static struct environment environment;
    struct settings flags = from_text("memory = 128M");
    resolve(&flags, environment.entries);
    hand_down(&environment);
    resolve(&(struct settings){0}, environment.entries);
    assert_int_equal(tenancy.depth, 1);
    resolve(&flags, environment.entries);
    assert_int_equal(tenancy.depth, 2);
    assert_int_equal(memory_of(&tenancy.levels[1], 0), 128 * MIB);
}

static void runs_nest_only_so_deep(void **state)
{
    static struct environment environment;
    struct settings flags = {0};
    for (int depth = 1; depth <= TENANCY_DEPTH; depth++) {
        flags.limits.value[SETTING_RATE] = depth;
        resolve(&flags, environment.entries);
        hand_down(&environment);
    }
    resolve(&flags, environment.entries);
    flags.limits.value[SETTING_RATE]++;
    assert_int_equal(tenancy_resolve(&tenancy, &flags, environment.entries, &problem), -E2BIG);
    assert_problem_mentions("at most 8 deep");
}

static void any_text_is_read_or_explained(void **state)
{
    static const char *const pieces[] = {"memory", "rate", "_1", "=", "=", "4", "G", ",", "\"",
                                         "#",      " ",    "\n", "|", ":", ";", "1", "%", "tenant"};
    for (uint64_t seed = 3, round = 0; round < 20000; round++) {
        char text[256] = TENANCY_VARIABLE "=", *start = text + strlen(text), *end = start;
        for (uint64_t count = random_below(&seed, 12); count; count--)
            end = stpcpy(end, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
        struct settings settings = {0};
        if (settings_read_text(&settings, start, end - start, "file", &problem))
            assert_problem_mentions("file, line ");
        if (tenancy_resolve(&tenancy, NULL, VARIABLES(text), &problem))
            assert_problem_mentions(TENANCY_VARIABLE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_read_as_people_type_them),
        cmocka_unit_test(what_is_no_size_is_refused),
        cmocka_unit_test(sizes_are_shown_rounded),
        cmocka_unit_test(an_unreadable_value_names_its_setting_and_changes_nothing),
        cmocka_unit_test(a_flag_beats_our_variable_which_beats_the_compatible_ones),
        cmocka_unit_test(defaults_follow_the_source_of_a_limit),
        cmocka_unit_test(the_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_wrong_line_is_named_with_its_number),
        cmocka_unit_test(a_ceiling_leaves_the_lower_of_each_limit),
        cmocka_unit_test(a_child_finds_exactly_the_tenants_of_its_parent),
        cmocka_unit_test(a_nested_flag_holds_even_where_it_equals_the_enclosing_limit),
        cmocka_unit_test(runs_nest_only_so_deep),
        cmocka_unit_test(any_text_is_read_or_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
