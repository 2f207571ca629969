"""A small Cortex-M4 firmware project, in folders with spaces in their names, and a builder for each system."""

import base64
import json
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from unicorn import arm_const

import mcufit
from mcufit.cores import CORES
from mcufit.sim.cpu import load_image, new_cpu, read_elf
from tests.support import SCRIPTS, STRICT, tool, user_environment

FLAGS = " ".join(["-mcpu=cortex-m4", "-mthumb", "-O2", *STRICT])
LINK = "-nostdlib -Wl,-e,slope,-Ttext=0x1000"
SPEC = """[window]
times = { data = "sample times.csv", column = "t" }
[signal]
range = [0, 4095]
[model]
degree = 1
[outputs]
trend = { value = "slope(last)", resolution = 0.01 }
"""
MAIN = """#include "meter.h"
int32_t slope(void)
{
    static const meter_sample_t samples[METER_SAMPLES] = { 0, 120, 240 };
    meter_result_t result;
    return (meter_fit(samples, &result) == METER_OK) ? result.trend : -1;
}
"""


class Project:
    """`slope()` is 12000 until the spec or its data is changed. A script logs each run of `mcufit generate`."""

    def __init__(self, folder, header_only=False):
        tool("arm-none-eabi-gcc")
        self.root = folder / "my project"
        self.spec = self.write("my fits/meter.toml", SPEC)
        self.data = self.write("my fits/sample times.csv", "t\n0\n1\n2\n")
        self.write("src/main.c", MAIN)
        self.log = self.write("log", "")
        script = f'#!/bin/sh\n[ "$1" != generate ] || echo >>"{self.log}"\nexec "{SCRIPTS}/mcufit" "$@"\n'
        self.write("my tools/mcufit", script).chmod(0o755)
        self.environment = user_environment()
        self.environment["PATH"] = f"{self.root}/my tools:{self.environment['PATH']}"
        self.describe(["my fits/meter.toml"], header_only)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, *command):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 120}
        return subprocess.run(list(map(str, command)), cwd=self.root, env=self.environment, **options)

    def built(self):
        """Build. Returns how often mcufit generated, and whether anything was compiled or linked."""
        self.log.write_text("")
        before = self.stamps()
        done = self.build()
        assert done.returncode == 0, done.stdout
        return len(self.log.read_text()), self.stamps() != before

    def refusal(self):
        done = self.build()
        assert done.returncode != 0 and "Traceback" not in done.stdout, done.stdout
        return " ".join(done.stdout.split())

    def stamps(self):
        return {p: p.stat().st_mtime_ns for p in self.root.rglob("*") if p.suffix in (".o", ".obj", ".elf")}

    def generated(self, name):
        return list((self.root / "build").rglob(name))

    def slope(self):
        """What the linked firmware returns on an emulated core."""
        (path,) = self.generated("firmware.elf")
        image, cpu = read_elf(path), new_cpu(CORES["cortex-m4"])
        cpu.mem_map(0, 0x20000)
        load_image(cpu, image)
        cpu.reg_write(arm_const.UC_ARM_REG_SP, 0x20000)
        cpu.reg_write(arm_const.UC_ARM_REG_LR, 0x101)
        cpu.emu_start(image.entry | 1, 0x100, count=10_000)
        return cpu.reg_read(arm_const.UC_ARM_REG_R0)


class Make(Project):
    def describe(self, specs, header_only=False):
        words = " ".join(spec.replace(" ", "\\ ") for spec in specs)
        self.write(
            "Makefile",
            f"""MCUFIT_SPECS = {words}
MCUFIT_FLAGS = {"--header-only" * header_only}
include $(shell mcufit locate make)
build/firmware.elf: build/main.o $(MCUFIT_SOURCES:.c=.o)
\tarm-none-eabi-gcc {FLAGS} {LINK} $^ -o $@
build/main.o: src/main.c $(MCUFIT_HEADERS)
\tarm-none-eabi-gcc {FLAGS} -I$(MCUFIT_DIR) -c $< -o $@
%.o: %.c %.h
\tarm-none-eabi-gcc {FLAGS} -c $< -o $@
clean:
\trm -rf build
""",
        )

    def build(self):
        return self.run(tool("make"), "-j4")


class CMake(Project):
    generator = "Unix Makefiles"
    lists = """find_package(Mcufit REQUIRED)
mcufit_add_library(fits {arguments})
add_executable(firmware.elf src/main.c)
target_link_libraries(firmware.elf PRIVATE fits)
"""

    def describe(self, specs, header_only=False):
        arguments = " ".join(f'"{spec}"' for spec in specs) + " CORE cortex-m4" + " HEADER_ONLY" * header_only
        head = "cmake_minimum_required(VERSION 3.20)\nproject(firmware C)\n"
        self.write("CMakeLists.txt", head + self.lists.format(arguments=arguments))

    def settings(self):
        return [f"-DMcufit_DIR={mcufit.locate('cmake')}", f"-DCMAKE_C_FLAGS={FLAGS}"]

    def build(self):
        if not self.generated("build.ninja" if self.generator == "Ninja" else "Makefile"):
            cross = ["SYSTEM_NAME=Generic", "C_COMPILER=arm-none-eabi-gcc", f"EXE_LINKER_FLAGS={LINK}"]
            cross += ["TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY", "FIND_ROOT_PATH_MODE_PROGRAM=ONLY"]
            settings = [*self.settings(), *(f"-DCMAKE_{setting}" for setting in cross)]
            done = self.run(tool("cmake"), "-G", self.generator, "-B", "build", *settings)
            if done.returncode:
                return done
        return self.run("cmake", "--build", "build")


class Ninja(CMake):
    generator = "Ninja"


class Zephyr(Ninja):
    """A stand-in for Zephyr: it makes `app`, gives it the board's flags, and adds the module as Zephyr does."""

    lists = """add_subdirectory(kernel)
mcufit_target_sources(app {arguments})
target_sources(app PRIVATE src/main.c)
"""
    kernel = f"""add_library(zephyr_interface INTERFACE)
target_compile_options(zephyr_interface INTERFACE {FLAGS})
add_library(app STATIC "")
target_link_libraries(app PUBLIC zephyr_interface)
add_subdirectory("${{MODULE}}" modules/mcufit)
add_executable(firmware.elf empty.c)
target_link_libraries(firmware.elf app)
"""

    def settings(self):
        self.write("kernel/CMakeLists.txt", self.kernel)
        self.write("kernel/empty.c", "typedef int nothing;\n")
        module = Path(self.run("mcufit", "locate", "zephyr").stdout.strip())
        (folder,) = re.findall(r"^build:\n  cmake: (.+)", (module / "zephyr" / "module.yml").read_text(), re.M)
        return [f"-DMODULE={module / folder}"]


class PlatformIO(Project):
    """PlatformIO's own builder under SCons, started as `pio run` starts it, which would also go online."""

    platform = f"""from SCons.Script import Default, DefaultEnvironment
env = DefaultEnvironment()
env.Replace(CC="arm-none-eabi-gcc", PROGNAME="firmware", PROGSUFFIX=".elf")
env.Append(CCFLAGS={FLAGS.split()}, LINKFLAGS={LINK.split()})
Default(env.BuildProgram())
"""

    def describe(self, specs, header_only=False):
        self.write("platform/builder/main.py", self.platform)
        self.write("platform/platform.json", json.dumps({"name": "bare", "title": "Bare", "version": "1.0.0"}))
        self.write("mcufit_platformio.py", mcufit.locate("platformio").read_text())
        self.write(
            "platformio.ini",
            f"""[platformio]
core_dir = core
build_dir = build
[env:m4]
platform = {self.root}/platform
extra_scripts = pre:mcufit_platformio.py
custom_mcufit_specs = {", ".join(specs)}
custom_mcufit_flags = {"--header-only" * header_only}
""",
        )

    def build(self):
        self.environment["PLATFORMIO_SETTING_ENABLE_TELEMETRY"] = "no"
        variables = {
            "PIOENV": "m4",
            "PROJECT_CONFIG": f"{self.root}/platformio.ini",
            "BUILD_SCRIPT": f"{self.root}/platform/builder/main.py",
        }
        encoded = [
            f"{name}={base64.urlsafe_b64encode(text.encode()).decode()}" for name, text in variables.items()
        ]
        builder = files("platformio") / "builder" / "main.py"
        return self.run(sys.executable, "-m", "SCons", "-Q", "--sconstruct", builder, *encoded)
