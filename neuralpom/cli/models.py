from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuralpom.cli.options import DataOption, DeviceOption, JsonOption, ModelArgument
from neuralpom.cli.output import report, report_files
from neuralpom.cli.startup import opening


def predict(
    model: ModelArgument,
    records: Annotated[Path, Argument(help="A .bin, .npy or .csv file. Targets are ignored.")],
    output: Annotated[Path, Option("-o", "--output", help="The .npz file to write.")],
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a model on records, and save one array for each named output."""
    with opening(device):
        from neuralpom.api.models import predict

    predict(model, records, output, device=device)
    report_files([output], as_json=as_json)


def evaluate(
    model: ModelArgument,
    data: DataOption = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a model's error against the ground truth."""
    with opening(device):
        from neuralpom.api.models import evaluate

    report(evaluate(model, data=data, device=device), as_json=as_json)
