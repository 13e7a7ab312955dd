from neuralpom.cli.options import JsonOption
from neuralpom.cli.output import report


def devices(as_json: JsonOption = False) -> None:
    """List the Vulkan devices and their kernel paths. The first is the default."""
    from neuralpom.api.devices import devices

    report(devices(), as_json=as_json)
