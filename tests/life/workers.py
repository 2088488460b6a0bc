"""A Python parent with workers: workers.py LIBRARY fork|spawn COUNT.

For each line "LAUNCHES [wait]" on its input, every worker launches that many, and the parent says "done"."""
import ctypes
import multiprocessing
import sys


def work(path, orders):
    library = ctypes.CDLL(path)
    while order := orders.recv():
        library.library_launch(int(order[0]))
        if "wait" in order:
            library.library_wait()
        orders.send("done")


def main():
    context = multiprocessing.get_context(sys.argv[2])
    pipes = [context.Pipe() for _ in range(int(sys.argv[3]))]
    workers = [context.Process(target=work, args=(sys.argv[1], theirs)) for _, theirs in pipes]
    for worker in workers:
        worker.start()
    for line in sys.stdin:
        for ours, _ in pipes:
            ours.send(line.split())
        print(*{ours.recv() for ours, _ in pipes}, flush=True)
    for (ours, _), worker in zip(pipes, workers):
        ours.send(None)
        worker.join()
        assert worker.exitcode == 0


if __name__ == "__main__":
    main()
