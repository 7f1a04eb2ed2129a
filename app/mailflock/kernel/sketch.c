/* A mail's tokens to its sketches and index keys. reading/views/minhash.py says how, and has the layout. */

#include <stdint.h>

#define EMPTY UINT64_MAX
#define ODD 0x9E3779B97F4A7C15u

typedef struct {
    int32_t start, slots, gram, token_bytes;
    int32_t counts_at; /* Where each slot's number of occurrences goes, or -1. */
} View;

typedef struct {
    uint64_t salt;
    int32_t width, count;
    const int32_t *places;
} Band;

typedef struct {
    int32_t size, view_count, band_count, key_bytes;
    uint64_t no_token; /* The hash of the empty token. */
    const View *views;
    const Band *bands;
} Layout;

static uint64_t mixed(uint64_t hash) {
    hash = (hash ^ hash >> 32) * ODD;
    hash = (hash ^ hash >> 32) * ODD;
    return hash ^ hash >> 32;
}

static uint64_t big_endian(const uint8_t *at) {
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) value = value << 8 | at[i];
    return value;
}

/* Past the end there is `nothing`, so that a text shorter than a run still has a hash. */
static uint64_t token(const View *view, const uint8_t *tokens, int count, int at, uint64_t nothing) {
    if (at >= count) return nothing;
    return view->token_bytes == 1 ? tokens[at] : big_endian(tokens + 8 * at);
}

static void sketch_view(
    const View *view, const uint8_t *tokens, int count, uint64_t nothing, uint64_t *least, uint8_t *out
) {
    uint8_t seen[view->slots];
    for (int at = 0; at < count; at++) {
        uint64_t hash = token(view, tokens, count, at, nothing);
        if (hash == nothing) continue;
        for (int next = 1; next < view->gram; next++)
            hash = hash * ODD + token(view, tokens, count, at + next, nothing);
        if (view->gram > 1) hash = mixed(hash);
        /* The low half of a hash picks the slot; the high half decides which hash is least. */
        int slot = (hash & UINT32_MAX) * view->slots >> 32;
        if (hash < least[slot]) {
            least[slot] = hash;
            seen[slot] = 1;
        } else if (hash == least[slot] && hash != EMPTY && seen[slot] < 255) {
            seen[slot]++;
        }
    }
    for (int slot = 0; slot < view->slots; slot++) {
        if (least[slot] == EMPTY) continue;
        out[view->start + slot] = least[slot] % 255 + 1;
        if (view->counts_at >= 0) out[view->counts_at + slot] = seen[slot];
    }
}

/* Returns 0 if the band is empty. */
static int band_key(const Band *band, const uint64_t *least, uint64_t *key) {
    uint64_t lowest[band->width], sum = band->salt;
    for (int i = 0; i < band->width; i++) lowest[i] = EMPTY;
    for (int i = 0; i < band->count; i++) {
        uint64_t hash = least[band->places[i]];
        int at = band->width - 1;
        if (hash >= lowest[at]) continue;
        for (; at && hash < lowest[at - 1]; at--) lowest[at] = lowest[at - 1];
        lowest[at] = hash;
    }
    for (int i = 0; i < band->width; i++) sum += lowest[i];
    *key = mixed(sum);
    return lowest[0] != EMPTY;
}

/* `tokens` has those of each view in turn, `lengths[view]` bytes of them. `out` is all zeros, and has room
   for the views and then for a key of each band. Returns how much of it is used. */
int sketch(const Layout *layout, const uint8_t *tokens, const int32_t *lengths, uint8_t *out) {
    uint64_t least[layout->size], key;
    for (int at = 0; at < layout->size; at++) least[at] = EMPTY;
    for (int number = 0; number < layout->view_count; tokens += lengths[number++]) {
        const View *view = &layout->views[number];
        uint64_t nothing = view->token_bytes == 1 ? 0 : layout->no_token;
        sketch_view(view, tokens, lengths[number] / view->token_bytes, nothing, least + view->start, out);
    }
    int used = layout->size;
    for (int number = 0; number < layout->band_count; number++)
        if (band_key(&layout->bands[number], least, &key))
            for (int i = 0; i < layout->key_bytes; i++) out[used++] = key >> (56 - 8 * i);
    return used;
}
