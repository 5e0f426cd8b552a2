from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from fluxo import charsets
from fluxo.schema import specs

MAX_SIZE = 500 * 1024**2
TOO_LARGE = "The file is larger than the limit of 500 MB."


def _encoding(name: str) -> str:
    if not (codec := charsets.codec_of(name)):
        raise ValueError("Name an encoding such as utf-8, windows-1252, utf-16 or windows-874.")
    # Browsers take this label for one byte order; a file says its own.
    return "utf-16" if name.strip().lower() == "utf-16" else codec


class Options(specs.Spec):
    id_column: specs.Label = Field("id", min_length=1, description="The column that names the contact.")
    encoding: Annotated[str, AfterValidator(_encoding)] = Field(
        "utf-8", description="For a file that is not UTF-8, such as windows-1252."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Whether 03/04/2027 has the day or the month first, if the file does not show it."
    )
    decimal_mark: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, for a file that leaves open what 1.234 or 1,234 means."
    )
    calendar: Literal["gregorian", "buddhist"] | None = Field(
        None, description="Whether the year 2533 is that year, or 1990 in the Buddhist era."
    )
    sheet: specs.Label | None = Field(
        None, description="The sheet of a workbook. By default the first with the id column."
    )


def option(name: str) -> str:
    """Write an option's name as the API, the console and the command have it."""
    return f"the option {name} (--{name.replace('_', '-')})"
