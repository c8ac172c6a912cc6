// Preloaded into the interpreter under test. Records what Python cannot: native teardown, and the stack of a crash
// or a hang. It needs nothing but libc, and does nothing until the probe calls coimport_start.
#include "linux_recorder.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_REQUEST 57  // a real-time signal; hosts/posix.py sends it
#define PYTHON_STACK_REQUEST 58  // the watcher has faulthandler answer it
#define MAX_FRAMES 96

typedef void (*Destructor)(void *, int);
struct Registered {
    Destructor destroy;
    void *object;
    const char *library;
};

static char log_path[4096];
static pid_t recorded_process;
static int crashing;
const char *volatile tearing_down;
static void (*real_free)(void *);
static void *(*real_realloc)(void *, size_t);
static THREAD_LOCAL void *volatile being_freed;

int recording(void) { return recorded_process == getpid(); }

// Opened for each record, because a package may close every descriptor.
static int open_log(void) { return open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC); }

void record(const char *kind, const char *text) {
    char line[4200];
    size_t kind_size = strlen(kind), text_size = strnlen(text, 4096);
    memcpy(line, kind, kind_size);
    memcpy(line + kind_size, text, text_size);
    line[kind_size + text_size] = '\n';
    int log = open_log();
    (void)!write(log, line, kind_size + text_size + 1);
    close(log);
}

// Otherwise the main thread could exit 0 while another thread's crash is still being written down.
static void wait_for_crash(void) {
    while (__atomic_load_n(&crashing, __ATOMIC_SEQ_CST)) pause();
}

static void record_stack(void) {
    int is_main = syscall(SYS_gettid) == recorded_process;
    if (is_main && tearing_down) record("!inside ", tearing_down);
    record("!stack ", is_main ? "main" : "other");
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES), log = open_log();
    backtrace_symbols_fd(frames, count, log);
    close(log);
    record("!end", "");
}

static void record_libraries(void) {
    struct link_map *library = dlopen(NULL, RTLD_LAZY | RTLD_NOLOAD);
    for (; library; library = library->l_next) record("!library ", library->l_name);
}

// The unwinder cannot start from unmapped code, so after a wild call it starts from the caller.
static void step_out_of_wild_call(void *address, mcontext_t *machine) {
#if defined(__x86_64__)
    if (machine->gregs[REG_RIP] != (greg_t)address) return;
    machine->gregs[REG_RIP] = *(greg_t *)machine->gregs[REG_RSP] - 1;
    machine->gregs[REG_RSP] += 8;
#else
    if (machine->pc != (unsigned long)address) return;
    machine->pc = machine->regs[30] - 4;
#endif
    record("!wild-call", "");
}

static void record_number(const char *kind, int number) {
    char digits[] = {'0' + number / 100, '0' + number / 10 % 10, '0' + number % 10, 0};
    record(kind, digits);
}

static int is_foreign_block(void *block);

void on_crash(int number, siginfo_t *info, void *context) {
    guard_on_failure();
    if (recorded_process && !recording()) record_number("!child-signal ", number);  // forked by native code
    if (recording()) {
        if (__atomic_exchange_n(&crashing, 1, __ATOMIC_SEQ_CST)) wait_for_crash();
        record_number("!signal ", number);
        if (being_freed && is_foreign_block(being_freed)) record("!foreign-block", "");
        signal(SIGALRM, SIG_DFL);
        alarm(5);  // the crashed thread may hold a lock that the unwinder needs
        if (number == SIGSEGV && info->si_code > 0) {
            step_out_of_wild_call(info->si_addr, &((ucontext_t *)context)->uc_mcontext);
        }
        record_stack();
        record_libraries();
        raise(PYTHON_STACK_REQUEST);
    }
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
}

static void on_stack_request(int number) {
    (void)number;
    guard_on_failure();
    record_stack();
    for (;;) pause();  // returning could end the very wait that is being reported
}

void record_teardown(const char *library) {
    static const char *last;
    if ((!last || strcmp(last, library)) && recording()) record("!teardown ", last = library);
}

static void run_registered(void *pointer, int status) {
    struct Registered *entry = pointer;
    const char *outer = tearing_down;
    guard_before_destructor(entry->library);
    tearing_down = entry->library;
    entry->destroy(entry->object, status);
    tearing_down = outer;
    guard_after_destructor();
}

#include "linux_search.h"

const char *library_at(const void *address) {
    struct Search search = {(ElfW(Addr))address, NULL};
    dl_iterate_phdr(match_library, &search);
    return search.library;
}

// glibc says "invalid pointer" both of a block that was never its own, and of one whose header was overwritten.
static int is_foreign_block(void *block) {
    const ElfW(Addr) address = (ElfW(Addr))block, page = getpagesize(), thread_heap = 64 << 20;
    if (library_at(block)) return 1;
    int may_be_own_mapping = address % page == 16;
    int may_be_in_a_thread_heap = msync((void *)(address & -thread_heap), page, MS_ASYNC) == 0;
    return block > sbrk(0) && !may_be_own_mapping && !may_be_in_a_thread_heap;
}

// What the loader frees before the constructor below has run is leaked.
EXPORT void free(void *block) {
    being_freed = block;
    if (real_free && !guard_takes(block)) real_free(block);
    being_freed = NULL;
}

EXPORT void *realloc(void *block, size_t size) {
    if (!real_realloc) real_realloc = dlsym(RTLD_NEXT, "realloc");
    void *moved = guard_moves(block, size);
    if (!moved) __attribute__((musttail)) return real_realloc(block, size);
    free(block);
    return moved;
}

// A wrapper script that sets PYTHONPATH would otherwise keep the watcher out of the Python that it starts.
__attribute__((constructor)) static void on_load(void) {
    static char joined[32768];
    real_free = dlsym(RTLD_NEXT, "free");
    real_realloc = dlsym(RTLD_NEXT, "realloc");
    if (!dlsym(RTLD_DEFAULT, "Py_Initialize")) return (void)dlerror();
    guard_on_load(real_free);
    const char *hook = getenv("COIMPORT_HOOK"), *path = getenv("PYTHONPATH");
    if (!hook || (path && (strstr(path, hook) == path || strlen(hook) + strlen(path) + 2 > sizeof joined))) return;
    strcpy(joined, hook);
    if (path && *path) strcat(strcat(joined, ":"), path);
    setenv("PYTHONPATH", joined, 1);
}

// These notes are read as each destructor begins. On the heap, that would open a page which the guard has just closed.
static void *room_for_note(size_t size) {
    static _Alignas(16) char notes[16 << 20];
    static size_t used;
    size = (size + 7) & ~(size_t)7;
    size_t start = __atomic_fetch_add(&used, size, __ATOMIC_RELAXED);
    return start + size <= sizeof notes ? notes + start : NULL;
}

// A library registers its destructors in a row, so they share one copy of its name.
static const char *note_name(const char *library) {
    static const char *last;
    const char *name = __atomic_load_n(&last, __ATOMIC_ACQUIRE);
    if (name && !strcmp(name, library)) return name;
    char *copy = room_for_note(strlen(library) + 1);
    if (copy) __atomic_store_n(&last, strcpy(copy, library), __ATOMIC_RELEASE);
    return copy;
}

// Wraps each static destructor, in place, so that its library is known even when a tail call hides it from the stack.
EXPORT int __cxa_atexit(Destructor destroy, void *object, void *owner) {
    static int (*real)(Destructor, void *, void *);
    if (!real) real = dlsym(RTLD_NEXT, "__cxa_atexit");
    const char *library = recorded_process ? library_at(owner ? owner : (void *)destroy) : NULL;
    const char *name = library ? note_name(library) : NULL;
    struct Registered *entry = name ? room_for_note(sizeof *entry) : NULL;
    if (!entry) return real(destroy, object, owner);
    *entry = (struct Registered){destroy, object, name};
    return real(run_registered, entry, owner);
}

static void ignore(int number) { (void)number; }

static void record_exit(int status, void *unused) {
    (void)unused;
    if (recording()) record_number("!exit ", status & 255);
}

EXPORT void coimport_forked(const char *path) {
    strncpy(log_path, path, sizeof log_path - 1);
    recorded_process = getpid();
}

// faulthandler sets up a signal stack of its own, once. It is too small for its handlers and ours, nested.
EXPORT void coimport_use_spare_stack(void) {
    static char spare_stack[256 * 1024];
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
}

EXPORT void coimport_start(const char *path) {
    coimport_forked(path);
    on_exit(record_exit, NULL);
    signal(PYTHON_STACK_REQUEST, ignore);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t index = 0; index < sizeof fatal / sizeof *fatal; index++) sigaction(fatal[index], &action, NULL);
    signal(STACK_REQUEST, on_stack_request);
}

// The first backtrace loads libgcc_s. That is unsafe after heap damage, and before the imports it could hide a clash.
EXPORT void coimport_imported(void) {
    void *frame;
    backtrace(&frame, 1);
}

EXPORT void coimport_finalized(void) {
    is_finalized = 1;
    if (recording()) record("!finalized", "");
    guard_on_finalized();
}

// The watcher made this file, and it stays if the process dies where on_crash cannot run.
static void mark_finished(int status, void *unused) {
    (void)status, (void)unused;
    char marker[sizeof log_path + 16];
    if (recording()) unlink(strcat(strcpy(marker, log_path), ".unfinished"));
}

__attribute__((destructor)) static void before_exit(void) {
    if (recording()) wait_for_crash();
    if (recording()) on_exit(mark_finished, NULL);  // from here, it runs after every library's finalizers
    guard_before_finalizers();
}
