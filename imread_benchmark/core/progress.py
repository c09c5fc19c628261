"""How long work reports on itself. This one is silent; the CLI has one that prints."""


class Progress:
    def stage(self, description: str, total: int | None = None) -> None:
        """Begin a stage of `total` steps."""

    def advance(self, steps: int = 1) -> None:
        """Called only between measurements, so that drawing never disturbs one."""

    def note(self, text: str) -> None:
        """Say something that should stay on the screen."""
