/*
 * Python lists every directory on its path in order to import. If such a listing counted, any new
 * file beside a script would cost a hit. The system calls are the same as for os.listdir, so we ask
 * the interpreter which module is running, through functions of its stable ABI.
 */
#include "watch/report.h"

#include <errno.h>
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
                                            "tokenize",
                                            "site"};
    for (size_t i = 0; i < sizeof importers / sizeof *importers; i++)
        if (strcmp(module, importers[i]) == 0)
            return true;
    return false;
}

/* The interpreter itself lets go of its lock only for the length of the call, so we may take it. */
static bool is_in_interpreter(const void *caller)
{
    Dl_info own, callers;
    const void *ensure = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    if (!ensure)
        dlerror();
    return ensure && dladdr(ensure, &own) && dladdr(caller, &callers) &&
           own.dli_fbase == callers.dli_fbase &&
           PYTHON(void *, "PyGILState_GetThisThreadState", void)();
}

bool python_is_importing(const void *caller)
{
    const int saved = errno;
    bool is_importing = false;
    if (is_in_interpreter(caller)) {
        const int lock = PYTHON(int, "PyGILState_Ensure", void)();
        void *globals = PYTHON(void *, "PyEval_GetGlobals", void)();
        void *name = globals ? PYTHON(void *, "PyDict_GetItemString", void *,
                                      const char *)(globals, "__name__")
                             : NULL;
        const char *module = name ? PYTHON(const char *, "PyUnicode_AsUTF8", void *)(name) : NULL;
        if (name && !module)
            PYTHON(void, "PyErr_Clear", void)();
        is_importing = module && is_importer(module);
        PYTHON(void, "PyGILState_Release", int)(lock);
    }
    errno = saved;
    return is_importing;
}
