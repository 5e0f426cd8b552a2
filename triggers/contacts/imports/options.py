import codecs
import io
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from fluxo.schema import specs

MAX_SIZE = 500 * 1024**2
TOO_LARGE = "The file is larger than the limit of 500 MB."


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise ValueError("Name an encoding such as utf-8, windows-1252, utf-16 or tis-620.") from None
    return codecs.lookup(name).name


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


def option(name: str) -> str:
    """Write an option's name as the API, the console and the command have it."""
    return f"the option {name} (--{name.replace('_', '-')})"
