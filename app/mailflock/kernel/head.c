/* Finds where the head of a mail or part ends. A head may have millions of lines, and a pattern is slow on
   each. */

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
