"""Joins the page's HTML, style, scripts and uPlot into the two C strings that surround a report's data.

usage: assemble.py PAGE.html PAGE.css MAIN.js UPLOT_FOLDER OUTPUT.c OUTPUT.d
"""
import base64
import hashlib
import re
import sys
from pathlib import Path

IMPORT = re.compile(r'^import \{[^}]*\} from "(\./[\w-]+\.js)";\n', re.MULTILINE)
EXPORT = re.compile(r"^export ", re.MULTILINE)
PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")

read_paths: "list[Path]" = []  # in quotes for Python 3.6, which Rocky Linux 8 has


def read(path: Path) -> str:
    read_paths.append(path)
    return path.read_text(encoding="utf-8")


def bundle(module: Path) -> str:
    """The module after those that it imports, in one scope: their top-level names must all differ."""
    if module in read_paths:
        return ""
    text = read(module)
    imported = "".join(bundle(module.parent / name) for name in IMPORT.findall(text))
    return imported + EXPORT.sub("", IMPORT.sub("", text))


def c_string(name: str, text: str) -> str:
    escaped = "".join(f"\\{byte:o}" for byte in text.encode())
    return f'const char {name}[] = "{escaped}";\n'


def main(html: Path, style: Path, script: Path, uplot: Path, output: Path, depfile: Path) -> None:
    licence = f"/* uPlot\n\n{read(uplot / 'LICENSE')} */\n"
    code = licence + read(uplot / "dist/uPlot.iife.min.js") + bundle(script)
    parts = {
        "style": read(uplot / "dist/uPlot.min.css") + read(style),
        "script": code,
        "script_hash": base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
    }
    head, tail = (PLACEHOLDER.sub(lambda match: parts[match[1]], half) for half in read(html).split("{{data}}"))
    output.write_text(c_string("page_head", head) + c_string("page_tail", tail))
    depfile.write_text(f"{output}: " + " ".join(str(path).replace(" ", "\\ ") for path in read_paths) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
