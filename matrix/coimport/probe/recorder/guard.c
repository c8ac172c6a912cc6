// The teardown guard's books: which words were freed by whom, and which pages are closed. See guard.h.
#include "guard.h"

#define PAGE ((Address)4096)
#define WORD sizeof(uint64_t)
#define WORDS (PAGE / WORD)
#define MAX_PAGES 65536
#define MAX_RANGES 1024
#define MAX_RANGE_BYTES ((size_t)1 << 30)
#define LARGE_BLOCK (128 * 1024)
#ifdef _WIN32
#define STEPS_PER_TURN 512  // its C runtime and its loader take many steps of their own
#else
#define STEPS_PER_TURN 256
#endif
#define STEPS_FOR_OWN_PAGES 64  // the first of those
#define OVERREAD 256  // how far a vectorised string function may stray

// An address that no program can map, with the owner in its third byte. A pointer that was read from a freed block
// therefore traps when it is followed, and tells who freed the block.
#define FILLING(owner) (0xFFFFA5A5A5008080 | (uint64_t)(owner) << 16)

enum State { FRESH, CLOSED, LIFTED, SHARED };  // a fresh page is open until the turn ends

typedef struct Page {
    Address start;
    struct Page *next_in_bucket, *next_open;
    volatile enum State state;
    unsigned first_turn;
    Owner owners[WORDS];
} Page;

// The whole pages inside a large block. Nothing lives there, so they are closed at once and need no filling.
typedef struct {
    Address start, end;
    Owner owner;
} Range;

static struct Books {
    Page *buckets[MAX_PAGES];
    Range ranges[MAX_RANGES];
    Page pages[MAX_PAGES];
} *books;
static size_t page_count, range_count, range_bytes, system_page;
static Page *fresh, *lifted;
static int may_close, only_leaks, steps_left, has_freed;
static Owner turn;
static unsigned turn_count;
static Address last_live_access;

static const Misuse NONE = {NO_USE, 0};

int guard_start(size_t page_size, int closes_pages) {
    system_page = page_size;
    may_close = closes_pages && page_size == PAGE;
    books = system_reserve(sizeof *books);
    return books != NULL;
}

void guard_begin_turn(Owner owner, int is_spared) {
    only_leaks = is_spared;
    turn = owner;
    turn_count++;
    has_freed = 0;
}

static char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; }

int guard_is_listed(const char *path, const char *names) {
    const char *file = path;
    for (; *path; path++) {
        if (*path == '/' || *path == '\\') file = path + 1;
    }
    while (*file && *names) {
        size_t length = 0;
        while (file[length] && lower(file[length]) == lower(names[length])) length++;
        if (!file[length] && names[length] == '/') return 1;
        while (*names && *names++ != '/') continue;
    }
    return 0;
}

int guard_turn_has_freed(void) { return has_freed; }
int guard_has_steps_left(void) { return steps_left > 0; }

static Page **bucket_of(Address address) { return &books->buckets[address / PAGE % MAX_PAGES]; }

static Page *page_at(Address address) {
    Page *page = __atomic_load_n(bucket_of(address), __ATOMIC_ACQUIRE);
    while (page && page->start != (address & -PAGE)) page = page->next_in_bucket;
    return page;
}

static Page *add_page(Address address) {
    Page *page = &books->pages[page_count++];
    page->start = address & -PAGE;
    page->first_turn = turn_count;
    page->next_in_bucket = *bucket_of(address);
    page->next_open = fresh;
    fresh = page;
    __atomic_store_n(bucket_of(address), page, __ATOMIC_RELEASE);
    return page;
}

static Owner range_owner(Address address) {
    for (size_t index = 0; index < range_count; index++) {
        const Range *range = &books->ranges[index];
        if (range->start <= address && address < range->end) return range->owner;
    }
    return 0;
}

static void fill(Address start, Address end) {
    while (start < end) {
        Page *page = page_at(start);
        if (!page) page = add_page(start);
        Address stop = end < page->start + PAGE ? end : page->start + PAGE;
        uint64_t *words = (uint64_t *)start, filling = FILLING(turn);
        Owner *owners = &page->owners[start % PAGE / WORD], owner = turn;
        size_t count = (stop - start) / WORD;
        for (size_t index = 0; index < count; index++) words[index] = filling;
        for (size_t index = 0; index < count; index++) owners[index] = owner;
        start = stop;
    }
}

int guard_hold(Address block, size_t size) {
    Address end = block + size;
    if (only_leaks) return 1;
    if (!turn || page_count + LARGE_BLOCK / PAGE + 2 > MAX_PAGES) return 0;
    if (size < LARGE_BLOCK) {
        fill(block, end);
    } else {
        if (range_count == MAX_RANGES || range_bytes > MAX_RANGE_BYTES) return 0;
        Range inside = {(block + system_page - 1) & -system_page, end & -system_page, turn};
        fill(block, inside.start);
        fill(inside.end, end);
        books->ranges[range_count++] = inside;
        range_bytes += size;
        system_protect(inside.start, inside.end - inside.start, 0);
    }
    return has_freed = 1;
}

Owner guard_holder(Address address) {
    Page *page = page_at(address);
    return page ? page->owners[address % PAGE / WORD] : range_owner(address);
}

Owner guard_owner_of_filling(Address pointer) { return pointer >> 24 == FILLING(0) >> 24 ? (Owner)(pointer >> 16) : 0; }

int guard_covers(Address address, Address instruction) {
    if (guard_owner_of_filling(address) || range_owner(address)) return 1;
    return may_close && page_at(address) && address != instruction;  // no page of the heap holds code, open or not
}

// A string function's first read is of its argument, unless that is near the end of a page. The others follow it.
static int may_be_overread(const Access *access) {
    int is_argument = access->address == access->arguments[0] || access->address == access->arguments[1];
    int follows_live_access = access->address - last_live_access + OVERREAD < 2 * OVERREAD;
    return !is_argument || follows_live_access || access->address % PAGE >= PAGE - OVERREAD / 2;
}

Misuse guard_judge(const Access *access) {
    Misuse misuse = {access->is_write ? WRITE : READ, 0};
    if ((misuse.freer = guard_owner_of_filling(access->address))) return (Misuse){READ, misuse.freer};
    if ((misuse.freer = range_owner(access->address))) return misuse;
    if (!(misuse.freer = guard_holder(access->address))) {
        last_live_access = access->address;
        return NONE;
    }
    return !access->is_write && access->is_in_runtime && may_be_overread(access) ? NONE : misuse;
}

static Misuse check_filling(const Page *page) {
    const uint64_t *words = (const uint64_t *)page->start;
    for (size_t index = 0; index < WORDS; index++) {
        Owner owner = page->owners[index];
        if (owner && words[index] != FILLING(owner)) return (Misuse){WRITE, owner};
    }
    return NONE;
}

static Misuse check_list(const Page *page) {
    for (; page; page = page->next_open) {
        Misuse misuse = check_filling(page);
        if (misuse.use) return misuse;
    }
    return NONE;
}

static int change_state(Page *page, enum State from, enum State to) {
    if (!page || !__sync_bool_compare_and_swap(&page->state, from, to)) return 0;
    if (to == LIFTED) {
        page->next_open = lifted;
        lifted = page;
    }
    return 1;
}

// Takes along the neighbours that are in the same state, since each call to the system is slow.
static void change_run(Page *page, enum State from, enum State to) {
    if (!change_state(page, from, to)) return;
    Address start = page->start, end = start + PAGE;
    while (change_state(page_at(start - PAGE), from, to)) start -= PAGE;
    while (change_state(page_at(end), from, to)) end += PAGE;
    system_protect(start, end - start, to == LIFTED);
    if (to == CLOSED) steps_left--;
}

void guard_lift(Address start, size_t size) {
    for (Address address = start & -PAGE; address < start + size; address += PAGE) {
        if (change_state(page_at(address), CLOSED, LIFTED)) system_protect(address, PAGE, 1);
    }
}

void guard_lift_all(void) {
    for (size_t index = 0; index < page_count; index++) change_run(&books->pages[index], CLOSED, LIFTED);
}

void guard_keep_open(Address address) {
    Page *page = page_at(address);
    if (!page) page = add_page(address);
    page->state = SHARED;
}

void guard_share(Address address) {
    Page *page = page_at(address);
    if (!page) return;
    page->state = SHARED;
    system_protect(page->start, PAGE, 1);
}

int guard_is_shared(Address address) {
    Page *page = page_at(address);
    return page && page->state == SHARED;
}

static Misuse check_and_close(Page **list, enum State state) {
    Misuse misuse = check_list(*list);
    if (misuse.use || !may_close) return misuse;
    for (Page *page = *list; page; page = page->next_open) change_run(page, state, CLOSED);
    *list = NULL;
    return NONE;
}

static void leave_own_pages_open(void) {
    for (Page **link = &lifted, *page; (page = *link);) {
        if (page->first_turn != turn_count || !change_state(page, LIFTED, FRESH)) {
            link = &page->next_open;
            continue;
        }
        *link = page->next_open;
        page->next_open = fresh;
        fresh = page;
    }
}

Misuse guard_close_again(void) {
    if (!may_close || steps_left <= 0) return NONE;
    if (steps_left > STEPS_PER_TURN - STEPS_FOR_OWN_PAGES) {
        Misuse misuse = check_and_close(&fresh, FRESH);
        if (misuse.use) return misuse;
    } else {
        leave_own_pages_open();
    }
    return check_and_close(&lifted, LIFTED);
}

Misuse guard_close_fresh(void) { return check_and_close(&fresh, FRESH); }

Misuse guard_close_all(void) {
    Misuse misuse = check_and_close(&lifted, LIFTED);
    if (!misuse.use) misuse = check_and_close(&fresh, FRESH);
    steps_left = STEPS_PER_TURN;
    return misuse;
}

Misuse guard_check_open_pages(void) {
    for (size_t index = 0; index < page_count; index++) {
        if (books->pages[index].state == CLOSED) continue;
        Misuse misuse = check_filling(&books->pages[index]);
        if (misuse.use) return misuse;
    }
    return NONE;
}
