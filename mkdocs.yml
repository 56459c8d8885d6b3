site_name: dualgap
site_description: Fast support vector machines that prove how close each fit is to its optimum
theme:
  name: readthedocs
nav:
  - index.md
  - Guide:
      - guide/first-model.md
      - guide/choosing.md
      - guide/tables.md
      - guide/text.md
      - guide/imbalance.md
      - guide/few-rows.md
      - guide/explaining.md
      - guide/serving.md
      - guide/large-data.md
      - migrating.md
  - Reference:
      - kernel.md
      - linear.md
      - scaling.md
      - certificates.md
      - search.md
      - validation.md
      - tables.md
      - explaining.md
      - plots.md
      - model-files.md
      - export.md
      - command-line.md
      - libsvm.md
      - install.md
      - api.md
      - performance.md
  - Theory:
      - duality.md
      - lagrange.md
      - architecture.md
validation:
  anchors: warn
markdown_extensions:
  - tables
  - fenced_code
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            force_inspection: true
            inherited_members: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
