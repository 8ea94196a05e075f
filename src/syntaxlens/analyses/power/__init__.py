"""How many participants and items a study needs."""
