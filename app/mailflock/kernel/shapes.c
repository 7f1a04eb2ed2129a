/* Sketches how a mail is built, which stays the same when a template's words change. */

#define MOST_NAME_CHARS 200
#define MOST_SOURCE_CHARS 8000
#define MOST_PART_HEADS 8

static bool is_alphanumeric(Char byte) { return is_lower(byte | 32) || is_figure(byte) || byte - 128 < 128; }
static Char case_of(Char byte) {
    return is_lower(byte) ? 'a' : is_upper(byte) ? 'A' : is_figure(byte) ? '0' : byte;
}

/* Both keep the punctuation as it is. A layout has an "a" for each letter or digit, and a shape for each run.
 */
static Bytes layout_of(Bytes bytes) { return MAPPED(bytes, is_alphanumeric(c) ? 'a' : c); }

static Bytes shape_of(Bytes bytes) {
    return MAPPED(bytes, !is_alphanumeric(c) ? c : is_alphanumeric(at(bytes, index - 1)) ? END : 'a');
}

/* Returns each kind of character that occurs, once and in order. */
static Bytes cases_in(Bytes bytes) {
    bool occurs[256] = {};
    Bytes cases = {};
    EACH(each, bytes) occurs[(uint8_t)case_of(*each)] = true;
    for (Char byte = 0; byte < 256; byte++)
        if (occurs[byte]) PUSH(cases, byte);
    return cases;
}

static Bytes address_syntax(Text header) {
    return MAPPED(slice(header, 0, 80), is_among(c, T("\"<>()@,")) ? c : END);
}

#define HEADER(headers, name) text_of(value_in(headers, NAME(name), NAME("")))

static Text or_else(Text first, Text second) { return first.size ? first : second; }

static void add_habit(Texts *habits, Text name, Bytes habit) {
    if (habit.size) PUSH(*habits, CONCAT(name, T(" "), habit));
}

/* Sketches the habits of the program that wrote the headers, and the thread. */
static void sketch_headers(Sketches sketches, Object *headers) {
    Objects names = items_of(headers);
    Texts order = {}, habits = {};
    EACH(name, names)
        if (is_in(*name, PYTHON(reading.views, AUTHOR_HEADERS))) PUSH(order, text_of(*name));
    sketch(sketches, VIEW("header_order"), order);

    Object *found =
        METHOD(PYTHON(reading.views, BOUNDARY), search, value_in(headers, NAME("content-type"), NAME("")));
    Bytes boundary = found == NONE ? T("") : encoded(text_of(METHOD(found, group, new_int(1))));
    Text message_id = HEADER(headers, "message-id");
    Bytes id = encoded(before(message_id, '@')), date = shape_of(encoded(HEADER(headers, "date")));
    Bytes mailer = encoded(or_else(HEADER(headers, "x-mailer"), HEADER(headers, "user-agent")));
    add_habit(&habits, T("id"), shape_of(id));
    add_habit(&habits, T("id layout"), layout_of(id));
    add_habit(&habits, T("id case"), MAPPED(cases_in(id), is_among(c, T("aA0")) ? c : END));
    add_habit(&habits, T("boundary"), shape_of(boundary));
    add_habit(&habits, T("boundary layout"), layout_of(boundary));
    add_habit(&habits, T("mailer"), MAPPED(mailer, is_figure(c) || c == '.' ? END : c));
    add_habit(&habits, T("mailer version"), mailer);
    add_habit(&habits, T("from"), address_syntax(HEADER(headers, "from")));
    add_habit(&habits, T("to"), address_syntax(HEADER(headers, "to")));
    add_habit(&habits, T("date"), MAPPED(date, c == '-' ? '+' : c));
    sketch(sketches, VIEW("header_shapes"), habits);

    /* The first of these Message-IDs began the thread. */
    Text ids = or_else(HEADER(headers, "references"), or_else(HEADER(headers, "in-reply-to"), message_id));
    sketch(sketches, VIEW("thread"), TEXTS(encoded(stripped_of(before(ids, '>'), T(" <")))));
}

/* Sketches the MIME tree, and how the parts' own headers are written. Tools that pose as a mail client rarely
   copy those well. */
static void sketch_parts(Sketches sketches, Objects structure) {
    Texts tree = {}, heads = {};
    EACH(part, structure) {
        Bytes lines = encoded(text_of(*part)), summary = PUSH(tree, before(lines, '\n'));
        if (tree.size == 1 || tree.size > 1 + MOST_PART_HEADS) continue;
        Texts headers = summary.size < lines.size ? split(after(lines, '\n'), '\n') : (Texts){}, names = {};
        Bytes kind = PUSH(names, before(after(summary, ' '), '/'));
        EACH(header, headers) {
            Bytes name = PUSH(names, before(*header, ':')), value = after(*header, ':');
            PUSH(heads, CONCAT(kind, name, shape_of(value)));
            if (!equals(name, T("content-id"))) continue;
            PUSH(heads, layout_of(slice(value, 0, 20)));
            PUSH(heads, cases_in(value));
        }
        PUSH(heads, joined(T(" "), names));
    }
    sketch(sketches, VIEW("mime_tree"), tree);
    sketch(sketches, VIEW("mime_tree.heads"), heads);
}

/* Of each line count its rough length, and the kinds of character that it starts and ends with. */
static Size sketch_lines(Sketches sketches, Text text) {
    Texts lines = text.size ? split(encoded(text), '\n') : (Texts){};
    Hashes tokens = {};
    EACH(line, lines) {
        Size bits = line->size ? 64 - __builtin_clzll(line->size) : 0;
        Char token[] = {
            '0' + bits / 10, '0' + bits % 10, ' ', case_of(at(*line, 0)), case_of(at(*line, line->size - 1))};
        PUSH(tokens, hash_of(slice((Text){token, 5}, bits < 10, line->size ? 5 : 3)));
    }
    sketch_hashes(sketches, VIEW("layout"), tokens);
    return lines.size;
}

static bool follows_a_scheme(Bytes source, Size colon) {
    Bytes above = slice(source, 0, colon);
    return ends_with(above, T("http")) || ends_with(above, T("https")) || ends_with(above, T("cid"));
}

/* Parsing evens out the habits that tell tools apart, so the first tags also count as they are written:
   without digits, and up to any link, which may differ for each recipient. */
static void sketch_written_tags(Sketches sketches, Object *markup, Object *frame) {
    Bytes source = encoded(MAPPED(start_of(markup, MOST_SOURCE_CHARS), is_figure(c) ? END : c));
    Texts tags = {};
    bool has_frame = is_true(frame);
    for (Size start = 0, end; (start = next(source, '<', start)) < source.size; start = end) {
        end = start + 1;
        if (at(source, end) != '!' && !is_lower(at(source, end) | 32)) continue;
        end = RUN(source, end, c != '<' && c != '>' && !(c == ':' && follows_a_scheme(source, past)));
        Bytes tag = slice(source, start, end);
        if (!has_frame || !is_in(CALL(PYTHON(reading.text.html, squeezed_tag), as_python(tag)), frame))
            PUSH(tags, tag);
    }
    sketch(sketches, VIEW("styles"), tags);
}

static void sketch_tags(Sketches sketches, Objects tags) {
    Hashes hashes = {};
    EACH(tag, tags) {
        Memory bytes = memory_of(own(PyUnicode_AsEncodedString(*tag, NULL, "replace")));
        PUSH(hashes, hash_of_memory(bytes));
    }
    sketch_hashes(sketches, VIEW("tags"), hashes);
}

/* Sketches the links' registered domains, the words of their paths, and their shapes. */
static void sketch_links(Sketches sketches, Objects links, Object *common_domains) {
    Texts domains = {}, paths = {}, shapes = {};
    EACH(each, links) {
        Link link = split_link(*each);
        Object *domain = registered_domain(link.host);
        if (is_in(domain, common_domains)) {
            /* All links of a common domain look alike, so only the very same one is evidence. */
            if (link.path.size > 1) PUSH(paths, encoded(CONCAT(link.host, link.path)));
            continue;
        }
        PUSH(domains, encoded(text_of(domain)));
        PUSH(shapes, CONCAT(decimal(count_of(link.host, '.')), T(" "), shape_of(encoded(link.path))));
        for (Size start = 0, end; start < link.path.size; start = end + 1)
            PUSH(
                paths, encoded(slice(link.path, start, end = RUN(link.path, start, is_word(c) || c == '-')))
            );
    }
    sketch(sketches, VIEW("link_domains"), domains);
    sketch(sketches, VIEW("link_paths"), paths);
    sketch(sketches, VIEW("link_shapes"), shapes);
}

static void add_name_shapes(Texts *shapes, Object *name) {
    Bytes bytes = encoded(start_of(name, MOST_NAME_CHARS));
    PUSH(*shapes, shape_of(bytes));
    PUSH(*shapes, layout_of(slice(bytes, 0, 24)));
}
