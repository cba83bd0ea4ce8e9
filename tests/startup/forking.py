"""Most of a command's time in a test is the import of torch, so a server that has imported it forks the command.

The new Python process hands over its arguments, folder, environment and streams, and ends as the fork does. The server
never imports noisylab, so each fork reads the package as it is then, from the path that the command was given.
"""

import json
import os
import socket
import sys

SERVER = "NOISYLAB_TEST_FORK_SERVER"
"""Names the server's socket, for the commands that may be forked."""
COMMANDS = ("noisylab", "snakemake")
PRELOADED = "filelock pydantic.main ruamel.yaml typer snakemake.cli torch torch._dynamo torchvision"


def start_server():
    """Gives its socket. It ends with this process."""
    import atexit
    import subprocess
    import tempfile

    folder = tempfile.TemporaryDirectory()
    one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}  # Forks inherit no threads.
    with socket.create_server(address := f"{folder.name}/socket", family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(listener.fileno())], cwd=folder.name, pass_fds=[listener.fileno()],
            env=os.environ | one_thread, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
    atexit.register(lambda: (server.kill(), server.wait(), folder.cleanup()))
    return address


def hand_over():
    """If this process is one of COMMANDS, let a fork do its work, and do not return."""
    match sys.orig_argv[1:]:
        case ["-P", "-m", name, *arguments] if name in COMMANDS:
            script = None
        case [script, *arguments] if os.path.basename(script) in COMMANDS:  # noqa: PTH119 (pathlib is slow to load)
            name = None
        case _:
            return
    os.umask(umask := os.umask(0))
    request = {"module": name, "script": script, "arguments": arguments, "path": sys.path, "umask": umask}
    request |= {"folder": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ[SERVER])
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(json.dumps(request).encode() + b"\n")
        status = int(server.recv(16))
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(status)


def serve(listener):
    """Returns only in a fork, with the connection that it is to serve."""
    import select
    from contextlib import suppress

    with listener:
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            connection, _ = listener.accept()
            if os.fork() == 0:
                return connection
            connection.close()
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    os._exit(0)


def watch(child, connection):
    """Report how the child ends, and end it if the process that it stands in for has gone."""
    import signal
    import threading

    ended = threading.Event()

    def follow():
        connection.recv(1)
        if not ended.is_set():
            os.kill(child, signal.SIGKILL)

    try:
        threading.Thread(target=follow, daemon=True).start()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        ended.set()
        connection.sendall(str(status).encode())
    finally:
        os._exit(0)


def run(connection):
    import importlib
    import runpy
    import tempfile

    with connection:
        streams = socket.recv_fds(connection, 1, 3)[1]
        with connection.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if child := os.fork():
            watch(child, connection)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["folder"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.path[:], sys.argv[1:], tempfile.tempdir = request["path"], request["arguments"], None
    importlib.invalidate_caches()
    if request["module"]:
        runpy.run_module(request["module"], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(request["script"], run_name="__main__")


if __name__ == "__main__":
    import gc

    for module in PRELOADED.split():
        __import__(module)
    gc.freeze()
    run(serve(socket.socket(fileno=int(sys.argv[1]))))
