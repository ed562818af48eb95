"""A host as the operator names it: a preset, or a command line of their own."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ledger_agent import launching
from ledger_agent.launching import Command, Launch
from ledger_agent.presets import PRESETS, mcp_config, write_json


class Host:
    """Raises `BadInput` if there is no such program. It gets none of the variables `withheld`."""

    def __init__(self, command: Command, withheld: Collection[str] = ()) -> None:
        self.words = launching.words_of(command)
        self.name = Path(self.words[0]).name
        self._program, self._withheld = launching.installed(self.words[0]), withheld
        # Whoever places the server themselves has taken the command line over.
        is_custom = "mcp_config" in launching.placeholders_in(self.words)
        self._preset = None if is_custom else PRESETS.get(self.name)

    def launch(self, prompt: str, relay: Sequence[str], private: Path) -> Launch:
        """Write what the host needs into the folder `private`."""
        write_json(config := private / "mcp.json", mcp_config(relay))
        values = launching.prompt_values(prompt, private) | {"mcp_config": str(config)}
        arguments, cwd, env = self.words[1:], Path.cwd(), launching.inherited(self._withheld)
        if self._preset is not None:
            preset = self._preset(relay)
            # Away from the project, with its runs, its ledger.toml and its own agent settings.
            (cwd := private / "work").mkdir()
            for name, content in preset.files.items():
                write_json(cwd / name, content)
            arguments, env = [*preset.before, *arguments, *preset.after], {**env, **preset.env}
        return launching.launch([self._program, *arguments], values, cwd, env)
