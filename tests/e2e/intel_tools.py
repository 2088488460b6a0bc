"""Intel's compiler and disassembler, and llvm-dwarfdump as an outside judge of debug info."""
import os
import re
import shutil
import subprocess

from beds import DEPS, ROOT, missing, need

INTEL_LIBRARIES = DEPS / "intel/usr/lib/x86_64-linux-gnu"


def with_iga():
    return {"ZEPROF_IGA": need(INTEL_LIBRARIES / "libiga64.so.2", "Intel's disassembler")}


def compile_kernels(source, device="pvc", options="-g"):
    """The zebin of an OpenCL C file."""
    need(DEPS / "intel/versions", "Intel's compiler")
    emulate_fp64 = ["-internal_options", "-cl-fp64-gen-emu -cl-ext=+cl_khr_fp64,+__opencl_c_fp64"] * (device == "dg2")
    subprocess.run([ROOT / "tools/simgpu/unpacked-ocloc", "compile", "-q", "-file", source.name, "-device", device,
                    "-options", options, *emulate_fp64],
                   env=os.environ | {"NEO_FP64_EMULATION": "1"}, cwd=source.parent, check=True, capture_output=True)
    return source.with_name(f"{source.stem}_{device}.bin")


def output_of(tool, *arguments):
    if not shutil.which(tool):
        missing(tool)
    return subprocess.run([tool, *arguments], check=True, capture_output=True, text=True).stdout


def debug_elf(trace, symbol):
    """The driver's debug ELF is an executable; the module's own binary is not."""
    return next(path for path in (trace / "binaries").iterdir()
                if path.read_bytes()[16] == 2 and f".text.{symbol}\0".encode() in path.read_bytes())


def section_addresses(elf):
    """The address of each kernel's code, in the order of the sections."""
    sections = re.findall(r"\] \.text\.(\S+)\s+PROGBITS\s+([0-9a-f]+)", output_of("readelf", "-SW", elf))
    return {name: int(address, 16) for name, address in sections}


class KernelLines:
    """What llvm-dwarfdump says of one kernel in the driver's debug ELF. Units follow the order of the sections;
    the compiler leaves some of a unit's addresses at 0, and the driver moves the others to the section's."""

    def __init__(self, debug_elf, symbol):
        addresses = section_addresses(debug_elf)
        index, self.base = list(addresses).index(symbol), addresses[symbol]
        table = output_of("llvm-dwarfdump", "--debug-line", debug_elf).split("debug_line[")[1 + index]
        names = dict(re.findall(r'file_names\[\s*(\d+)\]:\s+name: "([^"]*)"', table))
        rows = re.findall(r"^(0x[0-9a-f]{16})\s+(\d+)\s+\d+\s+(\d+)", table, re.MULTILINE)
        # Of several rows at one address the last one stands; the very last only ends the table.
        self.rows = {self.offset(address): (os.path.basename(names[file]), int(line)) for address, line, file in rows}
        del self.rows[max(self.rows)]
        unit = output_of("llvm-dwarfdump", "--debug-info", debug_elf).split("DW_TAG_compile_unit")[1 + index]
        self.calls = [self.call(entry) for entry in unit.split("DW_TAG_") if entry.startswith("inlined_subroutine")]

    def offset(self, address):
        return int(address, 16) - (self.base if int(address, 16) >= self.base else 0)

    def call(self, entry):
        ranges = re.findall(r"\[(0x\w+), (0x\w+)\)", entry) or \
            re.findall(r"low_pc\s+\((\w+)\)\s+\S+high_pc\s+\((\w+)", entry)
        file, line = re.search(r'call_file\s+\("([^"]*)"\)\s+DW_AT_call_line\s+\((\d+)', entry).groups()
        return [range(self.offset(start), self.offset(end))
                for start, end in ranges], (os.path.basename(file), int(line))

    def chain(self, offset):
        """(file, line) of the row that starts at `offset`, then of each call that it was inlined into."""
        calls = [place for ranges, place in self.calls if any(offset in each for each in ranges)]
        return [place for place in [self.rows[offset], *reversed(calls)] if place[1]]
