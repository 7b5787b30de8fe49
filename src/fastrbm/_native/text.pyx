"""The inner loops of the readers of graphs and of alignments. Their callers explain any fault."""

import numpy as np

from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memchr

from fastrbm._native.arrays cimport bytes_of
from fastrbm._native.runtime cimport current_isa


cdef extern from "text/api.h":
    enum: SPARE_LETTERS

    ctypedef struct Reader:
        const uint8_t *at
        const uint8_t *end
        const uint8_t *table
        uint32_t *out
        uint32_t every

    ctypedef struct TextKernels:
        void (*read_letters)(Reader *) noexcept

    const TextKernels *text_kernels(int)


cdef inline bint is_space(char c) noexcept:
    return c == b" " or c == b"\t" or c == b"\v" or c == b"\f"


cdef inline char *past_spaces(char *at) noexcept:
    while is_space(at[0]):
        at += 1
    return at


cdef inline char *read_integer(char *at, int64_t *number) noexcept:
    """Past a word of up to 15 digits and the spaces after it, or NULL if there is no such word."""
    cdef char *digits = at + (at[0] == b"-" or at[0] == b"+")
    cdef char *end = digits
    cdef int64_t size = 0
    while b"0" <= end[0] <= b"9" and end - digits < 15:
        size = 10 * size + (end[0] - 48)
        end += 1
    number[0] = -size if at[0] == b"-" else size
    return past_spaces(end) if end > digits and (is_space(end[0]) or end[0] == b"\n") else NULL


cdef inline char *read_real(char *at, double *number) except? NULL:
    cdef int64_t whole
    cdef char *end = read_integer(at, &whole)
    if end:
        number[0] = whole
        return end
    try:
        number[0] = PyOS_string_to_double(at, &end, NULL)
    except ValueError:
        return NULL
    return past_spaces(end)


def read_entries(bytes text not None, int64_t first_line):
    """Lines of ``i j weight``, between blank ones.

    Returns rows of each i, j and line number, the weights, and the number of the line that ended
    the reading: the first that is malformed, or else one past the last.
    """
    if not text.endswith(b"\n"):
        raise ValueError("The text must end with a line break.")
    cdef int64_t n = 0, line = first_line, most = len(text) // 6 + 1  # as in "1 2 3\n"
    cdef int64_t[:, ::1] whole = np.empty((3, most), np.int64)
    cdef double[::1] weights = np.empty(most)
    cdef char *at = text
    cdef char *end = at + len(text)
    while at < end:
        at = past_spaces(at)
        if at[0] != b"\n":
            at = read_integer(at, &whole[0, n])
            at = read_integer(at, &whole[1, n]) if at else NULL
            at = read_real(at, &weights[n]) if at else NULL
            if not at or at[0] != b"\n":
                break
            whole[2, n] = line
            n += 1
        at, line = at + 1, line + 1
    return whole.base[:, :n], weights.base[:n], line


def read_records(bytes text not None, bytes table not None):
    """The FASTA records of UTF-8 text that starts with ``>``: their names and letters.

    `table` gives the letter for each byte of a sequence, or 0 to leave it out. The last result
    tells whether all letters are under 128, and all records have equally many.
    """
    if len(table) != 256 or not text.startswith(b">"):
        raise ValueError("The table must have 256 entries, and the text must start a record.")
    letters = np.empty(len(text) + SPARE_LETTERS, np.uint32)
    cdef uint32_t *first = <uint32_t *> bytes_of(letters)
    cdef const uint8_t *start = text
    cdef Reader reader = Reader(start, start + len(text), table, first, 0)
    cdef const TextKernels *kernels = text_kernels(current_isa())
    cdef const uint8_t *stop
    cdef int64_t n_sites = -1
    cdef bint are_aligned = True
    cdef list names = []
    while reader.at < reader.end:
        stop = <const uint8_t *> memchr(reader.at, b"\n", reader.end - reader.at)
        stop = stop if stop else reader.end
        name = PyUnicode_DecodeUTF8(<char *> reader.at + 1, stop - reader.at - 1, "replace")
        is_bare = stop - reader.at > 1 and 32 < reader.at[1] < 128 and 32 < (stop - 1)[0] < 128
        names.append(name if is_bare else name.strip())
        reader.at = stop + (stop < reader.end)
        kernels.read_letters(&reader)
        n_sites = reader.out - first if n_sites < 0 else n_sites
        are_aligned &= reader.out - first == n_sites * len(names)
    return names, letters[: reader.out - first], are_aligned and reader.every < 128
