"""What a `poll` trigger takes."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fluxo.schema import specs
from fluxo.schema.problems import Problem
from triggers.polling.source import PollSettings

Fields = dict[str, Annotated[specs.Structure, specs.Hint(widget="template")]]
_OF_REQUEST = ("Env", "Cursor")
_OF_PAGE = ("Page", "Request", "Response", "Env", "Cursor")
# What the templates under each key can read. What comes from an item is stored, so it cannot read a secret.
ROOTS = {
    **dict.fromkeys(("url", "query", "headers", "json"), _OF_REQUEST),
    **dict.fromkeys(("next", "next_query", "next_json"), _OF_PAGE),
    **dict.fromkeys(("id", "version", "cursor"), ("Item",)),
    "list": ("Page",),
}


class Settings(PollSettings):
    url: specs.Template = Field(description="Of the first page. It can read {Env.…} and {Cursor}.")
    method: Annotated[Literal["GET", "POST"], BeforeValidator(lambda text: str(text).upper())] | None = Field(
        None, description="By default POST with a body, else GET."
    )
    query: Fields = Field(
        {}, description="Added to the URL. A list repeats the name, and null leaves it out."
    )
    headers: Fields = {}
    json_body: specs.Structure = Field(None, alias="json", title="JSON body")
    credential_header: str | None = Field(
        None, description="Send a secret in this header instead of as Bearer."
    )
    items: specs.Template = Field(
        "{Page}",
        alias="list",
        description="The items of a response, whose JSON is {Page}, such as {Page.data}.",
    )
    id: specs.Template = Field("{Item.id}", description="What tells one item from another.")
    version: specs.Template | None = Field(
        None, description="An item fires again when this is new, such as {Item.updated_at}."
    )
    cursor: specs.Template | None = Field(
        None, description="A value of {Item}, whose highest is {Cursor} in the next poll's request."
    )
    next: specs.Template | None = Field(
        None, description="The next page's URL. By default the Link header's."
    )
    next_query: Fields = Field(
        {},
        description="Or values for the next page's query, until one is null or empty, or the list is empty.",
    )
    next_json: dict[str, specs.Structure] = Field(
        {}, title="Next JSON", description="The same for the JSON body."
    )
    max_response_size: specs.Size = Field(20 * 1024**2, le=20 * 1024**2, description="Of one page.")

    @model_validator(mode="after")
    def _one_way_of_paging(self) -> Self:
        if self.next and (self.next_query or self.next_json):
            raise specs.invalid(Problem(("next",), "Give either this, or next_query and next_json."))
        if self.next_json and not isinstance(self.json_body, dict):
            raise specs.invalid(
                Problem(("next_json",), "This needs a map in `json`, to put its values into.")
            )
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        """Offer no `max_content_size`, since an item has no content apart from its JSON."""
        described = handler(schema)
        handler.resolve_ref_schema(described)["properties"].pop("max_content_size", None)
        return described
