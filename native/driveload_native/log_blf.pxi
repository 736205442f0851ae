# The objects in the containers of Vector's BLF. All numbers are little-endian.

cdef enum:
    BASE_HEADER = 16  # "LOBJ", the header's size and version, the object's size and kind
    STAMPED_HEADER = 32  # then flags, and at 24 the stamp
    MOST_PADDING = 4
    TENS_OF_MICROSECONDS = 1  # else the stamp is in nanoseconds
    CAN_MESSAGE = 1
    CAN_MESSAGE2 = 86
    CAN_FD_MESSAGE = 100
    CAN_FD_MESSAGE_64 = 101


cdef inline uint32_t u16(Text at) noexcept nogil:
    return at[0] | at[1] << 8


cdef inline uint32_t u32(Text at) noexcept nogil:
    return u16(at) | u16(at + 2) << 16


@cython.final
cdef class BlfParser(Parser):
    cdef int64_t largest

    def __init__(self, int64_t largest):
        """An object of over `largest` bytes is damage."""
        self.largest = largest

    cdef Text walk(self, Text at, Text end) noexcept nogil:
        cdef Text start
        cdef int64_t size
        while end - at >= BASE_HEADER + MOST_PADDING and self.has_room():
            start = at
            while start[0] != c'L' and start < at + MOST_PADDING:
                start += 1
            size = u32(start + 8)
            self.stopped = memcmp(start, b"LOBJ", 4) != 0 or not BASE_HEADER <= size <= self.largest
            if self.stopped or size > end - start:
                break
            if u32(start + 12) in (CAN_MESSAGE, CAN_MESSAGE2, CAN_FD_MESSAGE, CAN_FD_MESSAGE_64):
                self.stopped = not self.message(start, size)
                if self.stopped:
                    break
            at = start + size
        return at

    cdef inline bint message(self, Text start, int64_t size) noexcept nogil:
        """Keeps it if it is a data frame. False if it is damaged."""
        cdef int64_t header = u16(start + 4), kind = u32(start + 12), data_at, length, present
        data_at = header + (40 if kind == CAN_FD_MESSAGE_64 else 20 if kind == CAN_FD_MESSAGE else 8)
        if header < STAMPED_HEADER or data_at > size:
            return False
        cdef Text body = start + header
        cdef uint32_t fd_bits = 0  # FD, bit rate switch, error state
        cdef bint remote = body[2] & 0x80
        self.channel, length = u16(body), min(body[3], CLASSIC_PAYLOAD)
        if kind == CAN_FD_MESSAGE:
            fd_bits, length = body[13], body[14]
        present = length
        if kind == CAN_FD_MESSAGE_64:
            self.channel, length, remote, fd_bits = body[0], body[2], body[12] & 0x10, body[13] >> 4
            # The data may end early, at the object's end or at its extension. Vector's tools then show zeros.
            present = min(length, (body[35] or size) - data_at)
        cdef uint64_t ticks = u32(start + 24) | <uint64_t>u32(start + 28) << 32
        cdef bint coarse = u32(start + 16) == TENS_OF_MICROSECONDS
        if length > MAX_PAYLOAD or not 0 <= present <= size - data_at:
            return False
        if ticks > <uint64_t>(MAX_STAMP // 10_000 if coarse else MAX_STAMP):
            return False
        cdef uint32_t id = u32(body + 4) & (EXTENDED_ID | ID_MASK)
        if remote or not self.wants(id):
            return True
        cdef Frame* frame = self.blank_frame()
        frame.t = ticks * 10_000 if coarse else to_microseconds(ticks)
        frame.id, frame.length = id, length
        frame.flags = FD_FRAME | fd_bits >> 1 & (FD_BITRATE_SWITCH | FD_ERROR_STATE) if fd_bits & 1 else 0
        memcpy(frame.data, start + data_at, present)
        self.keep()
        return True
