"""How long does `run` take, and how sharp is it? `python benchmarks/time_to_answer.py FOLDER`."""

import contextlib
import json
import math
import subprocess
import sys
import tempfile
import threading
import time

import psutil


def import_seconds():
    began = time.monotonic()
    subprocess.run([sys.executable, "-c", "import torch"], check=True)
    return time.monotonic() - began


def watch(process, seen):
    """The coordinator's own peak memory, and whether it ever mapped torch."""
    with contextlib.suppress(psutil.Error, OSError, IndexError):
        while True:
            with open(f"/proc/{process.pid}/status") as status:
                seen["peak"] = int(status.read().split("VmHWM:")[1].split()[0]) * 1024
            with open(f"/proc/{process.pid}/maps") as maps:
                seen["torch"] |= "libtorch" in maps.read()
            time.sleep(0.25)


def main():
    imports = [import_seconds() for _ in range(3)]
    seen, first = {"torch": False}, None
    with tempfile.TemporaryDirectory() as output, tempfile.TemporaryFile() as answer:
        command = [sys.executable, "-m", "imread_benchmark.cli", "run", *sys.argv[1:]]
        began = time.monotonic()
        process = subprocess.Popen(
            [*command, "--json", "--output", output], stdout=answer, stderr=subprocess.PIPE
        )
        threading.Thread(target=watch, args=(process, seen), daemon=True).start()
        for line in process.stderr:
            if line.startswith((b"auditing", b"decode-memory", b"loader-supply")):
                print(f"  at {time.monotonic() - began:.1f} s, {line.decode().strip()}")
            if line.startswith(b"First ranking"):
                first = time.monotonic() - began
        if process.wait():
            sys.exit(f"run exited with {process.returncode}")
        total = time.monotonic() - began
        answer.seek(0)
        rows = json.load(answer)["results"]
    imports += [import_seconds() for _ in range(3)]
    print(f"import torch: {sorted(imports)[3]:.1f} s")
    for name, seconds in (("first ranking", first), ("verdict", total)):
        print(f"{name}: {seconds:.0f} s, or {seconds / sorted(imports)[3]:.1f} imports")
    print(f"coordinator: {seen['peak'] / 1e6:.0f} MB; mapped torch: {seen['torch']}")
    for row in rows:
        if row["interval"]:
            width = math.sqrt(row["interval"][1] / row["interval"][0]) - 1
            workers = "" if row["workers"] is None else f", {row['workers']} workers"
            name = f"{row['protocol']}, {row['decoder']}{workers}"
            print(f"{name}: {row['ratio_to_baseline']:.2f}x Pillow, ±{width:.1%}")


if __name__ == "__main__":
    main()
