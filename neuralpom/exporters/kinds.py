"""Which code each kind of model becomes."""

from neuralpom.exporters.field_code import add_field, components, declarations, in_quads
from neuralpom.exporters.parallax_code import add_pom, add_relief
from neuralpom.exporters.program import ENTRY, Arithmetic, Program, function, samplers
from neuralpom.exporters.texture_code import add_texture
from neuralpom.models.model import Model


def build_program(model: Model, name: str, arithmetic: Arithmetic = "fp32") -> Program:
    program = Program(name, arithmetic)
    builders = {"pom": add_pom, "relief": add_relief, "texture": add_texture}
    builders.get(model.kind, _add_table)(program, model)
    return program


def _add_table(program: Program, model: Model) -> None:
    """A lone field, from one row of its table to its outputs."""
    ((name, field),) = model.fields.items()
    columns, outputs = (
        in_quads("columns", field.n_columns_read),
        in_quads("results", field.n_outputs),
    )
    run = add_field(program, "table", field, model.parameters[name], columns, outputs)
    body = [
        *(["float level = -32.0;  // The finest."] if field.grids else []),
        *(f"{it};" for it in declarations(columns)),
        *(f"{it} = record[{index}];" for index, it in enumerate(components(columns))),
        *run,
        *(f"outputs[{index}] = {it};" for index, it in enumerate(components(outputs))),
    ]
    arrays = [f"float record[{field.n_columns_read}]", f"out float outputs[{field.n_outputs}]"]
    comment = "`record` is the start of a row of the table. `outputs` has each target in turn."
    program.add(function(f"void {ENTRY}", [*samplers(program.images), *arrays], body, comment))
