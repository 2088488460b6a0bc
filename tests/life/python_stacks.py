"""usage: python_stacks.py LIBRARY held|released. Launches kernels from many kinds of frames, and prints what Python's
own traceback says of each launch. It runs on Python 3.8 and newer."""
import asyncio
import ctypes
import json
import sys
import threading

library = (ctypes.PyDLL if sys.argv[2] == "held" else ctypes.CDLL)(sys.argv[1])
stacks = []


def note():
    frame, frames = sys._getframe(1), []
    while frame:
        code = frame.f_code
        frames.insert(0, [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    stacks.append(frames)
    return 1


class Model:
    def __init__(self):
        library.library_launch(note())

    def größe_層_𠀀(self):
        library.library_launch(note())

    @property
    def loss(self):
        try:
            raise ValueError
        except ValueError:
            library.library_launch(note())


def tokens():
    for _ in range(2):
        yield library.library_launch(note())


async def serve():
    await asyncio.sleep(0)
    library.library_launch(note())


def descend(depth):
    return descend(depth - 1) if depth else library.library_launch(note())


@ctypes.CFUNCTYPE(None)
def called_back():
    library.library_launch(note())


def in_thread():
    for _ in range(20):
        library.library_launch(note())


for _ in range(100):  # often enough for the interpreter to specialise these calls
    model = Model()
    model.größe_層_𠀀()
model.loss
list(tokens())
[library.library_launch(note()) for _ in range(2)]
asyncio.run(serve())
descend(20)
library.library_call(called_back)
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
FAR = "\n" * 700 + "for _ in range(2):\n" + "    x = [_, _]\n\n" * 200 + "    library.library_launch(note())"
exec(compile(FAR, "/far/é.py", "exec"))
library.library_wait()
print(json.dumps(stacks))
