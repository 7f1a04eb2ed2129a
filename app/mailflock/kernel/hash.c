/* XXH3, the 64-bit hash with no seed, by its specification. Stored fingerprints depend on its values.
   A token is short, and a call of the library would cost several times its hash. Longer texts go there. */

#define MOST_SHORT_BYTES 128
#define PRIME_2 0xC2B2AE3D27D4EB4Fu
#define PRIME_3 0x165667B19E3779F9u
#define MIXER 0x9FB21C651E98DF25u

static const uint8_t SECRET[MOST_SHORT_BYTES + 1] =
    "\xb8\xfe\x6c\x39\x23\xa4\x4b\xbe\x7c\x01\x81\x2c\xf7\x21\xad\x1c\xde\xd4\x6d\xe9\x83\x90\x97\xdb\x72\x40"
    "\xa4\xa4\xb7\xb3\x67\x1f\xcb\x79\xe6\x4e\xcc\xc0\xe5\x78\x82\x5a\xd0\x7d\xcc\xff\x72\x21\xb8\x08\x46\x74"
    "\xf7\x43\x24\x8e\xe0\x35\x90\xe6\x81\x3a\x26\x4c\x3c\x28\x52\xbb\x91\xc3\x00\xcb\x88\xd0\x65\x8b\x1b\x53"
    "\x2e\xa3\x71\x64\x48\x97\xa2\x0d\xf9\x4e\x38\x19\xef\x46\xa9\xde\xac\xd8\xa8\xfa\x76\x3f\xe3\x9c\x34\x3f"
    "\xf9\xdc\xbb\xc7\xc7\x0b\x4f\x1d\x8a\x51\xe0\x4b\xcd\xb4\x59\x31\xc8\x9f\x7e\xc9\xd9\x78\x73\x64";

static inline uint64_t little_endian(const uint8_t *start, int bytes) {
    uint64_t value = 0;
    for (int each = 0; each < bytes; each++) value |= (uint64_t)start[each] << 8 * each;
    return value;
}

static uint64_t read64(const uint8_t *start) { return little_endian(start, 8); }
static uint64_t read32(const uint8_t *start) { return little_endian(start, 4); }
static uint64_t secret(int place) { return read64(SECRET + place) ^ read64(SECRET + place + 8); }
static uint64_t rotated(uint64_t value, int by) { return value << by | value >> (-by & 63); }
static uint64_t stirred(uint64_t value, int by) { return value ^ value >> by; }
static uint64_t avalanche(uint64_t value) { return stirred(stirred(value, 37) * 0x165667919E3779F9u, 32); }

static uint64_t folded_product(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t of_sixteen(const uint8_t *start, const uint8_t *key) {
    return folded_product(read64(start) ^ read64(key), read64(start + 8) ^ read64(key + 8));
}

static uint64_t short_hash(const uint8_t *start, uint64_t size) {
    const uint8_t *end = start + size;
    if (size <= 3) {
        uint64_t few = size ? start[0] << 16 | (uint64_t)start[size / 2] << 24 | end[-1] | size << 8 : 0;
        uint64_t keyed = size ? few ^ read32(SECRET) ^ read32(SECRET + 4) : secret(56);
        return stirred(stirred(stirred(keyed, 33) * PRIME_2, 29) * PRIME_3, 32);
    }
    if (size <= 8) {
        uint64_t value = (read32(end - 4) | read32(start) << 32) ^ secret(8);
        value = (value ^ rotated(value, 49) ^ rotated(value, 24)) * MIXER;
        return stirred((value ^ ((value >> 35) + size)) * MIXER, 28);
    }
    if (size <= 16) {
        uint64_t low = read64(start) ^ secret(24), high = read64(end - 8) ^ secret(40);
        return avalanche(size + __builtin_bswap64(low) + high + folded_product(low, high));
    }
    uint64_t sum = size * 0x9E3779B185EBCA87u;
    for (uint64_t done = 0; 2 * done < size; done += 16)
        sum +=
            of_sixteen(start + done, SECRET + 2 * done) + of_sixteen(end - done - 16, SECRET + 2 * done + 16);
    return avalanche(sum);
}

static uint64_t hash_of_memory(Memory bytes) {
    if (bytes.size <= MOST_SHORT_BYTES) return short_hash(bytes.start, bytes.size);
    return int_of(CALL(PYTHON(reading.blocks, xxh3_64_intdigest), new_bytes(bytes.start, bytes.size)));
}

static uint64_t hash_of(Bytes bytes) {
    uint8_t room[MOST_SHORT_BYTES];
    return hash_of_memory((Memory
    ){narrowed(bytes, bytes.size > MOST_SHORT_BYTES ? allocate(bytes.size) : room), bytes.size});
}

/* Returns the last bytes of a number, as `int.to_bytes` does. */
static Bytes big_endian(uint64_t number, int count) {
    Bytes bytes = {};
    while (count--) PUSH(bytes, number >> 8 * count & 0xFF);
    return bytes;
}
