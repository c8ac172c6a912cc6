// Loaded into the interpreter under test. Records what Python cannot: each DLL's detach, and the stack of a fault.
// It has no C runtime, so it brings none into the process and still works after its own detach.
#include "windows_recorder.h"

#define MAX_FRAMES 64
#define MAX_LIBRARIES 4096
#define MAX_FAULTS 200

typedef BOOL(WINAPI *EntryPoint)(HINSTANCE, DWORD, void *);

// The start of the loader's LDR_DATA_TABLE_ENTRY.
typedef struct {
    LIST_ENTRY by_load, by_address, by_initialization;
    HINSTANCE base;
    EntryPoint entry;
} Library;

static WCHAR log_path[1024];
static HANDLE kept_log;
static DWORD main_thread;
static LONG faults;
static HINSTANCE detaching;
static struct {
    HINSTANCE base;
    EntryPoint entry;
} entries[MAX_LIBRARIES];
static struct {
    void (*function)(void *);
    void *argument;
} at_detach;
static BOOL(WINAPI *real_free)(HANDLE, DWORD, void *);

static LIST_ENTRY *loaded_libraries(void) {
    char *loader = *(char **)(__readgsqword(0x60) + 0x18);  // TEB -> PEB -> Ldr
    return (LIST_ENTRY *)(loader + 0x10);
}

#define EACH_LIBRARY(library)                                                                           \
    for (Library *library = (Library *)loaded_libraries()->Flink; &library->by_load != loaded_libraries(); \
         library = (Library *)library->by_load.Flink)

static HANDLE open_log(void) {
    return CreateFileW(log_path, FILE_APPEND_DATA, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0, 0);
}

// Opening a file takes the heap, whose pages the guard may have closed.
void keep_log_open(void) { kept_log = open_log(); }

int is_log(HANDLE file) { return file == kept_log; }

// Writes KIND, then NUMBER in hexadecimal, then the path of LIBRARY if there is one.
void record(const char *kind, ULONG64 number, HINSTANCE library) {
    char line[1600];
    WCHAR path[500];
    int size = 0;
    while (*kind) line[size++] = *kind++;
    for (int shift = 28; shift >= 0; shift -= 4) line[size++] = "0123456789abcdef"[number >> shift & 15];
    line[size++] = ' ';
    DWORD length = library ? GetModuleFileNameW(library, path, ARRAYSIZE(path)) : 0;
    if (length) size += WideCharToMultiByte(CP_UTF8, 0, path, length, line + size, 1500, NULL, NULL);
    line[size++] = '\n';
    HANDLE log = kept_log ? kept_log : open_log();
    WriteFile(log, line, size, &length, NULL);
    if (!kept_log) CloseHandle(log);
}

void record_fault(const char *kind, DWORD code, const CONTEXT *at) {
    if (InterlockedIncrement(&faults) > MAX_FAULTS) return;
    DWORD last_error = GetLastError();
    CONTEXT context;
    for (size_t index = 0; index < sizeof context; index++) ((volatile char *)&context)[index] = ((char *)at)[index];
    record(kind, code, NULL);
    record("!thread ", GetCurrentThreadId() == main_thread, NULL);
    ULONG64 stack_top = __readgsqword(0x08), stack_bottom = __readgsqword(0x10);
    for (int depth = 0; depth < MAX_FRAMES && context.Rsp >= stack_bottom && context.Rsp < stack_top; depth++) {
        void *base = NULL, *unused_data;
        RtlPcToFileHeader((void *)context.Rip, &base);
        if (!base && depth) break;
        if (base) record("!frame ", context.Rip - (ULONG64)base, base);
        else record("!wild-call ", 0, NULL);
        ULONG64 image, unused_frame;
        PRUNTIME_FUNCTION function = base ? RtlLookupFunctionEntry(context.Rip, &image, NULL) : NULL;
        if (function) {
            RtlVirtualUnwind(0, image, context.Rip, function, &context, &unused_data, &unused_frame, NULL);
        } else {
            context.Rip = *(ULONG64 *)context.Rsp;
            context.Rsp += 8;
        }
    }
    record("!end ", 0, NULL);
    if (faults < 4) EACH_LIBRARY(library) record("!module ", 0, library->base);
    SetLastError(last_error);
}

// Sees every exception first, handled or not. The host decides which one, if any, was fatal.
static LONG WINAPI on_exception(EXCEPTION_POINTERS *exception) {
    DWORD code = exception->ExceptionRecord->ExceptionCode;
    int is_fault = code >> 28 == 0xC || code == EXCEPTION_BREAKPOINT;
    if (is_fault) guard_on_failure();
    if (code == EXCEPTION_STACK_OVERFLOW) record("!fault ", code, NULL);  // no room to walk the stack
    else if (is_fault || detaching) record_fault("!fault ", code, exception->ContextRecord);
    return EXCEPTION_CONTINUE_SEARCH;
}

// The loader swallows an exception in an entry point, so one that never returns is the only sign of it.
static BOOL WINAPI on_entry(HINSTANCE base, DWORD reason, void *reserved) {
    int index = 0;
    while (entries[index].base != base) index++;
    if (reason != DLL_PROCESS_DETACH) return entries[index].entry(base, reason, reserved);
    int is_exiting = reserved != NULL;
    record("!detach ", 0, detaching = base);
    if (is_exiting) guard_before_detach(base);
    BOOL result = entries[index].entry(base, reason, reserved);
    if (is_exiting) guard_after_detach();
    record("!detached ", 0, base);
    detaching = NULL;
    return result;
}

static BOOL WINAPI on_free(HANDLE heap, DWORD flags, void *block) {
    if (guard_takes(heap, block) || real_free(heap, flags, block)) return TRUE;
    CONTEXT context;
    RtlCaptureContext(&context);
    record_fault("!bad-free ", 0, &context);
    return FALSE;
}

EXPORT void coimport_start(const WCHAR *path) {
    lstrcpynW(log_path, path, ARRAYSIZE(log_path));
    main_thread = GetCurrentThreadId();
    AddVectoredExceptionHandler(1, on_exception);
    guard_on_load();
}

// A SIGABRT handler. abort() ends the process without raising an exception.
EXPORT void coimport_aborting(int number) {
    guard_on_failure();
    CONTEXT context;
    RtlCaptureContext(&context);
    record_fault("!abort ", number, &context);
}

// The heap checks that WINEDEBUG=warn+heap turns on also overwrite each free block, which doubles ONNX Runtime's
// import time, and is not what Windows does. Bad frees are still refused without that.
static void stop_filling_free_blocks(void) {
    const DWORD checks = 0x40000060, fill = 0x40;
    DWORD *flags = (DWORD *)((char *)GetProcessHeap() + 0x70);  // Flags and ForceFlags, where Windows has them
    if ((flags[0] & checks) != checks || (flags[1] & checks) != checks) return;
    flags[0] &= ~fill;
    flags[1] &= ~fill;
}

void redirect_imports(HINSTANCE library, const void *function, void *replacement) {
    char *base = (char *)library;
    IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    DWORD imports = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (IMAGE_IMPORT_DESCRIPTOR *import = (void *)(base + imports); imports && import->Name; import++) {
        for (void **slot = (void **)(base + import->FirstThunk); *slot; slot++) {
            DWORD protection;
            if (*slot != function || !VirtualProtect(slot, sizeof *slot, PAGE_EXECUTE_READWRITE, &protection)) continue;
            *slot = replacement;
            VirtualProtect(slot, sizeof *slot, protection, &protection);
        }
    }
}

// Sends each DLL's HeapFree through on_free. On Windows it has two addresses, and the C runtimes import ntdll's.
void watch_frees(void) {
    HINSTANCE kernel32 = GetModuleHandleW(L"kernel32"), kernelbase = GetModuleHandleW(L"kernelbase");
    void *in_ntdll = GetProcAddress(GetModuleHandleW(L"ntdll"), "RtlFreeHeap");
    real_free = (void *)GetProcAddress(kernel32, "HeapFree");
    EACH_LIBRARY(library) {
        if (library->base == kernel32 || library->base == kernelbase) continue;
        redirect_imports(library->base, real_free, on_free);
        if (in_ntdll != real_free) redirect_imports(library->base, in_ntdll, on_free);
    }
}

// Wine only logs a bad free, and goes on. Watching shows who made it.
EXPORT void coimport_watch_frees(void) {
    stop_filling_free_blocks();
    watch_frees();
}

EXPORT void coimport_watch_detach(void) {
    EACH_LIBRARY(library) {
        if (!library->entry || library->entry == on_entry || library->base == GetModuleHandleW(NULL)) continue;
        int index = 0;
        while (index < MAX_LIBRARIES && entries[index].base && entries[index].base != library->base) index++;
        if (index == MAX_LIBRARIES) return;
        entries[index].base = library->base;
        entries[index].entry = library->entry;
        library->entry = on_entry;
    }
}

EXPORT void coimport_finalized(void) {
    record("!finalized ", 0, NULL);
    coimport_watch_detach();
    guard_on_finalized();
}

// Windows's stand-in for __cxa_atexit. With it, two copies of this DLL make a control that needs no compiler.
EXPORT void coimport_at_detach(void (*function)(void *), void *argument) {
    at_detach.function = function;
    at_detach.argument = argument;
}

BOOL WINAPI DllMainCRTStartup(HINSTANCE base, DWORD reason, void *reserved) {
    (void)base, (void)reserved;
    if (reason != DLL_PROCESS_DETACH) return TRUE;
    if (at_detach.function) at_detach.function(at_detach.argument);
    guard_on_own_detach();
    return TRUE;
}
