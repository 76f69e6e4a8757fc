/* Tests the C library against the defining sums. With the argument `cuda` it runs on GPU 0, with
 * arrays on the host and on the GPU.
 *
 *     cc library.c -I ../include -L LIB -Wl,-rpath,LIB -lambfunc_c -lm -ldl -pthread */
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>

#include "gpu.h"

enum { NBLOCK = 30, LEN = 40, SAMPLES = NBLOCK * LEN, NCELL = 24, NFFT = 32, FRAMES = 3 };
enum { CELLS = NFFT * NCELL, ECHO_LAG = 9, ECHO_BIN = 5 };
enum { CF32 = AMBFUNC_SINGLE | AMBFUNC_COMPLEX };

static const double PI = 3.141592653589793;
static const ambfunc_value SIZES[] = {
    {.name = "Nblock", .number = NBLOCK}, {.name = "Ncell", .number = NCELL}, {0}};

/* Whole numbers, so that 16 bits hold the same samples. */
static float complex ref[FRAMES][SAMPLES], surv[FRAMES][SAMPLES];
static double complex want[FRAMES][NCELL][NFFT];
static const char *device = "cpu";
static int checks, failures;

#define CHECK(condition) check(condition, #condition, __LINE__)
#define SUCCEEDS(call) (check((call) == AMBFUNC_OK, #call, __LINE__) ? (void)0 : exit(1))
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(ambfunc_message(), words))

static int check(int holds, const char *text, int line) {
    checks++;
    if (!holds) {
        failures++;
        printf("line %d: %s\n  the last message: %s\n", line, text, ambfunc_message());
    }
    return holds;
}

static float complex noise(void) {
    return rand() % 201 - 100 + (rand() % 201 - 100) * I;
}

static void make_frame(int frame) {
    for (int n = 0; n < SAMPLES; n++) {
        ref[frame][n] = noise();
        double complex turn = cexp(2 * PI * I * ECHO_BIN * n / (LEN * NFFT));
        double complex echo = n < ECHO_LAG ? 0 : ref[frame][n - ECHO_LAG] * turn;
        surv[frame][n] = noise() + round(creal(echo)) + round(cimag(echo)) * I;
    }
    for (int lag = 0; lag < NCELL; lag++) {
        for (int row = 0; row < NFFT; row++) {
            for (int n = 0; n < SAMPLES - LEN; n++) {
                double complex turn = cexp(-2 * PI * I * (row - NFFT / 2) * (n / LEN) / NFFT);
                want[frame][lag][row] += surv[frame][n + lag] * conj(ref[frame][n]) * turn;
            }
        }
    }
}

/* Whether these frames of the map, with these strides, are within single precision's tolerance. */
static int is_right(const float complex *got, int frames, const ptrdiff_t *strides) {
    double error = 0, energy = 0;
    for (int i = 0; i < frames * CELLS; i++) {
        int row = i % NFFT, lag = i / NFFT % NCELL, frame = i / CELLS;
        double complex cell = got[row * strides[0] + lag * strides[1] + frame * strides[2]];
        error += pow(cabs(cell - want[frame][lag][row]), 2);
        energy += pow(cabs(want[frame][lag][row]), 2);
    }
    return sqrt(error / energy) < 2e-6;
}

static const ptrdiff_t COLUMN_MAJOR[] = {1, NFFT, CELLS};

static ambfunc_array signals(void *samples, size_t frames) {
    return (ambfunc_array){.data = samples, .type = CF32, .rank = 2, .shape = {SAMPLES, frames}};
}

static ambfunc_array placed(ambfunc_array array, int place, size_t bytes) {
    array.data = copy_to(place, array.data, bytes);
    array.place = place;
    return array;
}

static ambfunc_plan *plan_caf(const ambfunc_array *x, const ambfunc_array *y) {
    /* An array on a GPU has to choose that GPU by itself. */
    ambfunc_value settings[] = {
        {.name = "NBLOCK", .number = NBLOCK},
        {.name = "block-len", .number = LEN},
        {.name = "n_cell", .number = NCELL},
        {.name = "Device", .text = x->place == AMBFUNC_HOST ? device : "auto"},
        {0}};
    ambfunc_plan *plan;
    SUCCEEDS(ambfunc_plan_new("caf", x, y, settings, &plan));
    return plan;
}

static double cell_of(const ambfunc_report *report, const char *name, size_t index) {
    const ambfunc_value *value = ambfunc_find(report->values, name);
    return value && index < value->array->shape[0] ? ((double *)value->array->data)[index] : NAN;
}

static void a_plan_for_one_frame_fills_many_in_any_layout(int from, int to) {
    static float complex cells[FRAMES * CELLS * 2];
    ambfunc_array x = placed(signals(ref, 1), from, sizeof ref);
    ambfunc_array y = placed(signals(surv, 1), from, sizeof surv);
    ambfunc_plan *plan = plan_caf(&x, &y);
    x.shape[1] = y.shape[1] = FRAMES;

    const ptrdiff_t padded_rows[] = {2 * NCELL, 1, 2 * CELLS};
    for (int is_strided = 0; is_strided < 2; is_strided++) {
        ambfunc_array result;
        SUCCEEDS(ambfunc_plan_result(plan, &x, &y, &result));
        CHECK(result.type == CF32 && result.rank == 3 && result.data == NULL);
        CHECK(result.shape[0] == NFFT && result.shape[1] == NCELL && result.shape[2] == FRAMES);
        if (is_strided) {
            memcpy(result.strides, padded_rows, sizeof padded_rows);
        }
        result.data = memset(cells, 0xff, sizeof cells);
        result = placed(result, to, sizeof cells);

        ambfunc_report *report;
        SUCCEEDS(ambfunc_plan_run(plan, &x, &y, &result, &report));
        copy_back(cells, &result, sizeof cells);
        CHECK(is_right(cells, FRAMES, is_strided ? padded_rows : COLUMN_MAJOR));
        CHECK(isnan(crealf(cells[is_strided ? NCELL : FRAMES * CELLS])));
        CHECK(cell_of(report, "doppler_bin", 0) == -NFFT / 2 && cell_of(report, "lag", 3) == 3);
        CHECK(strcmp(ambfunc_find(report->values, "device")->text, device) == 0);
        CHECK(!ambfunc_find(report->values, "doppler_hz") && !report->warnings[0].name);
        ambfunc_report_free(report);
        release(&result);
    }
    ambfunc_plan_free(plan);
    release(&x);
    release(&y);
}

static void a_radios_interleaved_integers_are_read_in_place(int place) {
    static int16_t records[SAMPLES][2][2];
    for (int n = 0; n < SAMPLES; n++) {
        int16_t record[] = {crealf(ref[0][n]), cimagf(ref[0][n]), crealf(surv[0][n]),
                            cimagf(surv[0][n])};
        memcpy(records[n], record, sizeof record);
    }
    ambfunc_array x = {.data = records, .type = AMBFUNC_INT16 | AMBFUNC_COMPLEX, .rank = 1,
                       .shape = {SAMPLES}, .strides = {2}};
    x = placed(x, place, sizeof records);
    ambfunc_array y = x;
    y.data = (int16_t *)x.data + 2;

    float complex cells[CELLS];
    ambfunc_array result;
    ambfunc_plan *plan = plan_caf(&x, &y);
    SUCCEEDS(ambfunc_plan_result(plan, &x, &y, &result));
    result.data = memset(cells, 0xff, sizeof cells);
    SUCCEEDS(ambfunc_plan_run(plan, &x, &y, &result, NULL));
    CHECK(is_right(cells, 1, COLUMN_MAJOR));
    ambfunc_plan_free(plan);
    release(&x);
}

static void detection_finds_the_echo_of_each_frame(int place) {
    ambfunc_array maps = {.data = want, .type = AMBFUNC_DOUBLE | AMBFUNC_COMPLEX, .rank = 3,
                          .shape = {NFFT, NCELL, FRAMES}};
    maps = placed(maps, place, sizeof want);
    int32_t two_cells[] = {2, 2};
    ambfunc_array pair = {.data = two_cells, .type = AMBFUNC_INT32, .rank = 1, .shape = {2}};
    ambfunc_value settings[] = {
        {.name = "Guard", .array = &pair}, {.name = "Train", .array = &pair},
        {.name = "Factor", .number = 50},  {.name = "Mask", .number = 1},
        {.name = "Device", .text = device}, {0}};
    ambfunc_report *report;
    SUCCEEDS(ambfunc_call("detect", &maps, NULL, settings, &report));
    const ambfunc_array *mask = ambfunc_find(report->values, "mask")->array;
    CHECK(mask->type == AMBFUNC_LOGICAL && mask->shape[2] == FRAMES);
    CHECK(ambfunc_find(report->values, "target_row")->array->shape[0] == FRAMES);
    for (int frame = 0; frame < FRAMES; frame++) {
        CHECK(cell_of(report, "target_frame", frame) == frame);
        CHECK(cell_of(report, "target_row", frame) == NFFT / 2 + ECHO_BIN);
        CHECK(cell_of(report, "target_col", frame) == ECHO_LAG);
        CHECK(((char *)mask->data)[frame * CELLS + ECHO_LAG * NFFT + NFFT / 2 + ECHO_BIN] == 1);
    }
    ambfunc_report_free(report);
    release(&maps);
}

static void the_ambiguity_of_two_samples_has_its_closed_form(int place) {
    float complex samples[] = {1, I};
    ambfunc_array x = {.data = samples, .type = CF32, .rank = 1, .shape = {2}};
    x = placed(x, place, sizeof samples);
    ambfunc_value settings[] = {{.name = "SampleRate", .number = 4},
                                {.name = "Cut", .text = "Delay"},
                                {.name = "Device", .text = device},
                                {0}};
    ambfunc_plan *plan;
    ambfunc_array result;
    float cut[] = {NAN, NAN, NAN, NAN};
    SUCCEEDS(ambfunc_plan_new("ambgfun", &x, NULL, settings, &plan));
    SUCCEEDS(ambfunc_plan_result(plan, &x, NULL, &result));
    result.data = cut;
    result = placed(result, place, sizeof cut);
    SUCCEEDS(ambfunc_plan_run(plan, &x, NULL, &result, NULL));
    copy_back(cut, &result, sizeof cut);
    for (int row = 0; row < 4; row++) {
        CHECK(fabs(cut[row] - cos(PI * (row - 2) / 4)) < 1e-6);
    }
    ambfunc_plan_free(plan);
    release(&x);
    release(&result);
}

static void freed_plans_are_kept_for_the_same_work(void) {
    ambfunc_array x = signals(ref, 1), y = signals(surv, 1);
    ambfunc_free_kept_plans();
    for (int i = 0; i < 3; i++) {
        ambfunc_plan_free(plan_caf(&x, &y));
    }
    CHECK(ambfunc_free_kept_plans() == 1);
    CHECK(ambfunc_free_kept_plans() == 0);
}

static void a_warning_has_its_kind_and_its_text(void) {
    static float complex silence[SAMPLES], cells[CELLS];
    ambfunc_array x = signals(ref, 1), y = signals(silence, 1);
    ambfunc_array result = {.data = cells, .type = CF32, .rank = 2, .shape = {NFFT, NCELL}};
    ambfunc_plan *plan = plan_caf(&x, &y);
    ambfunc_report *report;
    SUCCEEDS(ambfunc_plan_run(plan, &x, &y, &result, &report));
    const ambfunc_value *warning = ambfunc_find(report->warnings, "silent-channel");
    CHECK(warning && strstr(warning->text, "surveillance"));
    ambfunc_report_free(report);
    ambfunc_plan_free(plan);
}

static void refuses_array(ambfunc_array y, const char *words) {
    ambfunc_array x = signals(ref, 1);
    ambfunc_plan *plan = (ambfunc_plan *)&x;
    FAILS(ambfunc_plan_new("caf", &x, &y, SIZES, &plan), AMBFUNC_INVALID_INPUT, words);
    CHECK(plan == NULL);
}

static void refuses_setting(ambfunc_value setting, int status, const char *words) {
    ambfunc_array x = signals(ref, 1);
    ambfunc_value settings[] = {SIZES[0], setting, {0}};
    ambfunc_plan *plan;
    FAILS(ambfunc_plan_new("caf", &x, &x, settings, &plan), status, words);
}

static void bad_arguments_get_a_status_and_a_message(void) {
    enum { INVALID = AMBFUNC_INVALID_INPUT };
    typedef ambfunc_array A;
    refuses_array((A){.data = ref, .rank = 1, .shape = {9}}, "y: its type");
    refuses_array((A){.data = ref, .type = AMBFUNC_LOGICAL | AMBFUNC_COMPLEX}, "y: its type");
    refuses_array((A){.data = ref, .type = CF32, .rank = 9}, "rank");
    refuses_array((A){.data = ref, .type = CF32, .rank = -1}, "rank");
    refuses_array((A){.data = ref, .type = CF32, .place = -1}, "place");
    refuses_array((A){.type = CF32, .rank = 1, .shape = {9}}, "NULL");
    refuses_array((A){.type = CF32, .rank = 1}, "no samples");
    refuses_array((A){.data = (char *)ref + 1, .type = CF32}, "aligned");
    refuses_array((A){.data = ref, .type = CF32, .rank = 1, .shape = {SIZE_MAX}}, "any memory");
    refuses_array((A){.data = ref, .type = CF32, .rank = 1, .shape = {3}, .strides = {PTRDIFF_MIN}},
                  "any memory");

    typedef ambfunc_value V;
    refuses_setting((V){.name = "Nlock"}, INVALID, "'Nlock' is not one of the settings: Above");
    refuses_setting((V){.name = "ncell", .number = 2.5}, INVALID, "'Ncell'");
    refuses_setting((V){.name = "sample_rate", .number = NAN}, INVALID, "'SampleRate'");
    refuses_setting((V){.name = "Align", .number = 2}, INVALID, "'Align'");
    refuses_setting((V){.name = "Window", .text = "\xff"}, INVALID, "UTF-8");
    refuses_setting((V){.name = "Nfft", .number = 1e12}, AMBFUNC_TOO_LARGE, "");
    refuses_setting((V){.name = "Device", .text = "cuda:999"}, AMBFUNC_UNAVAILABLE, "");

    A x = signals(ref, 1), y = signals(surv, 1);
    ambfunc_plan *plan;
    ambfunc_report *report;
    V file[] = {{.name = "File", .text = "missing.npy"}, {0}};
    FAILS(ambfunc_plan_new(NULL, &x, &y, NULL, &plan), INVALID, "task is NULL");
    FAILS(ambfunc_plan_new("fft", &x, &y, NULL, &plan), INVALID, "no task");
    FAILS(ambfunc_plan_new("caf", NULL, &y, NULL, &plan), INVALID, "x is NULL");
    FAILS(ambfunc_plan_new("caf", &x, NULL, NULL, &plan), INVALID, "1 input");
    FAILS(ambfunc_plan_new("ambgfun", NULL, NULL, NULL, &plan), INVALID, "ambgfun");
    FAILS(ambfunc_plan_new("caf", &x, &y, NULL, NULL), INVALID, "plan is NULL");
    FAILS(ambfunc_plan_run(NULL, &x, &y, &x, NULL), INVALID, "plan is NULL");
    FAILS(ambfunc_call("compare", &x, NULL, NULL, &report), INVALID, "1 array");
    FAILS(ambfunc_call("compare", &x, &y, NULL, NULL), INVALID, "report is NULL");
    FAILS(ambfunc_call("read", NULL, NULL, file, &report), AMBFUNC_IO, "missing.npy");
    CHECK(report == NULL && !ambfunc_find(NULL, "x") && !ambfunc_find(SIZES, NULL));
    ambfunc_report_free(NULL);
    ambfunc_plan_free(NULL);

    float complex cells[CELLS];
    plan = plan_caf(&x, &y);
    A result = {.data = ref, .type = CF32, .rank = 2, .shape = {NFFT, NCELL}};
    FAILS(ambfunc_plan_result(plan, &x, &y, NULL), INVALID, "result is NULL");
    FAILS(ambfunc_plan_run(plan, &x, &y, &result, NULL), INVALID, "shares memory");
    result.data = memset(cells, 0xff, sizeof cells);
    result.type = AMBFUNC_DOUBLE;
    FAILS(ambfunc_plan_run(plan, &x, &y, &result, NULL), INVALID, "holds double");
    result.type = CF32;
    result.shape[1]--;
    FAILS(ambfunc_plan_run(plan, &x, &y, &result, NULL), INVALID, "result");
    CHECK(isnan(crealf(cells[0])));
    result.shape[1]++;
    SUCCEEDS(ambfunc_plan_run(plan, &x, &y, &result, NULL));
    CHECK(is_right(cells, 1, COLUMN_MAJOR));
    ambfunc_plan_free(plan);
}

/* Counts the runs that were right, and after which the thread's message was still its own. */
static void *work_alone(void *good_runs) {
    ambfunc_array x = signals(ref, 1), y = signals(surv, 1);
    ambfunc_value settings[] = {SIZES[0], SIZES[1], {.name = "Device", .text = device}, {0}};
    ambfunc_plan *plan;
    char own_name[32];
    snprintf(own_name, sizeof own_name, "%p", good_runs);
    ambfunc_plan_new(own_name, &x, &y, NULL, &plan);
    for (int run = 0; run < 10; run++) {
        float complex cells[CELLS] = {0};
        ambfunc_array result = {.data = cells, .type = CF32, .rank = 2, .shape = {NFFT, NCELL}};
        ambfunc_plan_new("caf", &x, &y, settings, &plan);
        ambfunc_plan_run(plan, &x, &y, &result, NULL);
        ambfunc_plan_free(plan);
        int is_own = strstr(ambfunc_message(), own_name) != NULL;
        *(int *)good_runs += is_own && is_right(cells, 1, COLUMN_MAJOR);
    }
    return NULL;
}

static void threads_have_their_own_plans_and_messages(void) {
    pthread_t threads[4];
    int good_runs[4] = {0};
    for (int i = 0; i < 4; i++) {
        pthread_create(&threads[i], NULL, work_alone, &good_runs[i]);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        CHECK(good_runs[i] == 10);
    }
}

int main(int count, char **arguments) {
    int last_place = AMBFUNC_HOST;
    if (count > 1 && strcmp(arguments[1], "cuda") == 0) {
        open_gpu();
        device = "cuda:0";
        last_place = AMBFUNC_CARD(0);
    }
    for (int frame = 0; frame < FRAMES; frame++) {
        make_frame(frame);
    }
    for (int place = AMBFUNC_HOST; place <= last_place; place++) {
        for (int to = AMBFUNC_HOST; to <= last_place; to++) {
            a_plan_for_one_frame_fills_many_in_any_layout(place, to);
        }
        a_radios_interleaved_integers_are_read_in_place(place);
        detection_finds_the_echo_of_each_frame(place);
        the_ambiguity_of_two_samples_has_its_closed_form(place);
    }
    freed_plans_are_kept_for_the_same_work();
    a_warning_has_its_kind_and_its_text();
    bad_arguments_get_a_status_and_a_message();
    threads_have_their_own_plans_and_messages();
    printf("test result: C on %s. %d passed; %d failed\n", device, checks - failures, failures);
    return failures > 0;
}
