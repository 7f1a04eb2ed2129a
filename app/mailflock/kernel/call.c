/* One call into the kernel. It owns all the memory and every Python object that is made during it, and lets
   go of them when it ends. An error jumps straight to that end, so no other code frees or checks anything. */

typedef struct Allocation {
    _Alignas(16) struct Allocation *earlier;
} Allocation;

/* A list grows by moving to new memory, and leaves the old as it is. So a slice of it stays valid. A slice
   has no room, and is therefore copied before anything is added to it. */
#define LIST(Item)       \
    struct {             \
        Item *items;     \
        Size size, room; \
    }
#define RESERVE(list, more) \
    ((list).size + (more) > (list).room ? grow(&(list), (more), sizeof *(list).items) : (void)0)
#define PUSH(list, ...)                       \
    ({                                        \
        __auto_type pushed = (__VA_ARGS__);   \
        RESERVE(list, 1);                     \
        (list).items[(list).size++] = pushed; \
    })
#define EACH(item, list) \
    for (__auto_type item = (list).items; item && item < (list).items + (list).size; item++)

typedef LIST(Object *) Objects;

typedef struct Call {
    _Alignas(16) uint8_t escape[1024]; /* This is room for a jmp_buf. */
    Allocation *allocations;
    Objects owned;
    struct Call *outer;
} Call;

static _Thread_local Call *call;

static Size lesser(Size a, Size b) { return a < b ? a : b; }
static Size greater(Size a, Size b) { return a > b ? a : b; }

/* Ends the call with the exception that is set. */
static _Noreturn void fail(void) { _longjmp(call->escape, 1); }

static void require(bool is_so, const char *otherwise) {
    if (is_so) return;
    PyErr_SetString(PyExc_ValueError, otherwise);
    fail();
}

static Size checked(Size result) {
    if (result < 0) fail();
    return result;
}

/* Each is a block of its own, so that AddressSanitizer sees its end. */
static void *allocate(Size bytes) {
    Allocation *block = PyMem_Malloc(sizeof *block + bytes);
    if (!block) PyErr_NoMemory(), fail();
    block->earlier = call->allocations;
    call->allocations = block;
    return block + 1;
}

static void *filled_with(int byte, Size bytes) { return memset(allocate(bytes), byte, bytes); }

static void grow(void *any_list, Size more, Size item_bytes) {
    LIST(void) list;
    memcpy(&list, any_list, sizeof list);
    list.room = greater(list.size + more, greater(2 * list.size, 16));
    void *items = allocate(list.room * item_bytes);
    list.items = list.size ? memcpy(items, list.items, list.size * item_bytes) : items;
    memcpy(any_list, &list, sizeof list);
}

/* Takes over a new reference. */
static Object *own(Object *made) {
    if (!made) fail();
    return PUSH(call->owned, made);
}

static Object *for_good(Object *object) {
    Py_IncRef(object);
    return object;
}

static Object *run(Object *(*body)(Object *const *), Object *const *arguments, Size given, Size wanted) {
    Call this;
    this.allocations = NULL, this.owned = (Objects){}, this.outer = call;
    call = &this;
    Object *volatile result = NULL;
    if (given != wanted) PyErr_SetString(PyExc_TypeError, "the kernel was given a wrong number of arguments");
    else if (!_setjmp(this.escape)) result = for_good(body(arguments));
    EACH(each, call->owned) Py_DecRef(*each);
    for (Allocation *block = call->allocations, *earlier; block; block = earlier) {
        earlier = block->earlier;
        PyMem_Free(block);
    }
    call = call->outer;
    return result;
}
