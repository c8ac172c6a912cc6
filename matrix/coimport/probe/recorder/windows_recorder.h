// What windows.c and windows_guard.c call in each other.
#include <windows.h>

#define EXPORT __declspec(dllexport)

void record(const char *kind, ULONG64 number, HINSTANCE library);
void record_fault(const char *kind, DWORD code, const CONTEXT *at);
void keep_log_open(void);
int is_log(HANDLE file);
void watch_frees(void);
void redirect_imports(HINSTANCE library, const void *function, void *replacement);

void guard_on_load(void);
void guard_on_finalized(void);
void guard_before_detach(HINSTANCE library);
void guard_after_detach(void);
void guard_on_own_detach(void);
void guard_on_failure(void);
int guard_takes(HANDLE heap, void *block);
