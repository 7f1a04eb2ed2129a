"""Writing the container of Outlook's .msg and Word's .doc ([MS-CFB]), which no library at hand does."""

import struct

_SECTOR, _END, _FREE, _FAT = 512, 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD
_SMALL, _SMALL_SECTOR = 4096, 64


def compound_file(tree):
    """`tree` has bytes for a stream, and a dict for a folder."""
    entries, large, small = [], _Chains(_SECTOR), _Chains(_SMALL_SECTOR)

    def add(name, value, kind):
        entries.append(
            entry := {"name": name, "kind": kind, "next": _FREE, "child": _FREE, "start": _END, "size": 0}
        )
        number = len(entries) - 1
        if isinstance(value, bytes):
            entry |= {"start": (small if len(value) < _SMALL else large).add(value), "size": len(value)}
            return number
        for each in sorted(value, key=lambda name: (len(name), name.upper()), reverse=True):
            child = add(each, value[each], 2 if isinstance(value[each], bytes) else 1)
            entries[child]["next"], entry["child"] = entry["child"], child
        return number

    add("Root Entry", tree, 5)
    entries[0] |= {"start": large.add(small.data), "size": len(small.data)}
    small_table, directory = large.add(small.table()), large.add(b"".join(map(_entry, entries)))
    first, count = len(large.links), len(large.links) // 127 + 1
    large.links += [_FAT] * count
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x8I",
        0x3E,
        3,
        0xFFFE,
        9,
        6,
        count,
        directory,
        0,
        _SMALL,
        small_table,
        len(small.table()) // _SECTOR,
        _END,
        0,
    )
    header += struct.pack(f"<{count}I", *range(first, first + count))
    return header.ljust(_SECTOR, b"\xff") + large.data + large.table()


class _Chains:
    def __init__(self, size):
        self.size, self.data, self.links = size, b"", []

    def add(self, content):
        start, count = len(self.links), -(-len(content) // self.size)
        self.data += content.ljust(count * self.size, b"\0")
        self.links += [*range(start + 1, start + count), _END][:count]
        return start if count else _END

    def table(self):
        packed = struct.pack(f"<{len(self.links)}I", *self.links)
        return packed + b"\xff" * (-len(packed) % _SECTOR)


def _entry(entry):
    name = entry["name"].encode("utf-16-le")
    links = (_FREE, entry["next"], entry["child"])
    return struct.pack(
        "<64sHBB3I36xIQ", name, len(name) + 2, entry["kind"], 1, *links, entry["start"], entry["size"]
    )
