"""ocloc's disassembly, as an outside judge of what `zeprof code` says. It reads only ocloc's text."""
import re
import subprocess
from collections import Counter
from dataclasses import dataclass

from beds import ROOT

SHARED = "Intel_Symbol_Table_Void_Program"
SHARED_OFFSET = 0x40000000
# The search for an instruction that a wait guards ends after so many.
SEARCHED = 2000
TYPE_BYTES = {"b": 1, "ub": 1, "w": 2, "uw": 2, "hf": 2, "bf": 2, "q": 8, "uq": 8, "df": 8}
OPERAND = re.compile(r"(r|acc|cr|sr|a|f)(\d+)(?:\.(\w+))?(?:<([\d;,]+)>)?(?::([a-z]+))?")
LINE = re.compile(r"(?:\((?P<predicate>[^)]*)\) )?(?P<operation>\S+)(?: \((?P<lanes>\d+)\|M\d+\))?"
                  r"(?P<operands>[^{/]*)(?:\{(?P<options>[^}]*)\})? ?(?:// (?P<comment>.*))?")
BRANCHES = ("jmpi", "goto", "join", "if", "else", "endif", "while", "break", "cont", "ret", "brc", "brd")
ANY_REGISTER = {f"r{number}" for number in range(512)}


@dataclass
class Instruction:
    offset: int
    text: str
    operation: str
    options: list
    comment: str
    reads: set
    writes: set

    def touches(self, other):
        # On PVC, the compiler moves the sources of a message to nowhere, to be sure that they have been read.
        is_probe = self.operation == "mov" and not self.writes
        return bool(self.writes & (other.reads | other.writes) or self.reads & other.writes or
                    is_probe and self.reads & other.reads - {"cr0"})


def registers_of(word, lanes, register_bytes, rows=None):
    if "r[" in word:
        return ANY_REGISTER | {"a0"}
    found = OPERAND.search(word.split(")")[-1] if word.startswith("(") else word)
    if not found or re.match(r"-?(0x|\d|inf|qnan|snan)", word) and "a0." not in word:
        return set()
    file, number, element, region, kind = found.groups()
    if file not in ("r", "acc"):
        return {file + number}
    size = TYPE_BYTES.get(kind, 4)
    steps = [int(step) for step in re.split("[;,]", region)] if region else [1]
    if len(steps) == 3:
        last = (max(lanes // steps[1], 1) - 1) * steps[0] + (min(steps[1], lanes) - 1) * steps[2]
    else:
        last = (lanes - 1) * (steps[-1] or steps[0])
    first = int(element) if element and element.isdigit() else 0
    count = (first + last) * size // register_bytes + 1 if rows is None else rows
    return {f"{file}{int(number) + row}" for row in range(count)}


def parse(offset, text, register_bytes):
    line = LINE.fullmatch(text)
    operation, lanes, comment = line["operation"], int(line["lanes"] or 1), line["comment"] or ""
    words = line["operands"].split()
    flags = {word.split(")")[1][:2] for word in words if re.match(r"\(\w\w\)f\d", word)}
    words = [word for word in words if not re.match(r"\(\w\w\)f\d", word)]
    rows = [None] * len(words)
    if operation.startswith("send"):
        address, data, result = re.match(r"wr:(\d+)h?\+(\d+), rd:(\d+)", comment).groups()
        rows[:3] = int(result), int(address), int(data)
    elif operation.startswith("dpas"):
        repeats = int(operation[-1])
        rows = repeats, repeats, 8, -(-repeats * 32 // register_bytes)
    operands = [registers_of(word, lanes, register_bytes, count) for word, count in zip(words, rows)]
    writes = set() if operation.split(".")[0] in BRANCHES or not operands else operands.pop(0)
    reads = set().union(*operands, re.findall(r"f\d", line["predicate"] or ""))
    options = (line["options"] or "").split(",")
    if operation in ("mac", "mach", "macl"):
        reads.add("acc0")
    if operation in ("addc", "subb", "mach", "macl") or "AccWrEn" in options:
        writes = writes | {"acc0"}
    # The control register has the rounding mode, which all floating-point arithmetic reads.
    if re.search(r":[hdb]?f\b", line["operands"]):
        reads.add("cr0")
    return Instruction(offset, text, operation, options, comment, reads, writes | flags)


def disassemble(binary, device, folder):
    """Each kernel's instructions by their offsets."""
    # ocloc names a file after each section, which fails for the long names of C++.
    data, symbols = binary.read_bytes(), {}
    for symbol in set(re.findall(rb"\.text\.([^\0]{200,})\0", data)):
        symbols[short := f"long{len(symbols)}"] = symbol.decode()
        data = data.replace(b".text." + symbol + b"\0", b".text." + short.encode().ljust(len(symbol) + 1, b"\0"))
    folder.mkdir(exist_ok=True)
    (folder / "input").write_bytes(data)
    subprocess.run([ROOT / "tools/simgpu/unpacked-ocloc", "disasm", "-file", folder / "input", "-dump", folder,
                    "-device", device], check=True, capture_output=True)
    kernels = {}
    for path in folder.glob(".text.*.asm"):
        symbol = path.name[len(".text."):-len(".asm")]
        symbol = symbols.get(symbol, symbol)
        kernels[symbol], offset = {}, SHARED_OFFSET * (symbol == SHARED)
        for text in (" ".join(line.split()) for line in path.read_text().splitlines()):
            if text and not re.fullmatch(r"L\d+:|illegal", text):
                kernels[symbol][offset] = parse(offset, text, 32 if device in ("dg2", "mtl") else 64)
                offset += 8 if "Compacted" in text else 16
    return kernels


def message_counts(instructions):
    """Counts by the kinds that `zeprof code` gives. The two ways to load arguments count as loads here."""
    counts = Counter()
    for it in instructions:
        if not it.operation.startswith("send") or it.operation == "send.gtwy":
            continue
        action = "sampler read" if it.operation == "send.smpl" else \
            {"read": "load", "write": "store"}.get(word := re.search(
                "fence|atomic|load|store|read|write", it.comment)[0], word)
        if re.search(r"scratch block|\dt\.a32\S*\.ss\[", it.comment):
            action = {"load": "spill reload", "store": "spill store"}[action]
        elif action == "load" and "rd:0" in it.comment:
            action = "prefetch"
        elif it.operation == "send.slm" and action != "fence":
            action = "SLM " + action
        counts[action] += 1
    return counts


def stated_waits(instruction):
    """Each wait that names one token, as ("result" or "sources", token), or a distance, as ("distance", None)."""
    reasons = {"dst": "result", "src": "sources", "allwr": "result", "allrd": "sources"}
    waits = [(reasons[part], token) for token, part in re.findall(r"(\$\d+)\.(dst|src)", instruction.text)]
    listed = re.match(r"sync\.(all\w\w) \((.*?)\)", instruction.text)
    if listed and listed[2].count("$") < 15:  # a longer list is all the tokens but one, before a call
        waits += [(reasons[listed[1]], token) for token in listed[2].split(",")]
    return waits + [("distance", None)] * any("@" in option for option in instruction.options)


def successors(instructions, instruction):
    section = instruction.offset & SHARED_OFFSET
    targets = [section + int(label) for label in re.findall(r"\bL(\d+)", instruction.text)]
    if "EOT" not in instruction.options and not re.match(r"(\(W\) )?(jmpi|ret|goto) ", instruction.text):
        targets.append(instruction.offset + (8 if "Compacted" in instruction.options else 16))
    return [instructions[offset] for offset in targets if offset in instructions]


def first_waiter(instructions, producer):
    """The first instruction after a producer that states a wait which its result needs."""
    token = next((option for option in producer.options if re.fullmatch(r"\$\d+", option)), None)
    pending, seen = successors(instructions, producer), set()
    while pending:
        it = pending.pop(0)
        if token and (token in it.options or ("result", token) in stated_waits(it)):
            return it
        if not token and it.reads & producer.writes:
            return it if ("distance", None) in stated_waits(it) else None
        if it.offset not in seen:
            seen.add(it.offset)
            pending += successors(instructions, it)
    return None


def guards_a_user(instructions, waiter, producer, reason, token):
    """A wait guards the instructions that follow it and have no wait of their own for the same producer. For a
    token, that ends where the token is next waited for."""
    pending, seen = successors(instructions, waiter), set()
    while pending and len(seen) < SEARCHED:
        it = pending.pop(0)
        waits = stated_waits(it)
        if it.offset in seen or token and ((reason, token) in waits or ("result", token) in waits):
            continue
        seen.add(it.offset)
        if it.touches(producer):
            return True
        pending += successors(instructions, it)
    return False


def judge_waits(instructions, code):
    """Yields each stated wait with its verdict. `code` is the list from `zeprof code --asm`."""
    order = [instructions[entry["offset"]] for entry in code]
    for index, entry in enumerate(code):
        waiter = order[index]
        for reason, token in stated_waits(waiter):
            producers = [instructions[wait["offset"]] for wait in entry["waits_for"] if wait["by"] == reason]
            producers = [producer for producer in producers if not token or token in producer.options]
            # A sync has no registers, and waits for the instruction after it.
            user = next((it for it in order[index:index + 32] if not it.operation.startswith("sync")), waiter)
            if not producers:
                verdict = "no producer"
            elif any(user.touches(producer) for producer in producers):
                verdict = "waiter"
            elif any(guards_a_user(instructions, waiter, producer, reason, token) for producer in producers):
                verdict = "guarded"
            elif any(token in it.options and user.touches(it) for wait in entry["waits_for"]
                     if (it := instructions.get(wait["written_for"]))):
                verdict = "earlier holder"
            else:
                verdict = "untouched"
            yield reason, verdict, order[index:index + 3], producers
