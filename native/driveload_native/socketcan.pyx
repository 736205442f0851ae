"""Drains a socket that carries the kernel's CAN frames, and holds them until their tick."""

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.errno cimport EAGAIN, ENOTCONN, errno
from libc.stdint cimport INT64_MIN, int64_t, uint32_t
from libc.string cimport memcpy, memmove, memset
from posix.time cimport timespec
from posix.uio cimport iovec

from driveload_native.records cimport FD_FRAME, MAX_PAYLOAD, Frame

import os


cdef extern from "<sys/socket.h>" nogil:
    enum:
        MSG_DONTWAIT, MSG_TRUNC, SCM_TIMESTAMPNS, SOL_SOCKET, SO_RCVBUF, SO_RCVBUFFORCE, SO_RXQ_OVFL, SO_TIMESTAMPNS

    struct msghdr:
        iovec* msg_iov
        size_t msg_iovlen
        void* msg_control
        size_t msg_controllen
        int msg_flags

    struct mmsghdr:
        msghdr msg_hdr
        unsigned int msg_len

    struct cmsghdr:
        int cmsg_level
        int cmsg_type

    int recvmmsg(int fd, mmsghdr* messages, unsigned int count, int flags, timespec* timeout)
    int setsockopt(int fd, int level, int name, const void* value, unsigned int size)
    cmsghdr* CMSG_FIRSTHDR(msghdr* message)
    cmsghdr* CMSG_NXTHDR(msghdr* message, cmsghdr* previous)
    unsigned char* CMSG_DATA(cmsghdr* control)

cdef extern from "<linux/can.h>":
    const uint32_t CAN_ERR_FLAG, CAN_RTR_FLAG
    enum:
        CAN_MAX_DLEN, CAN_MTU, CANFD_BRS, CANFD_ESI, CANFD_MTU

cdef extern from "<linux/can/error.h>":
    enum:
        CAN_ERR_BUSOFF, CAN_ERR_CRTL, CAN_ERR_CRTL_RX_OVERFLOW, CAN_ERR_RESTARTED

cdef enum:
    BATCH = 256
    QUEUE_BYTES = 4194304  # the kernel doubles this, and charges about 800 bytes a frame
    CAPACITY = 16384  # more than that queue holds, so one call empties it
    MAX_WANTED = 512  # CAN_RAW_FILTER_MAX
    # In nanoseconds. A stamp's finer bits are only an interrupt's jitter, and would be a tenth of a trip.
    STAMP_STEP = 1024

# The classes of error frame that a reader understands, for CAN_RAW_ERR_FILTER.
ERROR_CLASSES = CAN_ERR_BUSOFF | CAN_ERR_CRTL | CAN_ERR_RESTARTED

# Aligned room for a stamp and a drop count.
cdef struct Control:
    int64_t words[8]


cdef class Reader:
    """Each tick: `receive`, then `restamp`, then `take`. It outlives the sockets that it is attached to."""

    cdef readonly int64_t dropped, bus_offs
    cdef readonly bint bus_off
    cdef int fd, bus, wanted_count
    cdef bint whole_bus
    cdef uint32_t wanted[MAX_WANTED]
    cdef uint32_t masks[MAX_WANTED]
    cdef uint32_t socket_drops
    # frames[:stamped] are in drive time, and frames[stamped:held] still in wall time.
    cdef int stamped, held
    cdef Frame* frames  # apart from the object, so that only the part that is used takes memory
    # `wall` was the wall time at the last restamp, and `origin` that of drive time zero.
    cdef int64_t wall, origin, earliest
    cdef mmsghdr messages[BATCH]
    cdef iovec vectors[BATCH]
    cdef Control controls[BATCH]

    def __cinit__(self):
        self.frames = <Frame*>PyMem_Malloc(CAPACITY * sizeof(Frame))
        if self.frames == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.frames)

    def __init__(self, int bus, wanted):
        self.fd = -1
        self.bus = bus
        self.whole_bus = wanted is None
        for frame_id, mask in wanted or ():
            if self.wanted_count == MAX_WANTED:
                raise ValueError(f"at most {MAX_WANTED} ids can be wanted")
            self.wanted[self.wanted_count], self.masks[self.wanted_count] = frame_id, mask
            self.wanted_count += 1
        cdef int i
        for i in range(BATCH):
            self.vectors[i].iov_len = CANFD_MTU
            self.messages[i].msg_hdr.msg_iov = &self.vectors[i]
            self.messages[i].msg_hdr.msg_iovlen = 1
            self.messages[i].msg_hdr.msg_control = &self.controls[i]

    def attach(self, int fd):
        """Reads this socket from now on, with stamps, drop counts and a long queue. The caller closes it."""
        # Only a privileged process may go past net.core.rmem_max.
        if (
            set_option(fd, SO_TIMESTAMPNS, 1)
            or set_option(fd, SO_RXQ_OVFL, 1)
            or (set_option(fd, SO_RCVBUFFORCE, QUEUE_BYTES) and set_option(fd, SO_RCVBUF, QUEUE_BYTES))
        ):
            raise os_error(errno)
        self.fd = fd
        self.socket_drops = 0
        self.bus_off = False

    def receive(self):
        """Empties the socket without waiting. If it raises OSError, the frames before the fault are kept."""
        cdef int error
        with nogil:
            error = self.drain()
            if error:
                self.drain()  # the kernel reports a fault ahead of the frames that it had queued
        if error:
            raise os_error(error)

    def restamp(self, int64_t before, int64_t wall, int64_t after):
        """Puts new frames in drive time, given a reading of wall time between two of drive time."""
        # The two clocks run at one rate, so the origin moves only as far as this reading proves.
        cdef int64_t origin = min(max(self.origin, wall - after), wall - before)
        cdef int step_at = self.find_step(origin - self.origin, wall)
        cdef int64_t t
        cdef int i
        for i in range(self.stamped, self.held):
            t = self.frames[i].t - (self.origin if i < step_at else origin)
            t -= t % STAMP_STEP
            # A stamp that fits neither origin (the clock stepped twice) takes its predecessor's time.
            if self.earliest < t <= after:
                self.earliest = t
            self.frames[i].t = self.earliest
        self.stamped = self.held
        self.origin = origin
        self.wall = wall

    def take(self, int64_t t):
        """The records of the frames stamped up to `t`. Any frame that comes later is stamped after `t`."""
        cdef int count = 0
        while count < self.stamped and self.frames[count].t <= t:
            count += 1
        records = PyByteArray_FromStringAndSize(<char*>self.frames, count * sizeof(Frame))
        self.stamped -= count
        self.held -= count
        memmove(self.frames, self.frames + count, self.held * sizeof(Frame))
        self.earliest = max(self.earliest, t + 1)
        return records

    cdef int find_step(self, int64_t step, int64_t wall) noexcept nogil:
        """The first frame after a step of wall time: a step forward widens a gap, and one back narrows it."""
        cdef int i, found = self.stamped
        cdef int64_t stamp, gap, previous = self.wall, best = INT64_MIN
        for i in range(self.stamped, self.held + 1):
            stamp = self.frames[i].t if i < self.held else wall
            gap = stamp - previous if step > 0 else previous - stamp
            if gap > best:
                best = gap
                found = i
            previous = stamp
        return found

    cdef int drain(self) noexcept nogil:
        """Returns zero or an errno. The passes are counted, so that a flood cannot hold up the tick."""
        cdef int i, room, count
        cdef Frame* batch
        for _ in range(CAPACITY // BATCH):
            batch = self.frames + self.held
            room = min(<int>BATCH, CAPACITY - self.held)
            for i in range(room):
                self.vectors[i].iov_base = &batch[i].id
                self.messages[i].msg_hdr.msg_controllen = sizeof(Control)
            count = recvmmsg(self.fd, self.messages, room, MSG_DONTWAIT, NULL)
            if count < 0:
                return 0 if errno == EAGAIN else errno
            for i in range(count):
                if self.messages[i].msg_len == 0:
                    return ENOTCONN
                self.read_controls(&self.messages[i].msg_hdr, &batch[i])
                if self.admit(&self.messages[i], &batch[i]):
                    if &batch[i] != self.frames + self.held:
                        self.frames[self.held] = batch[i]
                    self.held += 1
            if count < BATCH:
                break
        return 0

    cdef void read_controls(self, msghdr* message, Frame* frame) noexcept nogil:
        cdef timespec stamp
        cdef uint32_t drops
        cdef cmsghdr* control = CMSG_FIRSTHDR(message)
        frame.t = self.wall
        while control != NULL:
            if control.cmsg_level == SOL_SOCKET and control.cmsg_type == SCM_TIMESTAMPNS:
                memcpy(&stamp, CMSG_DATA(control), sizeof(stamp))
                frame.t = <int64_t>stamp.tv_sec * 1_000_000_000 + stamp.tv_nsec
            elif control.cmsg_level == SOL_SOCKET and control.cmsg_type == SO_RXQ_OVFL:
                memcpy(&drops, CMSG_DATA(control), sizeof(drops))
                self.dropped += <uint32_t>(drops - self.socket_drops)  # a running total, which wraps
                self.socket_drops = drops
            control = CMSG_NXTHDR(message, control)

    cdef bint admit(self, mmsghdr* message, Frame* frame) noexcept nogil:
        """Completes the record, and says whether to keep it."""
        cdef bint is_fd = message.msg_len == CANFD_MTU
        if (
            not (is_fd or message.msg_len == CAN_MTU)
            or message.msg_hdr.msg_flags & MSG_TRUNC
            or frame.length > (<int>MAX_PAYLOAD if is_fd else <int>CAN_MAX_DLEN)
        ):
            self.dropped += 1
            return False
        if frame.id & CAN_ERR_FLAG:
            self.note_error(frame)
            return False
        self.bus_off = False
        if not self.wants(frame.id):
            return False
        if frame.id & CAN_RTR_FLAG:
            frame.length = 0
        frame.flags = (frame.flags & (CANFD_BRS | CANFD_ESI)) | FD_FRAME if is_fd else 0
        frame.bus = self.bus
        frame.reserved = 0
        memset(frame.data + frame.length, 0, MAX_PAYLOAD - frame.length)
        return True

    cdef bint wants(self, uint32_t frame_id) noexcept nogil:
        cdef int i
        for i in range(self.wanted_count):
            if frame_id & self.masks[i] == self.wanted[i]:
                return True
        return self.whole_bus

    cdef void note_error(self, Frame* frame) noexcept nogil:
        if frame.id & CAN_ERR_BUSOFF:
            self.bus_off = True
            self.bus_offs += 1
        if frame.id & CAN_ERR_RESTARTED:
            self.bus_off = False
        if frame.id & CAN_ERR_CRTL and frame.data[1] & CAN_ERR_CRTL_RX_OVERFLOW:
            self.dropped += 1  # at least one; the controller does not say how many


cdef int set_option(int fd, int name, int value) noexcept nogil:
    return setsockopt(fd, SOL_SOCKET, name, &value, sizeof(value))


cdef object os_error(int number):
    return OSError(number, os.strerror(number))
