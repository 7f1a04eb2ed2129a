/* Finds a mail's marks: what its sender needs in order to profit, and what says who sent it.
   Marks come from all that a reader sees. No block is left out, so nothing that a stream learns changes them.
 */

#define MOST_PAGES 3
#define MOST_MARKED_CHARS (32 * 1024)
#define MOST_VALUE_CHARS 80
#define MOST_CONTACT_CHARS 200
/* The table of words has four places or more for each, within these bounds. It always has a power of two. */
#define LEAST_PLACES 512
#define MOST_PLACES 4096

typedef struct {
    Text domain;
    Objects values;
    uint64_t own; /* Eight kinds of eight values at most, so each has a bit. */
} Marks;

static void add_marks(Marks *marks, Text kind, Texts values) {
    EACH(each, values) {
        Text mark = CONCAT(kind, T(":"), slice(*each, 0, MOST_VALUE_CHARS)), place = before(mark, '/');
        bool is_own = ends_with(place, marks->domain) &&
                      is_among(at(place, place.size - marks->domain.size - 1), T(":.@"));
        marks->own |= (uint64_t)is_own << marks->values.size;
        PUSH(marks->values, new_string(mark));
    }
}

static Text page_digest(Text host, Text page) {
    uint64_t hash = hash_of(encoded(CONCAT(host, T("/"), page)));
    Text digits = {};
    for (int shift = 60; shift >= 32; shift -= 4) PUSH(digits, at(T("0123456789abcdef"), hash >> shift & 15));
    return digits;
}

/* Marks where the links lead: their registered domains, and their pages outside From's domain. */
static void mark_links(Marks *marks, Objects links) {
    Texts places = {}, pages = {};
    EACH(each, links) {
        Link link = split_link(unwrapped(*each));
        Text page = stripped_of(before(before(link.path, '?'), '#'), T("/"));
        Object *host = new_string(link.host);
        if (page.size && matches(PYTHON(reading.marks, SHARED_HOST), host)) {
            add_distinct(&places, CONCAT(link.host, T("/"), page_digest(link.host, page)), MOST_OF_A_KIND);
            continue;
        }
        Text domain = text_of(CALL(PYTHON(reading.links, link_domain), host));
        if (!domain.size) continue;
        add_distinct(&places, domain, MOST_OF_A_KIND);
        if (page.size && !equals(domain, marks->domain))
            add_distinct(&pages, page_digest(link.host, page), MOST_PAGES);
    }
    add_marks(marks, T("link"), places);
    add_marks(marks, T("page"), pages);
}

/* Marks the links among the targets, and adds those that are a phone number or an address to `contacts`. */
static void mark_targets(Marks *marks, Objects targets, Texts *contacts) {
    Objects links = {};
    targets = distinct(targets, ALL);
    EACH(each, targets) {
        Text start = start_of(*each, MOST_CONTACT_CHARS), scheme = lowered(slice(start, 0, 4));
        if (has_at(start, 0, T("tel:")) || has_at(start, 0, T("mailto:"))) PUSH(*contacts, start);
        else if (links.size == 8 * LIMIT(MAX_LINKS)) continue;
        else if (equals(scheme, T("http")) || equals(scheme, T("www."))) PUSH(links, *each);
    }
    mark_links(marks, links);
}

/* A bounce's own addresses, numbers and files are new each time, so it is marked by what it returns. */
static void mark_contacts_and_files(Marks *marks, Text text, Object *mail, Object *files, Object *returned) {
    if (returned == NONE) {
        add_marks(marks, T("phone"), phones_in(text));
        add_marks(marks, T("address"), addresses_in(text, GET(mail, addressees)));
    }
    Object *reply_to = value_in(GET(mail, headers), NAME("reply-to"), NULL);
    Text reply = reply_to ? text_of(CALL(PYTHON(reading.mail, address_in), reply_to)) : T("");
    if (reply.size && !equals(reply, text_of(GET(mail, sender)))) add_marks(marks, T("reply"), TEXTS(reply));
    add_marks(marks, T("account"), accounts_in(text));
    if (returned != NONE) {
        Texts words = words_of(text_of(GET(returned, about))), kept = {};
        EACH(each, words) add_distinct(&kept, text_of(METHOD(as_python(*each), decode)), MOST_OF_A_KIND);
        add_marks(marks, T("returned"), kept);
    } else if (is_true(GET(files, all))) {
        Objects kinds = items_of(CALL(PYTHON(reading.marks, file_marks), files));
        EACH(each, kinds) add_marks(marks, text_of(field(*each, 0)), texts_in(field(*each, 1)));
    }
}

/* A set of words, by their hashes. It never fills up, as it has room for twice what is put in. */
typedef struct {
    uint64_t *places, mask;
} WordSet;

static WordSet word_set(Size most) {
    Size size = (Size)4 << (63 - __builtin_clzll(most | 1));
    return (WordSet){filled_with(0, 8 * size), size - 1};
}

static uint64_t *place_in(WordSet set, uint64_t hash) {
    uint64_t place = hash >> 32;
    while (set.places[place & set.mask] && set.places[place & set.mask] != hash) place++;
    return &set.places[place & set.mask];
}

/* Returns a table of bits, with one set for each word of three letters or more. Those of `heading` count
   twice, and those of `ignored` not at all. */
static Object *table_of(Texts words, Texts heading, Texts ignored) {
    WordSet seen = word_set(words.size + ignored.size), twice = word_set(heading.size);
    Hashes ignored_hashes = hashes_of(ignored), heading_hashes = hashes_of(heading), counted = {};
    EACH(hash, ignored_hashes) *place_in(seen, *hash) = *hash;
    EACH(hash, heading_hashes) *place_in(twice, *hash) = *hash;
    RESERVE(counted, words.size);
    EACH(word, words) {
        uint64_t hash = hash_of(*word), *place = place_in(seen, hash);
        if (*place) continue;
        *place = hash;
        if (word->size > 2) PUSH(counted, hash);
        if (word->size > 1 && *place_in(twice, hash)) PUSH(counted, hash_of(CONCAT(T(" "), *word)));
    }
    Size size = LEAST_PLACES;
    while (size <= 4 * counted.size && size < MOST_PLACES) size *= 2;
    uint8_t table[MOST_PLACES / 8] = {};
    EACH(hash, counted) table[(*hash & (size - 1)) / 8] |= 0x80 >> *hash % 8;
    return new_bytes(table, size / 8);
}

/* Returns the runs of bytes that are letters in Latin-1. Released tables have left out just these. */
static Texts names_in(Text header) {
    Bytes bytes = encoded(lowered(header));
    return split(
        MAPPED(bytes, is_lower(c) || is_among(c, T("ªµº")) || (c >= 0xC0 && c != 0xD7) ? c : ' '), ' '
    );
}

static Text shown_text(Object *mail, Object *body) {
    Object *page = GET(body, page), *shown = GET(page, text);
    if (!is_true(shown) || is_true(METHOD(shown, isspace))) shown = GET(body, plain);
    if (!is_true(shown)) shown = GET(page, whole_text);
    if (!is_true(shown)) shown = METHOD(NAME("\n"), join, GET(mail, plain));
    return start_of(shown, MOST_MARKED_CHARS);
}

static Object *marks_of(Object *mail, Object *body, Object *files, Object *returned) {
    Object *headers = GET(mail, headers), *said = GET(files, content);
    Object *domain = registered_domain(after_last(text_of(GET(mail, sender)), '@'));
    Text name = before_last(HEADER(headers, "from"), '<');
    Text heading = CONCAT(text_of(GET(body, subject)), T("\n"), name, T("\n"));
    Objects targets = items_of(GET(GET(body, page), links)), file_links = items_of(GET(said, links));
    Text text = replaced(CONCAT(heading, shown_text(mail, body)), next_link, T(" "), &targets);
    Text enclosed = replaced(start_of(GET(said, text), MOST_MARKED_CHARS), next_link, T(" "), NULL);
    EACH(each, file_links) PUSH(targets, *each);

    Marks marks = {text_of(domain)};
    Texts contacts = TEXTS(text, enclosed);
    mark_targets(&marks, targets, &contacts);
    mark_contacts_and_files(&marks, normalised(joined(T("\n"), contacts)), mail, files, returned);

    /* The words of the subject and of the sender's name count twice, and the reader's name not at all. */
    Object *words = table_of(words_of(text), words_of(heading), names_in(HEADER(headers, "to")));
    bool is_awaited =
        is_true(GET(files, unopened)) && is_true(CALL(PYTHON(reading.marks, are_awaited), files));
    Object *file_words =
        enclosed.size || is_awaited ? table_of(words_of(enclosed), (Texts){}, (Texts){}) : new_bytes("", 0);
    return RECORD(
        PYTHON(reading.fingerprint, Marks), new_tuple(marks.values), words, domain, new_int(marks.own),
        file_words
    );
}
