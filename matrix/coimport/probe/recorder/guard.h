// The teardown guard makes a use of memory that a destructor has freed into a certain fault.
//
// Each library has a turn, in which its destructors run. What they free is filled and never reused, and its pages
// are closed, so that reads and writes trap. Live blocks share these pages, so a harmless trap lifts the page for one
// instruction. That is slow, and each turn has a budget of such steps, most of it kept for the pages of earlier turns.
// Past it a page stays open until the turn ends, and its filling is checked then.
//
// COIMPORT_GUARD=all turns it on, and COIMPORT_GUARD=writes closes no page that holds live blocks.
// COIMPORT_GUARD_SPARES lists file names, each followed by a slash. What those libraries free is only leaked, so that
// a known fault of theirs cannot end the process before the others are torn down. On Linux "(finalizers)" stands for
// every library's finalizers, whose owner is not known as they begin.
//
// guard.c keeps the books. linux_guard.c and windows_guard.c feed it frees, turns and traps, and report what it finds.
// Only the thread that runs the destructors may hold, lift or close.
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t Address;
typedef uint8_t Owner;  // the number of the library whose turn freed a block, or 0 for none

enum Use { NO_USE, READ, WRITE, FREE };

typedef struct {
    enum Use use;
    Owner freer;
} Misuse;

typedef struct {
    Address address;
    int is_write;
    int is_in_runtime;  // whose string functions read a little past the data that they were given
    Address arguments[2];
} Access;

// What each system provides.
void *system_reserve(size_t size);
void system_protect(Address start, size_t size, int is_open);

int guard_start(size_t page_size, int closes_pages);
void guard_begin_turn(Owner owner, int is_spared);
int guard_is_listed(const char *path, const char *names);
int guard_turn_has_freed(void);

// Returns 0 if the guard is full, and the block must go back to the heap.
int guard_hold(Address block, size_t size);
Owner guard_holder(Address address);
Owner guard_owner_of_filling(Address pointer);

// Whether a trap at this address can be the guard's doing, and whether the access was a misuse.
int guard_covers(Address address, Address instruction);
Misuse guard_judge(const Access *access);

void guard_lift(Address start, size_t size);
void guard_lift_all(void);
void guard_keep_open(Address address);  // for good
void guard_share(Address address);  // likewise, from another thread
int guard_is_shared(Address address);
int guard_has_steps_left(void);

// These check the filling of the pages that were open.
Misuse guard_close_again(void);  // unless the steps are used up
Misuse guard_close_fresh(void);
Misuse guard_close_all(void);  // and renews the steps
Misuse guard_check_open_pages(void);
