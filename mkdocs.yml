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
      - reference/kernel.md
      - reference/linear.md
      - reference/scaling.md
      - reference/certificates.md
      - reference/search.md
      - reference/validation.md
      - reference/tables.md
      - reference/shapley.md
      - reference/plots.md
      - reference/model-files.md
      - reference/export.md
      - reference/command-line.md
      - reference/libsvm.md
      - install.md
      - reference/api.md
      - performance.md
  - Theory:
      - theory/duality.md
      - theory/lagrange.md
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
