/* Loops over the line ends of raw mail, which may have millions. Python's own searches are slow on each. */

#define BYTES_AT_ONCE 64

static bool is_before_a_blank_line(uint8_t byte, uint8_t second, uint8_t third) {
    return (byte == '\n') & ((second == '\n') | ((second == '\r') & (third == '\n')));
}

/* Returns the place of the line end before the first blank line, or else -1. */
static Size blank_line_in(Memory raw, Size start, Size end) {
    const uint8_t *bytes = raw.start;
    start = greater(start, 0), end = lesser(end, raw.size);
    /* The inner loop has no branch, so the compiler has it take many bytes at a time. */
    for (; start < end - BYTES_AT_ONCE - 2; start += BYTES_AT_ONCE) {
        uint8_t is_near = false;
        for (Size place = start; place < start + BYTES_AT_ONCE; place++)
            is_near |= is_before_a_blank_line(bytes[place], bytes[place + 1], bytes[place + 2]);
        if (is_near) break;
    }
    for (Size place = start; place < end - 1; place++)
        if (is_before_a_blank_line(bytes[place], bytes[place + 1], place + 2 < end ? bytes[place + 2] : 0))
            return place;
    return -1;
}

/* Returns the bytes with LF for each CRLF. It writes into the result, as a copy of that might be 50 MB. */
static Object *with_bare_line_ends(Memory raw) {
    Size size = raw.size;
    for (Size place = 1; place < raw.size; place++)
        size -= (raw.start[place - 1] == '\r') & (raw.start[place] == '\n');
    Object *result = new_bytes(NULL, size);
    uint8_t *out = (uint8_t *)memory_of(result).start;
    for (Size place = 0; place < raw.size; place++)
        if (raw.start[place] != '\r' || place + 1 == raw.size || raw.start[place + 1] != '\n')
            *out++ = raw.start[place];
    return result;
}
