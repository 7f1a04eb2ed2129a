/* Makes a mail's fingerprint, by choosing the tokens of each view and having them sketched. An empty token
   counts as none. `layout.py` says where each view goes. */

#define EDGE_WORDS 25
#define MOST_LETTERS 1000
#define LEAST_BRAND_LETTERS 5
#define BRANDED 1000
#define PICTURE_GRID 16

#define INDEX_IN(names, name) ONCE(Size, int_of(METHOD(PYTHON(reading.layout, names), index, NAME(name))))
#define SET_SIZE(sketches, name, size) \
    (sketches.views[VIEW("sizes").start + INDEX_IN(SIZES, name)] = on_log_scale(size))
#define SET_FLAG(sketches, name, is_set) \
    (sketches.views[VIEW("flags").start] |= (is_set) << INDEX_IN(FLAGS, name))

static uint8_t on_log_scale(Size size) {
    return lesser(CONSTANT(reading.layout, STEPS_PER_DOUBLING) * log2(size + 1) + 0.5, 255);
}

static void copy_view(Sketches sketches, View view, const void *bytes) {
    memcpy(sketches.views + view.start, bytes, view.size);
}

/* Sketches what the mail says, and returns its first letters. Its words serve five views, and are hashed
   once. */
static Bytes sketch_words(Sketches sketches, Text text) {
    Texts words = words_of(text);
    Hashes hashes = hashes_of(words);
    sketch_hashes(sketches, VIEW("words"), hashes);
    copy_view(sketches, VIEW("word_counts"), sketches.occurrences + VIEW("words").start);
    sketch_hashes(sketches, VIEW("phrases"), hashes);
    /* Opening and closing never overlap, so that a short mail's greeting or tagline shows in only one. */
    Size edge = lesser(EDGE_WORDS, (words.size + 1) / 2);
    sketch_hashes(sketches, VIEW("opening"), (Hashes){hashes.items, edge});
    sketch_hashes(sketches, VIEW("closing"), (Hashes){hashes.items + hashes.size - edge, edge});
    Bytes letters = slice(joined(T(""), words), 0, MOST_LETTERS);
    sketch_letters(sketches, VIEW("letters"), letters);
    SET_SIZE(sketches, "words", words.size);
    return letters;
}

/* This view is equal only for copies. Several tokens fill it, so that it cannot agree by chance. */
static void sketch_verbatim(Sketches sketches, Object *mail, Object *content, Text text) {
    Object *whole_text = GET(content, whole_text);
    Text sender = text_of(GET(mail, sender)), subject = text_of(GET(mail, subject));
    Text parent = HEADER(GET(mail, headers), "in-reply-to");
    Bytes said = encoded(
        joined(T("\n"), TEXTS(sender, subject, parent, whole_text == NONE ? text : text_of(whole_text)))
    );
    Bytes files = bytes_of(GET(content, only_files));
    if (!files.size && RUN(said, 0, is_blank(c)) == said.size) return;
    uint64_t digest = hash_of(or_else(files, said));
    Texts rotations = {};
    for (int bits = 0; bits < 64; bits += 8) PUSH(rotations, big_endian(rotated(digest, bits), 8));
    sketch(sketches, VIEW("verbatim"), rotations);
}

/* Sketches who sent the mail, and notes whether its text or its sender's name spells its domain.
   A firm's mail does. Two such mails from two domains are of two firms; a forged sender says nothing. */
static void sketch_sender(Sketches sketches, Object *mail, Bytes letters) {
    Text sender = text_of(GET(mail, sender)), host = after_last(sender, '@');
    Texts name = words_of(before_last(HEADER(GET(mail, headers), "from"), '<'));
    sketch(sketches, VIEW("sender"), TEXTS(encoded(sender)));
    sketch(sketches, VIEW("sender_domain"), TEXTS(encoded(text_of(registered_domain(host)))));
    sketch(sketches, VIEW("sender_name"), TEXTS(joined(T(" "), name)));
    Texts labels = words_of(MAPPED(before_last(host, '.'), c == '-' ? END : c));
    Bytes said = CONCAT(joined(T(""), name), letters);
    EACH(label, labels)
        if (label->size >= LEAST_BRAND_LETTERS && contains(said, *label))
            SET_SIZE(sketches, "brand", BRANDED);
}

static void sketch_subject(Sketches sketches, Text whole, Text untagged) {
    Bytes letters = joined(T(" "), words_of(untagged));
    sketch_letters(sketches, VIEW("subject"), letters);
    SET_SIZE(sketches, "subject", letters.size);
    Size start = find_last(whole, untagged), tags = start < 0 ? whole.size - untagged.size : start;
    sketches.views[VIEW("subject_tags").start] =
        lesser(tags, CONSTANT(reading.fingerprint, MAX_SUBJECT_CHARS));
}

/* Adds the largest picture, and returns the choices of the program that saved it. */
static Texts sketch_picture(Sketches sketches, Object *picture) {
    Size width = int_of(GET(picture, width)), height = int_of(GET(picture, height));
    Size bytes = int_of(GET(picture, file_bytes));
    Bytes size = CONCAT(decimal(width / PICTURE_GRID), T(" "), decimal(height / PICTURE_GRID));
    if (width) sketch(sketches, VIEW("picture_size"), TEXTS(size));
    copy_view(sketches, VIEW("thumbnail"), numbers_in(GET(picture, thumbnail), VIEW("thumbnail").size));
    copy_view(sketches, VIEW("detail"), numbers_in(GET(picture, detail), VIEW("detail").size));
    SET_SIZE(sketches, "picture_width", width);
    SET_SIZE(sketches, "picture_height", height);
    SET_SIZE(sketches, "picture_bytes", bytes);
    SET_FLAG(sketches, "picture", bytes > 0);
    Objects encoding = items_of(GET(picture, encoding));
    Texts choices = {};
    EACH(each, encoding) PUSH(choices, bytes_of(*each));
    return choices;
}

static void sketch_files(Sketches sketches, Object *content, Object *files) {
    Objects attached = items_of(GET(content, attachments)),
            inline_pictures = items_of(GET(content, inline_pictures));
    Hashes tokens = {};
    EACH(each, attached) PUSH(tokens, int_of(GET(*each, token)));
    sketch_hashes(sketches, VIEW("attachments"), tokens);
    Texts shapes = {};
    if (attached.size) {
        shapes = sketch_picture(sketches, METHOD(files, largest_picture, GET(content, attachments)));
        add_name_shapes(&shapes, GET(attached.items[0], filename));
    }
    if (inline_pictures.size) add_name_shapes(&shapes, inline_pictures.items[0]);
    sketch(sketches, VIEW("file_shapes"), shapes);
    sketch(sketches, VIEW("enclosed"), words_of(text_of(GET(content, enclosed))));
    SET_SIZE(sketches, "attachments", attached.size);
    SET_SIZE(sketches, "inline_pictures", inline_pictures.size);
}

static Object *fingerprint_of(Object *mail, Object *content, Object *files) {
    Sketches sketches = new_sketches();
    Object *headers = GET(mail, headers), *subject = GET(mail, subject), *html = GET(mail, html);
    Objects tags = items_of(GET(content, tags)), links = items_of(GET(content, links));
    Text text = text_of(GET(content, text));

    sketch_sender(sketches, mail, sketch_words(sketches, text));
    sketch_verbatim(sketches, mail, content, text);
    sketch_subject(sketches, text_of(subject), text_of(GET(content, subject)));
    sketch_files(sketches, content, files);
    sketch_headers(sketches, headers);
    sketch_parts(sketches, items_of(GET(mail, structure)));
    sketch_tags(sketches, tags);
    if (is_true(html)) sketch_written_tags(sketches, field(html, 0), GET(content, frame));
    sketch_links(sketches, links, GET(content, common_domains));
    Size lines = sketch_lines(sketches, text_of(GET(content, lines)));

    SET_SIZE(sketches, "lines", lines);
    SET_SIZE(sketches, "tags", tags.size);
    SET_SIZE(sketches, "links", links.size);
    SET_FLAG(sketches, "in_thread", is_true(GET(content, in_thread)));
    SET_FLAG(sketches, "reply_subject", is_true(GET(content, reply_subject)));
    SET_FLAG(sketches, "quotes", is_true(GET(content, quotes)));
    SET_FLAG(sketches, "list_mail", is_in(NAME("list-post"), headers));
    SET_FLAG(sketches, "html", is_true(html));
    SET_FLAG(sketches, "plain", lines > 0);
    SET_FLAG(sketches, "patch", METHOD(PYTHON(reading.views, PATCH_SUBJECT), search, subject) != NONE);

    Object *keys = as_python(is_true(GET(content, is_sealed)) ? T("") : keys_of(sketches));
    Object *shown =
        new_string(start_of(GET(mail, masked_subject), CONSTANT(reading.fingerprint, MAX_SUBJECT_CHARS)));
    return RECORD(
        PYTHON(reading.fingerprint, Fingerprint), new_bytes(sketches.views, FINGERPRINT_BYTES), keys, shown
    );
}
