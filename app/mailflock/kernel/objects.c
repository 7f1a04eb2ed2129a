/* Reading and making Python's objects. What these functions return belongs to the call. */

/* Works a value out the first time that this place is reached. */
#define ONCE(Type, ...)                                     \
    ({                                                      \
        static Type kept;                                   \
        static bool is_kept;                                \
        if (!is_kept) kept = (__VA_ARGS__), is_kept = true; \
        kept;                                               \
    })

#define NAME(text) ONCE(Object *, for_good(own(PyUnicode_InternFromString(text))))
#define GET(object, name) own(PyObject_GetAttr(object, NAME(#name)))
#define CALL(function, ...) own(PyObject_CallFunctionObjArgs(function, __VA_ARGS__, NULL))
#define METHOD(object, name, ...) own(PyObject_CallMethodObjArgs(object, NAME(#name), ##__VA_ARGS__, NULL))
#define OBJECTS(...) \
    (Objects) { (Object *[]){__VA_ARGS__}, sizeof(Object *[]){__VA_ARGS__} / sizeof(Object *) }
/* Makes an instance of a NamedTuple, from all its fields in their order. */
#define RECORD(type, ...) new_record(type, OBJECTS(__VA_ARGS__))

/* Imports a name from one of mailflock's modules. Limits, patterns and rare cases all stay there. */
#define PYTHON(module, name) \
    ONCE(Object *, for_good(GET(own(PyImport_ImportModule("mailflock." #module)), name)))
#define CONSTANT(module, name) ONCE(Size, int_of(PYTHON(module, name)))
#define LIMIT(name) CONSTANT(reading.limits, name)

static bool is_true(Object *object) { return checked(PyObject_IsTrue(object)); }
static Size size_of(Object *object) { return checked(PyObject_Size(object)); }
static bool is_in(Object *part, Object *whole) { return checked(PySequence_Contains(whole, part)); }

static uint64_t int_of(Object *number) {
    uint64_t value = PyLong_AsUnsignedLongLongMask(number);
    if (value == UINT64_MAX && PyErr_Occurred()) fail();
    return value;
}

static double float_of(Object *number) {
    double value = PyFloat_AsDouble(number);
    if (value == -1 && PyErr_Occurred()) fail();
    return value;
}

static Object *field(Object *tuple, Size at) {
    Object *found = PyTuple_GetItem(tuple, at);
    if (!found) fail();
    return found;
}

static Object *value_in(Object *dict, Object *key, Object *otherwise) {
    Object *found = PyDict_GetItemWithError(dict, key);
    if (!found && PyErr_Occurred()) fail();
    return found ? own(for_good(found)) : otherwise;
}

static Objects items_of(Object *iterable) {
    Object *tuple = own(PySequence_Tuple(iterable));
    Objects items = {};
    Size size = size_of(tuple);
    RESERVE(items, size);
    for (; items.size < size; items.size++) items.items[items.size] = field(tuple, items.size);
    return items;
}

/* The bytes of a Python object, where they lie. */
typedef struct {
    const uint8_t *start;
    Size size;
} Memory;

static Memory memory_of(Object *bytes) {
    Memory memory;
    checked(PyBytes_AsStringAndSize(bytes, &memory.start, &memory.size));
    return memory;
}

/* The numbers of an array, which must have just so many bytes. */
static const void *numbers_in(Object *array, Size bytes) {
    Py_buffer buffer;
    checked(PyObject_GetBuffer(array, &buffer, 0));
    Memory memory = {buffer.start, buffer.size};
    PyBuffer_Release(&buffer);
    require(memory.size == bytes, "an array has not the size that the kernel needs");
    return memory.start;
}

static Object *new_bool(bool value) { return own(PyBool_FromLong(value)); }
static Object *new_int(uint64_t value) { return own(PyLong_FromUnsignedLongLong(value)); }
static Object *new_float(double value) { return own(PyFloat_FromDouble(value)); }
static Object *new_bytes(const void *start, Size size) { return own(PyBytes_FromStringAndSize(start, size)); }
static Object *new_set(void) { return own(PySet_New(NULL)); }

static Object *new_tuple(Objects items) {
    Object *tuple = own(PyTuple_New(items.size));
    EACH(each, items) PyTuple_SetItem(tuple, each - items.items, for_good(*each));
    return tuple;
}

static Object *new_list(Objects items) {
    Object *list = own(PyList_New(0));
    EACH(each, items) checked(PyList_Append(list, *each));
    return list;
}

static Object *new_record(Object *type, Objects fields) {
    Object *(*make)(Object *, Object *, Object *) = PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    return own(make(type, new_tuple(OBJECTS(new_tuple(fields))), NULL));
}

/* Adds an item to a set, and says whether it was new there. */
static bool is_new(Object *item, Object *set) {
    Size before = size_of(set);
    checked(PySet_Add(set, item));
    return size_of(set) > before;
}

static Objects distinct(Objects items, Size most) {
    Objects kept = {};
    Object *seen = new_set();
    EACH(each, items)
        if (kept.size < most && is_new(*each, seen)) PUSH(kept, *each);
    return kept;
}
