/* What the kernel uses of Python's stable ABI, as of 3.11, and of the C library that Python has loaded.
   It is declared here because Debian's python3 comes without Python.h, and the install must need no more. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Object Object;
typedef intptr_t Size;

typedef struct {
    const char *name;
    Object *(*function)(Object *module, Object *const *arguments, Size count);
    int flags;
    const char *doc;
} PyMethodDef;
#define METH_FASTCALL 0x80

typedef struct {
    Size references;
    void *type, *initialize;
    Size index;
    Object *copy;
    const char *name, *doc;
    Size state_size;
    PyMethodDef *methods;
    void *slots, *traverse, *clear, *free;
} PyModuleDef;
#define PYTHON_ABI_VERSION 3

typedef struct {
    void *start;
    Object *owner;
    Size size, item_size;
    int is_read_only, dimensions;
    void *format, *shape, *strides, *offsets, *internal;
} Py_buffer;
#define Py_tp_new 65

extern Object _Py_NoneStruct, PyTuple_Type, *PyExc_TypeError, *PyExc_ValueError;
#define NONE (&_Py_NoneStruct)

void Py_IncRef(Object *), Py_DecRef(Object *);
void *PyMem_Malloc(size_t), PyMem_Free(void *);
void PyErr_SetString(Object *, const char *);
Object *PyErr_NoMemory(void), *PyErr_Occurred(void);
Object *PyModule_Create2(PyModuleDef *, int), *PyImport_ImportModule(const char *);
void *PyType_GetSlot(Object *, int);

Object *PyObject_GetAttr(Object *, Object *), *PyObject_GetItem(Object *, Object *);
Object *PyObject_CallFunctionObjArgs(Object *, ...), *PyObject_CallMethodObjArgs(Object *, Object *, ...);
int PyObject_IsTrue(Object *), PySequence_Contains(Object *, Object *);
Size PyObject_Size(Object *);
int PyObject_GetBuffer(Object *, Py_buffer *, int);
void PyBuffer_Release(Py_buffer *);

Object *PyBool_FromLong(long), *PyLong_FromUnsignedLongLong(unsigned long long), *PyFloat_FromDouble(double);
Object *PyLong_FromSsize_t(Size);
unsigned long long PyLong_AsUnsignedLongLongMask(Object *);
double PyFloat_AsDouble(Object *);

Object *PyBytes_FromStringAndSize(const void *, Size), *PyByteArray_FromStringAndSize(const void *, Size);
int PyBytes_AsStringAndSize(Object *, const uint8_t **, Size *);
Object *PyUnicode_InternFromString(const char *), *PyUnicode_FromWideChar(const uint32_t *, Size);
Object *PyUnicode_Substring(Object *, Size, Size),
    *PyUnicode_AsEncodedString(Object *, const char *, const char *);
Size PyUnicode_GetLength(Object *);
uint32_t *PyUnicode_AsUCS4(Object *, uint32_t *, Size, int);

Object *PySequence_Tuple(Object *), *PyTuple_New(Size), *PyTuple_GetItem(Object *, Size);
Object *PyList_New(Size), *PySet_New(Object *), *PyFrozenSet_New(Object *);
Object *PyDict_GetItemWithError(Object *, Object *);
int PyTuple_SetItem(Object *, Size, Object *), PyList_Append(Object *, Object *),
    PySet_Add(Object *, Object *);
int PyList_SetItem(Object *, Size, Object *), PyDict_SetItem(Object *, Object *, Object *);

__attribute__((returns_twice)) int _setjmp(void *);
_Noreturn void _longjmp(void *, int);
void *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);
wchar_t *wmemchr(const wchar_t *, wchar_t, size_t);
double exp(double), exp2(double), log1p(double), log2(double);
