"""The installed agents, ours and other packages'."""

from importlib.metadata import entry_points

from tracecap.agents.contract import Agent
from tracecap.errors import TracecapError


def installed_agents() -> dict[str, Agent | TracecapError]:
    """By name. One that cannot be loaded stays listed, with the reason."""
    agents: dict[str, Agent | TracecapError] = {}
    for entry in sorted(entry_points(group="tracecap.agents"), key=lambda entry: entry.name):
        remedy = f"Reinstall or remove {entry.dist.name if entry.dist else entry.module}."
        try:
            loaded = entry.load()
        except Exception as error:
            loaded = TracecapError(f"The {entry.name} agent cannot be loaded: {error}.", remedy)
        if not isinstance(loaded, Agent | TracecapError):
            loaded = TracecapError(f"{entry.value} is not a tracecap Agent.", remedy)
        agents[entry.name] = loaded
    return agents
