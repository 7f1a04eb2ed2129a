/* Splits text into words, in such a way that disguises and per-recipient details fall away. */

typedef struct {
    Size start, end;
} Span;

#define MOST_MAILBOX_CHARS 200
#define MOST_DOMAIN_CHARS 253

static bool sets_an_address_off(Char code) {
    return code == END || is_space(code) || is_among(code, T("<>(),;:\"[]"));
}

/* Finds the next mail address, as `mail.ADDRESS` does. The span is empty if there is none. */
static Span next_address(Text text, Size from) {
    for (Size sign = from; (sign = next(text, '@', sign)) < text.size; sign++) {
        Size start = sign;
        while (!sets_an_address_off(at(text, start - 1)) && at(text, start - 1) != '@') start--;
        Text domain = slice(text, sign + 1, sign + 1 + MOST_DOMAIN_CHARS);
        Size size = RUN(domain, 0, is_word(c) || c == '.' || c == '-');
        bool has_mailbox = start < sign && sign - start <= MOST_MAILBOX_CHARS && at(text, start - 1) != '@';
        if (has_mailbox && size && at(domain, 0) != '.') return (Span){start, sign + 1 + size};
    }
    return (Span){};
}

/* Returns the text with `instead` for each span that `finder` finds, and adds those to `found`. */
static Text replaced(Text text, Span (*finder)(Text, Size), Text instead, Objects *found) {
    Texts kept = {};
    Size done = 0;
    for (Span span; (span = finder(text, done)).end; done = span.end) {
        PUSH(kept, slice(text, done, span.start));
        if (found) PUSH(*found, new_string(slice(text, span.start, span.end)));
    }
    if (!done) return text;
    PUSH(kept, slice(text, done, ALL));
    return joined(instead, kept);
}

/* Returns the letters in their plain form, with a space for whatever sets words apart. */
static Text folded(Text text) {
    Text plain = {};
    for (Size start = 0, end; start < text.size; start = end + 1) {
        end = RUN(text, start, !traits(c).folds_to_several);
        add(&plain, MAPPED(slice(text, start, end), traits(c).folded ?: END));
        if (end < text.size)
            add(&plain,
                text_of(GET(CALL(PYTHON(reading.text.words, traits_of), new_int(at(text, end))), folded)));
    }
    return plain;
}

/* Returns the first words of a text in their plain form and in UTF-8, without digits and mail addresses.
   A run of a script without spaces is cut into overlapping words. */
static Texts words_of(Text text) {
    Text plain = folded(replaced(text, next_address, T(" "), NULL));
    Texts words = {};
    Size most = LIMIT(MAX_WORDS), end = 0;
    bool is_plain = is_ascii(plain);
    RESERVE(words, lesser(most, plain.size / 4));
    for (Size start; words.size < most && (start = RUN(plain, end, c == ' ')) < plain.size;) {
        Size gram = is_plain ? 0 : traits(at(plain, start)).gram;
        end = RUN(plain, start, c != ' ' && (is_plain || traits(c).gram == gram));
        for (Size size = gram ? lesser(gram, end - start) : end - start; start + size <= end; start++) {
            Text word = slice(plain, start, start + size);
            if (words.size < most) PUSH(words, is_plain ? word : encoded(word));
        }
    }
    return words;
}

static bool has_letters(Text text) {
    return RUN(text, 0, !is_word(c) || is_digit(c) || c == '_') < text.size;
}
