/* Text as a list of code points, with the methods of Python's `str` that the kernel needs.

   No position can be out of bounds: `at` gives END there, and `slice` cuts to what there is. Other files read
   text only through these two and EACH. */

typedef uint32_t Char;
typedef LIST(Char) Text;
typedef Text Bytes; /* It has one byte in each item, and so shares the functions. */
typedef LIST(Text) Texts;

#define END 0x110000
#define ALL INTPTR_MAX
#define T(literal) \
    (Text) { (Char *)U##literal, sizeof U##literal / sizeof(Char) - 1 }

static Char at(Text text, Size place) { return (size_t)place < (size_t)text.size ? text.items[place] : END; }

static Text slice(Text text, Size start, Size end) {
    start = greater(start, 0), end = lesser(end, text.size);
    return start < end ? (Text){text.items + start, end - start} : (Text){};
}

static void add(Text *text, Text more) {
    RESERVE(*text, more.size);
    if (more.size) memcpy(text->items + text->size, more.items, more.size * sizeof(Char));
    text->size += more.size;
}

#define TEXTS(...) \
    (Texts) { (Text[]){__VA_ARGS__}, sizeof(Text[]){__VA_ARGS__} / sizeof(Text) }
#define CONCAT(...) joined(T(""), TEXTS(__VA_ARGS__))

static Text joined(Text separator, Texts pieces) {
    Text whole = {};
    Size size = 0;
    EACH(piece, pieces) size += piece->size + separator.size;
    RESERVE(whole, size);
    EACH(piece, pieces) {
        if (piece > pieces.items) add(&whole, separator);
        add(&whole, *piece);
    }
    return slice(whole, 0, ALL);
}

/* To and from Python */

static Text text_of(Object *string) {
    Size size = checked(PyUnicode_GetLength(string));
    Text text = {allocate(size * sizeof(Char)), size};
    if (!PyUnicode_AsUCS4(string, text.items, size, false)) fail();
    return text;
}

static Text start_of(Object *string, Size most) { return text_of(own(PyUnicode_Substring(string, 0, most))); }
static Object *new_string(Text text) { return own(PyUnicode_FromWideChar(text.items, text.size)); }

static Bytes bytes_of(Object *bytes) {
    Memory memory = memory_of(bytes);
    Bytes wide = {allocate(memory.size * sizeof(Char)), memory.size};
    EACH(each, wide) *each = *memory.start++;
    return wide;
}

static const uint8_t *narrowed(Bytes bytes, uint8_t *restrict out) {
    for (Size place = 0; place < bytes.size; place++) out[place] = bytes.items[place];
    return out;
}

static Object *as_python(Bytes bytes) { return new_bytes(narrowed(bytes, allocate(bytes.size)), bytes.size); }

/* Kinds of character */

typedef struct {
    uint32_t folded : 21, folds_to_several : 1, gram : 2;
    uint32_t is_space : 1, is_word : 1, is_digit : 1, is_normal : 1, is_known : 1;
} Traits;

/* Python is asked once about each character, so the kernel has no Unicode tables of its own. */
static Traits known_traits[END + 1];

static __attribute__((noinline, cold)) Traits learned_traits(Char code) {
    if (code == END) return known_traits[END] = (Traits){.is_known = true};
    Object *found = CALL(PYTHON(reading.text.words, traits_of), new_int(code));
    Text folded = text_of(GET(found, folded));
    return known_traits[code] = (Traits){
               .folded = folded.size == 1 ? at(folded, 0) : 0,
               .folds_to_several = folded.size > 1,
               .gram = int_of(GET(found, gram)),
               .is_space = is_true(GET(found, is_space)),
               .is_word = is_true(GET(found, is_word)),
               .is_digit = is_true(GET(found, is_digit)),
               .is_normal = is_true(GET(found, is_normal)),
               .is_known = true,
           };
}

static Traits traits(Char code) {
    return known_traits[code].is_known ? known_traits[code] : learned_traits(code);
}

/* These three are a pattern's \s, \w and \d. The others know only ASCII. */
static bool is_space(Char code) { return traits(code).is_space; }
static bool is_word(Char code) { return traits(code).is_word; }
static bool is_digit(Char code) { return traits(code).is_digit; }
static bool is_upper(Char code) { return code - 'A' < 26; }
static bool is_lower(Char code) { return code - 'a' < 26; }
static bool is_figure(Char code) { return code - '0' < 10; }
static bool is_blank(Char code) { return code == ' ' || code - '\t' < 5; }

static inline __attribute__((always_inline)) bool is_among(Char code, Text some) {
    bool is_found = false;
    for (Size place = 0; place < some.size; place++) is_found |= some.items[place] == code;
    return is_found;
}

static bool is_ascii(Text text) {
    Char all = 0;
    for (Size place = 0; place < text.size; place++) all |= text.items[place];
    return all < 128;
}

/* Searching */

/* Returns the end of the run of characters, from `start` on, for which a condition holds. The
   condition has the character as `c`, and its place as `past`. */
#define RUN(text, start, ...)                                               \
    ({                                                                      \
        Size past = (start);                                                \
        for (Char c; (c = at(text, past)) != END && (__VA_ARGS__);) past++; \
        past;                                                               \
    })

static bool has_at(Text text, Size place, Text part) {
    for (Size each = 0; each < part.size; each++)
        if (at(text, place + each) != at(part, each)) return false;
    return true;
}

static bool equals(Text a, Text b) { return a.size == b.size && has_at(a, 0, b); }
static bool ends_with(Text text, Text part) { return has_at(text, text.size - part.size, part); }

/* Returns the place of the next such character, or else the text's size. */
static Size next(Text text, Char code, Size start) {
    Text rest = slice(text, start, ALL);
    Char *found = rest.size ? (Char *)wmemchr((wchar_t *)rest.items, code, rest.size) : NULL;
    return found ? found - text.items : text.size;
}

/* These two return -1 if the part is not there. */
static Size find(Text text, Text part, Size start) {
    for (; (start = next(text, at(part, 0), start)) < text.size; start++)
        if (has_at(text, start, part)) return start;
    return -1;
}

static Size find_last(Text text, Text part) {
    Size place = text.size - part.size;
    while (place >= 0 && !has_at(text, place, part)) place--;
    return greater(place, -1);
}

static bool contains(Text text, Text part) { return find(text, part, 0) >= 0; }

static Size count_of(Text text, Char code) {
    Size count = 0;
    EACH(each, text) count += *each == code;
    return count;
}

/* Some short texts to look for at once. For a hash of two characters, `starts` has a bit for each that starts
   so. */
typedef struct {
    uint32_t starts[256];
    Char texts[32][32];
    Size sizes[32];
} Signs;

#define SIGNS(module, name)                                          \
    ({                                                               \
        static Signs signs;                                          \
        ONCE(const Signs *, prepared(&signs, PYTHON(module, name))); \
    })

static uint8_t pair_at(Text text, Size place) { return at(text, place) * 37 + at(text, place + 1); }

static const Signs *prepared(Signs *signs, Object *strings) {
    Objects all = items_of(strings);
    EACH(each, all) {
        Text text = text_of(*each);
        Size number = each - all.items;
        require(
            number < 32 && text.size >= 2 && text.size <= 32, "there may be 32 signs of 2 to 32 characters"
        );
        signs->starts[pair_at(text, 0)] |= 1u << number;
        memcpy(signs->texts[number], text.items, text.size * sizeof(Char));
        signs->sizes[number] = text.size;
    }
    return signs;
}

static bool has_any(Text text, const Signs *signs) {
    for (Size place = 0; place + 1 < text.size; place++)
        for (uint32_t some = signs->starts[pair_at(text, place)]; some; some &= some - 1) {
            int number = __builtin_ctz(some);
            if (has_at(text, place, (Text){(Char *)signs->texts[number], signs->sizes[number]})) return true;
        }
    return false;
}

/* Cutting. The first four give what `partition` and `rpartition` do. */

static Text before(Text text, Char code) { return slice(text, 0, next(text, code, 0)); }
static Text after(Text text, Char code) { return slice(text, next(text, code, 0) + 1, ALL); }
static Text before_last(Text text, Char code) { return slice(text, 0, find_last(text, (Text){&code, 1})); }
static Text after_last(Text text, Char code) {
    return slice(text, find_last(text, (Text){&code, 1}) + 1, ALL);
}

static Text without_end(Text text) {
    while (is_space(at(text, text.size - 1))) text.size--;
    return slice(text, 0, ALL);
}

static Text stripped(Text text) { return without_end(slice(text, RUN(text, 0, is_space(c)), ALL)); }

static Text stripped_of(Text text, Text some) {
    while (is_among(at(text, text.size - 1), some)) text.size--;
    return slice(text, RUN(text, 0, is_among(c, some)), ALL);
}

static Texts split(Text text, Char separator) {
    Texts pieces = {};
    for (Size start = 0, end; start <= text.size; start = end + 1)
        PUSH(pieces, slice(text, start, end = next(text, separator, start)));
    return pieces;
}

/* Changing */

/* Returns a text with each character turned into the value of an expression, or dropped if that is END. The
   expression has the character as `c`, and its place as `index`. */
#define MAPPED(text, ...)                                                      \
    ({                                                                         \
        Text source = (text), mapped = {allocate(source.size * sizeof(Char))}; \
        for (Size index = 0; index < source.size; index++) {                   \
            Char c = source.items[index], into = (__VA_ARGS__);                \
            mapped.items[mapped.size] = into;                                  \
            mapped.size += into != END;                                        \
        }                                                                      \
        mapped;                                                                \
    })

static Text lowered(Text text) {
    return is_ascii(text) ? MAPPED(text, is_upper(c) ? c + 32 : c) : text_of(METHOD(new_string(text), lower));
}

/* Returns the text in UTF-8, with "?" for half of a surrogate pair. */
static Bytes encoded(Text text) {
    if (is_ascii(text)) return text;
    Bytes bytes = {};
    RESERVE(bytes, 2 * text.size);
    EACH(each, text) {
        Char code = *each - 0xD800 < 0x800 ? '?' : *each;
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        PUSH(bytes, more ? (0xFF80 >> more & 0xFF) | code >> 6 * more : code);
        while (more--) PUSH(bytes, 0x80 | (code >> 6 * more & 0x3F));
    }
    return slice(bytes, 0, ALL);
}

static Text decimal(uint64_t number) {
    Text digits = number > 9 ? decimal(number / 10) : (Text){};
    PUSH(digits, '0' + number % 10);
    return digits;
}
