// The teardown guard on Windows, where every other thread has ended before the first DLL is detached. See guard.h.
#include "guard.h"
#include "windows_recorder.h"

#define MAX_OWNERS 255
#define TRAP_FLAG 0x100
#define PAGE 4096

static enum { OFF, ENABLED, FINALIZED, RUNNING, STOPPED } stage;
static int wants_reads, depth, is_busy, is_stepping;
static HINSTANCE libraries[MAX_OWNERS + 1];
static Owner owner_count, turn;
static char spared[1024];
static HINSTANCE runtimes[4];
static HANDLE msvcrt_heap;
static LIST_ENTRY *handler;  // the system's note of our exception handler, in its list of them

void *system_reserve(size_t size) { return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }

void system_protect(Address start, size_t size, int is_open) {
    DWORD before, protection = is_open ? PAGE_READWRITE : PAGE_NOACCESS;
    if (VirtualProtect((void *)start, size, protection, &before)) return;
    // The pages belong to neighbouring allocations, which one call cannot span.
    for (Address page = start; page < start + size; page += PAGE) VirtualProtect((void *)page, PAGE, protection, &before);
}

static void stop(void) {
    if (stage != RUNNING) return;
    stage = STOPPED;
    guard_lift_all();
    record("!guard-ended ", 0, NULL);
}

// The loader would swallow an exception in a detach, and go on.
static void die_of(Misuse misuse, const CONTEXT *context) {
    static const char *const kinds[] = {[READ] = "!freed-read ", [WRITE] = "!freed-write ", [FREE] = "!freed-free "};
    stop();
    record(kinds[misuse.use], 0, libraries[misuse.freer]);
    record_fault("!fault ", EXCEPTION_ACCESS_VIOLATION, context);
    TerminateProcess(GetCurrentProcess(), EXCEPTION_ACCESS_VIOLATION);
}

static void die_on(Misuse misuse) {
    if (!misuse.use) return;
    CONTEXT context;
    RtlCaptureContext(&context);
    die_of(misuse, &context);
}

// Only a package's own destructors are worth a step for each access.
static int is_packages_turn(void) { return depth && turn; }

static int is_in_runtime(Address code) {
    for (size_t index = 0; index < ARRAYSIZE(runtimes); index++) {
        char *base = (char *)runtimes[index];
        if (!base) continue;
        IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
        if (code - (Address)base < headers->OptionalHeader.SizeOfImage) return 1;
    }
    return 0;
}

static int guard_handles(EXCEPTION_POINTERS *exception) {
    const EXCEPTION_RECORD *raised = exception->ExceptionRecord;
    CONTEXT *context = exception->ContextRecord;
    if (raised->ExceptionCode == EXCEPTION_SINGLE_STEP && is_stepping) {
        is_stepping = 0;
        context->EFlags &= ~TRAP_FLAG;
        if (stage == RUNNING) die_on(guard_close_again());
        return 1;
    }
    if (raised->ExceptionCode != EXCEPTION_ACCESS_VIOLATION || stage < RUNNING) return 0;
    Address address = raised->ExceptionInformation[1];
    if (!guard_covers(address, context->Rip)) return 0;
    if (!is_busy) {
        int is_write = raised->ExceptionInformation[0] == EXCEPTION_WRITE_FAULT;
        Misuse misuse = guard_judge(&(Access){address, is_write, is_in_runtime(context->Rip), {context->Rcx, context->Rdx}});
        if (misuse.use) die_of(misuse, context);
    }
    guard_lift(address, 1);
    if (!is_busy && is_packages_turn() && guard_has_steps_left()) {
        is_stepping = 1;
        context->EFlags |= TRAP_FLAG;
    }
    return 1;
}

static LONG WINAPI on_trap(EXCEPTION_POINTERS *exception) {
    return guard_handles(exception) ? EXCEPTION_CONTINUE_EXECUTION : EXCEPTION_CONTINUE_SEARCH;
}

// The kernel does not trap on a closed page: the call fails, and a destructor's output would be lost. None of these
// takes more than eleven arguments, and to pass on too many does no harm.
#define ARGUMENTS Address a, Address b, Address c, Address d, Address e, Address f, Address g, Address h, Address i, Address j, Address k
typedef LONG(WINAPI *SystemCall)(ARGUMENTS);

#define EACH_FILE_CALL(apply)                                                                               \
    apply(NtCreateFile) apply(NtOpenFile) apply(NtReadFile) apply(NtWriteFile) apply(NtSetInformationFile)  \
    apply(NtQueryAttributesFile) apply(NtQueryFullAttributesFile) apply(NtQueryDirectoryFile) apply(NtDeviceIoControlFile)

#define DEFINE_WITH_OPEN_PAGES(name)                                               \
    static SystemCall real_##name;                                                 \
    static LONG WINAPI open_##name(ARGUMENTS) {                                    \
        int opens_pages = stage == RUNNING && !is_log((HANDLE)a);                  \
        if (opens_pages) guard_lift_all();                                         \
        LONG status = real_##name(a, b, c, d, e, f, g, h, i, j, k);                \
        if (opens_pages && is_packages_turn()) die_on(guard_close_again());       \
        return status;                                                             \
    }
EACH_FILE_CALL(DEFINE_WITH_OPEN_PAGES)

static void redirect_file_calls(void) {
    HINSTANCE ntdll = GetModuleHandleW(L"ntdll"), kernelbase = GetModuleHandleW(L"kernelbase");
#define REDIRECT(name)                                       \
    real_##name = (void *)GetProcAddress(ntdll, #name);      \
    redirect_imports(kernelbase, real_##name, open_##name);
    EACH_FILE_CALL(REDIRECT)
}

// A heap with checks on fills each new block, which would use up the steps.
static void *(WINAPI *real_allocate)(HANDLE, DWORD, SIZE_T);

static void *WINAPI on_allocate(HANDLE heap, DWORD flags, SIZE_T size) {
    if (stage != RUNNING || !is_packages_turn() || is_busy) return real_allocate(heap, flags, size);
    is_busy++;
    void *block = real_allocate(heap, flags, size);
    die_on(guard_close_again());
    is_busy--;
    return block;
}

static void redirect_allocations(void) {
    real_allocate = (void *)GetProcAddress(GetModuleHandleW(L"ntdll"), "RtlAllocateHeap");
    for (size_t index = 0; index < ARRAYSIZE(runtimes); index++) {
        if (runtimes[index]) redirect_imports(runtimes[index], real_allocate, on_allocate);
    }
}

// The system reads its note of a handler before it calls the handler, so that page can never be closed. Nothing that
// a library frees should lie there, so it gets filler on both sides.
static void add_handler(void) {
    const size_t note_size = 32;
    for (size_t filled = 0; filled < 2 * PAGE; filled += note_size) HeapAlloc(GetProcessHeap(), 0, note_size);
    handler = AddVectoredExceptionHandler(1, on_trap);
    for (size_t filled = 0; filled < PAGE; filled += note_size) HeapAlloc(GetProcessHeap(), 0, note_size);
}

// One for the head of the list, and two for the recorder. Any other handler would take the guard's traps for crashes.
static int has_foreign_handlers(void) { return handler->Flink->Flink->Flink != handler; }

// On Windows the note takes 40 bytes, and its third word points to a count of uses, in a block of its own.
// Wine keeps the count in the note, and a scrambled function pointer there.
static void keep_note_open(void) {
    guard_keep_open((Address)handler);
    guard_keep_open((Address)handler + 39);
    if (!GetProcAddress(runtimes[3], "wine_get_version")) guard_keep_open(((Address *)handler)[2]);
}

static void start(void) {
    stage = STOPPED;
    if (!guard_start(PAGE, wants_reads)) return;
    if (has_foreign_handlers()) add_handler();
    keep_note_open();
    record("!guard-began ", wants_reads, NULL);
    stage = RUNNING;
}

static int is_system_library(HINSTANCE library) {
    static WCHAR system[MAX_PATH];
    static UINT length;
    WCHAR path[MAX_PATH];
    if (!length) length = GetSystemDirectoryW(system, MAX_PATH);
    if (GetModuleFileNameW(library, path, MAX_PATH) < length) return 0;
    return CompareStringOrdinal(path, length, system, length, TRUE) == CSTR_EQUAL;
}

static int is_spared(HINSTANCE library) {
    char path[1024];
    return *spared && GetModuleFileNameA(library, path, sizeof path - 1) && guard_is_listed(path, spared);
}

void guard_before_detach(HINSTANCE library) {
    if (stage == FINALIZED) start();
    if (stage != RUNNING || depth++) return;
    is_busy++;
    turn = 0;
    if (!is_system_library(library)) {
        if (!owner_count || guard_turn_has_freed()) owner_count += owner_count < MAX_OWNERS;
        turn = owner_count;
        libraries[turn] = library;
        int only_leaks = is_spared(library);  // reads the loader's notes on the heap, so it comes before the closing
        die_on(guard_close_all());
        guard_begin_turn(turn < MAX_OWNERS ? turn : 0, only_leaks);
    }
    is_busy--;
}

void guard_after_detach(void) {
    if (stage != RUNNING || --depth || !turn) return;
    die_on(guard_check_open_pages());
}

// The recorder was loaded before every package, so it is detached after them all.
void guard_on_own_detach(void) { stop(); }

void guard_on_failure(void) { stop(); }

int guard_takes(HANDLE heap, void *pointer) {
    Address block = (Address)pointer;
    if (stage != RUNNING || !block || is_busy) return 0;
    Owner owner = guard_owner_of_filling(block);
    if (owner) die_on((Misuse){READ, owner});
    if ((owner = guard_holder(block))) die_on((Misuse){FREE, owner});
    // A library may destroy a heap of its own, pages and all.
    if (!is_packages_turn() || (heap != GetProcessHeap() && heap != msvcrt_heap)) return 0;
    is_busy++;
    SIZE_T size = HeapSize(heap, 0, pointer);
    int is_held = size && size != (SIZE_T)-1 && guard_hold(block, (size + 7) & ~(SIZE_T)7);
    die_on(guard_close_again());
    is_busy--;
    return is_held;
}

void guard_on_finalized(void) {
    if (stage != ENABLED) return;
    const WCHAR *names[] = {L"msvcrt", L"ucrtbase", L"vcruntime140", L"ntdll"};
    for (size_t index = 0; index < ARRAYSIZE(runtimes); index++) runtimes[index] = GetModuleHandleW(names[index]);
    HANDLE (*heap_of_msvcrt)(void) = runtimes[0] ? (void *)GetProcAddress(runtimes[0], "_get_heap_handle") : NULL;
    if (heap_of_msvcrt) msvcrt_heap = heap_of_msvcrt();
    keep_log_open();
    watch_frees();
    if (wants_reads) redirect_file_calls(), redirect_allocations();
    stage = FINALIZED;
}

void guard_on_load(void) {
    WCHAR mode[16];
    DWORD length = GetEnvironmentVariableW(L"COIMPORT_GUARD", mode, ARRAYSIZE(mode));
    if (!length || length >= ARRAYSIZE(mode)) return;
    wants_reads = CompareStringOrdinal(mode, -1, L"writes", -1, FALSE) != CSTR_EQUAL;
    GetEnvironmentVariableA("COIMPORT_GUARD_SPARES", spared, sizeof spared);
    add_handler();
    stage = ENABLED;
}
