/* The loops over index keys and over the ids under them. store/index.py and store/change.py say what they are
   for. */

#define ID_BYTES 8

/* Splits keys or ids that stand one after another. */
static Object *pieces_of(Memory packed, Size size) {
    require(size > 0, "a piece has at least one byte");
    Object *pieces = own(PyList_New(packed.size / size));
    for (Size place = 0; place + size <= packed.size; place += size) {
        Object *piece = PyBytes_FromStringAndSize(packed.start + place, size);
        if (!piece) fail();
        PyList_SetItem(pieces, place / size, piece);
    }
    return pieces;
}

typedef struct {
    uint64_t id;
    double votes;
} Voted;

/* Returns up to `most` batches, the best first. Equal votes keep the order of the keys, so no result depends
   on ids. */
static Object *best_voted(Objects postings, Size most, double least_share) {
    LIST(Voted) all = {};
    double crowded_vote = ONCE(double, float_of(PYTHON(store.index, CROWDED_VOTE))), leader = 0;
    EACH(each, postings) {
        Memory ids = memory_of(*each);
        Size count = ids.size / ID_BYTES;
        for (Size number = 0; number < count; number++) {
            Size place = 0;
            uint64_t id = read64(ids.start + ID_BYTES * number);
            while (place < all.size && all.items[place].id != id) place++;
            if (place == all.size) PUSH(all, (Voted){id});
            all.items[place].votes +=
                count < CONSTANT(store.index, BATCHES_PER_KEY) ? 1.0 / (count * count) : crowded_vote;
        }
    }
    Objects ranked = {};
    while (ranked.size < lesser(most, all.size)) {
        Voted *best = all.items;
        EACH(each, all)
            if (each->votes > best->votes) best = each;
        if (!ranked.size) leader = best->votes;
        if (best->votes < leader * least_share) break;
        PUSH(ranked, as_python(big_endian(__builtin_bswap64(best->id), ID_BYTES)));
        best->votes = -1;
    }
    return new_list(ranked);
}

/* Puts an id first under each of the posting's keys that `known` has, or takes it out. */
static void apply_posting(Object *known, Object *posting) {
    Objects keys = items_of(field(posting, 0));
    const uint8_t *id = numbers_in(field(posting, 1), ID_BYTES);
    Size keep = int_of(field(posting, 2));
    LIST(uint8_t) room = {};
    EACH(key, keys) {
        Object *earlier = value_in(known, *key, NULL);
        if (!earlier) continue;
        Memory ids = memory_of(earlier);
        RESERVE(room, ids.size + ID_BYTES);
        Size size = keep ? ID_BYTES : 0;
        memcpy(room.items, id, ID_BYTES);
        for (Size place = 0; place + ID_BYTES <= ids.size && (!keep || size < keep * ID_BYTES);
             place += ID_BYTES)
            if (read64(ids.start + place) != read64(id))
                memcpy(room.items + size, ids.start + place, ID_BYTES), size += ID_BYTES;
        checked(PyDict_SetItem(known, *key, new_bytes(room.items, size)));
    }
}
