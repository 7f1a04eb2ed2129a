/* Finds the phone numbers, mail addresses and account numbers in a text. `marks.py` has the last word on
   each. */

#define MOST_OF_A_KIND 8
#define LEAST_DIGITS 8
#define MOST_DIGITS 20
#define MOST_GAP 3
#define LEAST_WALLET_CHARS 26

static void add_distinct(Texts *values, Text value, Size most) {
    EACH(each, *values)
        if (equals(*each, value)) return;
    if (values->size < most) PUSH(*values, value);
}

/* Returns the text without invisible characters, and with the plain form of any that has one. */
static Text normalised(Text text) {
    if (is_ascii(text)) return text;
    text = MAPPED(text, c == 0xA0 ? ' ' : c);
    if (RUN(text, 0, traits(c).is_normal) == text.size) return text;
    return text_of(CALL(PYTHON(reading.marks, normalised), new_string(text)));
}

static bool looks_like_a_digit(Char code) { return is_among(code, T("OolI")); }

/* Returns the end of the next digit or look-alike, if only something short that does not set numbers apart
   comes before it, and else 0. */
static Size past_the_next_digit(Text text, Size start) {
    Size place = RUN(text, start, past - start < MOST_GAP && !is_word(c) && !is_among(c, T("\n,;:@=#$%€£")));
    Char code = at(text, place), following = at(text, place + 1);
    bool is_in_a_word = is_lower(following | 32) && !looks_like_a_digit(following);
    return is_digit(code) || (looks_like_a_digit(code) && !is_in_a_word) ? place + 1 : 0;
}

static Texts phones_in(Text text) {
    Texts phones = {};
    for (Size start = 0; (start = RUN(text, start, !is_digit(c) && !is_among(c, T("+(O")))) < text.size;
         start++) {
        if (is_word(at(text, start - 1)) || at(text, start - 1) == '-') continue;
        Size end = start + 1, digits = 0;
        for (Size past; digits < MOST_DIGITS && (past = past_the_next_digit(text, end)); digits++) end = past;
        if (digits < LEAST_DIGITS) continue;
        Text phone = text_of(CALL(PYTHON(reading.marks, phone_in), new_string(slice(text, start, end))));
        if (phone.size) add_distinct(&phones, phone, MOST_OF_A_KIND);
        if (phones.size == MOST_OF_A_KIND) break;
        start = end - 1;
    }
    return phones;
}

/* Returns the first address of each word, but for those that the mail is sent to. */
static Texts addresses_in(Text text, Object *addressees) {
    Texts addresses = {};
    for (Size end = 0, start;
         addresses.size < MOST_OF_A_KIND && (start = next(text, '@', end)) < text.size;) {
        end = RUN(text, start, !is_space(c));
        while (start && !is_space(at(text, start - 1))) start--;
        Text word = lowered(slice(text, start, end));
        Span found = next_address(word, 0);
        while (at(word, found.end - 1) == '.') found.end--;
        Text address = slice(word, found.start, found.end);
        if (address.size && !is_in(new_string(address), addressees))
            add_distinct(&addresses, address, MOST_OF_A_KIND);
    }
    return addresses;
}

static Texts texts_in(Object *strings) {
    Objects all = items_of(strings);
    Texts texts = {};
    EACH(each, all) add_distinct(&texts, text_of(*each), MOST_OF_A_KIND);
    return texts;
}

/* An IBAN starts with two capitals and a digit, and the address of a wallet is one long word. */
static Texts accounts_in(Text text) {
    for (Size place = 0, length = 0; place < text.size; place++) {
        Char code = at(text, place);
        length = is_word(code) * (length + 1);
        bool may_be_iban =
            (length == 3) & is_digit(code) && is_upper(at(text, place - 1)) && is_upper(at(text, place - 2));
        /* No account number comes before this word, so the pattern need not look there. */
        if (may_be_iban || length == LEAST_WALLET_CHARS)
            return texts_in(
                CALL(PYTHON(reading.marks, accounts_in), new_string(slice(text, place + 1 - length, ALL)))
            );
    }
    return (Texts){};
}
