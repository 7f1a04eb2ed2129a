/* Finds what a mail's author or template wrote: its body without signature, list footer and the blocks that
   are left out. `text/content.py` has the records and the patterns. */

#define MOST_DOMAIN_BLOCKS 6
#define LEAST_RULE_CHARS 20
/* Enough for MAX_WORDS words even where links and indentation take most of the room. */
#define MOST_OWN_CHARS (16 * LIMIT(MAX_WORDS))

static bool matches(Object *pattern, Object *string) { return METHOD(pattern, match, string) != NONE; }

/* Returns the text above its signature. On a list, a ruled line starts a footer too; elsewhere it is
   decoration. */
static Text above_the_footer(Text text, bool on_list) {
    Size first_word = RUN(text, 0, is_space(c));
    Size start = greater(0, text.size - CONSTANT(reading.text.body, MAX_FOOTER_CHARS));
    while ((start = next(text, '\n', start)) < text.size) {
        Size dashes = RUN(text, start + 1, c == '-') - start - 1;
        Size length = dashes ?: RUN(text, start + 1, c == '_') - start - 1;
        Size end = start + 1 + length + (dashes && at(text, start + 1 + length) == ' ');
        bool is_rule = at(text, end) == '\n' && (dashes == 2 || length >= LEAST_RULE_CHARS);
        if (is_rule && (on_list || dashes == 2) && first_word < start) return slice(text, 0, start);
        start = is_rule ? end + 1 : start + 1;
    }
    return text;
}

static Span next_escaped_from(Text text, Size from) {
    Size found = find(text, T("\n>From "), from);
    return found < 0 ? (Span){} : (Span){found + 1, found + 2};
}

/* Returns the text without its signature, list footer, legal notice and phone's tagline. */
static Text without_signature(Object *string, bool on_list) {
    Text text = text_of(string);
    if (has_any(text, SIGNS(reading.text.content, SECRET)))
        text = text_of(CALL(PYTHON(reading.text.content, without_legal_notices), string));
    text = without_end(above_the_footer(without_end(text), on_list));
    Object *last_line = new_string(stripped(after_last(text, '\n')));
    if (METHOD(PYTHON(reading.text.content, TAGLINE), fullmatch, last_line) != NONE)
        text = before_last(text, '\n');
    return replaced(slice(stripped(text), 0, MOST_OWN_CHARS), next_escaped_from, T(""), NULL);
}

typedef struct {
    Text text, plain;
    Objects links;
} Own;

/* The text and the links that stood in it are the page's, unless that has neither text nor links. */
static Own own_text(Object *body, Object *plain, Object *page) {
    bool on_list = is_true(GET(body, on_list)), has_html = is_true(GET(body, has_html));
    Own found = {.plain = without_signature(plain, on_list)};
    Text shown = has_html ? without_signature(GET(page, text), on_list) : T("");
    bool is_page = shown.size || (has_html && is_true(GET(page, links)));
    found.text = replaced(is_page ? shown : found.plain, next_link, T(" "), &found.links);
    return found;
}

/* Adds the page's links to those of the text, unwraps all, and returns the names of its inline pictures. */
static Objects settle_links(Own *said, Object *page) {
    Objects targets = items_of(GET(page, links)), links = {}, pictures = {};
    Size most = LIMIT(MAX_LINKS);
    EACH(each, targets) {
        if (starts_in_any_case(*each, T("http"))) PUSH(links, *each);
        else if (pictures.size < most && starts_in_any_case(*each, T("cid:"))) PUSH(pictures, *each);
    }
    EACH(each, said->links) PUSH(links, *each);
    links = distinct(links, 2 * most);
    bool was_wrapped = false;
    EACH(each, links) {
        Object *inner = unwrapped(*each);
        was_wrapped |= inner != *each;
        *each = inner;
    }
    if (was_wrapped)
        said->plain = text_of(CALL(PYTHON(reading.links, with_all_unwrapped), new_string(said->plain)));
    said->links = distinct(links, most);
    return pictures;
}

static Text first_lines(Text text) {
    Size end = -1;
    for (Size line = 0; line < LIMIT(MAX_LINES) && end < text.size; line++) end = next(text, '\n', end + 1);
    return slice(text, 0, end);
}

static Object *common_among(Objects blocks, Object *common) {
    Objects keys = {};
    EACH(each, blocks)
        if (is_in(field(*each, 0), common)) PUSH(keys, field(*each, 0));
    return own(PyFrozenSet_New(new_tuple(keys)));
}

/* Adds the blocks of a step that returns what remains, and its blocks. */
static Object *remaining(Object *step, Objects *blocks) {
    Objects found = items_of(field(step, 1));
    EACH(each, found) PUSH(*blocks, *each);
    return field(step, 0);
}

/* Adds the blocks of the links' domains, and returns those domains that are common. */
static Object *common_domains_of(Objects links, Objects *blocks, Object *common) {
    Objects domains = {};
    EACH(each, links) PUSH(domains, registered_domain(split_link(*each).host));
    domains = distinct(domains, MOST_DOMAIN_BLOCKS);
    Object *found = new_set();
    EACH(each, domains) {
        Object *block = PUSH(*blocks, CALL(PYTHON(reading.blocks, domain_block), *each));
        if (is_in(field(block, 0), common)) is_new(*each, found);
    }
    return found;
}

/* Leaves out paragraphs, subject tags, logos and link domains, and returns a `Remainder`. */
static Object *remainder_of(Object *mail, Object *body, Object *files, Object *given) {
    LeftOut left_out = left_out_in(given);
    Object *page = GET(body, page), *plain = GET(body, plain), *shown = GET(page, text), *whole_text = NONE;
    bool has_page = is_true(shown) && !is_true(METHOD(shown, isspace));
    Cut cut = without_paragraphs(has_page ? shown : plain, left_out);
    if (cut.gone.size) whole_text = new_string(own_text(body, plain, page).text);
    if (cut.gone.size && has_page) {
        page = CALL(PYTHON(reading.text.html, without_frames), page, cut.text, new_list(cut.gone));
        /* The plain part is only another form of the page, and loses no block that the page has kept. */
        LeftOut alike = {common_among(cut.blocks, left_out.common), left_out.quoted, left_out.struck};
        plain = without_paragraphs(plain, alike).text;
    } else if (cut.gone.size) {
        plain = cut.text;
    }

    Objects blocks = cut.blocks;
    Object *subject =
        remaining(CALL(PYTHON(reading.text.leaving_out, without_tags), GET(body, subject), given), &blocks);
    if (is_true(files))
        files =
            remaining(CALL(PYTHON(reading.text.leaving_out, without_logos), files, left_out.common), &blocks);
    Own said = own_text(body, plain, page);
    Objects pictures = settle_links(&said, page);
    Object *common_domains = common_domains_of(said.links, &blocks, left_out.common);

    Object *whole_subject = GET(mail, subject), *reply_prefix = PYTHON(reading.text.content, REPLY_PREFIX);
    Object *content = RECORD(
        PYTHON(reading.text.content, Content), subject, new_string(said.text),
        new_string(first_lines(said.plain)), new_list(said.links), new_list(pictures), GET(page, tags),
        GET(page, frame), GET(body, in_thread),
        new_bool(matches(reply_prefix, whole_subject) || matches(reply_prefix, subject)), GET(body, quotes),
        files, common_domains, whole_text,
        /* enclosed, only_files, is_sealed */ NAME(""), new_bytes("", 0), new_bool(false)
    );
    return RECORD(
        PYTHON(reading.text.content, Remainder), content, new_list(blocks),
        common_among(blocks, left_out.common)
    );
}
