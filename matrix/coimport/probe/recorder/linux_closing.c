// Tells of libraries before dlclose can unload them. The watcher looks only between loads, and would miss those.
#include "linux_recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stddef.h>
#include <stdint.h>

#define SLOTS 8192

static int (*real_dlclose)(void *);
volatile int is_finalized;

// Early, since a later dlsym would clear an error that the program has yet to read.
__attribute__((constructor)) static void find_dlclose(void) { real_dlclose = dlsym(RTLD_NEXT, "dlclose"); }

// Keeps a loop of dlopen and dlclose from filling the log. Names that share a slot are only told again.
int is_new(const char *name) {
    static uint64_t told[SLOTS];
    uint64_t hash = 14695981039346656037u;
    for (; *name; name++) hash = (hash ^ (unsigned char)*name) * 1099511628211u;
    return __atomic_exchange_n(&told[hash % SLOTS], hash, __ATOMIC_RELAXED) != hash;
}

static int tell_of_library(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    if (*info->dlpi_name && is_new(info->dlpi_name)) record("!glimpsed ", info->dlpi_name);
    return 0;
}

EXPORT int dlclose(void *handle) {
    if (!real_dlclose) find_dlclose();
    // The names lie on the heap, where reading them at exit would open pages that the guard has closed.
    if (!is_finalized && recording()) {
        int error = errno;
        dl_iterate_phdr(tell_of_library, NULL);
        errno = error;
    }
    return real_dlclose(handle);
}
