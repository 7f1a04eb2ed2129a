/* Φ, and the score w·Φ, of a pair's features. engine/model.py packs the model, so every index is in bounds.
 */

#define MOST_LEAVES 64

/* `leaves` has a bit for each leaf of the tree that only a pair at or below the threshold can reach. */
typedef struct {
    float threshold;
    int32_t tree;
    uint64_t leaves;
} Fork;

typedef struct {
    Size inputs, units, trees, size;
    const int32_t *columns, *first_forks;
    const float *unit_weights, *biases, *outputs;
    const Fork *forks;
    uint64_t *ruled_out;
} FeatureMap;

static FeatureMap feature_map_in(Object *packed) {
    Memory columns = memory_of(GET(packed, columns)), biases = memory_of(GET(packed, biases));
    Object *trees = GET(packed, trees);
    Memory outputs = memory_of(GET(trees, outputs));
    FeatureMap map = {columns.size / 4, biases.size / 4, outputs.size / 4 / MOST_LEAVES};
    map.size = map.inputs + map.units + map.trees + 1;
    map.columns = (int32_t *)columns.start, map.biases = (float *)biases.start,
    map.outputs = (float *)outputs.start;
    map.unit_weights = numbers_in(GET(packed, unit_weights), 4 * map.inputs * map.units);
    map.first_forks = numbers_in(GET(trees, first_forks), 4 * (FEATURE_COUNT + 1));
    map.forks = numbers_in(GET(trees, forks), sizeof(Fork) * map.first_forks[FEATURE_COUNT]);
    map.ruled_out = allocate(8 * map.trees);
    return map;
}

/* Writes each tree's output, as QuickScorer does (Lucchese and others, 2015). Each fork whose threshold the
   pair passes rules out some leaves, and the first leaf that remains is the one reached. Walking down each
   tree took several times as long, as the processor cannot foresee the way. */
static void tree_outputs(const FeatureMap *map, const float *named, float *restrict out) {
    uint64_t *restrict ruled_out = memset(map->ruled_out, 0, 8 * map->trees);
    for (Size column = 0, width = FEATURE_COUNT; column < width; column++) {
        const Fork *fork = map->forks + map->first_forks[column],
                   *end = map->forks + map->first_forks[column + 1];
        for (float value = named[column]; fork < end && value > fork->threshold; fork++)
            ruled_out[fork->tree] |= fork->leaves;
    }
    /* No fork rules out a tree's last leaf, so some bit is clear. */
    for (Size tree = 0; tree < map->trees; tree++)
        out[tree] = map->outputs[MOST_LEAVES * tree + __builtin_ctzll(~ruled_out[tree])];
}

static void unit_outputs(const FeatureMap *map, const float *inputs, float *restrict out) {
    for (Size unit = 0; unit < map->units; unit++) out[unit] = map->biases[unit];
    for (Size input = 0; input < map->inputs; input++)
        if (inputs[input])
            for (Size unit = 0; unit < map->units; unit++)
                out[unit] += inputs[input] * map->unit_weights[input * map->units + unit];
    for (Size unit = 0; unit < map->units; unit++) out[unit] = out[unit] > 0 ? out[unit] : 0;
}

/* Writes Φ: the features in `columns`, the units' outputs, the trees', and 1. */
static void phi(const FeatureMap *map, const float *named, float *out) {
    for (Size input = 0; input < map->inputs; input++) out[input] = named[map->columns[input]];
    if (map->units) unit_outputs(map, out, out + map->inputs);
    tree_outputs(map, named, out + map->inputs + map->units);
    out[map->size - 1] = 1;
}

/* Scores one mail against others. */
typedef struct {
    Compared mail;
    FeatureMap map;
    const float *weights;
    float *named, *phi;
} Scorer;

static Scorer scorer_for(Object *model, Object *fingerprint) {
    Object *packed = GET(GET(model, feature_map), packed);
    FeatureMap map = feature_map_in(packed);
    const float *weights = numbers_in(GET(model, packed_weights), 4 * map.size);
    return (Scorer
    ){compared(fingerprint, GET(packed, idf)), map, weights, allocate(4 * FEATURE_COUNT),
      allocate(4 * map.size)};
}

static float score_of(const Scorer *scorer, Object *fingerprint) {
    pair_features(scorer->mail, fingerprint, scorer->named);
    phi(&scorer->map, scorer->named, scorer->phi);
    /* With four sums, no addition waits for the one before it. */
    double sums[4] = {};
    Size place = 0, size = scorer->map.size;
    for (; place + 4 <= size; place += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += scorer->phi[place + lane] * scorer->weights[place + lane];
    for (; place < size; place++) sums[0] += scorer->phi[place] * scorer->weights[place];
    return sums[0] + sums[1] + sums[2] + sums[3];
}
