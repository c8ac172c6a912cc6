// Preloaded for one run of a failing scenario. Writes down which library takes something that the whole process
// shares: a lock on a file, a signal's handler, the locale, or the decision to exit. probe/instruments/calls.py reads
// the lines.
//
// COIMPORT_CALLS          the file to append to
// COIMPORT_OWN_LOCKS      if set, a lock belongs to the open file and not to the process
// COIMPORT_KEPT_HANDLERS  the file name of a library whose signal handlers no other may replace
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)
#define REMEMBERED_LOCKS 251
// The headers of glibc 2.17 lack these.
#define OFD_GETLK 36
#define OFD_SETLK 37
#define OFD_SETLKW 38

typedef void (*Handler)(int);

static char log_path[4096], kept_library[256];
static int has_own_locks;

// A program may clear its environment later.
__attribute__((constructor)) static void read_settings(void) {
    const char *path = getenv("COIMPORT_CALLS"), *kept = getenv("COIMPORT_KEPT_HANDLERS");
    snprintf(log_path, sizeof log_path, "%s", path ? path : "");
    snprintf(kept_library, sizeof kept_library, "%s", kept ? kept : "");
    has_own_locks = getenv("COIMPORT_OWN_LOCKS") != NULL;
}

#include "../recorder/linux_search.h"

// Empty for the program itself, and for an address in no library. dladdr would wait for a dlopen on another thread.
static const char *library_at(const void *address) {
    struct Search search = {(ElfW(Addr))address, ""};
    dl_iterate_phdr(match_library, &search);
    return search.library;
}

// One line: the process, the kind, the calling library, what was taken, and from whom.
static void record(const char *kind, const char *caller, const char *subject, const char *owner) {
    char line[2048];  // this may run on a small signal stack
    int error = errno, size = snprintf(line, sizeof line, "%d\t%s\t%s\t%s\t%s\n", getpid(), kind, caller, subject, owner);
    int log = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (log >= 0) {
        if (size < (int)sizeof line) (void)!write(log, line, size);
        close(log);
    }
    errno = error;
}

// A database takes thousands of locks, and one line for each library and file is enough.
static int is_new_lock(const char *caller, int file) {
    static unsigned long seen[REMEMBERED_LOCKS];
    struct stat status;
    if (fstat(file, &status)) return 0;
    unsigned long key = (status.st_ino * 1000003 + (unsigned long)caller) * 1000003 + getpid();
    return __atomic_exchange_n(&seen[key % REMEMBERED_LOCKS], key, __ATOMIC_RELAXED) != key;
}

static void record_lock(const char *caller, int file) {
    char link[32], path[1024];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t size = readlink(link, path, sizeof path - 1);
    path[size > 0 ? size : 0] = 0;
    record("lock", caller, path, "");
}

static int control(const void *caller, int file, int command, void *argument) {
    static int (*real)(int, int, ...);
    if (!real) real = dlsym(RTLD_NEXT, "fcntl");
    if (!argument || (command != F_GETLK && command != F_SETLK && command != F_SETLKW)) {
        return real(file, command, argument);
    }
    const char *library = library_at(caller);
    if (command != F_GETLK && is_new_lock(library, file)) record_lock(library, file);
    if (!has_own_locks) return real(file, command, argument);
    struct flock lock = *(struct flock *)argument;
    lock.l_pid = 0;
    int result = real(file, command == F_GETLK ? OFD_GETLK : command == F_SETLK ? OFD_SETLK : OFD_SETLKW, &lock);
    if (command == F_GETLK) *(struct flock *)argument = lock;
    return result;
}

// On 64-bit Linux these are one function. glibc 2.28 gave it the second name.
#define DEFINE_FCNTL(name)                                \
    EXPORT int name(int file, int command, ...) {         \
        va_list rest;                                     \
        va_start(rest, command);                          \
        void *argument = va_arg(rest, void *);            \
        va_end(rest);                                     \
        return control(CALLER, file, command, argument);  \
    }
DEFINE_FCNTL(fcntl)
DEFINE_FCNTL(fcntl64)

static int real_sigaction(int number, const struct sigaction *wanted, struct sigaction *before) {
    static int (*real)(int, const struct sigaction *, struct sigaction *);
    if (!real) real = dlsym(RTLD_NEXT, "sigaction");
    return real(number, wanted, before);
}

// Records the replacement of one library's handler by another library, and says whether it may go ahead.
static int may_replace(const void *caller, int number, Handler wanted) {
    struct sigaction now;
    if (real_sigaction(number, NULL, &now) || now.sa_handler == wanted) return 1;
    if (now.sa_handler == SIG_DFL || now.sa_handler == SIG_IGN) return 1;
    const char *owner = library_at(now.sa_handler), *taker = library_at(caller), *slash = strrchr(owner, '/');
    if (!slash || !strcmp(owner, taker)) return 1;
    char digits[16];
    snprintf(digits, sizeof digits, "%d", number);
    record("handler", taker, digits, owner);
    return strcmp(slash + 1, kept_library) != 0;
}

EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *before) {
    if (wanted && !may_replace(CALLER, number, wanted->sa_handler)) wanted = NULL;
    return real_sigaction(number, wanted, before);
}

EXPORT Handler signal(int number, Handler wanted) {
    static Handler (*real)(int, Handler);
    if (!real) real = dlsym(RTLD_NEXT, "signal");
    if (may_replace(CALLER, number, wanted)) return real(number, wanted);
    struct sigaction now;
    real_sigaction(number, NULL, &now);
    return now.sa_handler;
}

EXPORT char *setlocale(int category, const char *wanted) {
    static char *(*real)(int, const char *);
    if (!real) real = dlsym(RTLD_NEXT, "setlocale");
    if (wanted) record("locale", library_at(CALLER), wanted, "");
    return real(category, wanted);
}

EXPORT void exit(int status) {
    void (*real)(int) = dlsym(RTLD_NEXT, "exit");
    char digits[16];
    snprintf(digits, sizeof digits, "%d", status);
    record("exit", library_at(CALLER), digits, "");
    real(status);
    __builtin_unreachable();
}
