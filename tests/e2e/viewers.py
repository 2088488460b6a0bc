"""Reads zeprof's exports and pages back, with tools that are not zeprof."""
import json
import re
import shutil
import subprocess
from collections import defaultdict

from beds import ROOT, missing

PROTO = ROOT / "report/views/export/perfetto/timeline.proto"


def tool(name):
    return shutil.which(name) or missing(name)


def decode_protobuf(path):
    """What protoc makes of a Perfetto file: each message is a dictionary of lists."""
    with open(path, "rb") as file:
        text = subprocess.run([tool("protoc"), "--decode=perfetto.Trace", "-I", PROTO.parent, PROTO], stdin=file,
                              capture_output=True, text=True, check=True).stdout
    stack = [defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            stack.pop()
            continue
        name, _, value = re.fullmatch(r"([a-z_]+)(: | )(.*)", line).groups()  # an unknown field would be a number
        if value == "{":
            stack.append(defaultdict(list))
            stack[-2][name].append(stack[-1])
        elif value.startswith('"'):
            stack[-1][name].append(value[1:-1].encode().decode("unicode_escape").encode("latin-1").decode())
        else:
            stack[-1][name].append(json.loads(value) if re.match(r"[-\d]|true", value) else value)
    return stack[0]["packet"]


class PerfettoTrace:
    """A file's tracks, slices and counter values, put together by Perfetto's rules."""

    def __init__(self, path):
        self.tracks, self.slices, self.values = {}, [], defaultdict(list)
        events, texts = [], {}
        for packet in decode_protobuf(path):
            sequence, = packet["trusted_packet_sequence_id"]
            if packet["sequence_flags"] == [1]:
                texts[sequence] = {}
            for data in packet["interned_data"]:
                texts[sequence] |= {(kind, entry["iid"][0]): entry["text"][0] for kind in data for entry in data[kind]}
            for track in packet["track_descriptor"]:
                assert track["uuid"][0] not in self.tracks and set(track["parent_uuid"]) <= self.tracks.keys()
                self.tracks[track["uuid"][0]] = track
            events += [(packet["timestamp"][0], event, texts[sequence]) for event in packet["track_event"]]
        open_slices = defaultdict(list)
        for time_ns, event, interned in sorted(events, key=lambda entry: entry[0]):
            self._add(time_ns, event, interned, open_slices[event["track_uuid"][0]])
        assert not any(open_slices.values())

    def _add(self, time_ns, event, texts, open_slices):
        track = self.tracks[event["track_uuid"][0]]
        if event["type"] == ["TYPE_COUNTER"]:
            self.values[track["name"][0]] += event["double_counter_value"]
        elif event["type"] == ["TYPE_SLICE_END"]:
            open_slices[-1]["duration_ns"] = time_ns - open_slices[-1]["start_ns"]
            open_slices.pop()
        else:
            entry = {"name": texts["event_names", event["name_iid"][0]], "start_ns": time_ns, "track": track,
                     "flows_out": event["flow_ids"], "flows_in": event["terminating_flow_ids"]}
            for note in event["debug_annotations"]:
                values = [texts["debug_annotation_string_values", iid] for iid in note["string_value_iid"]]
                values += note["uint_value"] + note["bool_value"] + note["pointer_value"]
                entry[texts["debug_annotation_names", note["name_iid"][0]]], = values
            self.slices.append(entry)
            if event["type"] == ["TYPE_SLICE_BEGIN"]:
                open_slices.append(entry)


def page_data(path, name):
    """One of a page's blocks of JSON."""
    return json.loads(re.search(rf'<script type="application/json" id="{name}-data">(.*?)</script>',
                                path.read_text())[1])


def write_page(lab, trace, *options, env=None):
    path = lab.folder / f"page{len(lab.runs)}.html"
    lab.zeprof("report", trace, "--format", "html", "-o", path, *options, env=env)
    return path


def time_ns(text):
    """Of a text that starts with a time, such as "~4.25 ms"."""
    number, unit = re.match(r"~?([\d.]+) (\w+)", text).groups()
    return float(number) * {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}[unit]
