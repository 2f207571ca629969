"""Strict models of the registers that firmware uses, for the clocks, pins and baud rates that QEMU ignores.

A model takes nothing from mcufit's board files. Its addresses and bits come from the vendor's SVD
where pyOCD ships one, and otherwise from the vendor's headers, written out here.
"""

from collections import deque
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile


class Register(NamedTuple):
    address: int
    reset: int = 0
    bits: dict = {}


@cache
def svd(file, *peripherals):
    """The registers of those peripherals, as `PERIPHERAL.REGISTER`."""
    with ZipFile(files("pyocd.debug.svd") / "svd_data.zip") as archive:
        known = {p.findtext("name"): p for p in ElementTree.fromstring(archive.read(file)).iter("peripheral")}

    def walk(parent, prefix, base):
        for node in parent:
            if node.tag not in ("register", "cluster"):
                continue
            for index in range(int(node.findtext("dim", "1"), 0)):
                name = prefix + node.findtext("name").replace("[%s]", str(index))
                address = base + int(node.findtext("addressOffset"), 0)
                address += index * int(node.findtext("dimIncrement", "0"), 0)
                if node.tag == "cluster":
                    yield from walk(node, name, address)
                    continue
                bits = {
                    f.findtext("name"): int(f.findtext("bitOffset") or f.findtext("lsb"))
                    for f in node.iter("field")
                }
                yield name, Register(address, int(node.findtext("resetValue", "0"), 0), bits)

    registers = {}
    for name in peripherals:
        source = known[known[name].get("derivedFrom", name)]
        registers.update(walk(source.find("registers"), f"{name}.", int(known[name].findtext("baseAddress"), 0)))
    return registers


class Violation(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise Violation(message)


def require_baud(baud):
    require(abs(baud / 115200 - 1) < 0.02, f"the baud rate is {baud:.0f}")


CORE = {"VTOR": Register(0xE000ED08), "CPACR": Register(0xE000ED88)}
DWT = {
    "CPUID": Register(0xE000ED00, 0x410FC241),
    "DEMCR": Register(0xE000EDFC),
    "DWT.CTRL": Register(0xE0001000),
    "DWT.CYCCNT": Register(0xE0001004, 0xFFFFF000),
}
M7 = {"CPUID": Register(0xE000ED00, 0x411FC271), "DWT.LAR": Register(0xE0001FB0)}
UNLOCKED = 0xC5ACCE55
SYSTICK = {"SYST.CSR": Register(0xE000E010), "SYST.RVR": Register(0xE000E014), "SYST.CVR": Register(0xE000E018)}


class Chip:
    """Registers by name, the bytes on the wire, and the core's counters. `clock()` gives the cycles so far."""

    def __init__(self, registers, flash, ram):
        self.registers, self.flash, self.ram = registers, flash, ram
        self.value = {name: register.reset for name, register in registers.items()}
        self.received, self.sent = deque(), bytearray()
        self.is_waiting = False
        self.clock = None
        self._cleared_at = 0
        self._polls = {}

    def bit(self, register, field):
        return self.value[register] >> self.registers[register].bits[field] & 1

    def ready(self, what):
        """Hardware is never ready on the first look, so that a missing wait is caught."""
        self._polls[what] = self._polls.get(what, 0) + 1
        return self.was_seen_ready(what)

    def was_seen_ready(self, what):
        return self._polls.get(what, 0) > 2

    def has_byte(self):
        self.check_uart()
        self.is_waiting = not self.received
        return bool(self.received)

    def send(self, byte):
        self.check_uart()
        self.sent.append(byte & 0xFF)
        self._polls["transmitter"] = 0

    def read(self, name):
        value = self.value
        if (
            name == "DWT.CYCCNT"
            and value.get("DWT.LAR", UNLOCKED) == UNLOCKED
            and value["DEMCR"] >> 24 & 1
            and value["DWT.CTRL"] & 1
        ):
            return (value[name] + self.clock()) & 0xFFFFFFFF
        if name in ("SYST.CVR", "SYST.CSR") and value["SYST.CSR"] & 1:
            require(value["SYST.CSR"] == 5, "SysTick is not on the core's clock, or would interrupt")
            wraps, ticks = divmod(self.clock() - self._cleared_at, value["SYST.RVR"] + 1)
            return -ticks % (value["SYST.RVR"] + 1) if name == "SYST.CVR" else 5 | bool(wraps) << 16
        return value[name]

    def write(self, name, word):
        require(not name.startswith("DWT.") or self.value["DEMCR"] >> 24 & 1, "the DWT is used before TRCENA")
        if name in ("SYST.CVR", "TIMER0.TASKS_CLEAR"):
            self._cleared_at = self.clock()
        self.value[name] = word


class Stm32(Chip):
    """A USART on two neighbouring pins. Whichever they are, the model calls its peripherals USART2 and GPIOA."""

    def __init__(self, registers, flash_kib, ram_kib, hz, function, tx=2):
        super().__init__(registers, (0x08000000, flash_kib), (0x20000000, ram_kib))
        self.hz, self.function, self.tx = hz, function, tx
        self._functions = "AFRL" if tx < 8 else "AFRH"
        if "GPIOA.MODER" in registers and "USART2.ISR" in registers:
            self.value["GPIOA.MODER"] |= 0x03FFFFFF  # these parts' pins reset to analog
        self._at_reset = dict(self.value)
        self._unsettled = set()
        self._enables = {
            peripheral: next((name, field) for name, r in registers.items() for field in r.bits if field in fields)
            for peripheral, fields in {"GPIOA": ("IOPAEN", "GPIOAEN"), "USART2": ("USART2EN",)}.items()
        }

    def _require_clock(self, name):
        if enable := self._enables.get(name.split(".")[0]):
            require(self.bit(*enable), f"{name} is used with its clock off")
            require(enable[0] not in self._unsettled, f"{name} is used before its clock has arrived")

    def read(self, name):
        self._require_clock(name)
        self._unsettled.discard(name)
        if name in ("USART2.SR", "USART2.ISR"):
            bits = self.registers[name].bits
            is_empty = self.ready("transmitter")
            is_full = self.has_byte()
            return is_full << bits["RXNE"] | is_empty << bits["TXE"]
        if name in ("USART2.DR", "USART2.RDR"):
            return self.received.popleft()
        return super().read(name)

    def write(self, name, word):
        self._require_clock(name)
        changed = word ^ self._at_reset[name]
        if name.startswith("RCC."):
            allowed = sum(1 << self.registers[r].bits[field] for r, field in self._enables.values() if r == name)
            require(not changed & ~allowed, f"{name} has other bits changed")
            self._unsettled.add(name)
        elif name.startswith("GPIOA."):
            pairs, nibbles = 0xF << 2 * self.tx, 0xFF << 4 * (self.tx % 8)
            ours = {"CRL": 0xFF00, self._functions: nibbles, "MODER": pairs, "PUPDR": pairs, "BSRR": 0xC}.get(
                name[6:], 0
            )
            require(not changed & ~ours, f"{name} has other pins changed, and PA13 and PA14 are the debug port")
        elif name in ("USART2.DR", "USART2.TDR"):
            require(self.was_seen_ready("transmitter"), "a byte is sent over the last one")
            self.send(word)
        elif name in ("USART2.BRR", "USART2.CR3"):
            require(not self.bit("USART2.CR1", "UE"), f"{name} is written with the USART on")
        super().write(name, word)

    def check_uart(self):
        value, control = self.value, self.registers["USART2.CR1"].bits
        require(value["USART2.CR1"] == sum(1 << control[bit] for bit in ("UE", "TE", "RE")), "not 8N1, both ways")
        require_baud(self.hz / max(value["USART2.BRR"], 1))
        if "USART2.ISR" in value:
            require(self.bit("USART2.CR3", "OVRDIS"), "an overrun would stall reception")
        if self.function is None:
            require(value["GPIOA.CRL"] >> 8 & 0xF in (9, 10, 11), "PA2 is not an alternate-function output")
            require(value["GPIOA.CRL"] >> 12 & 0xF == 8 and value["GPIOA.BSRR"] == 8, "PA3 is not pulled up")
        else:
            require(
                value["GPIOA.MODER"] >> 2 * self.tx & 0xF == 0xA, "the pins are not in alternate-function mode"
            )
            functions = value[f"GPIOA.{self._functions}"] >> 4 * (self.tx % 8)
            require(functions == self.function * 0x11, "the pins have the wrong function")


# By the word at 0x10000130, from nrfx's nrf52_configuration_249.
FIRST_LOCKING_REVISIONS = {0x06: 7, 0x08: 5, 0x0A: 2, 0x0D: 1, 0x0E: 1, 0x0F: 1, 0x10: 3}


class Nrf(Chip):
    """UART0, and the nRF51's TIMER0. `part` is the word at 0x10000130 of an nRF52, which locks itself."""

    def __init__(self, registers, flash_kib, ram_kib, tx, rx, part=None):
        if part:  # from nrfx's nrf52_erratas.h and system_nrf52_approtect.h
            extra = {"PART": Register(0x10000130, part), "REVISION": Register(0x10000134, 5)}
            registers = registers | extra | {"APPROTECT.DISABLE": Register(0x40000558)}
        super().__init__(registers, (0, flash_kib), (0x20000000, ram_kib))
        self.tx, self.rx, self.part = tx, rx, part
        self.value["UICR.APPROTECT"] = 0x5A
        self._is_announced = self._is_timing = False

    def _pin(self, pin, register):
        port = f"P{pin // 32}" if self.part else "GPIO"
        return self.value[f"{port}.{register.replace('#', str(pin % 32))}"]

    def read(self, name):
        if name == "CLOCK.EVENTS_HFCLKSTARTED":
            return int(self.value["CLOCK.TASKS_HFCLKSTART"] and self.ready("crystal"))
        if name == "UART0.EVENTS_TXDRDY":
            require(self.sent, "TXDRDY is awaited before any byte")
            self.value[name] |= self.ready("transmitter")
        if name == "UART0.EVENTS_RXDRDY" and self.has_byte() and not self._is_announced:
            self.value[name], self._is_announced = 1, True
        if name == "UART0.RXD":
            byte = self.received.popleft()
            self._is_announced = bool(self.received)
            self.value["UART0.EVENTS_RXDRDY"] |= self._is_announced
            return byte
        return super().read(name)

    def write(self, name, word):
        value = self.value
        if name.startswith("UART0.PSEL"):
            require(not value["UART0.ENABLE"], "a pin is chosen with the UART on")
        elif name.startswith("UART0.TASKS"):
            require(value["UART0.ENABLE"] == 4, "the UART is started before it is enabled")
        elif name == "UART0.TXD":
            require(not self.sent or self.was_seen_ready("transmitter"), "a byte is sent over the last one")
            self.send(word)
        elif name in ("TIMER0.MODE", "TIMER0.BITMODE", "TIMER0.PRESCALER"):
            require(not self._is_timing, "the timer is configured as it runs")
        elif name in ("TIMER0.TASKS_START", "TIMER0.TASKS_STOP"):
            self._is_timing = name.endswith("START")
        elif name == "TIMER0.TASKS_CAPTURE0" and self._is_timing:
            require((value["TIMER0.MODE"], value["TIMER0.BITMODE"]) == (0, 3), "the timer is not a 32-bit one")
            value["TIMER0.CC0"] = (self.clock() - self._cleared_at) >> value["TIMER0.PRESCALER"]
        super().write(name, word)

    def check_uart(self):
        value = self.value
        require(self.was_seen_ready("crystal"), "the crystal is not running")
        require(value["UART0.TASKS_STARTTX"] and value["UART0.TASKS_STARTRX"], "the UART is not started")
        require((value["UART0.PSELTXD"], value["UART0.PSELRXD"]) == (self.tx, self.rx), "the wrong pins")
        require(
            self._pin(self.tx, "PIN_CNF#") & 1 and self._pin(self.tx, "OUTSET") >> self.tx % 32 & 1, "TX is low"
        )
        require(self._pin(self.rx, "PIN_CNF#") & 3 == 0, "RX is not an input")
        require(value["UART0.CONFIG"] == 0, "not 8N1 without flow control")
        require_baud(value["UART0.BAUDRATE"] * 16e6 / 2**32)
        if self.part:
            locks = value["REVISION"] >= FIRST_LOCKING_REVISIONS[value["PART"]]
            require(value["APPROTECT.DISABLE"] == 0x5A or not locks, "the debug port would lock")
            require(not value["APPROTECT.DISABLE"] or locks, "this revision has no APPROTECT.DISABLE")
            require(
                value["NVMC.ICACHECNF"] == (value["PART"] in (0x06, 0x08, 0x0D)), "the cache is off, or absent"
            )


class Rp2040(Chip):
    """From pico-sdk's hardware/regs headers."""

    REGISTERS = {
        "XOSC.CTRL": Register(0x40024000),
        "XOSC.STATUS": Register(0x40024004),
        "XOSC.STARTUP": Register(0x4002400C),
        "CLK.REF_CTRL": Register(0x40008030),
        "CLK.REF_DIV": Register(0x40008034, 0x100),
        "CLK.REF_SELECTED": Register(0x40008038),
        "CLK.SYS_CTRL": Register(0x4000803C),
        "CLK.SYS_DIV": Register(0x40008040, 0x100),
        "CLK.SYS_SELECTED": Register(0x40008044),
        "CLK.PERI_CTRL": Register(0x40008048),
        "RESETS.CLEAR": Register(0x4000C000 + 0x3000),
        "RESETS.DONE": Register(0x4000C008),
        "IO.GPIO0_CTRL": Register(0x40014004, 0x1F),
        "IO.GPIO1_CTRL": Register(0x4001400C, 0x1F),
        "PADS.GPIO1": Register(0x4001C008, 0x56),
        "UART.DR": Register(0x40034000),
        "UART.FR": Register(0x40034018),
        "UART.IBRD": Register(0x40034024),
        "UART.FBRD": Register(0x40034028),
        "UART.LCR_H": Register(0x4003402C),
        "UART.CR": Register(0x40034030, 0x300),
    }
    RESET_BITS = {"IO": 5, "PADS": 8, "UART": 22}

    def __init__(self):
        super().__init__(self.REGISTERS | SYSTICK | {"VTOR": CORE["VTOR"]}, None, (0x20000000, 264))
        self._divisor = 1

    def _require_released(self, name):
        if bit := self.RESET_BITS.get(name.split(".")[0]):
            require(self.value["RESETS.CLEAR"] >> bit & 1 and self.was_seen_ready("reset"), f"{name} is in reset")

    def read(self, name):
        self._require_released(name)
        match name:
            case "XOSC.STATUS":
                return (self.value["XOSC.CTRL"] == 0xFABAA0 and self.ready("crystal")) << 31
            case "CLK.REF_SELECTED" | "CLK.SYS_SELECTED":
                return self.ready(name) << self.value[name.replace("SELECTED", "CTRL")]
            case "RESETS.DONE":
                require(self.value["CLK.PERI_CTRL"] == 0x800, "the UART is released with no clock")
                return self.value["RESETS.CLEAR"] * self.ready("reset")
            case "UART.FR":
                return (not self.ready("transmitter")) << 5 | (not self.has_byte()) << 4
            case "UART.DR":
                return self.received.popleft()
        return super().read(name)

    def write(self, name, word):
        self._require_released(name)
        match name:
            case "XOSC.CTRL" if word >> 12:
                require(282 <= self.value["XOSC.STARTUP"] < 1 << 14, "the crystal has no time to settle")
            case "CLK.REF_CTRL":
                require(self.was_seen_ready("crystal"), "the crystal is used before it is stable")
            case "UART.LCR_H":
                self._divisor = self.value["UART.IBRD"] + self.value["UART.FBRD"] / 64
            case "UART.DR":
                require(self.was_seen_ready("transmitter"), "a byte is sent into a full FIFO")
                self.send(word)
        super().write(name, word)

    def check_uart(self):
        value = self.value
        clocks = [value[f"CLK.{name}"] for name in ("REF_CTRL", "REF_DIV", "SYS_CTRL", "SYS_DIV")]
        require(clocks == [2, 0x100, 0, 0x100], "the clocks do not come straight from the crystal")
        require_baud(12e6 / 16 / max(self._divisor, 1))
        require(value["UART.CR"] == 0x301 and value["UART.LCR_H"] & 0x6F == 0x60, "not 8N1, both ways")
        require(value["IO.GPIO0_CTRL"] == value["IO.GPIO1_CTRL"] == 2, "the pins have the wrong function")
        require(value["PADS.GPIO1"] & 0x4C == 0x48, "RX is not an input that is pulled up")
        require(value["VTOR"] >> 20 == 0x200 and value["VTOR"] % 256 == 0, "faults would go to the boot ROM")


def _from_header(gpio, gpio_clock, usart, usart_clock):
    """For parts whose SVD pyOCD lacks. Each clock is a register and a bit. All have one layout."""
    return {
        "RCC.GPIO": Register(gpio_clock[0], 0, {"GPIOAEN": gpio_clock[1]}),
        "RCC.USART": Register(usart_clock[0], 0, {"USART2EN": usart_clock[1]}),
        "GPIOA.MODER": Register(gpio, 0xEBFFFFFF),
        "GPIOA.PUPDR": Register(gpio + 0x0C, 0x24000000),
        "GPIOA.AFRL": Register(gpio + 0x20),
        "GPIOA.AFRH": Register(gpio + 0x24),
        "USART2.CR1": Register(usart, 0, {"UE": 0, "RE": 2, "TE": 3}),
        "USART2.CR3": Register(usart + 0x08, 0, {"OVRDIS": 12}),
        "USART2.BRR": Register(usart + 0x0C),
        "USART2.ISR": Register(usart + 0x1C, 0, {"RXNE": 5, "TXE": 7}),
        "USART2.RDR": Register(usart + 0x24),
        "USART2.TDR": Register(usart + 0x28),
    }


# From ST's stm32g071xx.h, stm32g474xx.h and stm32h743xx.h. The last has GPIOD and USART3.
_G071 = _from_header(0x50000000, (0x40021000 + 0x34, 0), 0x40004400, (0x40021000 + 0x3C, 17))
_G474 = _from_header(0x48000000, (0x40021000 + 0x4C, 0), 0x40004400, (0x40021000 + 0x58, 17))
_H743 = _from_header(0x58020C00, (0x58024400 + 0xE0, 3), 0x40004800, (0x58024400 + 0xE8, 18))


def _stm32(file):
    return svd(file, "RCC", "GPIOA", "USART2") | CORE | DWT


def _nrf52(file):
    return svd(file, "CLOCK", "UART0", "P0", "P1", "UICR", "NVMC") | CORE | DWT


CHIPS = {
    "microbit": lambda: Nrf(svd("nrf51.svd", "CLOCK", "UART0", "GPIO", "TIMER0"), 256, 16, 24, 25),
    "microbit-v2": lambda: Nrf(_nrf52("nrf52833.svd"), 512, 128, 6, 32 + 8, part=0x0D),
    "nrf52840-dk": lambda: Nrf(_nrf52("nrf52840.svd"), 1024, 256, 6, 8, part=0x08),
    "nucleo-f103rb": lambda: Stm32(_stm32("STM32F103xx.svd"), 128, 20, 8e6, None),
    "nucleo-f401re": lambda: Stm32(_stm32("STM32F41x.svd"), 512, 96, 16e6, 7),
    "nucleo-f411re": lambda: Stm32(_stm32("STM32F41x.svd"), 512, 128, 16e6, 7),
    "nucleo-f446re": lambda: Stm32(_stm32("STM32F41x.svd"), 512, 128, 16e6, 7),
    "nucleo-g071rb": lambda: Stm32(_G071 | SYSTICK | {"VTOR": CORE["VTOR"]}, 128, 32, 16e6, 1),
    "nucleo-g474re": lambda: Stm32(_G474 | CORE | DWT, 512, 96, 16e6, 7),
    "nucleo-h743zi": lambda: Stm32(_H743 | CORE | DWT | M7, 2048, 128, 64e6, 7, tx=8),
    "nucleo-l476rg": lambda: Stm32(_stm32("STM32L4x5.svd"), 1024, 96, 4e6, 7),
    "pico": Rp2040,
}
