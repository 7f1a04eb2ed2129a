/* Finds links in text, and splits them up. */

#define MOST_LINK_CHARS 200

static Size scheme_at(Text text, Size place) {
    return has_at(text, place, T("http://")) ? 7 : has_at(text, place, T("https://")) ? 8 : 0;
}

/* Finds the next link, as `links.URL` does. The span is empty if there is none. */
static Span next_link(Text text, Size from) {
    for (Size place = from; (place = RUN(text, place, c != ':' && c != '.')) < text.size; place++) {
        Size start = place - (at(text, place) == '.' ? 3 : at(text, place - 1) == 's' ? 5 : 4);
        Size known = at(text, place) == '.' ? 4 * has_at(text, start, T("www.")) : scheme_at(text, start);
        if (!known || start < from) continue;
        Size end = RUN(text, start + known, !is_space(c) && !is_among(c, T("<>\"'()[]")));
        if (end > start + known) return (Span){start, end};
    }
    return (Span){};
}

static bool starts_in_any_case(Object *link, Text start) {
    return equals(lowered(start_of(link, start.size)), start);
}

/* Returns a link as its author wrote it. A wrapper has a whole link inside it, if only in base64. */
static Object *unwrapped(Object *link) {
    Text text = start_of(link, CONSTANT(reading.links, MAX_WRAPPED_CHARS));
    bool may_be_wrapped = find(text, T("http"), 1) > 0 || find(text, T("aHR0c"), 1) > 0;
    return may_be_wrapped ? CALL(PYTHON(reading.links, unwrapped), link) : link;
}

typedef struct {
    Text host, path;
} Link;

/* Returns a link's host and what follows its port, in lower case. */
static Link split_link(Object *link) {
    Text text = lowered(start_of(link, MOST_LINK_CHARS));
    Size start = scheme_at(text, 0), end = RUN(text, start, !is_among(c, T("/?#")));
    Text authority = slice(text, start, end);
    Text host = before(contains(authority, T("@")) ? after(authority, '@') : authority, ':');
    return (Link){host, slice(text, end, ALL)};
}

static Object *registered_domain(Text host) {
    return CALL(PYTHON(reading.links, registered_domain), new_string(host));
}
