import json
from typing import Any

import click


@click.command("schema")
@click.argument("subject", type=click.Choice(["plan", "events"]), default="plan")
def command(subject: str) -> None:
    """Print the JSON Schema of a plan, or of one line of events.jsonl."""
    import msgspec

    from ledger_core.model.events import Line
    from ledger_core.model.plan import Plan

    schema: dict[str, Any] = msgspec.json.schema(Plan if subject == "plan" else Line)
    if subject == "plan":
        schema["$defs"]["Plan"]["properties"]["$schema"] = {"type": "string"}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | schema, indent=2))
