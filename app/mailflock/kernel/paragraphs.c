/* Splits a text into paragraphs, makes blocks of those near its top and bottom, and leaves some out. */

/* A banner may have a heading; a signature in HTML has a paragraph a line, and footers follow it. */
#define TOP_BLOCKS 3
#define BOTTOM_BLOCKS 8
/* A shorter paragraph, such as a name, says too little to matter. */
#define LEAST_LETTERS 8
#define MOST_PARAGRAPH_CHARS 4000
#define MOST_PARAGRAPHS 1000
#define MOST_WARNING_CHARS 500

typedef struct {
    Text gap_above, text;
    Size start;
    Object *key; /* Only one that is a block has it. */
    bool is_gone;
} Paragraph;

typedef LIST(Paragraph) Paragraphs;
typedef LIST(Paragraph *) Chosen;

/* `blocks.LeftOut`, with empty sets if nothing is to be left out. */
typedef struct {
    Object *common, *quoted, *struck;
    bool nothing;
} LeftOut;

static LeftOut left_out_in(Object *given) {
    bool nothing = is_true(GET(given, nothing));
    if (nothing) return (LeftOut){new_set(), new_set(), new_set(), true};
    return (LeftOut){GET(given, common), GET(given, quoted), GET(given, struck), false};
}

/* Returns the start of the next line if this one is blank or a rule, and else 0. */
static Size past_a_blank_line(Text text, Size start) {
    Size rule = RUN(text, start, is_among(c, T("-_=*")));
    Size end = RUN(text, rule - start >= 2 ? rule : start, c != '\n' && is_space(c));
    return at(text, end) == '\n' ? end + 1 : 0;
}

static Paragraphs paragraphs_of(Text text) {
    Paragraphs all = {};
    Size gap = 0, start = 0;
    for (Size end = 0; (end = next(text, '\n', end)) < text.size;) {
        Size below = end + 1;
        for (Size past; (past = past_a_blank_line(text, below));) below = past;
        if (below > end + 1) {
            PUSH(all, (Paragraph){slice(text, gap, start), slice(text, start, end), start});
            gap = end, start = below;
        }
        end = below;
    }
    PUSH(all, (Paragraph){slice(text, gap, start), slice(text, start, ALL), start});
    return all;
}

/* Returns a paragraph's key, or NULL if it is too short or too long to be a block.
   Only its letters count: not how it is wrapped, and no date, link or address in it. */
static Object *paragraph_key(Text text) {
    if (text.size > MOST_PARAGRAPH_CHARS || text.size < LEAST_LETTERS / 4) return NULL;
    if (contains(text, T("://"))) text = replaced(text, next_link, T(""), NULL);
    text = replaced(text, next_address, T(""), NULL);
    /* Half of a surrogate pair would be encoded as a question mark, which is no letter. */
    Bytes letters = encoded(MAPPED(
        text, is_lower(c | 32)                             ? c | 32
              : c < 128 || c == 0xA0 || c - 0xD800 < 0x800 ? END
                                                           : c
    ));
    if (letters.size < LEAST_LETTERS) return NULL;
    /* The first two bits are the kind of block, and zeros for text. */
    int size = CONSTANT(reading.layout, KEY_BYTES);
    return as_python(big_endian(hash_of(letters) >> (64 - 8 * size + 2), size));
}

/* Adds up to `most` blocks to those chosen, going from the paragraph `first` towards `stop`. */
static void choose_blocks(Chosen *chosen, Paragraphs all, Size first, Size stop, Size most) {
    Size step = first < stop ? 1 : -1, full = chosen->size + most;
    for (Size place = first; place != stop && (place - first) * step < MOST_PARAGRAPHS; place += step) {
        Paragraph *each = &all.items[place];
        if ((each->key = each->key ?: paragraph_key(each->text))) PUSH(*chosen, each);
        if (chosen->size == full) return;
    }
}

static bool is_a_warning(Text text) {
    if (text.size > MOST_WARNING_CHARS) return false;
    Text said = lowered(text);
    return has_any(said, SIGNS(reading.blocks, WARNING_SIGNS)) &&
           is_true(CALL(PYTHON(reading.blocks, is_a_warning), new_string(said)));
}

/* Leaves out what a service has added, and returns that, unless a block of it has been struck. */
static Object *leave_out_appended(Object *text, Paragraphs all, Object *struck) {
    Object *added = CALL(PYTHON(reading.text.appended, appended_span), text);
    Span span = {int_of(GET(added, start)), int_of(GET(added, stop))};
    Chosen inside = {};
    EACH(each, all)
        if (span.start <= each->start && each->start < span.end) PUSH(inside, each);
    EACH(each, inside)
        if ((*each)->key && is_in((*each)->key, struck)) return NULL;
    EACH(each, inside) (*each)->is_gone = true;
    return inside.size ? own(PyUnicode_Substring(text, span.start, span.end)) : NULL;
}

/* Leaves out all from the first of the parent's paragraphs to the last, and returns the blocks that still
   count. */
static Chosen leave_out_quoted(Chosen blocks, Paragraphs all, Object *quoted) {
    Chosen every = {}, own_blocks = {};
    choose_blocks(&every, all, 0, all.size, all.size);
    Paragraph *first = NULL, *last = NULL;
    EACH(each, every)
        if (is_in((*each)->key, quoted)) first = first ?: *each, last = *each;
    /* A mail that only repeats its parent is a copy of it, and no answer. */
    bool is_an_answer = false;
    if (first)
        EACH(each, every) is_an_answer |= !(*each)->is_gone && (*each < first || *each > last);
    if (!is_an_answer) return blocks;
    EACH(each, blocks)
        if ((*each)->is_gone || *each < first || *each > last) PUSH(own_blocks, *each);
    for (; first <= last; first++) first->is_gone = true;
    return own_blocks;
}

typedef struct {
    Object *text;
    Objects blocks, gone;
} Cut;

/* Returns the text that remains, the blocks of the whole text, and the paragraphs that went. */
static Cut without_paragraphs(Object *text, LeftOut left_out) {
    Text whole = text_of(text);
    Paragraphs all = paragraphs_of(whole);
    Chosen blocks = {};
    choose_blocks(&blocks, all, 0, all.size, TOP_BLOCKS);
    /* A warning is left out from the first mail on, and is learned like any other block. */
    if (!left_out.nothing)
        EACH(each, blocks)
            (*each)->is_gone = is_a_warning((*each)->text) && !is_in((*each)->key, left_out.struck);
    if (blocks.size == TOP_BLOCKS)
        choose_blocks(&blocks, all, all.size - 1, blocks.items[TOP_BLOCKS - 1] - all.items, BOTTOM_BLOCKS);
    EACH(each, blocks) (*each)->is_gone |= is_in((*each)->key, left_out.common);
    bool may_have_appended =
        !left_out.nothing && has_any(whole, SIGNS(reading.text.appended, APPENDED_SIGNS));
    Object *appended = may_have_appended ? leave_out_appended(text, all, left_out.struck) : NULL;
    if (is_true(left_out.quoted)) blocks = leave_out_quoted(blocks, all, left_out.quoted);

    Cut cut = {text};
    EACH(each, blocks)
        PUSH(cut.blocks, RECORD(PYTHON(reading.blocks, Block), (*each)->key, new_string((*each)->text)));
    EACH(each, all)
        if (each->is_gone) PUSH(cut.gone, new_string(each->text));
    if (appended) PUSH(cut.gone, appended);
    if (!cut.gone.size) return cut;
    /* Each paragraph that stays keeps the gap above it. */
    Text kept = {};
    EACH(each, all) {
        if (each->is_gone || !stripped(each->text).size) continue;
        add(&kept, kept.size ? each->gap_above : T("\n"));
        add(&kept, each->text);
    }
    cut.text = new_string(kept);
    return cut;
}
