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
TEST = "NOISYLAB_TEST_PROCESS"
"""Names the test's process. Any program that it starts is forked, and further down only COMMANDS are."""
COMMANDS = ("noisylab", "snakemake", "dvc")
PRELOADED = """
    docutils.parsers.rst dulwich.repo filelock fsspec jinja2 matplotlib.figure networkx pandas PIL.Image pydantic.main
    pygit2 requests ruamel.yaml scipy.ndimage scipy.stats smart_open snakemake.cli snakemake.workflow
    tensorboard.summary.writer.record_writer tensorboard.compat.proto.event_pb2 torch torch._dynamo torchvision typer
"""
"""None of these keeps anything of the environment that a test changes, as huggingface_hub does, which timm imports."""


def start_server():
    """Gives the environment in which commands use it. It ends with this process."""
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
    return {SERVER: address, TEST: str(os.getpid())}


def program():
    """What Python was asked to run, as (kind, program, arguments, start of the path), or None after other options."""
    match sys.orig_argv[1 + sys.flags.safe_path :]:
        case ["-m", module, *arguments]:
            return "module", module, arguments, os.getcwd()
        case ["-c", code, *arguments]:
            return "code", code, arguments, ""
        case [script, *arguments] if os.path.isfile(script):
            return "script", script, arguments, os.path.dirname(os.path.realpath(script))
    return None


def hand_over():
    """If this process may be forked, let a fork do its work, and do not return."""
    if not (found := program()):
        return
    kind, name, arguments, first = found
    if os.path.basename(name) not in COMMANDS and os.environ[TEST] != str(os.getppid()):
        return
    os.umask(umask := os.umask(0))
    request = {"kind": kind, "name": name, "arguments": arguments, "umask": umask, "group": os.getpgrp()}
    request |= {"path": [first] * (not sys.flags.safe_path) + sys.path, "folder": os.getcwd()}
    request |= {"environment": dict(os.environ)}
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


def become(connection):
    """Take the place of the process at the other end. Gives its request."""
    import importlib
    import tempfile
    from contextlib import suppress

    with connection:
        streams = socket.recv_fds(connection, 1, 3)[1]
        with connection.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if child := os.fork():
            watch(child, connection)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with suppress(PermissionError):  # DVC's queue has a session of its own.
        os.setpgid(0, request["group"])
    os.chdir(request["folder"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.path[:], sys.argv[1:], tempfile.tempdir = request["path"], request["arguments"], None
    importlib.invalidate_caches()
    return request


def run(request):
    """Gives the exit status."""
    import runpy

    try:
        if request["kind"] == "module":
            runpy.run_module(request["name"], run_name="__main__", alter_sys=True)
        elif request["kind"] == "script":
            runpy.run_path(request["name"], run_name="__main__")
        else:
            exec(request["name"], {"__name__": "__main__"})
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    import atexit
    import gc

    @atexit.register
    def leave():
        """The last to run. Freeing the server's objects would take a fork longer than most commands do."""
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    status = 1
    for module in PRELOADED.split():
        __import__(module)
    gc.freeze()
    status = run(become(serve(socket.socket(fileno=int(sys.argv[1])))))
