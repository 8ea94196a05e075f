site_name: syntaxlens
use_directory_urls: false
hooks: [docs/pages.py]
exclude_docs: pages.py
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true
            show_root_heading: true
            show_source: false
            show_bases: false
            show_signature: false
            inherited_members: true
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
nav:
  - index.md
  - tutorial.md
  - workbench.md
  - planning.md
  - gallery.md
  - Questions:
      - compare.md
      - interventions.md
      - difficulty.md
      - raw-files.md
      - experiments.md
      - people.md
      - rivals.md
      - studies.md
  - The two papers:
      - training.md
      - replications.md
  - Reference:
      - commands.md
      - api.md
      - reference.md
      - files.md
      - methods.md
      - cluster.md
      - benchmarks.md
  - The project:
      - architecture.md
      - CHANGELOG.md
      - CONTRIBUTING.md
