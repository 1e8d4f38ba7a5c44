"""`morphoscale-prepare`."""

from morphoscale.commands.shell import command, single
from morphoscale.errors import InputError
from morphoscale.runs.arguments import CommandLine


def main() -> None:
    with command("prepare") as arguments:
        if not CommandLine.parse(arguments).typed("data"):
            raise InputError(
                "add data=mnist_large_scale, nyuv2, nyuv2_half, sunrgbd, stanford2d3ds, nuclei, "
                "dsb2018, emps, pets, pet_breeds or hippocampus"
            )
        cell = single(arguments, "prepare")
        from morphoscale.runs.sources import build_source

        source = build_source(cell.config)
        source.prepare()
        tested = max(map(len, source.tests().values()))
        print(source.summary() or f"{len(source.train())} training and {tested} test images")
        print(f"data={cell.choices['data']} is ready")
