/* The kernel is one Python module, built from this file alone. Each file here uses only those above it.
   native.pyi says what the functions take and return. */

#include "python.h"

#include "call.c"
#include "objects.c"
#include "text.c"
#include "hash.c"

#include "line_ends.c"
#include "words.c"
#include "links.c"
#include "paragraphs.c"
#include "content.c"
#include "minhash.c"
#include "shapes.c"
#include "fingerprint.c"
#include "contacts.c"
#include "marks.c"
#include "reading.c"

#include "features.c"
#include "model.c"
#include "choice.c"
#include "index.c"

/* Defines a function for Python that takes so many arguments, which its body has as `given`. */
#define FUNCTION(name, count)                                                      \
    static Object *name##_body(Object *const *given);                              \
    static Object *name##_entry(Object *module, Object *const *given, Size size) { \
        return run(name##_body, given, size, count);                               \
    }                                                                              \
    static Object *name##_body(Object *const *given)

FUNCTION(read, 5) {
    Object *mail = given[0], *body = given[1], *files = given[2], *returned = given[3], *left_out = given[4];
    return new_tuple(OBJECTS(sketch_of(mail, body, files, left_out), marks_of(mail, body, files, returned)));
}

FUNCTION(blank_line_in, 3) {
    return own(PyLong_FromSsize_t(blank_line_in(memory_of(given[0]), int_of(given[1]), int_of(given[2]))));
}
FUNCTION(with_bare_line_ends, 1) { return with_bare_line_ends(memory_of(given[0])); }
FUNCTION(remainder_of, 4) { return remainder_of(given[0], given[1], given[2], given[3]); }
FUNCTION(has_letters, 1) { return new_bool(has_letters(text_of(given[0]))); }
FUNCTION(paragraph_key, 1) { return paragraph_key(text_of(given[0])) ?: NONE; }
FUNCTION(domain_of, 1) { return registered_domain(split_link(given[0]).host); }

FUNCTION(best_matches, 3) { return best_matches(given[0], given[1], given[2]); }

static Object *new_floats(const float *values, Size count) {
    return own(PyByteArray_FromStringAndSize(values, 4 * count));
}

FUNCTION(scores, 3) {
    Scorer scorer = scorer_for(given[0], given[1]);
    Objects others = items_of(given[2]);
    LIST(float) scores = {};
    EACH(each, others) PUSH(scores, score_of(&scorer, *each));
    return new_floats(scores.items, scores.size);
}

FUNCTION(pair_features, 3) {
    Compared mail = compared(given[0], given[2]);
    Objects others = items_of(given[1]);
    float *rows = allocate(4 * others.size * FEATURE_COUNT);
    EACH(each, others) pair_features(mail, *each, rows + (each - others.items) * FEATURE_COUNT);
    return new_floats(rows, others.size * FEATURE_COUNT);
}

FUNCTION(phi, 3) {
    FeatureMap map = feature_map_in(given[0]);
    Size rows = size_of(given[1]);
    const float *named = numbers_in(given[1], 4 * rows * FEATURE_COUNT);
    float *out = (float *)numbers_in(given[2], 4 * rows * map.size);
    for (Size row = 0; row < rows; row++) phi(&map, named + row * FEATURE_COUNT, out + row * map.size);
    return NONE;
}

FUNCTION(pieces_of, 2) { return pieces_of(memory_of(given[1]), int_of(given[0])); }
FUNCTION(best_voted, 3) { return best_voted(items_of(given[0]), int_of(given[1]), float_of(given[2])); }

FUNCTION(apply_postings, 2) {
    Objects postings = items_of(given[1]);
    EACH(each, postings) apply_posting(given[0], *each);
    return NONE;
}

#define LISTED(name) \
    { #name, name##_entry, METH_FASTCALL }

__attribute__((visibility("default"))) Object *PyInit_native(void) {
    static PyMethodDef functions[] = {
        LISTED(read),
        LISTED(blank_line_in),
        LISTED(with_bare_line_ends),
        LISTED(remainder_of),
        LISTED(has_letters),
        LISTED(paragraph_key),
        LISTED(domain_of),
        LISTED(best_matches),
        LISTED(scores),
        LISTED(pair_features),
        LISTED(phi),
        LISTED(pieces_of),
        LISTED(best_voted),
        LISTED(apply_postings),
        {},
    };
    static PyModuleDef module = {.references = 1, .name = "native", .state_size = -1, .methods = functions};
    return PyModule_Create2(&module, PYTHON_ABI_VERSION);
}
