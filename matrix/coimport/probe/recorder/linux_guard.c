// The teardown guard on Linux. See guard.h.
#include "linux_recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "guard.h"

#define MAX_OWNERS 255
#define TRAP_FLAG 0x100
#define SET_SYSCALL_USER_DISPATCH 59  // Linux 5.11
#define THREAD_HEAP ((Address)64 << 20)

enum { BLOCK_IN_USE = 1, BLOCK_IS_MAPPED = 2, BLOCK_IN_THREAD_HEAP = 4, BLOCK_FLAGS = 7 };  // in glibc's header

static volatile enum { OFF, ENABLED, FINALIZED, RUNNING, STOPPED } stage;
static int closes_pages, depth, is_stepping, may_step;
static volatile char traps_system_calls;  // the kernel reads it
static THREAD_LOCAL int runs_destructors, is_busy;
static uint64_t mark_of_cached_block;

static char spared[1024];
static char libraries[MAX_OWNERS + 1][1024];
static Owner owner_count, turn;
static int is_finalizer_turn;  // whose library is known only when it ends

static const int SIGNALS[] = {SIGSEGV, SIGTRAP, SIGSYS};
static struct sigaction replaced[3];

void *system_reserve(size_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void system_protect(Address start, size_t size, int is_open) {
    mprotect((void *)start, size, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

// Between these two, a trap only lifts its page, and system calls go straight through.
static int enter_guard(void) {
    is_busy++;
    if (runs_destructors) traps_system_calls = 0;
    return errno;
}

static void leave_guard(int saved_errno) {
    errno = saved_errno;
    if (!--is_busy && runs_destructors) traps_system_calls = stage == RUNNING && closes_pages;
}

static void stop(void) {
    if (stage != RUNNING) return;
    traps_system_calls = 0;
    guard_lift_all();
    stage = STOPPED;
    record("!guard-ended", "");
}

static void report(Misuse misuse) {
    static const char *const kinds[] = {[READ] = "!freed-read 0 ", [WRITE] = "!freed-write 0 ", [FREE] = "!freed-free 0 "};
    stop();
    if (!recording()) return;
    record(kinds[misuse.use], libraries[misuse.freer]);
}

static void abort_on(Misuse misuse) {
    if (!misuse.use) return;
    if (runs_destructors && *libraries[turn]) tearing_down = libraries[turn];
    report(misuse);
    abort();
}

// A signal that is not the guard's ends the guard, and goes to whoever handled it before.
static void pass_on(int index, const siginfo_t *info) {
    stop();
    sigaction(SIGNALS[index], &replaced[index], NULL);
    if (SIGNALS[index] != SIGSEGV || info->si_code <= 0) raise(SIGNALS[index]);  // a fault comes again by itself
}

static int is_in_runtime(Address code) {
    const char *library = library_at((void *)code);
    return library && (strstr(library, "/libc.so") || strstr(library, "/ld-linux"));
}

static Address instruction_of(const mcontext_t *machine) {
#if defined(__x86_64__)
    return machine->gregs[REG_RIP];
#else
    return machine->pc;
#endif
}

static Misuse judge(Address address, const mcontext_t *machine) {
#if defined(__x86_64__)
    const greg_t *registers = machine->gregs;
    Access access = {address, registers[REG_ERR] & 2, 0, {registers[REG_RDI], registers[REG_RSI]}};
#else
    int is_load = !guard_holder(address) || *(uint32_t *)machine->pc >> 22 & 3;
    Access access = {address, !is_load, 0, {machine->regs[0], machine->regs[1]}};
#endif
    access.is_in_runtime = guard_holder(address) && is_in_runtime(instruction_of(machine));
    return guard_judge(&access);
}

static void set_stepping(mcontext_t *machine, int is_on) {
    is_stepping = is_on;
#if defined(__x86_64__)
    machine->gregs[REG_EFL] = is_on ? machine->gregs[REG_EFL] | TRAP_FLAG : machine->gregs[REG_EFL] & ~TRAP_FLAG;
#else
    (void)machine;
#endif
}

static void on_fault(int number, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    Address address = (Address)info->si_addr;
    int saved_errno = enter_guard(), is_own_access = is_busy > 1;
    if (info->si_code <= 0 || stage < RUNNING || !guard_covers(address, instruction_of(machine))) {
        pass_on(0, info);
        return leave_guard(saved_errno);
    }
    Misuse misuse = is_own_access ? (Misuse){NO_USE, 0} : judge(address, machine);
    if (misuse.use) {
        report(misuse);
        on_crash(number, info, context);
    }
    if (runs_destructors) guard_lift(address, 1);
    if (!runs_destructors || guard_is_shared(address)) guard_share(address);
    else if (!is_own_access && may_step && guard_has_steps_left()) set_stepping(machine, 1);
    leave_guard(saved_errno);
}

static void on_step(int number, siginfo_t *info, void *context) {
    (void)number;
    int saved_errno = enter_guard();
    if (runs_destructors && is_stepping) {
        set_stepping(&((ucontext_t *)context)->uc_mcontext, 0);
        if (stage == RUNNING) abort_on(guard_close_again());
    } else {
        pass_on(1, info);
    }
    leave_guard(saved_errno);
}

#if defined(__x86_64__)
// These concern signals or other threads, or cannot be made twice. Every page stays open for the destructor's rest.
static int needs_open_pages(long number) {
    static const short numbers[] = {
        SYS_futex, SYS_clone, 435 /* clone3 */, SYS_fork, SYS_vfork, SYS_execve, SYS_exit, SYS_ioctl,
        SYS_kill, SYS_tgkill, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_writev,
        SYS_readv, SYS_sendmsg, SYS_recvmsg, SYS_wait4, SYS_nanosleep, SYS_clock_nanosleep, SYS_sched_yield,
    };
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) {
        if (numbers[index] == number) return 1;
    }
    return 0;
}

static int moves_a_buffer(long number) {
    return number == SYS_read || number == SYS_write || number == SYS_pread64 || number == SYS_pwrite64 ||
           number == SYS_sendto || number == SYS_recvfrom || number == SYS_getdents64;
}

// The kernel does not trap on a closed page: the call fails, and a destructor's output would be lost.
static void on_system_call(int number, siginfo_t *info, void *context) {
    (void)number;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (!runs_destructors || !traps_system_calls) return pass_on(2, info);
    int saved_errno = enter_guard();
    long call = registers[REG_RAX];
    if (!needs_open_pages(call)) {
        if (moves_a_buffer(call)) guard_lift(registers[REG_RSI], registers[REG_RDX] & 0x7FFFFFFF);
        for (int attempt = 0; attempt < 2; attempt++) {
            long result = syscall(call, registers[REG_RDI], registers[REG_RSI], registers[REG_RDX], registers[REG_R10],
                                  registers[REG_R8], registers[REG_R9]);
            registers[REG_RAX] = result == -1 ? -errno : result;
            if (registers[REG_RAX] != -EFAULT) break;
            guard_lift_all();
        }
        if (may_step) abort_on(guard_close_again());
        return leave_guard(saved_errno);
    }
    guard_lift_all();
    registers[REG_RIP] -= 2;  // back to the instruction that made the call
    leave_guard(saved_errno);
    traps_system_calls = 0;
}

static int start_trapping_system_calls(void) {
    struct sigaction ours;
    sigaction(SIGSYS, NULL, &ours);  // the return from a handler is a system call too, and must go through
    return prctl(SET_SYSCALL_USER_DISPATCH, 1, ours.sa_restorer, 16, &traps_system_calls) == 0;
}
#else
static void on_system_call(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    pass_on(2, info);
}

static int start_trapping_system_calls(void) { return 0; }
#endif

static void take_signals(void) {
    void (*const handlers[])(int, siginfo_t *, void *) = {on_fault, on_step, on_system_call};
    sigset_t needed;
    sigemptyset(&needed);
    for (int index = 0; index < 3; index++) {
        struct sigaction ours = {.sa_sigaction = handlers[index], .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER}, old;
        sigaction(SIGNALS[index], &ours, &old);
        if (old.sa_sigaction != handlers[index]) replaced[index] = old;
        sigaddset(&needed, SIGNALS[index]);
    }
    sigprocmask(SIG_UNBLOCK, &needed, NULL);
}

// glibc marks each block in a thread's cache with one secret number, and so knows a second free of it.
static uint64_t read_mark_of_cached_block(void) {
    uint64_t *volatile block = malloc(1000);
    if (!block) return 0;
    block[1] = 0;
    free(block);
    return block[1];
}

static void start(void) {
    stage = STOPPED;
    if (!recording()) return;
    mark_of_cached_block = read_mark_of_cached_block();
    take_signals();
    closes_pages = closes_pages && start_trapping_system_calls();
    if (!guard_start(getpagesize(), closes_pages)) return;
    record("!guard-began ", closes_pages ? "1" : "0");
    runs_destructors = 1;
    stage = RUNNING;
}

static Owner owner_named(const char *library) {
    for (int owner = 1; owner <= owner_count; owner++) {
        if (!strncmp(libraries[owner], library, sizeof *libraries - 1)) return owner;
    }
    if (owner_count == MAX_OWNERS) return 0;
    strncpy(libraries[++owner_count], library, sizeof *libraries - 1);
    return owner_count;
}

// An empty name stands for the finalizer that the loader runs next.
static void change_turn(const char *library) {
    Owner next = owner_named(library);
    if (!is_finalizer_turn) {
        abort_on(guard_close_all());
    } else if (closes_pages) {  // there are hundreds of finalizers, so they share one budget of steps
        abort_on(guard_close_again());
        abort_on(guard_close_fresh());
    }
    guard_begin_turn(turn = next, guard_is_listed(*library ? library : "(finalizers)", spared));
    is_finalizer_turn = !*library;
}

static int is_guarding(void) { return stage == RUNNING && runs_destructors; }

// A destructor may have replaced a handler or blocked a signal, which also switched the trap on system calls off.
static int enter_between_destructors(void) {
    int may_have_changed_signals = !traps_system_calls && closes_pages;
    int saved_errno = enter_guard();
    if (may_have_changed_signals) take_signals();
    return saved_errno;
}

void guard_before_destructor(const char *library) {
    if (stage == FINALIZED) start();
    if (!is_guarding() || depth++) return record_teardown(library);
    int saved_errno = enter_between_destructors();
    const char *name = *library ? library : "/proc/self/exe";  // the loader has no name for the program
    if (strncmp(libraries[turn], name, sizeof *libraries - 1)) change_turn(name);
    else abort_on(guard_close_again());
    record_teardown(library);
    may_step = 1;
    leave_guard(saved_errno);
}

void guard_after_destructor(void) {
    if (is_guarding() && !--depth) may_step = is_finalizer_turn;
}

void guard_before_finalizers(void) {
    if (stage == FINALIZED) start();
    if (!is_guarding()) return;
    int saved_errno = enter_between_destructors();
    change_turn("");
    may_step = 1;
    leave_guard(saved_errno);
}

// Each library's finalizer ends with this call, so it tells whose turn that was.
EXPORT void __cxa_finalize(void *handle) {
    static void (*real)(void *);
    if (!real) real = dlsym(RTLD_NEXT, "__cxa_finalize");
    if (!is_guarding() || depth) return real(handle);
    int saved_errno = enter_between_destructors();
    const char *library = is_finalizer_turn && guard_turn_has_freed() ? library_at(handle) : NULL;
    if (library) {
        strncpy(libraries[turn], library, sizeof *libraries - 1);
        record_teardown(libraries[turn]);
    }
    depth++;
    real(handle);
    depth--;
    change_turn("");
    may_step = 1;
    leave_guard(saved_errno);
}

// Returns 0 unless the block's header is sound. glibc then gets the block, and says what is wrong with it.
static size_t size_of(Address block) {
    if (block % 16) return 0;
    size_t header = ((size_t *)block)[-1], size = header & ~(size_t)BLOCK_FLAGS;
    if (size < 32 || size % 16) return 0;
    if (header & BLOCK_IS_MAPPED) return (block - 16) % getpagesize() || size % getpagesize() ? 0 : size - 16;
    Address heap_end = header & BLOCK_IN_THREAD_HEAP ? (block | (THREAD_HEAP - 1)) : (Address)sbrk(0);
    if (block >= heap_end || size >= heap_end - block) return 0;
    size_t next_header = *(size_t *)(block + size - 8), next_size = next_header & ~(size_t)BLOCK_FLAGS;
    if (!(next_header & BLOCK_IN_USE) || next_size < 32 || next_size > heap_end - block) return 0;
    return mark_of_cached_block && ((uint64_t *)block)[1] == mark_of_cached_block ? 0 : size - 8;
}

static void abort_if_freed(Address block) {
    Owner owner = guard_owner_of_filling(block);
    if (owner) abort_on((Misuse){READ, owner});
    if ((owner = guard_holder(block))) abort_on((Misuse){FREE, owner});
}

int guard_takes(void *pointer) {
    Address block = (Address)pointer;
    if (stage != RUNNING || !block || is_busy) return 0;
    int was_trapping = traps_system_calls, saved_errno = enter_guard(), is_held = 0;
    abort_if_freed(block);
    if (runs_destructors) {
        size_t size = size_of(block);
        is_held = size && guard_hold(block, size);
        if (may_step && was_trapping) abort_on(guard_close_again());
    }
    leave_guard(saved_errno);
    if (runs_destructors) traps_system_calls = was_trapping;
    return is_held;
}

// Returns a larger copy, since glibc's realloc would free the block unseen. Or NULL, to leave it to glibc.
void *guard_moves(void *pointer, size_t size) {
    Address block = (Address)pointer;
    if (!is_guarding() || !block || is_busy) return NULL;
    int was_trapping = traps_system_calls, saved_errno = enter_guard();
    abort_if_freed(block);
    size_t old_size = size_of(block);
    void *copy = old_size && size > old_size ? malloc(size) : NULL;
    if (copy) memcpy(copy, pointer, old_size);
    if (may_step && was_trapping) abort_on(guard_close_again());
    leave_guard(saved_errno);
    traps_system_calls = was_trapping;
    return copy;
}

// Another thread's system call fails on a closed page, and the failure is then no verdict on the packages.
void guard_on_failure(void) {
    if (stage != RUNNING) return;
    if (enter_guard() == EFAULT && closes_pages) record("!guard-interfered", "");
    stop();
}

static void after_finalizers(int status, void *unused) {
    (void)status, (void)unused;
    if (!is_guarding()) return;
    int saved_errno = enter_guard();
    abort_on(guard_check_open_pages());
    record("!guard-ended", "");
    may_step = 0;  // the pages stay closed: to open them all would take longer than what is left of the process
    leave_guard(saved_errno);
}

void guard_on_finalized(void) {
    if (stage == ENABLED) stage = FINALIZED;
}

void guard_on_load(void *real_free) {
    const char *mode = getenv("COIMPORT_GUARD");
    if (!mode || !*mode || real_free != dlsym(RTLD_NEXT, "__libc_free")) return;  // it knows only glibc's heap
    closes_pages = strcmp(mode, "writes") != 0;
    const char *names = getenv("COIMPORT_GUARD_SPARES");
    if (names) strncpy(spared, names, sizeof spared - 1);
    stage = ENABLED;
    on_exit(after_finalizers, NULL);  // registered before the loader's finalizers, and so run after them
}
