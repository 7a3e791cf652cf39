site_name: monai-ssl
strict: true
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - guide.md
  - labeling.md
  - data.md
  - inputs.md
  - training.md
  - methods.md
  - prediction.md
  - validation.md
  - metrics.md
  - results.md
  - ecosystem.md
  - formats.md
  - architecture.md
  - api.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_section_style: list
            docstring_options:
              warn_unknown_params: false
            filters: ["!^_", "^__call__$"]
            merge_init_into_class: true
