/* From a mail's text to its blocks, its fingerprint and its marks. */

/* Returns a `Remainder` with all that the mail says: in its body, under a forward header, and in its files.
 */
static Object *remainder_with_files(Object *mail, Object *body, Object *files, Object *left_out) {
    bool keeps_all = is_true(GET(left_out, nothing));
    Object *attached = keeps_all ? GET(files, all) : GET(files, without_codes);
    Object *nothing = PYTHON(reading.attachments.readers, EMPTY),
           *said = keeps_all ? nothing : GET(files, content);
    Object *found = remainder_of(mail, body, attached, left_out);
    if (!has_letters(text_of(GET(GET(found, content), text))))
        found = CALL(
            PYTHON(reading.text.stand_ins, with_a_stand_in), mail, body, attached, said, found, left_out
        );
    return said == nothing ? found : CALL(PYTHON(reading.text.stand_ins, with_enclosed), found, said);
}

static Object *sketch_of(Object *mail, Object *body, Object *files, Object *left_out) {
    Object *found = remainder_with_files(mail, body, files, left_out);
    Object *content = GET(found, content), *common = GET(found, common), *seen = own(PySet_New(common));
    Objects blocks = items_of(GET(found, blocks));
    Bytes own_blocks = {};
    EACH(each, blocks)
        if (is_new(field(*each, 0), seen)) add(&own_blocks, bytes_of(field(*each, 0)));
    Object *text = is_true(GET(content, is_sealed)) ? NAME("")
                   : is_true(GET(mail, html))       ? GET(content, text)
                                                    : GET(content, lines);
    return RECORD(
        PYTHON(reading.reading, Sketch), fingerprint_of(mail, content, files), as_python(own_blocks), common,
        own(PyUnicode_Substring(text, 0, LIMIT(MAX_OPENING_CHARS))), new_tuple(blocks)
    );
}
