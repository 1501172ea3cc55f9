"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all, each in its own process."""

import subprocess
import sys
from pathlib import Path

root = Path(__file__).parents[1]
modules = {
    path.stem.removeprefix("bench_"): ".".join(path.relative_to(root).with_suffix("").parts)
    for path in sorted(root.glob("benchmarks/**/bench_*.py"))
}
names = sys.argv[1:] or list(modules)
if unknown := [name for name in names if name not in modules]:
    sys.exit(f"No benchmark is called {unknown[0]}. Choose from: {', '.join(modules)}.")
failed = []
for name in names:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", modules[name]], check=False).returncode:
        failed.append(name)
sys.exit(f"Failed to run: {', '.join(failed)}" if failed else 0)
