"""Loads `flawline serve` with wrk, which must be on the path, and shares this machine's cores.

    python benchmarks/serve.py outputs/bundle part.jpg --connections 1 8 128

Past 64 connections the server refuses the excess with 503, which wrk counts as "Non-2xx".
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import psutil

POST = b"""
wrk.method = "POST"
function init(arguments) wrk.body = io.open(arguments[1], "rb"):read("*a") end
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--seconds", type=int, default=20)
    args = parser.parse_args()
    command = [Path(sys.executable).with_name("flawline"), "serve", args.bundle, "--port", "0"]
    with (
        psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        NamedTemporaryFile(suffix=".lua", buffering=0) as script,
    ):
        try:
            script.write(POST)
            url = server.stdout.readline().split()[-1]
            for connections in args.connections:
                load = ["-t1", f"-c{connections}", f"-d{args.seconds}", "--timeout", "30"]
                before = sum(server.cpu_times()[:2])
                wrk = ["wrk", "--latency", *load, "-s", script.name, url, "--", args.image]
                subprocess.run(wrk, check=True)
                used = sum(server.cpu_times()[:2]) - before
                print(f"Server: {used:.1f} s of CPU, {server.memory_info().rss / 1e6:.0f} MB\n")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
