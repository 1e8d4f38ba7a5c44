site_name: morphoscale
site_dir: build/site
theme: {name: readthedocs, highlightjs: false} # which would be fetched from the web
exclude_docs: results/

nav:
  - index.md
  - Your images:
      - own-data.md
      - files.md
      - objects.md
      - volumes.md
      - choosing.md
  - Your network:
      - pyramids.md
      - library.md
      - own-code.md
      - reference.md
  - The papers:
      - method.md
      - reproduction.md
      - causes.md
      - comparisons.md
      - data.md
  - Running:
      - configuration.md
      - sweeps.md
      - wandb.md
      - performance.md
  - architecture.md

validation:
  omitted_files: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            # One entry may describe several arguments, as in "width, poolings: As in `UNet`".
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            merge_init_into_class: true
            heading_level: 2
            show_root_heading: true
            show_root_full_path: false
            show_source: false
