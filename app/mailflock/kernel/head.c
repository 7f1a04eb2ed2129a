/* Finds where the head of a mail or part ends. A pattern takes 25 ns a line for that, and a head may have
   millions. */

/* Returns the place of the line end before the first blank line, or else -1. */
static Size blank_line_in(Memory raw, Size start, Size end) {
    end = lesser(end, raw.size);
    for (Size place = greater(start, 0); place < end; place++) {
        const uint8_t *found =
            raw.start[place] == '\n' ? raw.start + place : memchr(raw.start + place, '\n', end - place);
        if (!found) break;
        place = found - raw.start;
        Size below = place + 1 + (place + 1 < end && found[1] == '\r');
        if (below < end && raw.start[below] == '\n') return place;
    }
    return -1;
}
