/* ambfunc: a radar's cross-ambiguity function with MATLAB's numbers, on CUDA or the CPU.
 *
 * Link with -lambfunc_c. docs/guides/c.md lists the tasks, their settings and what they report.
 * Any thread may call any function, but a plan serves one thread at a time. The library starts
 * threads of its own, so never unload it, and do not go on using it in a forked child. */
#ifndef AMBFUNC_H
#define AMBFUNC_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A status. Later releases may add kinds of failure. */
enum {
    AMBFUNC_OK = 0,
    AMBFUNC_INVALID_INPUT = 1, /* A setting, a shape or a sample is not valid. */
    AMBFUNC_TOO_LARGE = 2,     /* A size is past a documented limit. */
    AMBFUNC_OUT_OF_MEMORY = 3,
    AMBFUNC_IO = 4,            /* A file could not be opened or read. */
    AMBFUNC_FORMAT = 5,        /* A file is damaged, or holds nothing that can be used. */
    AMBFUNC_UNAVAILABLE = 6,   /* The GPU or one of CUDA's libraries is missing. */
    AMBFUNC_CUDA = 7,          /* A CUDA call failed. */
    AMBFUNC_INTERNAL = 8       /* A fault of the library's. */
};

/* Why this thread's last failed call failed, in UTF-8. It lasts until the thread's next failure. */
const char *ambfunc_message(void);

/* The type of an array's elements. */
enum {
    AMBFUNC_SINGLE = 1,
    AMBFUNC_DOUBLE = 2,
    AMBFUNC_INT8 = 3,
    AMBFUNC_UINT8 = 4,
    AMBFUNC_INT16 = 5,
    AMBFUNC_UINT16 = 6,
    AMBFUNC_INT32 = 7,
    AMBFUNC_UINT32 = 8,
    AMBFUNC_INT64 = 9,
    AMBFUNC_UINT64 = 10,
    AMBFUNC_LOGICAL = 11, /* A byte that is 0 or 1. */
    /* With a number type, as in AMBFUNC_SINGLE | AMBFUNC_COMPLEX: pairs, the real part first. */
    AMBFUNC_COMPLEX = 256
};

/* Whose memory an array is in. Work on a GPU goes into CUDA's legacy default stream. */
#define AMBFUNC_HOST 0
#define AMBFUNC_CARD(number) ((number) + 1)

#define AMBFUNC_MAX_RANK 8

/* Where an array lies. Fields that are left at zero make it dense, column-major and the host's. */
typedef struct ambfunc_array {
    void *data; /* The first element. An input is never written. */
    int type;
    int rank;
    size_t shape[AMBFUNC_MAX_RANK];
    ptrdiff_t strides[AMBFUNC_MAX_RANK]; /* In elements. */
    int place;
} ambfunc_array;

/* A setting or a result. It is its text if that is not NULL, else its array, else its number.
 * A list of them ends with a NULL name. */
typedef struct ambfunc_value {
    const char *name;
    double number;
    const char *text; /* UTF-8 */
    const ambfunc_array *array;
} ambfunc_value;

/* What a run or a call found. Its arrays are dense, column-major and on the host. */
typedef struct ambfunc_report {
    const ambfunc_value *values;
    const ambfunc_value *warnings; /* Each has its kind as its name, and a text. */
} ambfunc_report;

/* The first in a list with this name, or NULL. */
const ambfunc_value *ambfunc_find(const ambfunc_value *list, const char *name);

/* Frees a report and all that it points to. NULL is allowed. */
void ambfunc_report_free(ambfunc_report *report);

typedef struct ambfunc_plan ambfunc_plan;

/* Plans "caf", "snapshots", "exact", "cancel", "doppler", "range_doppler" or "ambgfun" for arrays
 * like x and y. y is NULL for a task of one array, and settings may be NULL. No pointer is kept.
 * After a failure *plan is NULL. */
int ambfunc_plan_new(const char *task, const ambfunc_array *x, const ambfunc_array *y,
                     const ambfunc_value *settings, ambfunc_plan **plan);

/* Describes the result for x and y, which may have any number of frames. It is dense and on the
 * host, and its data is NULL: the memory is the caller's to provide. */
int ambfunc_plan_result(const ambfunc_plan *plan, const ambfunc_array *x, const ambfunc_array *y,
                        ambfunc_array *result);

/* Fills the result, which has that type and shape, with any strides and in either place. A run into
 * a GPU's memory may return before its work is done. With a NULL report, warnings are lost. */
int ambfunc_plan_run(ambfunc_plan *plan, const ambfunc_array *x, const ambfunc_array *y,
                     const ambfunc_array *result, ambfunc_report **report);

/* Ends the use of a plan. The library keeps a few, so that planning the same again costs nothing.
 * NULL is allowed. */
void ambfunc_plan_free(ambfunc_plan *plan);

/* Frees those that it has kept, and returns how many there were. */
size_t ambfunc_free_kept_plans(void);

/* Does "detect", "radar", "read", "compare" or "match", whose results are all in the report. x, y
 * and settings are NULL where there are none. After a failure *report is NULL. */
int ambfunc_call(const char *task, const ambfunc_array *x, const ambfunc_array *y,
                 const ambfunc_value *settings, ambfunc_report **report);

#ifdef __cplusplus
}
#endif

#endif
