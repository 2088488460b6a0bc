"""Generated programs with and without a main loop, as scripted traces. Each knows its own steps."""
import dataclasses
import itertools
import random

from scripted import MS, Script, at

WAITING, COMPILING = 1, 0
COPY_BACK = 98


class Player(Script):
    """A process whose host and GPU keep time. Kernels are named by any text, and times are milliseconds."""

    def __init__(self, **process):
        super().__init__(kernels=(), ends=0, **process)
        self.host = self.gpu = 1.0
        self.ids, self.shapes, self.ranges, self.open = {}, {}, {}, [0]
        self.add("shape", id=COPY_BACK, command=1, source_memory=3, target_memory=2)

    def run(self, kernel, length=0.1, size=4, queue=1):
        if kernel not in self.ids:
            self.ids[kernel] = len(self.ids) + 1
            self.add("kernel", id=self.ids[kernel], symbol=kernel, code_hash=self.ids[kernel])
        if (kernel, size) not in self.shapes:
            self.shapes[kernel, size] = len(self.shapes) + 100
            self.add("shape", id=self.shapes[kernel, size], kernel=self.ids[kernel], groups_x=size, local_x=32)
        self.submit(self.shapes[kernel, size], length, queue)

    def submit(self, shape, length, queue=1):
        start = max(self.host, self.gpu)
        self.launch(shape, start, length, queue, submitted=self.host, range=self.open[-1])
        self.gpu = start + length
        self.host += 0.001

    def span(self, activity, length):
        self.add("host_span", start_ns=at(self.host), duration_ns=round(length * MS), activity=activity)
        self.host += length

    def wait(self):
        self.span(WAITING, max(self.gpu - self.host, 0))

    def work(self, length):
        self.host += length

    def push(self, name):
        if (self.open[-1], name) not in self.ranges:
            self.ranges[self.open[-1], name] = len(self.ranges) + 1
            self.add("range", id=len(self.ranges), parent=self.open[-1], name=name)
        self.open.append(self.ranges[self.open[-1], name])
        self.add("range_switch", time_ns=at(self.host), range=self.open[-1])

    def pop(self):
        self.open.pop()
        self.add("range_switch", time_ns=at(self.host), range=self.open[-1])

    def exit(self):
        self.wait()
        self.add("exit", time_ns=at(self.host + 1))
        return self


@dataclasses.dataclass
class Generated:
    script: Script
    count: int
    launches: int
    traits: list


def body_of(chance, traits):
    kind = chance.choice(["distinct", "distinct", "repeats", "repeats", "layers", "single"])
    traits.append(kind)
    if kind == "single":
        return ["k0"]
    if kind == "distinct":
        return [f"k{n}" for n in range(chance.randint(2, 30))]
    if kind == "layers":
        layer = [f"layer{n}" for n in range(chance.randint(1, 5))]
        return ["embed"] * chance.randint(0, 1) + layer * chance.choice([2, 3, 4, 6, 8, 12, 16, 24]) + ["head"]
    kinds = chance.randint(2, 8)
    while True:
        body = [f"k{chance.randrange(kinds)}" for _ in range(chance.randint(3, 24))]
        if all(body != body[turn:] + body[:turn] for turn in range(1, len(body))):
            return body


def with_loop(seed):
    chance, traits, player = random.Random(seed), [], Player()

    def has(trait, share):
        traits.extend([trait] * (chance.random() < share))
        return trait in traits

    body, count = body_of(chance, traits), chance.randint(12, 150)
    lengths = {kernel: chance.uniform(0.01, 1) for kernel in body}
    waits = chance.choice(["step", "step", "kernel", "never"])
    traits.append(f"waits: {waits}")

    def play(kernels, size=4):
        for kernel in kernels:
            player.run(kernel, lengths.get(kernel, 0.3) * chance.uniform(0.9, 1.1), size)
            if waits == "kernel":
                player.wait()
        if waits != "never":
            player.wait()
        player.work(chance.uniform(0.01, 0.03))

    if has("set-up", 0.7):
        play([f"init{chance.randrange(6)}" for _ in range(chance.randint(1, 12))])
    if has("prefill", 0.25):
        shared = body[len(body) // 2:] if len(set(body)) > 4 and has("shared kernels", 0.5) else []
        for _ in range(chance.randint(1, max(count // 12, 1))):
            play(["prefill0", "prefill1", *shared])
    warm_up = chance.randint(1, 3) if has("warm-up", 0.5) else 0
    every = chance.choice([10, 16, 20, 25, 37, 50]) if has("extra phase", 0.4) else 0
    at_random, offset = every and has("at random", 0.3), chance.choice([0, -1])
    extra = [f"extra{n}" for n in range(chance.randint(1, 6))]
    extra += body[:1] * (len(set(body)) > 2 and has("that reuses a kernel", 0.3))
    resizes = has("sizes", 0.4)
    for step in range(count):
        play(body, 4 + step * resizes)
        if step < warm_up:
            player.span(COMPILING, 100)
        if every and (chance.random() < 1 / every if at_random else step % every == offset % every):
            play(extra)
    if has("tear-down", 0.5):
        play([f"final{n}" for n in range(chance.randint(1, 4))])
    return Generated(player.exit(), count, len(body), traits)


def without_loop(seed):
    chance, player = random.Random(seed), Player()
    kind, length = chance.choice(["distinct", "random", "runs", "few"]), chance.randint(30, 400)
    if kind == "distinct":
        kernels = [f"k{n}" for n in range(length)]
    elif kind == "runs":
        kernels = itertools.chain(*([f"k{n}"] * chance.randint(1, 4) for n in range(length // 2)))
    else:
        kinds = chance.randint(3, 6) if kind == "few" else chance.randint(7, 60)
        kernels = [f"k{chance.randrange(kinds)}" for _ in range(length)]
    for kernel in kernels:
        player.run(kernel, chance.uniform(0.01, 1))
        if chance.random() < 0.3:
            player.wait()
    return Generated(player.exit(), 0, 0, [kind])
