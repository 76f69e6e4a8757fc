/* [values, result, notes, status] = gateway(library, task, count, given, is_checked)
 *
 * Passes one call to the C library. `given` holds `count` arrays, and then the settings as pairs.
 * Notes are pairs of a kind and a text, which invoke.m raises: warnings, or the call's error.
 * Text goes both ways as UTF-8, with a byte in each char.
 *
 * A call with other arguments than full arrays and ASCII gets the status -1. It comes again once
 * checked.m has converted them, which would cost every call in Octave up to a millisecond.
 *
 * The library never calls back, so no error of MATLAB's unwinds through it. */
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include "ambfunc.h"
#include "mex.h"

#if !MX_HAS_INTERLEAVED_COMPLEX
#error "Build with ambfunc.build, in MATLAB R2018a or Octave 7, or later."
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { NOT_PLAIN = -1 };

/* Each at the index of its type in ambfunc.h. */
static const mxClassID CLASSES[] = {
    mxUNKNOWN_CLASS, mxSINGLE_CLASS, mxDOUBLE_CLASS, mxINT8_CLASS,  mxUINT8_CLASS,  mxINT16_CLASS,
    mxUINT16_CLASS,  mxINT32_CLASS,  mxUINT32_CLASS, mxINT64_CLASS, mxUINT64_CLASS, mxLOGICAL_CLASS,
};

/* Each at the index of its status. */
static const char *const KINDS[] = {
    "ok", "invalid_input", "too_large", "out_of_memory", "io", "format", "unavailable", "cuda",
};

/* It is loaded by its path, so a build needs no import library and no search path. It is never
 * unloaded, since its threads outlive `clear all`. */
static struct {
    const char *(*message)(void);
    void (*report_free)(ambfunc_report *);
    int (*plan_new)(const char *, const ambfunc_array *, const ambfunc_array *,
                    const ambfunc_value *, ambfunc_plan **);
    int (*plan_result)(const ambfunc_plan *, const ambfunc_array *, const ambfunc_array *,
                       ambfunc_array *);
    int (*plan_run)(ambfunc_plan *, const ambfunc_array *, const ambfunc_array *,
                    const ambfunc_array *, ambfunc_report **);
    void (*plan_free)(ambfunc_plan *);
    size_t (*free_kept_plans)(void);
    int (*call)(const char *, const ambfunc_array *, const ambfunc_array *, const ambfunc_value *,
                ambfunc_report **);
} library;
static int is_loaded;

/* A lack of memory ends a call at any mxCreate, so the next call frees these if it finds them. */
static ambfunc_plan *plan;
static ambfunc_report *report;

static void end_call(void) {
    library.plan_free(plan);
    plan = NULL;
    library.report_free(report);
    report = NULL;
}

static void free_everything(void) {
    end_call();
    library.free_kept_plans();
}

#ifdef _WIN32
static void *open_library(const char *path) {
    int len = MultiByteToWideChar(CP_UTF8, 0, path, -1, NULL, 0);
    wchar_t *wide = mxCalloc((size_t)len + 1, sizeof *wide);
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, len);
    HMODULE module = LoadLibraryW(wide);
    if (!module) {
        mexErrMsgIdAndTxt("ambfunc:build", "%s does not load: error %lu", path, GetLastError());
    }
    return module;
}
#else
static void *open_library(const char *path) {
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!module) {
        mexErrMsgIdAndTxt("ambfunc:build", "the library does not load: %s", dlerror());
    }
    return module;
}
#endif

static void find_function(void *module, const char *name, void *pointer) {
#ifdef _WIN32
    FARPROC address = GetProcAddress(module, name);
#else
    void *address = dlsym(module, name);
#endif
    if (!address) {
        mexErrMsgIdAndTxt("ambfunc:build", "the library has no %s", name);
    }
    memcpy(pointer, &address, sizeof address);
}

/* The assignment is never run. It holds the pointer's type to the header's. */
#define FIND(name) \
    ((void)sizeof(library.name = ambfunc_##name), \
     find_function(module, "ambfunc_" #name, &library.name))

static void load(const char *path) {
    void *module = open_library(path);
    FIND(message);
    FIND(report_free);
    FIND(plan_new);
    FIND(plan_result);
    FIND(plan_run);
    FIND(plan_free);
    FIND(free_kept_plans);
    FIND(call);
    mexAtExit(free_everything);
    is_loaded = 1;
}

static int is_text(const mxArray *value, int is_checked) {
    if (!value || !mxIsChar(value)) {
        return 0;
    }
    size_t len = mxGetNumberOfElements(value);
    int is_line = len > 0 && (size_t)mxGetDimensions(value)[1] == len;
    for (size_t i = 0; is_line && !is_checked && i < len; i++) {
        unsigned code = (unsigned)mxGetChars(value)[i];
        is_line = code > 0 && code < 128;
    }
    return is_line;
}

static int is_array(const mxArray *value) {
    return value && (mxIsNumeric(value) || mxIsLogical(value)) && !mxIsSparse(value) &&
           mxGetNumberOfDimensions(value) <= AMBFUNC_MAX_RANK;
}

static int are_plain(const mxArray *given, size_t count, int is_checked) {
    size_t len = mxGetNumberOfElements(given);
    int holds = len >= count && (len - count) % 2 == 0;
    for (size_t i = 0; holds && i < len; i++) {
        const mxArray *value = mxGetCell(given, (mwIndex)i);
        if (i < count) {
            holds = is_array(value) && mxGetNumberOfElements(value) > 0;
        } else {
            holds = is_text(value, is_checked) || ((i - count) % 2 == 1 && is_array(value));
        }
    }
    return holds;
}

/* MATLAB frees it when the call ends. */
static const char *text_of(const mxArray *chars) {
    size_t len = mxGetNumberOfElements(chars);
    const mxChar *bytes = mxGetChars(chars);
    char *text = mxCalloc(len + 1, 1);
    for (size_t i = 0; i < len; i++) {
        text[i] = (char)bytes[i];
    }
    return text;
}

static mxArray *new_text(const char *text) {
    mwSize dims[2] = {1, (mwSize)strlen(text)};
    mxArray *chars = mxCreateCharArray(2, dims);
    mxChar *bytes = mxGetChars(chars);
    for (size_t i = 0; text[i]; i++) {
        bytes[i] = (mxChar)(unsigned char)text[i];
    }
    return chars;
}

/* MathWorks documents mxGetData for logicals alone, and Octave's typed functions refuse complex
 * singles. */
static void *data_of(const mxArray *cells) {
#ifndef HAVE_OCTAVE
#define TYPED(class_id, name) \
    if (mxGetClassID(cells) == class_id) { \
        return mxIsComplex(cells) ? (void *)mxGetComplex##name(cells) : mxGet##name(cells); \
    }
    TYPED(mxSINGLE_CLASS, Singles)
    TYPED(mxDOUBLE_CLASS, Doubles)
    TYPED(mxINT8_CLASS, Int8s)
    TYPED(mxUINT8_CLASS, Uint8s)
    TYPED(mxINT16_CLASS, Int16s)
    TYPED(mxUINT16_CLASS, Uint16s)
    TYPED(mxINT32_CLASS, Int32s)
    TYPED(mxUINT32_CLASS, Uint32s)
    TYPED(mxINT64_CLASS, Int64s)
    TYPED(mxUINT64_CLASS, Uint64s)
#endif
    return mxGetData(cells);
}

#ifdef HAVE_OCTAVE
/* Octave's own function, even if the user has one of that name. `second` may be NULL. */
static mxArray *builtin(const char *name, mxArray *first, mxArray *second) {
    mxArray *arguments[] = {new_text(name), first, second};
    mxArray *answer;
    mexCallMATLAB(1, &answer, second ? 3 : 2, arguments, "builtin");
    return answer;
}
#endif

/* The description points at MATLAB's own memory, and is freed when the call ends. */
static const ambfunc_array *lend(mxArray *cells) {
#ifdef HAVE_OCTAVE
    /* Its eye(n) stores only the diagonal. A full array is not copied. */
    if (mxGetNumberOfElements(cells) > 1) {
        cells = builtin("full", cells, NULL);
    }
#endif
    ambfunc_array *array = mxCalloc(1, sizeof *array);
    for (size_t type = 1; type < COUNT(CLASSES); type++) {
        if (CLASSES[type] == mxGetClassID(cells)) {
            array->type = (int)type | (mxIsComplex(cells) ? AMBFUNC_COMPLEX : 0);
        }
    }
    array->rank = (int)mxGetNumberOfDimensions(cells);
    for (int axis = 0; axis < array->rank; axis++) {
        array->shape[axis] = (size_t)mxGetDimensions(cells)[axis];
    }
    array->data = data_of(cells);
    return array;
}

static const ambfunc_value *lend_settings(const mxArray *given, size_t first) {
    size_t count = (mxGetNumberOfElements(given) - first) / 2;
    ambfunc_value *settings = mxCalloc(count + 1, sizeof *settings);
    for (size_t i = 0; i < count; i++) {
        mxArray *value = mxGetCell(given, (mwIndex)(first + 2 * i + 1));
        settings[i].name = text_of(mxGetCell(given, (mwIndex)(first + 2 * i)));
        if (mxIsChar(value)) {
            settings[i].text = text_of(value);
        } else {
            settings[i].array = lend(value);
        }
    }
    return settings;
}

#ifdef HAVE_OCTAVE
/* Octave copies an array that a MEX file has created, and version 7 gives a complex one only half
 * of its memory. An array that Octave has made itself has neither fault. */
static mxArray *new_floats(int rank, const mwSize *dims, mxClassID class_id, int is_complex) {
    mxArray *seed = mxCreateNumericMatrix(1, 1, class_id, mxREAL);
    /* With an imaginary part of zero it would turn real. */
    memset(mxGetData(seed), 0x3f, mxGetElementSize(seed));
    mxArray *size = mxCreateNumericMatrix(1, rank, mxDOUBLE_CLASS, mxREAL);
    for (int axis = 0; axis < rank; axis++) {
        ((double *)mxGetData(size))[axis] = (double)dims[axis];
    }
    return builtin("resize", is_complex ? builtin("complex", seed, seed) : seed, size);
}
#endif

/* Room for an array like this. One with a single axis is a column. */
static mxArray *new_array(const ambfunc_array *like) {
    mxClassID class_id = CLASSES[like->type & ~AMBFUNC_COMPLEX];
    int is_complex = (like->type & AMBFUNC_COMPLEX) != 0;
    int rank = like->rank < 2 ? 2 : like->rank;
    mwSize dims[AMBFUNC_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        dims[axis] = axis < like->rank ? (mwSize)like->shape[axis] : 1;
    }
    if (class_id == mxLOGICAL_CLASS) {
        return mxCreateLogicalArray(rank, dims);
    }
#ifdef HAVE_OCTAVE
    if (class_id == mxSINGLE_CLASS || class_id == mxDOUBLE_CLASS) {
        return new_floats(rank, dims, class_id, is_complex);
    }
#endif
    return mxCreateUninitNumericArray(rank, dims, class_id, is_complex ? mxCOMPLEX : mxREAL);
}

static size_t bytes_of(const ambfunc_array *array) {
    static const size_t SIZES[] = {0, 4, 8, 1, 1, 2, 2, 4, 4, 8, 8, 1};
    size_t bytes = SIZES[array->type & ~AMBFUNC_COMPLEX] * (array->type & AMBFUNC_COMPLEX ? 2 : 1);
    for (int axis = 0; axis < array->rank; axis++) {
        bytes *= array->shape[axis];
    }
    return bytes;
}

static mxArray *new_value(const ambfunc_value *value) {
    if (value->text) {
        return new_text(value->text);
    }
    if (!value->array) {
        return mxCreateDoubleScalar(value->number);
    }
    mxArray *cells = new_array(value->array);
    if (bytes_of(value->array) > 0) {
        memcpy(data_of(cells), value->array->data, bytes_of(value->array));
    }
    return cells;
}

static size_t count_of(const ambfunc_value *list) {
    size_t count = 0;
    while (list[count].name) {
        count++;
    }
    return count;
}

static mxArray *new_struct(const ambfunc_value *list) {
    int count = (int)count_of(list);
    const char **names = mxCalloc((size_t)count, sizeof *names);
    for (int i = 0; i < count; i++) {
        names[i] = list[i].name;
    }
    mxArray *values = mxCreateStructMatrix(1, 1, count, names);
    for (int i = 0; i < count; i++) {
        mxSetFieldByNumber(values, 0, i, new_value(&list[i]));
    }
    return values;
}

static mxArray *new_notes(const ambfunc_value *list) {
    size_t count = count_of(list);
    mxArray *notes = mxCreateCellMatrix(2, (mwSize)count);
    for (size_t i = 0; i < count; i++) {
        mxSetCell(notes, (mwIndex)(2 * i), new_text(list[i].name));
        mxSetCell(notes, (mwIndex)(2 * i + 1), new_text(list[i].text));
    }
    return notes;
}

/* The library writes straight into the array that MATLAB gets. */
static int run_plan(const char *task, const ambfunc_array *x, const ambfunc_array *y,
                    const ambfunc_value *settings, mxArray **result) {
    ambfunc_array room;
    int status = library.plan_new(task, x, y, settings, &plan);
    if (status == AMBFUNC_OK) {
        status = library.plan_result(plan, x, y, &room);
    }
    if (status != AMBFUNC_OK) {
        return status;
    }
    *result = new_array(&room);
    room.data = data_of(*result);
    return library.plan_run(plan, x, y, &room, &report);
}

static int run(const char *task, const mxArray *given, size_t count, mxArray **result) {
    static const char *const CALLS[] = {"detect", "radar", "read", "compare", "match"};
    const ambfunc_array *x = count > 0 ? lend(mxGetCell(given, 0)) : NULL;
    const ambfunc_array *y = count > 1 ? lend(mxGetCell(given, 1)) : NULL;
    const ambfunc_value *settings = lend_settings(given, count);
    for (size_t i = 0; i < COUNT(CALLS); i++) {
        if (strcmp(task, CALLS[i]) == 0) {
            return library.call(task, x, y, settings, &report);
        }
    }
    return run_plan(task, x, y, settings, result);
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
    if (nlhs != 4 || nrhs != 5 || !is_text(prhs[0], 1) || !is_text(prhs[1], 1) ||
        !is_array(prhs[2]) || !mxIsCell(prhs[3])) {
        mexErrMsgIdAndTxt("ambfunc:internal", "the gateway is for the package's own functions");
    }
    if (!is_loaded) {
        load(text_of(prhs[0]));
    }
    end_call();
    size_t count = (size_t)mxGetScalar(prhs[2]);
    mxArray *result = NULL;
    int status = NOT_PLAIN;
    if (are_plain(prhs[3], count, mxIsLogicalScalarTrue(prhs[4]))) {
        status = run(text_of(prhs[1]), prhs[3], count, &result);
    }

    ambfunc_value failure[2] = {{.name = "internal", .text = "an argument cannot be passed on"}};
    if (status > AMBFUNC_OK) {
        failure[0].name = (size_t)status < COUNT(KINDS) ? KINDS[status] : "internal";
        failure[0].text = library.message();
    }
    plhs[0] = report ? new_struct(report->values) : mxCreateCellMatrix(0, 0);
    plhs[1] = report && result ? result : mxCreateCellMatrix(0, 0);
    plhs[2] = new_notes(report ? report->warnings : failure);
    plhs[3] = mxCreateDoubleScalar(status);
    end_call();
}
