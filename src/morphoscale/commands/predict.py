"""`morphoscale-predict`."""

import sys
from pathlib import Path

from morphoscale.commands.shell import command, single


def main() -> None:
    with command("predict") as arguments:
        config = single(arguments, "predict").config
        from morphoscale.deploy import load_run
        from morphoscale.deploy.batch import predict_files

        model = load_run(config["run"], config["device"], config["tile"])
        source, output = (Path(config[key]).expanduser() for key in ("input", "output"))
        done, failed = predict_files(model, source, output, config["white"], config["overlays"])
        print(f"Predicted {done} of {done + failed} images into {output}")
        if failed:
            sys.exit(1)
