"""Decision problems, and the agents that learn them."""

from forestep import Plugin, hookimpl

_PLUGINS = (
    ("problem", "inventory", "inventory:Inventory", None),
    ("problem", "battery", "battery:Battery", None),
    ("cost", "servers", "servers:Servers", None),
    ("agent", "gradient", "gradient:Gradient", "rl"),
    ("agent", "td3", "actor_critic:TD3Agent", "rl"),
    ("agent", "ddpg", "actor_critic:DDPGAgent", "rl"),
    ("agent", "sac", "actor_critic:SACAgent", "rl"),
)


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin(kind, name, f"{__name__}.{target}", extra=extra)
        for kind, name, target, extra in _PLUGINS
    ]
