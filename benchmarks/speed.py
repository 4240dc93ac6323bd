"""Every speed figure: our time, the baseline's, and their ratio.

python -m benchmarks.speed
"""

import subprocess
import sys

if __name__ == "__main__":
    for part in ("library_speed", "gpu_speed", "scoring_speed"):
        subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)
