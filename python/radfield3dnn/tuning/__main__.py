"""What `rfnn train --task tune` becomes, once it has checked its arguments."""

import argparse
import json
import signal
import sys

from .. import _c
from ..errors import Error
from .search import tune


def main() -> None:
    parser = argparse.ArgumentParser("rfnn train --task tune")
    for name in "config", "dataset_path", "logs_path", "output", "mu_tr_file", "kernels":
        parser.add_argument("--" + name)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--max_time_s", type=float, default=0.0)
    options = vars(parser.parse_args())
    output = options.pop("output")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if output:
            _c.check_output(output, *map(options.get, ("config", "dataset_path", "mu_tr_file")))
        best = tune(**options, progress=lambda line: print(line, file=sys.stderr, flush=True))
        if best and output:
            _c.save(output, best.package.read_bytes())
    except ModuleNotFoundError as failure:
        sys.exit(f"rfnn: {failure}; pip install optuna")
    except KeyboardInterrupt:
        sys.exit("rfnn: stopped with a checkpoint; the same command goes on from there")
    except Error as failure:
        sys.exit(f"rfnn: {failure.for_command}")
    except (RuntimeError, OSError, MemoryError) as failure:
        sys.exit(f"rfnn: {failure}")
    if not best:
        print("other processes still run the trials that are left", file=sys.stderr)
        return
    print(f"best: trial {best.trial}, validation {best.score:.4f}, {json.dumps(best.choices)}")
    print(f"config: {best.config}\npackage: {output or best.package}")


main()
