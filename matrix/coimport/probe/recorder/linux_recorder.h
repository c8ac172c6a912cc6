// What linux.c and linux_guard.c call in each other.
#define _GNU_SOURCE
#include <signal.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

extern const char *volatile tearing_down;  // the library whose destructor is running
extern volatile int is_finalized;
int recording(void);
void record(const char *kind, const char *text);
int is_new(const char *text);  // false if it has been told already
void record_teardown(const char *library);
const char *library_at(const void *address);
void on_crash(int number, siginfo_t *info, void *context);

void guard_on_load(void *real_free);
void guard_on_finalized(void);
void guard_before_destructor(const char *library);  // calls record_teardown
void guard_after_destructor(void);
void guard_before_finalizers(void);
void guard_on_failure(void);
int guard_takes(void *block);
void *guard_moves(void *block, size_t size);
