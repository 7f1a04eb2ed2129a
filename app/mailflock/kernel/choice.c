/* From a mail's candidates to its batch: Algorithm 1, against a few mails of each. The linkage is that of
   engine/clustering/linkage.py, which training uses. */

#define NO_SCORE (-__builtin_inf())

typedef struct {
    Object *loaded, *likest;
    double score, pinned_score, likest_score;
    Size members;
} Match;

/* Scores a group of a batch's mails: its exemplars, or one group of its frozen mails. */
static void score_group(Match *match, const Scorer *scorer, double alpha, Object *group) {
    Objects mails = items_of(group);
    double sum = 0, weights = 0, most = CONSTANT(engine.clustering.linkage, MAX_EXPONENT);
    EACH(each, mails) {
        double score = score_of(scorer, GET(*each, fingerprint)), exponent = alpha * score;
        double weight = exp(exponent > most ? most : exponent < -most ? -most : exponent);
        sum += weight * score, weights += weight;
        if (!match->likest || score > match->likest_score) match->likest = *each, match->likest_score = score;
    }
    double mean = mails.size ? sum / weights : NO_SCORE;
    if (mean > match->score) match->score = mean;
}

/* A batch scores as its best group does. */
static Match match_with(Object *loaded, const Scorer *scorer, double alpha) {
    Match match = {loaded, NULL, NO_SCORE, NO_SCORE, NO_SCORE, int_of(GET(GET(loaded, batch), in_window))};
    Object *pin = GET(loaded, pin);
    if (pin != NONE) {
        match.members = greater(match.members, CONSTANT(engine.matching, PINNED_MEMBERS));
        Objects groups = items_of(GET(pin, groups));
        EACH(each, groups) score_group(&match, scorer, alpha, *each);
        match.pinned_score = match.score;
    }
    score_group(&match, scorer, alpha, GET(loaded, exemplars));
    return match;
}

static Object *new_match(Match match) {
    Object *pinned_score = match.pinned_score == NO_SCORE ? NONE : new_float(match.pinned_score);
    return RECORD(
        PYTHON(engine.matching, Match), match.loaded, new_float(match.score), pinned_score,
        GET(match.likest, id)
    );
}

/* Returns the `Match` of the best batch, which is the first of equals, and then those of the others that have
   frozen mails. If no score is positive, the best is the nearest miss, whatever its size. */
static Object *best_matches(Object *model, Object *fingerprint, Object *candidates) {
    Scorer scorer = scorer_for(model, fingerprint);
    Object *linkage = GET(model, linkage), *cap = GET(linkage, cap);
    Objects batches = items_of(candidates), found = {};
    LIST(Match) matches = {};
    double alpha = float_of(GET(linkage, alpha)), highest = 0;
    EACH(each, batches) {
        Match match = match_with(*each, &scorer, alpha);
        if (match.likest) PUSH(matches, match);
        if (match.score > highest) highest = match.score;
    }
    double least = highest * float_of(GET(linkage, least_share)), best_bid = 0;
    Match *best = NULL;
    EACH(each, matches) {
        Size members = cap == NONE ? each->members : lesser(each->members, int_of(cap));
        double bid = each->score > least ? each->score * members : each->score;
        if (!best || bid > best_bid) best = each, best_bid = bid;
    }
    if (best) PUSH(found, new_match(*best));
    EACH(each, matches)
        if (each != best && each->pinned_score != NO_SCORE) PUSH(found, new_match(*each));
    return new_list(found);
}
