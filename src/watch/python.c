/*
 * Python lists every directory on its path in order to import. If such a listing counted, any new
 * file beside a script would cost a hit. The system calls are the same as for os.listdir, so we ask
 * the interpreter which module is running, through functions of its stable ABI.
 */
#include "watch/report.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define PYTHON(type, name, ...) ((type(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, name))

static bool is_importer(const char *module)
{
    static const char *const importers[] = {"_frozen_importlib_external",
                                            "importlib._bootstrap_external",
                                            "importlib.metadata",
                                            "importlib_metadata",
                                            "pkg_resources",
                                            "runpy",
                                            "zipimport",
                                            "site"};
    for (size_t i = 0; i < sizeof importers / sizeof *importers; i++)
        if (strcmp(module, importers[i]) == 0)
            return true;
    return false;
}

/* The interpreter and its module of sockets let go of the lock only for the length of the call, so
 * we may take it. */
static bool is_in_interpreter(const void *caller)
{
    Dl_info own, callers;
    const void *ensure = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    if (!ensure)
        dlerror();
    return ensure && dladdr(ensure, &own) && dladdr(caller, &callers) &&
           (own.dli_fbase == callers.dli_fbase || strstr(callers.dli_fname, "/_socket.")) &&
           PYTHON(void *, "PyGILState_GetThisThreadState", void)();
}

/* The string that a dictionary has under a key, or "". */
static const char *text_in(void *dictionary, const char *key)
{
    void *value =
        dictionary ? PYTHON(void *, "PyDict_GetItemString", void *, const char *)(dictionary, key)
                   : NULL;
    const char *text = value ? PYTHON(const char *, "PyUnicode_AsUTF8", void *)(value) : NULL;
    if (value && !text)
        PYTHON(void, "PyErr_Clear", void)();
    return text ? text : "";
}

/* The reference is borrowed, which is safe for the parts of a frame that is running. */
static void *attribute_of(void *object, const char *name)
{
    void *value = object
                      ? PYTHON(void *, "PyObject_GetAttrString", void *, const char *)(object, name)
                      : NULL;
    if (!value)
        PYTHON(void, "PyErr_Clear", void)();
    PYTHON(void, "Py_DecRef", void *)(value);
    return value;
}

void python_list_callers(const void *caller, char *out, size_t room)
{
    if (!is_in_interpreter(caller))
        return;
    const int lock = PYTHON(int, "PyGILState_Ensure", void)();
    for (void *frame = PYTHON(void *, "PyEval_GetFrame", void)(); frame;
         frame = attribute_of(frame, "f_back")) {
        void *globals = attribute_of(frame, "f_globals");
        void *name = attribute_of(attribute_of(frame, "f_code"), "co_name");
        const char *module = text_in(globals, "__name__"), *file = text_in(globals, "__file__");
        if (!name || !(strstr(file, "/lib/python") || strstr(file, "/lib64/python") ||
                       strstr(file, "-packages/") || strstr(file, "/expid/")))
            break;
        const int size = snprintf(out, room, " %s:%s", module,
                                  PYTHON(const char *, "PyUnicode_AsUTF8", void *)(name));
        if ((size_t)size >= room) {
            *out = '\0';
            break;
        }
        out += size;
        room -= (size_t)size;
    }
    PYTHON(void, "PyGILState_Release", int)(lock);
}

bool python_is_caller(const void *caller)
{
    const int saved = errno;
    const bool is_caller = is_in_interpreter(caller);
    errno = saved;
    return is_caller;
}

static const char *module_of(void *frame)
{
    return text_in(attribute_of(frame, "f_globals"), "__name__");
}

/* linecache reads through tokenize for a traceback. A job may call either module for its data. */
static bool is_for_import(void *frame)
{
    const char *module = module_of(frame);
    if (strcmp(module, "tokenize") == 0)
        return strcmp(module_of(attribute_of(frame, "f_back")), "linecache") == 0;
    void *name = attribute_of(attribute_of(frame, "f_code"), "co_name");
    return is_importer(module) && name &&
           strcmp(PYTHON(const char *, "PyUnicode_AsUTF8", void *)(name), "_listdir") != 0;
}

bool python_is_losing_thread(const void *caller)
{
    const int saved = errno;
    bool is_losing = false;
    if (is_in_interpreter(caller)) {
        const int lock = PYTHON(int, "PyGILState_Ensure", void)();
        for (void *frame = PYTHON(void *, "PyEval_GetFrame", void)(); frame && !is_losing;
             frame = attribute_of(frame, "f_back")) {
            void *name = attribute_of(attribute_of(frame, "f_code"), "co_name");
            is_losing = name && strcmp(module_of(frame), "threading") == 0 &&
                        strcmp(PYTHON(const char *, "PyUnicode_AsUTF8", void *)(name),
                               "invoke_excepthook") == 0;
        }
        PYTHON(void, "PyGILState_Release", int)(lock);
    }
    errno = saved;
    return is_losing;
}

bool python_is_importing(const void *caller)
{
    const int saved = errno;
    bool is_importing = false;
    if (is_in_interpreter(caller)) {
        const int lock = PYTHON(int, "PyGILState_Ensure", void)();
        is_importing = is_for_import(PYTHON(void *, "PyEval_GetFrame", void)());
        PYTHON(void, "PyGILState_Release", int)(lock);
    }
    errno = saved;
    return is_importing;
}
