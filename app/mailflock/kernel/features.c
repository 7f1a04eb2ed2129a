/* The features of pairs of fingerprints. engine/features.py names them in the order in which they are written
   here. */

#define TINY 1e-6f
#define MOST_SKETCHES 64
#define FEATURE_COUNT ONCE(Size, size_of(PYTHON(engine.features, FEATURES)))
#define IDF_BYTES (CONSTANT(engine.features, WORD_CELLS) * sizeof(float))

typedef struct {
    int sketch_count, flag_count;
    View words, word_counts, thumbnail, detail, sizes, flags, sketches[MOST_SKETCHES];
    /* Tables with an entry for each value of a byte. */
    float log1p[256], size_ratio[256], size_level[256];
} Layout;

static const Layout *laid_out(void) {
    Objects sketches = items_of(PYTHON(reading.layout, SKETCHES));
    require(sketches.size <= MOST_SKETCHES, "the layout has too many sketches");
    Layout made = {
        sketches.size,     size_of(PYTHON(reading.layout, FLAGS)),
        VIEW("words"),     VIEW("word_counts"),
        VIEW("thumbnail"), VIEW("detail"),
        VIEW("sizes"),     VIEW("flags"),
    };
    EACH(each, sketches) made.sketches[each - sketches.items] = view_named(GET(*each, name));
    double steps = CONSTANT(reading.layout, STEPS_PER_DOUBLING);
    for (int byte = 0; byte < 256; byte++) {
        made.log1p[byte] = log1p(byte);
        made.size_ratio[byte] = exp2(-byte / steps);
        made.size_level[byte] = byte / steps / 10;
    }
    static Layout layout;
    layout = made;
    return &layout;
}

static float cosine(float product, float squares, float other_squares) {
    return product / __builtin_sqrtf(squares * other_squares + TINY);
}

/* Shared slots against those of either mail, against those of the shorter, and in themselves. */
static float *sketch_features(const Layout *layout, const uint8_t *a, const uint8_t *b, float *out) {
    int count = layout->sketch_count;
    for (int number = 0; number < count; number++) {
        View view = layout->sketches[number];
        /* Four slots go at a time, one in each byte of a word. Each count then adds up its four bytes. */
        uint32_t shared = 0, in_a = 0, in_b = 0, in_either = 0;
        for (int place = view.start; place < view.start + view.size; place += 4) {
            uint32_t one = read32(a + place), other = read32(b + place);
#define FILLED(slots) (((((slots)&0x7F7F7F7F) + 0x7F7F7F7F) | (slots)) >> 7 & 0x01010101)
            shared += FILLED(one) & ~FILLED(one ^ other);
            in_a += FILLED(one);
            in_b += FILLED(other);
            in_either += FILLED(one) | FILLED(other);
        }
#define TOTAL(counts) (int)((counts)*0x01010101 >> 24)
        out[number] = (float)TOTAL(shared) / (in_either ? TOTAL(in_either) : 1);
        /* The 1 added keeps a single shared token from looking like a perfect overlap. */
        out[count + number] = (float)TOTAL(shared) / (lesser(TOTAL(in_a), TOTAL(in_b)) + 1);
        out[2 * count + number] = layout->log1p[TOTAL(shared)] / layout->log1p[view.size];
    }
    return out + 3 * count;
}

static float *size_features(const Layout *layout, const uint8_t *a, const uint8_t *b, float *out) {
    int count = layout->sizes.size;
    for (int number = 0; number < count; number++) {
        int one = a[layout->sizes.start + number], other = b[layout->sizes.start + number];
        int least = lesser(one, other);
        out[number] = least ? layout->size_ratio[one + other - 2 * least] : 0;
        out[count + number] = layout->size_level[least];
    }
    return out + 2 * count;
}

static float *flag_features(const Layout *layout, const uint8_t *a, const uint8_t *b, float *out) {
    int count = layout->flag_count, one = a[layout->flags.start], other = b[layout->flags.start];
    for (int bit = 0; bit < count; bit++) {
        out[bit] = (one & other) >> bit & 1;
        out[count + bit] = (one ^ other) >> bit & 1;
    }
    return out + 2 * count;
}

/* Over the words that the sketch sampled. */
static float tfidf_cosine(const Layout *layout, const uint8_t *a, const uint8_t *b, const float *idf) {
    float product = 0, squares = 0, other_squares = 0;
    for (int slot = 0; slot < layout->words.size; slot++) {
        int word = layout->words.start + slot, count = layout->word_counts.start + slot;
        float one = layout->log1p[a[count]] * idf[256 * slot + a[word]];
        float other = layout->log1p[b[count]] * idf[256 * slot + b[word]];
        product += (a[word] && a[word] == b[word]) * one * other;
        squares += one * one;
        other_squares += other * other;
    }
    return cosine(product, squares, other_squares);
}

/* The correlation, and a closeness: 1 for equal pictures, and half that where pixels differ by 8 grey
   levels on average. */
static void picture_features(View view, const uint8_t *a, const uint8_t *b, float *out) {
    int sum_a = 0, sum_b = 0, aa = 0, bb = 0, ab = 0, distance = 0, size = view.size;
    for (int place = view.start; place < view.start + size; place++) {
        sum_a += a[place];
        sum_b += b[place];
        aa += a[place] * a[place];
        bb += b[place] * b[place];
        ab += a[place] * b[place];
        distance += __builtin_abs(a[place] - b[place]);
    }
    float product = (float)(size * ab - sum_a * sum_b) / size;
    float squares = (float)(size * aa - sum_a * sum_a) / size;
    float other_squares = (float)(size * bb - sum_b * sum_b) / size;
    out[0] = product > 0 ? cosine(product, squares, other_squares) : 0;
    out[1] = sum_b ? 1 / (1 + (float)distance / size / 8) : 0;
}

static const uint8_t *views_in(Object *fingerprint) {
    Memory views = memory_of(field(fingerprint, 0));
    require(views.size == FINGERPRINT_BYTES, "a fingerprint has not the size of the layout");
    return views.start;
}

/* Returns the subject in lower case, without the common tags that it starts with. */
static Text own_subject(Object *fingerprint) {
    return lowered(
        slice(text_of(field(fingerprint, 2)), views_in(fingerprint)[VIEW("subject_tags").start], ALL)
    );
}

/* The mail that others are compared with. */
typedef struct {
    const uint8_t *views;
    const float *idf;
    Object *subject;
    bool has_picture;
} Compared;

static Compared compared(Object *fingerprint, Object *idf) {
    /* Two masked numbers most likely differed, and the model was trained on the numbers, so masks never
       agree. */
    Text subject = MAPPED(own_subject(fingerprint), c == '#' ? 0 : c);
    Compared mail = {
        views_in(fingerprint), numbers_in(idf, IDF_BYTES), subject.size ? new_string(subject) : NULL};
    View thumbnail = VIEW("thumbnail");
    for (int slot = 0; slot < thumbnail.size; slot++) mail.has_picture |= mail.views[thumbnail.start + slot];
    return mail;
}

static void pair_features(Compared mail, Object *fingerprint, float *out) {
    const Layout *layout = ONCE(const Layout *, laid_out());
    const uint8_t *other = views_in(fingerprint);
    out = sketch_features(layout, mail.views, other, out);
    out = size_features(layout, mail.views, other, out);
    out = flag_features(layout, mail.views, other, out);
    *out++ = tfidf_cosine(layout, mail.views, other, mail.idf);
    out[0] = out[1] = out[2] = out[3] = out[4] = 0;
    if (mail.has_picture) {
        picture_features(layout->thumbnail, mail.views, other, out);
        picture_features(layout->detail, mail.views, other, out + 2);
    }
    if (mail.subject)
        out[4] = float_of(
            CALL(PYTHON(engine.features, edit_similarity), mail.subject, new_string(own_subject(fingerprint)))
        );
}
