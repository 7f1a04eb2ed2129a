/* The features of pairs of fingerprints, and Φ over them. engine/features.py names the
   features in the order in which they are written here, and passes the layout. */

#include <stdint.h>

#define TINY 1e-6f

typedef struct {
    int32_t start, size;
} Span;

typedef struct {
    int32_t size, sketch_count, flag_count;
    Span words, word_counts, thumbnail, detail, sizes, flags;
    const Span *sketches;
    /* Tables with an entry for each value of a byte. */
    const float *log1p, *size_ratio, *size_level;
} Layout;

static int smaller(int a, int b) { return a < b ? a : b; }

static int filled(const uint8_t *views, Span span) {
    int count = 0;
    for (int at = span.start; at < span.start + span.size; at++) count += views[at] != 0;
    return count;
}

static float cosine(float product, float squares, float other_squares) {
    return product / __builtin_sqrtf(squares * other_squares + TINY);
}

/* Shared slots against those of either mail, against those of the shorter, and in themselves. */
static float *sketch_features(const Layout *layout, const uint8_t *a, const uint8_t *b, float *out) {
    int count = layout->sketch_count;
    for (int number = 0; number < count; number++) {
        Span span = layout->sketches[number];
        uint8_t shared = 0, in_a = 0, in_b = 0, in_either = 0;
        for (int at = span.start; at < span.start + span.size; at++) {
            shared += (a[at] == b[at]) & (a[at] != 0);
            in_a += a[at] != 0;
            in_b += b[at] != 0;
            in_either += (a[at] | b[at]) != 0;
        }
        out[number] = (float)shared / (in_either ? in_either : 1);
        /* The 1 added keeps a single shared token from looking like a perfect overlap. */
        out[count + number] = (float)shared / (smaller(in_a, in_b) + 1);
        out[2 * count + number] = layout->log1p[shared] / layout->log1p[span.size];
    }
    return out + 3 * count;
}

static float *size_features(const Layout *layout, const uint8_t *a, const uint8_t *b, float *out) {
    int count = layout->sizes.size;
    for (int number = 0; number < count; number++) {
        int one = a[layout->sizes.start + number], other = b[layout->sizes.start + number];
        int least = smaller(one, other);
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
        product += a[word] && a[word] == b[word] ? one * other : 0;
        squares += one * one;
        other_squares += other * other;
    }
    return cosine(product, squares, other_squares);
}

/* The correlation, and a closeness: 1 for equal pictures, and half that where pixels differ by 8 grey
   levels on average. */
static void picture_features(Span span, const uint8_t *a, const uint8_t *b, float *out) {
    int sum_a = 0, sum_b = 0, aa = 0, bb = 0, ab = 0, distance = 0, size = span.size;
    for (int at = span.start; at < span.start + size; at++) {
        sum_a += a[at];
        sum_b += b[at];
        aa += a[at] * a[at];
        bb += b[at] * b[at];
        ab += a[at] * b[at];
        distance += __builtin_abs(a[at] - b[at]);
    }
    float product = (float)(size * ab - sum_a * sum_b) / size;
    float squares = (float)(size * aa - sum_a * sum_a) / size;
    float other_squares = (float)(size * bb - sum_b * sum_b) / size;
    out[0] = product > 0 ? cosine(product, squares, other_squares) : 0;
    out[1] = sum_b ? 1 / (1 + (float)distance / size / 8) : 0;
}

/* `views` has the mail's and then those of `count` others. `out` gets a row for each of these. */
void pair_features(
    const Layout *layout, const uint8_t *views, const float *subjects, int count, const float *idf, float *out
) {
    const uint8_t *mail = views, *other = views;
    int has_picture = filled(mail, layout->thumbnail);
    for (int row = 0; row < count; row++) {
        other += layout->size;
        out = sketch_features(layout, mail, other, out);
        out = size_features(layout, mail, other, out);
        out = flag_features(layout, mail, other, out);
        *out++ = tfidf_cosine(layout, mail, other, idf);
        out[0] = out[1] = out[2] = out[3] = 0;
        if (has_picture) {
            picture_features(layout->thumbnail, mail, other, out);
            picture_features(layout->detail, mail, other, out + 2);
        }
        out[4] = subjects[row];
        out += 5;
    }
}

/* engine/trees.py makes these, so every index is in bounds. `leaves` has a bit for each leaf of the tree that
   only a pair at or below the threshold can reach. */
typedef struct {
    int32_t column;
    float threshold;
    int64_t tree;
    uint64_t leaves;
} Fork;

#define MOST_LEAVES 64

/* Writes each tree's output for one pair, as QuickScorer does (Lucchese and others, 2015). Each fork whose
   threshold the pair passes rules out some leaves, and the first leaf that remains is the one reached. Walking
   down each tree took several times as long, as the processor cannot foresee the way. */
static void trees(
    const float *named, int width, const Fork *forks, const int32_t *first_forks, const float *outputs, int count,
    float *restrict out
) {
    uint64_t ruled_out[count + 1];
    for (int tree = 0; tree < count; tree++) ruled_out[tree] = 0;
    for (int column = 0; column < width; column++) {
        const Fork *fork = forks + first_forks[column], *end = forks + first_forks[column + 1];
        for (float value = named[column]; fork < end && value > fork->threshold; fork++)
            ruled_out[fork->tree] |= fork->leaves;
    }
    /* No fork rules out a tree's last leaf, so some bit is clear. */
    for (int tree = 0; tree < count; tree++)
        out[tree] = outputs[MOST_LEAVES * tree + __builtin_ctzll(~ruled_out[tree])];
}

/* For each row of `named`, a row of Φ: the features in `columns`, the units' outputs, the trees', and 1. */
void phi(
    const float *named, int rows, int width, const int32_t *columns, int inputs,
    const float *restrict weights, const float *biases, int units,
    const Fork *forks, const int32_t *first_forks, const float *outputs, int tree_count, float *restrict out
) {
    int stride = inputs + units + tree_count + 1;
    for (int row = 0; row < rows; row++, named += width, out += stride) {
        float *restrict sums = out + inputs;
        for (int unit = 0; unit < units; unit++) sums[unit] = biases[unit];
        /* Most features of most pairs are 0. The others go four at a time, to spare stores. */
        int set[inputs + 1], count = 0, at = 0;
        for (int input = 0; input < inputs; input++) {
            out[input] = named[columns[input]];
            set[count] = input;
            count += out[input] != 0;
        }
        for (; at + 4 <= count; at += 4) {
            const float *w0 = weights + set[at] * units, *w1 = weights + set[at + 1] * units;
            const float *w2 = weights + set[at + 2] * units, *w3 = weights + set[at + 3] * units;
            float x0 = out[set[at]], x1 = out[set[at + 1]], x2 = out[set[at + 2]], x3 = out[set[at + 3]];
            for (int unit = 0; unit < units; unit++)
                sums[unit] += (x0 * w0[unit] + x1 * w1[unit]) + (x2 * w2[unit] + x3 * w3[unit]);
        }
        for (; at < count; at++) {
            const float *w = weights + set[at] * units, x = out[set[at]];
            for (int unit = 0; unit < units; unit++) sums[unit] += x * w[unit];
        }
        for (int unit = 0; unit < units; unit++) sums[unit] = sums[unit] > 0 ? sums[unit] : 0;
        trees(named, width, forks, first_forks, outputs, tree_count, sums + units);
        sums[units + tree_count] = 1;
    }
}
