"""Is memory flat under `apply`, once the cache is full? `apply_memory.py JPEGS`.

ImageNet's recipe runs for 100,000 samples in two persistent workers. The cache holds about half.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from apply_gain import APPLY, make_data

SCRIPT = """
import sys, psutil
from pipelines import DataLoader, imagenet

loader = DataLoader(imagenet(sys.argv[1]), 50, True, num_workers=2, persistent_workers=True)
for epoch in range(1, 53):
    for batch in loader:
        pass
    if epoch % 10 == 2:
        tree = [psutil.Process(), *psutil.Process().children()]
        megabytes = [round(one.memory_full_info().uss / 1e6) for one in tree]
        print(f"{2000 * epoch:,} samples: {megabytes} MB, {[one.num_fds() for one in tree]} files")
"""

with tempfile.TemporaryDirectory() as folder:
    make_data("imagenet", Path(sys.argv[1]), 2000, Path(folder))
    command = [*APPLY, "--cache-gb", "0.5", "--", sys.executable, "-c", SCRIPT, folder]
    subprocess.run(command, cwd=Path(__file__).parent / "bare", check=True)
