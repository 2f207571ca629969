"""An emulated debug probe under pyOCD's own interface: a serial-wire debug port and one AHB memory port.

The registers are those of Arm's Debug Interface Architecture, versions 5 and 6. The rest is pyOCD's.
"""

from pyocd.core import exceptions
from pyocd.probe.debug_probe import DebugProbe

from tests.boards.debugged_chip import ROM_TABLE, BusError, identity

POWER_REQUESTS, STICKY_ERROR = 0x5000_0000, 1 << 5
CLEAR_STICKY_ERROR = 1 << 2
CSW, TAR, DRW, BASE, IDR = 0x00, 0x04, 0x0C, 0xF8, 0xFC
CSW_DEVICE_ENABLED = 1 << 6
AP_V2 = 0x2000  # where version 6 has its memory port, whose registers start 0xD00 further on
TARGETSEL_REQUEST = 0x99


class EmulatedProbe(DebugProbe):
    """`targetsel` makes the port a multi-drop one, which is silent until it is selected.

    `mishap` is called before each access to memory, with its address and any word to be written. It may raise an
    error as a probe would, or return bits to flip in the word.
    """

    vendor_name, product_name = "Emulated", "probe"
    supported_wire_protocols = (DebugProbe.Protocol.DEFAULT, DebugProbe.Protocol.SWD)
    capabilities = frozenset({DebugProbe.Capability.SWJ_SEQUENCE, DebugProbe.Capability.SWD_SEQUENCE})
    unique_id = is_open = wire_protocol = None

    def __init__(self, chip, name="E1", version=5, targetsel=None):
        super().__init__()
        self.chip, self.unique_id, self.version, self.targetsel = chip, name, version, targetsel
        self.mishap = lambda address, word: 0
        self._selected_target = None
        self._control = self._select = self._tar = 0
        self._csw = 0x0300_0002

    def open(self):
        self.is_open = True

    def close(self):
        self.is_open = False

    def connect(self, protocol=None):
        self.wire_protocol = DebugProbe.Protocol.SWD

    def disconnect(self):
        self.wire_protocol = None

    def set_clock(self, frequency):
        pass

    def assert_reset(self, asserted):
        self.chip.hold_in_reset(asserted)

    def is_reset_asserted(self):
        return self.chip.is_in_reset

    def swd_sequence(self, sequences):
        if sequences[0] == (8, TARGETSEL_REQUEST):
            self._selected_target = sequences[2][1] & 0xFFFF_FFFF
        return 0, []

    def _acknowledge(self):
        assert self.is_open and self.wire_protocol, "the probe is used while it is closed"
        if not self.chip.has_debug_pins or self._selected_target != self.targetsel:
            raise exceptions.TransferError("no acknowledge")

    def read_dp(self, addr, now=True):
        self._acknowledge()
        bank = self._select & 0xF
        if addr == 0:  # DPIDR; in version 6 also DPIDR1 and BASEPTR0
            value = {0: 0x4C01_3477, 1: 32, 2: 1}.get(bank, 0) if self.version == 6 else 0x0BC1_2477
        else:  # CTRL/STAT, in which each request for power has its acknowledge in the next bit
            value = self._control | (self._control & POWER_REQUESTS) << 1 if (addr, bank) == (4, 0) else 0
        return value if now else lambda: value

    def write_dp(self, addr, data):
        self._acknowledge()
        if addr == 0 and data & CLEAR_STICKY_ERROR:
            self._control &= ~STICKY_ERROR
        elif addr == 4:
            self._control = self._control & STICKY_ERROR | data & POWER_REQUESTS
        elif addr == 8:
            self._select = data

    def read_ap(self, addr, now=True):
        value = self._access(addr)
        return value if now else lambda: value

    def write_ap(self, addr, data):
        self._access(addr, data)

    def read_ap_multiple(self, addr, count=1, now=True):
        values = [self._access(addr) for _ in range(count)]
        return values if now else lambda: values

    def write_ap_multiple(self, addr, values):
        for value in values:
            self._access(addr, value)

    def _access(self, addr, word=None):
        """The wire carries two bits of the address. The rest come from SELECT."""
        self._acknowledge()
        if self._control != POWER_REQUESTS:
            raise exceptions.TransferFaultError
        address = self._select & ~0xF | addr & 0xC
        if self.version == 5:
            return self._memory_port(address, word) if address < 0x100 else 0
        if AP_V2 + 0xD00 <= address < AP_V2 + 0xE00:
            return self._memory_port(address & 0xFF, word)
        root = {0: AP_V2 | 3, **identity(0, 0x7D5, 9, 0x0AF7), **identity(AP_V2, 0x9E3, 9, 0x0A17)}
        return root.get(address, 0)

    def _memory_port(self, register, word):
        if register == DRW:
            return self._transfer(word)
        if register == CSW and word is not None:
            self._csw = word & 0x4F00_0037
        elif register == TAR and word is not None:
            self._tar = word
        kind = 0x3477_0008 if self.version == 6 else 0x0477_0031
        return {CSW: self._csw | CSW_DEVICE_ENABLED, TAR: self._tar, BASE: ROM_TABLE | 3, IDR: kind}.get(
            register, 0
        )

    def _transfer(self, word):
        """Narrow data travels in its own byte lanes, and the address increments only within 1 KiB."""
        address, size = self._tar, 1 << (self._csw & 7)
        assert address % size == 0
        lane, flips = 8 * (address % 4), self.mishap(address, word) or 0
        try:
            if word is None:
                word = self.chip.read(address, size) << lane ^ flips
            else:
                self.chip.write(address, size, (word ^ flips) >> lane & (1 << 8 * size) - 1)
        except BusError:
            self._control |= STICKY_ERROR
            raise exceptions.TransferFaultError from None
        if self._csw & 0x30 == 0x10:
            self._tar = address & ~0x3FF | (address + size) & 0x3FF
        return word
