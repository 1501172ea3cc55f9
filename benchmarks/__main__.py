"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all, each in its own process."""

import subprocess
import sys
from pathlib import Path

names = sys.argv[1:] or sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
failed = []
for name in names:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.bench_{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"Failed to run: {', '.join(failed)}" if failed else 0)
