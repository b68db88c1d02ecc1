"""With `transfer` anyone measures whether generated series predict the ranking on real systems."""

import click

from causalmint.cli.common import json_option, require_full_install, show_json, show_lines


@click.command()
@click.argument("release", required=False)
@click.option(
    "--twins",
    "count",
    type=click.IntRange(1, 200),
    default=24,
    show_default=True,
    help="How many twins of each real table, and how many graphs of each suite, are scored. "
    "Those with over 10 variables get fewer, down to 4.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of the twins.")
@json_option
def transfer(release: str | None, count: int, seed: int, as_json: bool) -> None:
    """Measure whether twins and suites rank methods as real systems do.

    RELEASE is a folder, or owner/name@version on the Hub. It must hold measured systems, such as
    real_danube. Without it, this shows the figures that ship with this version of causalmint.
    """
    from causalmint.transfer.record import read_record
    from causalmint.transfer.report import report_json, report_lines

    if release is None:
        record = read_record()
    else:
        require_full_install("sklearn")
        from causalmint.release.loading import open_release
        from causalmint.transfer.measuring import measure_transfer

        opened = open_release(release)
        record, _ = measure_transfer(opened.stores(), opened.manifest.version, count, seed)
    if as_json:
        show_json(report_json(record))
    else:
        show_lines(report_lines(record))


COMMANDS = [transfer]
