"""Says how much of a mail is read. Only the size limit refuses one; past the others, the rest is ignored."""

from mailflock.errors import TooLargeError

# The largest size that common mail servers accept. The default of the `max_mail_bytes` setting.
MAX_MAIL_BYTES = 50 * 1024 * 1024
# Real mail rarely has 20 parts or 6 levels; beyond these, a mail is only trying to cost us time.
MAX_PARTS = 200
MAX_NESTING = 20
# Each level of parts is searched for its boundaries. Once all levels together have had this much, only the
# start of each further one is read. So a mail of 50 MB is read whole to three levels, and one of 7 MB to all.
MAX_SEARCHED_BYTES = 150 * 1024 * 1024
# Of all plain-text parts together, and of all HTML parts. Gmail clips a mail at 102 KB.
MAX_TEXT_BYTES = 128 * 1024
# Of the text past that, which is only searched for links.
MAX_LINKED_BYTES = 1024 * 1024
# Of one header's value. RFC 5322 allows 998 characters a line.
MAX_HEADER_CHARS = 1000
# Of the head of a mail or part. Postfix cuts a header at 100 KB, and gives up after 50 Received lines.
MAX_HEADER_BYTES = 100 * 1024
MAX_HEAD_BYTES = 256 * 1024
MAX_HEADERS = 1000
# Of a header line with encoded words. Decoding takes their number times the square of its length, and
# RFC 2047 allows 76 characters.
MAX_ENCODED_LINE_BYTES = 2048
MAX_ENCODED_WORDS_A_LINE = 8
# Of To and Cc.
MAX_ADDRESSES = 1000
# Of an envelope. By default Exim accepts this many, and Postfix 1,000 over SMTP and any number locally.
MAX_RECIPIENTS = 50_000
# Tags that are parsed together. Each can cost the parser a look at all elements that are still open.
MAX_TAGS_AT_ONCE = 3000
# Elements whose names and attributes count as a mail's markup.
MAX_ELEMENTS = 400
# Elements checked for hidden text; each check may look at all their ancestors or descendants.
MAX_HIDDEN_CHECKS = 200
# Of all style blocks together, and of their rules that hide something.
MAX_STYLE_CHARS = 32 * 1024
MAX_STYLE_RULES = 50
# The largest QR code has 177 squares a side, and a margin.
MAX_CODE_SIDE = 200
# A template shows itself long before its 1,000th word, 200th line or 40th link.
MAX_WORDS = 1000
MAX_LINES = 200
MAX_LINKS = 40
# Of the links that a search finds a mail by. A newsletter full of links has a few dozen hosts.
MAX_HOSTS = 1000
# Of names with a dot in a mail's text. Past them, only a link with its scheme or with www is found.
MAX_DETECTED_NAMES = 5000
# Of the hosts, the ones beyond ASCII. Each can take half a millisecond to put in the form that the DNS has.
MAX_INTERNATIONAL_HOSTS = 100
# Of what is kept for an excerpt.
MAX_OPENING_CHARS = 1500
MAX_LINK_DOMAINS = 12
# Of the pictures that may be learned as logos.
MAX_PICTURE_BLOCKS = 4
# A picture within both takes a few milliseconds, and is decoded with the cheap parts of its mail.
MAX_CHEAP_PIXELS = 1_000_000
MAX_CHEAP_PICTURE_BYTES = 256 * 1024
# Pictures are decoded only up to this size, which takes about 30 ms and 16 MB.
MAX_PIXELS = 4_000_000
# Each scan of a JPEG is a pass over all its pixels, and may be a few bytes long. Encoders write about 10.
MAX_JPEG_SCANS = 30
# Pillow reads a file's chunks one by one in Python. A PNG of the greatest size takes about 6,000 reads.
MAX_PICTURE_READS = 10_000
# Attached files that are opened, in a mail and in each container. Larger or later ones count as plain files.
MAX_OPENED_FILES = 4
MAX_FILE_BYTES = 10 * 1024 * 1024
# A mail in a signed mail in a mail is as deep as real ones go.
MAX_FILE_DEPTH = 3
MAX_PDF_PAGES = 3
# Names that are read of an archive, and bytes that are unpacked of one part of an office file or of an .svgz.
MAX_MEMBERS = 200
MAX_UNPACKED_BYTES = 4 * 1024 * 1024
# Of a picture that is handed back from an office file.
MAX_INNER_PICTURE_BYTES = 1024 * 1024
# Of the process that opens files: its CPU time for one file, and its address space.
MAX_FILE_CPU_SECONDS = 0.25
MAX_SANDBOX_BYTES = 512 * 1024 * 1024
# No further file of a mail is opened after this long.
MAX_OPENING_SECONDS = 0.4


def too_large(max_bytes: int) -> TooLargeError:
    return TooLargeError(f"the mail is larger than the limit of {max_bytes:,} bytes (max_mail_bytes)")
