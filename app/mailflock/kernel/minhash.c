/* Sketches the views of a mail by one-permutation MinHash (Li, Owen and Zhang, 2012).

   A token's hash picks one slot of its view, and each slot keeps its least hash. That costs one step a token,
   not one a token and slot, and small sets come out almost exactly. Of two sketches' slots that are not both
   empty, the share that agree estimates the Jaccard similarity. One byte of each hash is stored, so two
   different tokens agree by chance once in 255 times. */

#define NO_HASH UINT64_MAX
#define ODD 0x9E3779B97F4A7C15u
#define FINGERPRINT_BYTES CONSTANT(reading.layout, FINGERPRINT_BYTES)

typedef struct {
    int start, size, gram;
} View;

#define VIEW(name) ONCE(View, view_named(NAME(name)))

static View view_named(Object *name) {
    Object *place = own(PyObject_GetItem(PYTHON(reading.layout, PLACES), name));
    return (View){int_of(field(place, 0)), int_of(field(place, 1)), int_of(field(place, 2))};
}

/* Each has an item for each byte of a fingerprint. */
typedef struct {
    uint64_t *least;
    uint8_t *views, *occurrences;
} Sketches;

typedef LIST(uint64_t) Hashes;

static Sketches new_sketches(void) {
    Size size = FINGERPRINT_BYTES;
    return (Sketches){filled_with(0xFF, 8 * size), filled_with(0, size), filled_with(0, size)};
}

static uint64_t mixed(uint64_t hash) { return stirred(stirred(stirred(hash, 32) * ODD, 32) * ODD, 32); }

/* A token that is `nothing` starts no run. Past the end all are that, so that a short text still has a hash.
 */
static void sketch_runs(Sketches sketches, View view, Hashes tokens, uint64_t nothing) {
    uint64_t *least = sketches.least + view.start;
    uint8_t *occurrences = sketches.occurrences + view.start;
    for (Size first = 0; first < tokens.size; first++) {
        uint64_t hash = tokens.items[first];
        if (hash == nothing) continue;
        for (Size place = first + 1; place < first + view.gram; place++)
            hash = hash * ODD + (place < tokens.size ? tokens.items[place] : nothing);
        if (view.gram > 1) hash = mixed(hash);
        /* The low half of a hash picks the slot; the high half decides which hash is least. */
        Size slot = (hash & UINT32_MAX) * view.size >> 32;
        uint64_t earlier = least[slot];
        occurrences[slot] =
            hash < earlier ? 1 : occurrences[slot] + (hash == earlier && occurrences[slot] < 255);
        least[slot] = hash < earlier ? hash : earlier;
    }
    for (int slot = 0; slot < view.size; slot++)
        if (least[slot] != NO_HASH) sketches.views[view.start + slot] = least[slot] % 255 + 1;
}

static void sketch_hashes(Sketches sketches, View view, Hashes hashes) {
    sketch_runs(sketches, view, hashes, ONCE(uint64_t, hash_of(T(""))));
}

static Hashes hashes_of(Texts tokens) {
    Hashes hashes = {allocate(8 * tokens.size)};
    EACH(each, tokens) hashes.items[hashes.size++] = hash_of(*each);
    return hashes;
}

static void sketch(Sketches sketches, View view, Texts tokens) {
    sketch_hashes(sketches, view, hashes_of(tokens));
}

/* Takes each byte as a token. */
static void sketch_letters(Sketches sketches, View view, Bytes letters) {
    Hashes tokens = {allocate(8 * letters.size)};
    EACH(each, letters) tokens.items[tokens.size++] = *each;
    sketch_runs(sketches, view, tokens, 0);
}

/* `views.PACKED_BANDS` has these one after another. */
typedef struct {
    uint64_t salt, width, count, places[];
} Band;

/* Returns the index key of each band that is not empty. */
static Bytes keys_of(Sketches sketches) {
    Memory packed = memory_of(PYTHON(reading.views, PACKED_BANDS));
    Bytes keys = {};
    int key_bytes = CONSTANT(reading.layout, KEY_BYTES);
    for (const Band *band = (Band *)packed.start; (uint8_t *)band < packed.start + packed.size;
         band = (Band *)(band->places + band->count)) {
        uint64_t lowest[band->width], sum = band->salt;
        memset(lowest, 0xFF, sizeof lowest);
        for (uint64_t each = 0; each < band->count; each++) {
            uint64_t hash = sketches.least[band->places[each]], rank = band->width - 1;
            if (hash >= lowest[rank]) continue;
            for (; rank && hash < lowest[rank - 1]; rank--) lowest[rank] = lowest[rank - 1];
            lowest[rank] = hash;
        }
        for (uint64_t rank = 0; rank < band->width; rank++) sum += lowest[rank];
        if (lowest[0] != NO_HASH) add(&keys, big_endian(mixed(sum) >> (64 - 8 * key_bytes), key_bytes));
    }
    return keys;
}
