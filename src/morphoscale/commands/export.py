"""`morphoscale-export`."""

from pathlib import Path

from morphoscale.commands.shell import command, single


def main() -> None:
    with command("export") as arguments:
        config = single(arguments, "export").config
        from morphoscale.deploy.export import export
        from morphoscale.runs.checkpoints import load_trained

        run = load_trained(config["run"], config["trust"])
        print("Exporting; this can take a minute or two, and several for a pyramid", flush=True)
        folder = Path(config["output"] or run.folder).expanduser()
        for path, error in export(run.predictor, folder, run.description).items():
            print(
                f"Wrote {path}; it differs from the original by {error:.1e} of the largest output"
            )
