"""The whole study in a browser. The folder and its `study.toml` are all the state there is."""
